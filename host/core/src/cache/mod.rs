//! An informer's cache, which turns what the server says into events for the watches that subscribe.
//!
//! Changes, subscriptions and snapshots all take one lock, so a subscriber gets every state of every object in order
//! and with no gap, and the cache and its indexes are up to date before any plugin runs. Nothing here does I/O.

mod cached;
mod cooling;
mod entry;
mod grants;
mod index;
mod progress;
mod query;
mod references;
mod referrers;
mod reflector;
mod selection;
mod selectors;
mod slots;
mod store;
#[cfg(test)]
mod tests;
mod values;
mod writer;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use cached::Cached;
pub use cooling::Cooling;
pub use grants::{Grant, ReadDenied, granted};
pub use index::{IndexUser, Indexed};
use parking_lot::{Mutex, RwLock};
pub use progress::Progress;
pub use query::{Candidates, Query, QueryError};
pub use referrers::{Link, Referrers};
pub use reflector::{Failure, PageEnd, Reflector, Step};
use store::Store;
use tokio::sync::watch;

use crate::event::{Event, Occasion};
use crate::object::{Key, Object, Resource, Scope, kinds};
use crate::time::{Moment, RateLimit};

pub struct Cache {
    /// Unique in the process.
    pub id: u64,
    pub resource: Resource,
    /// The cache of the Namespaces that `namespaceSelector` selects. Its lock is taken before this one's.
    pub namespaces: OnceLock<Arc<Cache>>,
    state: RwLock<State>,
    /// It has a lock of its own, so that a mapper that asks for it never waits for a batch of changes.
    scope: Mutex<Option<Scope>>,
    /// The kind's name in URLs, once discovery has found it.
    pub plural: Mutex<Option<String>>,
    /// The kind's short names, such as `cm`, once discovery has found them.
    pub short_names: Mutex<Vec<String>>,
    /// Whether the kind has a status subresource. Until discovery tells, a custom kind is taken to have one.
    has_status: AtomicBool,
    pub progress: Progress,
    /// How often the server was seen to go backwards. It outlives the cache in the causes of waiting keys.
    pub era: Arc<AtomicU32>,
    /// Lists after the first.
    pub relists: AtomicU64,
    /// The highest version of an event or a list in this era. Unlike `progress`, it rises before subscribers hear of it.
    pub newest: AtomicU64,
    /// How much JSON stays plain. Beyond that, the objects that are not in use are compressed.
    pub compress_above: AtomicUsize,
    /// Each watch of the cache holds a clone, so that it can tell whether it is the only one.
    pub(crate) watches: Arc<()>,
    scan_warnings: Mutex<RateLimit>,
    /// Notified when the phase or a trouble changes.
    status_changed: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    store: Store,
    /// Only a cache with a `namespaceSelector` has one.
    selection: Option<Selection>,
    phase: Phase,
    /// The lists that have never been completed, by namespace, each with whether the server forbids it. In `Synced`
    /// these are namespaces that the cache went on without: they cannot be read, and their objects make no events.
    unlisted: BTreeMap<Option<String>, bool>,
    has_any_list: bool,
    /// How often the phase has become `Synced`, or a namespace has been listed late.
    sync_count: u64,
    /// The current trouble of each list-and-watch stream, by the stream's namespace.
    troubles: BTreeMap<Option<String>, Trouble>,
    subscribers: Vec<Arc<dyn Subscriber>>,
}

#[derive(Default)]
struct Selection {
    namespaces: HashSet<String>,
    /// The objects of all other namespaces.
    hidden: Store,
    /// Whether every object counts as selected.
    is_preselected: bool,
}

impl Selection {
    fn hides(&self, namespace: Option<&str>) -> bool {
        !self.is_preselected && namespace.is_some_and(|namespace| !self.namespaces.contains(namespace))
    }
}

impl State {
    /// The store for the object with `key`, if that is kept aside.
    fn hidden(&mut self, key: &Key) -> Option<&mut Store> {
        self.selection.as_mut().filter(|it| it.hides(key.namespace())).map(|it| &mut it.hidden)
    }

    /// The store of the objects that are shown, and then that of those which are kept aside.
    fn stores(&mut self) -> impl Iterator<Item = &mut Store> {
        std::iter::once(&mut self.store).chain(self.selection.as_mut().map(|it| &mut it.hidden))
    }

    fn lacks(&self, namespace: Option<&str>) -> bool {
        !self.unlisted.is_empty() && namespace.is_none_or(|name| self.unlisted.contains_key(&Some(name.to_owned())))
    }

    /// Whether subscribers are told of the object with `key`.
    fn shows(&self, key: &Key) -> bool {
        self.phase == Phase::Synced && (self.unlisted.is_empty() || !self.lacks(key.namespace()))
    }
}

/// Outside `Synced`, changes are cached and make no events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// The first list is not complete.
    #[default]
    Listing,
    Synced,
    /// The server does not serve the kind, nothing is cached of it, and no list has been completed since.
    Missing,
}

/// Why an informer's list or watch is failing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub message: String,
    /// The server refuses the credentials or the request, so waiting alone will not help.
    pub refused: bool,
    /// Discovery says that the kind is not served, or cannot be watched.
    pub not_served: bool,
}

/// Gets a cache's events. Its methods are called under the cache's lock, and must not wait.
pub trait Subscriber: Send + Sync {
    fn event(&self, event: &Event);
    /// An event that a list found, and no watch brought. All of a list's come at once, so a subscriber should hold
    /// `allowance` bytes of them beside its backlog.
    fn found_by_list(&self, event: &Event, _allowance: usize) {
        self.event(event);
    }
    fn listing(&self, listing: Listing);
    /// The server does not serve the kind.
    fn missing(&self) {}
    /// Called at the end of each batch of events.
    fn wake(&self) {}
    /// Whether the subscriber is fast and still falls behind. The informer asks after each batch of a burst.
    fn is_outpaced(&self, _now: Instant) -> bool {
        false
    }
    /// Whether it has ended without unsubscribing, so that the cache may drop it.
    fn is_gone(&self) -> bool {
        false
    }
}

/// Cached objects, which become events one by one as a watch gets to them.
pub struct Listing {
    objects: std::vec::IntoIter<Cached>,
    next_id: u64,
    pub occasion: Occasion,
    era: u32,
    pub at: Moment,
    /// The cache's phase when the listing was made. Outside `Synced`, a listing is empty.
    pub phase: Phase,
    pub scope: Option<Scope>,
}

impl Listing {
    /// The objects that have yet to become events.
    pub fn objects(&self) -> &[Cached] {
        self.objects.as_slice()
    }

    fn send_to(self, subscriber: &dyn Subscriber) {
        subscriber.listing(self);
        subscriber.wake();
    }
}

impl Iterator for Listing {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let object = self.objects.next()?.to_object();
        self.next_id += 1;
        Some(Event::from_cache(self.next_id - 1, self.occasion, object, self.era, self.at))
    }
}

impl Cache {
    pub fn new(resource: Resource, status_changed: watch::Sender<()>) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            has_status: (!kinds::lacks_status(&resource.api_version, &resource.kind)).into(),
            scope: kinds::scope(&resource.api_version, &resource.kind).into(),
            state: State {
                selection: resource.selected_namespaces().map(|_| Selection::default()),
                ..State::default()
            }
            .into(),
            resource,
            namespaces: OnceLock::new(),
            plural: Mutex::default(),
            short_names: Mutex::default(),
            progress: Progress::default(),
            era: Arc::default(),
            relists: AtomicU64::new(0),
            newest: AtomicU64::new(0),
            compress_above: usize::MAX.into(),
            watches: Arc::default(),
            scan_warnings: Mutex::new(RateLimit::new(1, Duration::from_secs(600))),
            status_changed,
        })
    }

    pub fn phase(&self) -> Phase {
        self.state.read().phase
    }

    /// Waits until the first list is complete.
    pub async fn synced(&self) {
        let mut status_changed = self.status_changed.subscribe();
        while self.phase() != Phase::Synced && status_changed.changed().await.is_ok() {}
    }

    /// The kind's scope. That of a custom kind is unknown until it is set.
    pub fn scope(&self) -> Option<Scope> {
        *self.scope.lock()
    }

    pub fn set_scope(&self, scope: Scope) {
        *self.scope.lock() = Some(scope);
    }

    pub fn has_status(&self) -> bool {
        self.has_status.load(Ordering::Relaxed)
    }

    pub fn set_has_status(&self, has_status: bool) {
        self.has_status.store(has_status, Ordering::Relaxed);
    }

    /// Whether `namespaceSelector` lets in the objects of `namespace`.
    pub fn selects_namespace(&self, namespace: Option<&str>) -> bool {
        self.state.read().selection.as_ref().is_none_or(|selection| !selection.hides(namespace))
    }

    pub fn sync_count(&self) -> u64 {
        self.state.read().sync_count
    }

    /// The most serious trouble of any stream: a refusal, if there is one.
    pub fn trouble(&self) -> Option<Trouble> {
        let severity = |trouble: &Trouble| (trouble.refused, trouble.not_served);
        let own = self.state.read().troubles.values().max_by_key(|trouble| severity(trouble)).cloned();
        self.namespaces.get().and_then(|namespaces| namespaces.trouble()).into_iter().chain(own).max_by_key(severity)
    }

    /// The troubles of up to ten streams, refusals first.
    pub fn troubles(&self) -> Vec<Trouble> {
        let of_namespaces = self.namespaces.get().and_then(|namespaces| namespaces.trouble());
        let troubles = &self.state.read().troubles;
        let those = |refused| troubles.values().chain(&of_namespaces).filter(move |trouble| trouble.refused == refused);
        those(true).chain(those(false)).take(10).cloned().collect()
    }

    /// Whether the cache has synced without `namespace`. `None` asks whether it has synced without any.
    pub fn lacks(&self, namespace: Option<&str>) -> bool {
        let state = self.state.read();
        state.phase == Phase::Synced && state.lacks(namespace)
    }

    pub fn set_trouble(&self, namespace: Option<&str>, trouble: Option<Trouble>) {
        let namespace = namespace.map(str::to_owned);
        let troubles = &mut self.state.write().troubles;
        let before = match trouble.clone() {
            Some(trouble) => troubles.insert(namespace, trouble),
            None => troubles.remove(&namespace),
        };
        if before != trouble {
            self.status_changed.send_replace(());
        }
    }

    /// How many objects are cached, and the size of their JSON. Those that `namespaceSelector` hides add to the size only.
    pub fn size(&self) -> (usize, usize) {
        let State { store, selection, .. } = &*self.state.read();
        (store.len(), store.bytes + selection.as_ref().map_or(0, |selection| selection.hidden.bytes))
    }

    /// It counts the objects that `namespaceSelector` hides too.
    fn count_in(&self, namespace: Option<&str>) -> usize {
        self.state.write().stores().map(|store| store.slots_in(namespace).len()).sum()
    }

    pub fn slot_count(&self) -> usize {
        self.state.read().store.slot_count()
    }

    pub fn get(&self, key: &Key) -> Option<Object> {
        self.state.read().store.get(key)
    }

    /// An object that the server has sent, whether or not `namespaceSelector` hides it.
    pub fn get_stored(&self, key: &Key) -> Option<Object> {
        let State { store, selection, .. } = &*self.state.read();
        store.get(key).or_else(|| selection.as_ref()?.hidden.get(key))
    }

    /// Up to `limit` cached objects, as a sweep would bring them.
    pub fn snapshot(&self, limit: usize, at: Moment) -> Listing {
        let state = self.state.read();
        self.listing(&state, state.store.all_cached().take(limit), Occasion::Sweep, at)
    }

    /// Gives `subscriber` the cache as an initial list, and every event from then on.
    pub fn subscribe(&self, subscriber: Arc<dyn Subscriber>, at: Moment) {
        let mut state = self.state.write();
        self.listing(&state, state.store.all_cached(), Occasion::InitialList, at).send_to(&*subscriber);
        state.subscribers.retain(|other| !other.is_gone());
        state.subscribers.push(subscriber);
    }

    pub fn unsubscribe(&self, subscriber: &dyn Subscriber) {
        self.state.write().subscribers.retain(|other| !std::ptr::addr_eq(&**other, subscriber));
    }

    /// Whether a short pause would let a subscriber catch up. It asks all, since asking restarts their measurement.
    pub fn outpaces_subscribers(&self, now: Instant) -> bool {
        self.state.read().subscribers.iter().filter(|subscriber| subscriber.is_outpaced(now)).count() > 0
    }

    pub fn sweep(&self, subscriber: &dyn Subscriber, at: Moment) {
        let state = self.state.read();
        self.listing(&state, state.store.all_cached(), Occasion::Sweep, at).send_to(subscriber);
    }

    /// A sweep of some of the objects. `wanted` is called under the cache's lock.
    pub fn sweep_some(&self, subscriber: &dyn Subscriber, wanted: impl Fn(&Key) -> bool, at: Moment) {
        let state = self.state.read();
        let objects = state.store.all_cached().filter(|object| wanted(object.key()));
        self.listing(&state, objects, Occasion::Sweep, at).send_to(subscriber);
    }

    pub fn resync(&self, subscriber: &dyn Subscriber, slots: Range<usize>, at: Moment) {
        let state = self.state.read();
        self.listing(&state, state.store.cached_in(slots), Occasion::Resync, at).send_to(subscriber);
    }

    /// Sends a cached object as a generic event. Returns whether the object is cached.
    pub fn trigger(&self, subscriber: &dyn Subscriber, key: &Key, at: Moment) -> bool {
        let state = self.state.read();
        let cached = state.store.get(key).map(Cached::Plain);
        let event = self.listing(&state, cached.iter(), Occasion::Live, at).next();
        event.inspect(|event| subscriber.event(event)).inspect(|_| subscriber.wake()).is_some()
    }

    fn listing<'a>(
        &self,
        state: &State,
        objects: impl Iterator<Item = &'a Cached>,
        occasion: Occasion,
        at: Moment,
    ) -> Listing {
        let objects: Vec<Cached> = objects.filter(|cached| state.shows(cached.key())).cloned().collect();
        let next_id = Event::reserve_ids(objects.len());
        let era = self.era.load(Ordering::Relaxed);
        Listing { objects: objects.into_iter(), next_id, occasion, era, at, phase: state.phase, scope: self.scope() }
    }
}
