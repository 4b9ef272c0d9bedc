//! One configuration's caches, and the watches that take events from them.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Grant, Listing, Subscriber};
use kube_rewire_core::event::{Event, Occasion};
use kube_rewire_core::object::{Key, Object, json, kinds};
use kube_rewire_core::policy::{Evaluator, Mode};
use kube_rewire_core::queue::Debounce;
use kube_rewire_core::text::suggest;
use kube_rewire_core::time::Moment;
use parking_lot::Mutex;

use super::namespaces::Namespaces;
use super::scopes::Scopes;
use super::step::RawObject;
use super::{Error, Line, Step};
use crate::sources::ControllerSpec;

/// The most kinds that are remembered as skipped, so that each gets one warning.
const MAX_SKIPPED_KINDS: usize = 1000;

pub struct Pipeline {
    pub caches: Vec<Arc<Cache>>,
    /// In the order of the configuration.
    pub watches: Vec<ReplayWatch>,
    pub namespaces: Namespaces,
    scopes: Scopes,
    skipped_kinds: HashSet<(String, String)>,
}

/// A watch, less its queue and its retries.
pub struct ReplayWatch {
    pub cache: Arc<Cache>,
    /// All that its controller watches and reads.
    pub needs: Vec<Grant>,
    pub joined: bool,
    pub evaluator: Evaluator,
    debounce: Option<Debounce>,
    inbox: Arc<Inbox>,
}

#[derive(Default)]
struct Inbox(Mutex<VecDeque<Delivery>>);

enum Delivery {
    One(Event),
    Many(Listing),
}

impl Subscriber for Inbox {
    fn event(&self, event: &Event) {
        self.0.lock().push_back(Delivery::One(event.clone()));
    }

    fn listing(&self, listing: Listing) {
        self.0.lock().push_back(Delivery::Many(listing));
    }
}

impl Pipeline {
    pub fn new(specs: &[ControllerSpec]) -> Self {
        let mut caches = Vec::<Arc<Cache>>::new();
        let mut watches = Vec::new();
        for spec in specs {
            if spec.watches.iter().any(|watch| watch.policy.info.wakes_readers) {
                let name = &spec.config.name;
                tracing::warn!("controller {name:?}: a replay has no runs, so `readers` gives no key here");
            }
            let needs: Vec<Grant> = spec.watches.iter().flat_map(|watch| watch.needs()).cloned().collect();
            for needed in needs.iter().flat_map(|Grant { cache, .. }| cache.namespaces.get().into_iter().chain([cache]))
            {
                if caches.iter().all(|cache| cache.id != needed.id) {
                    caches.push(needed.clone());
                }
            }
            watches.extend(spec.watches.iter().map(|watch| ReplayWatch {
                cache: watch.source.cache.clone(),
                needs: needs.clone(),
                joined: false,
                evaluator: Evaluator::new(&watch.policy, Mode::Live),
                debounce: watch.settings.debounce,
                inbox: Arc::default(),
            }));
        }
        Self {
            scopes: Scopes::new(specs, &caches),
            caches,
            watches,
            namespaces: Namespaces::default(),
            skipped_kinds: HashSet::new(),
        }
    }

    /// Empties the caches and unsubscribes the watches, as at a host's start.
    pub fn reset(&mut self, now: Moment) {
        for watch in &mut self.watches {
            watch.cache.unsubscribe(&*watch.inbox);
            watch.joined = false;
        }
        self.caches.iter().for_each(|cache| cache.write(now).reset());
    }

    /// The step's object, unless its kind is neither watched nor read.
    pub fn object(&mut self, step: &Step, raw: &RawObject) -> Result<Option<Object>, Error> {
        let RawObject { api_version, kind, .. } = raw;
        if self.caches.iter().any(|cache| cache.resource.is(api_version, kind)) {
            let object = self.scopes.admit(step.object(raw)?, self.caches_of(raw));
            let is_selected_by_namespace = self.caches_of(raw).any(|cache| cache.namespaces.get().is_some());
            self.namespaces.note(&object, is_selected_by_namespace);
            return Ok(Some(object));
        }
        if self.skipped_kinds.len() < MAX_SKIPPED_KINDS
            && self.skipped_kinds.insert((api_version.clone(), kind.clone()))
        {
            let resources = || self.caches.iter().map(|cache| &cache.resource);
            let is_respelled = |written: &str| {
                written.eq_ignore_ascii_case(kind) || written.eq_ignore_ascii_case(&kinds::plural(kind))
            };
            let near = resources().find(|r| is_respelled(&r.kind)).or_else(|| {
                let siblings = || resources().filter(|r| r.api_version == *api_version);
                let near = suggest(kind, siblings().map(|r| r.kind.as_str()))
                    .filter(|near| near.len().abs_diff(kind.len()) < 2)?;
                siblings().find(|r| r.kind == near)
            });
            if let Some(near) = near {
                let skipped = format!("{kind} ({api_version}) is neither watched nor read, and is skipped");
                tracing::warn!("{}: {skipped}; did you mean {} ({})?", step.at, near.kind, near.api_version);
            }
        }
        Ok(None)
    }

    pub fn caches_of<'a>(&'a self, raw: &'a RawObject) -> impl Iterator<Item = &'a Arc<Cache>> {
        self.caches.iter().filter(|cache| cache.resource.is(&raw.api_version, &raw.kind))
    }

    /// Evaluates all that the caches have delivered.
    pub fn drain(&mut self, emit: &mut dyn FnMut(Line)) {
        for watch in &mut self.watches {
            while let Some(delivery) = watch.take() {
                match delivery {
                    Delivery::One(event) => emit(watch.evaluate(event)),
                    Delivery::Many(listing) => listing.for_each(|event| emit(watch.evaluate(event))),
                }
            }
        }
    }
}

impl ReplayWatch {
    /// Subscribes the watch to its cache, whose content it gets first, as an initial list.
    pub fn join(&mut self, now: Moment) {
        if !std::mem::replace(&mut self.joined, true) {
            self.cache.subscribe(self.inbox.clone(), now);
        }
    }

    /// Subscribes the watch, and leaves it to the caller to deliver the initial list.
    pub fn join_without_list(&mut self, now: Moment) {
        self.join(now);
        self.inbox.0.lock().clear();
    }

    pub fn sweep(&self, now: Moment) {
        if self.joined {
            self.cache.sweep(&*self.inbox, now);
        }
    }

    /// Delivers a cached object to the watch again. Returns whether the object is cached.
    pub fn repeat(&self, key: &Key, occasion: Occasion, now: Moment) -> bool {
        let object = self.cache.get(key).filter(|_| self.joined);
        object
            .map(|object| self.inbox.event(&Event::from_cache(Event::reserve_ids(1), occasion, object, 0, now)))
            .is_some()
    }

    pub fn evaluate(&mut self, event: Event) -> Line {
        Line {
            decision: self.evaluator.evaluate(&event),
            info: self.evaluator.info().clone(),
            event,
            debounce: self.debounce,
        }
    }

    fn take(&self) -> Option<Delivery> {
        self.inbox.0.lock().pop_front()
    }
}

/// `whole` without the fields that this cache drops.
pub fn as_cached(cache: &Cache, whole: &Object) -> Object {
    Object::admit(whole.text(), &cache.resource).map_or_else(|_| whole.clone(), |(object, _)| object)
}

/// Tells a cache of a new state as the server would: an object that leaves the selectors is deleted.
pub fn put(cache: &Cache, whole: &Object, now: Moment) {
    if cache.resource.selects(whole) {
        cache.write(now).put(as_cached(cache, whole));
    } else if let Some(cached) = cache.get_stored(whole.key()) {
        cache.write(now).delete(cached);
    }
}

/// A delete that only names its object gets the last known state.
pub fn delete(cache: &Cache, whole: &Object, now: Moment) {
    let only = |value: &str, names: &[&str]| json::members(value).keys().all(|name| names.contains(&&**name));
    let is_bare = only(whole.text(), &["apiVersion", "kind", "metadata"])
        && only(json::members(whole.text()).get("metadata").unwrap_or(&""), &["name", "namespace"]);
    if let Some(cached) = cache.get_stored(whole.key()) {
        cache.write(now).delete(if is_bare { cached } else { as_cached(cache, whole) });
    }
}
