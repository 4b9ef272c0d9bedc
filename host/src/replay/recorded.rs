//! A recording, which says what each informer brought, and when each watch started, swept and resynced.
//!
//! With the configuration that made it, each cache and watch follows its own record. With another, a cache is fed by
//! the informers of its kind, and a watch follows the one that is most like it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Grant, Phase};
use kube_rewire_core::object::Scope;

use super::pipeline::{self, Pipeline, ReplayWatch};
use super::step::{Action, RawObject, Step, Target};
use super::{Error, Line, plain};
use crate::replay::recording::{CacheState, WiredInformer, WiredWatch};

#[derive(Default)]
pub struct Recorded {
    /// The recorded informers that fill each cache, by the cache's id.
    supplies: HashMap<u64, Supply>,
    /// For each watch, the recorded watch that it follows. Without one, it starts once its controller has synced.
    followed: Vec<Option<Target>>,
    /// The informers that have listed, or found their kind missing.
    settled: HashSet<u64>,
}

#[derive(Default, PartialEq)]
struct Supply {
    informers: Vec<u64>,
    /// Whether the informer asked for just what the cache wants, so that the server has applied the selectors.
    exact: bool,
}

impl Recorded {
    pub fn play(&mut self, step: &Step, pipeline: &mut Pipeline, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        let now = step.clock;
        match &step.action {
            Action::Nothing | Action::Header => {}
            Action::Wiring(informers, watches) => self.rewire(informers, watches, step, pipeline),
            Action::Listed(raw, informer) | Action::Put(raw, Some(informer)) => {
                self.change(step, raw, *informer, false, pipeline)?;
            }
            Action::Delete(raw, Some(informer)) => self.change(step, raw, *informer, true, pipeline)?,
            Action::State(informer, state, scope) => self.state(*informer, *state, *scope, step, pipeline),
            Action::Start(target) => self.followers(target, pipeline).for_each(|watch| watch.join(now)),
            Action::Sweep(target) => self.followers(target, pipeline).for_each(|watch| watch.sweep(now)),
            Action::Repeat(raw, occasion, Some(target)) => {
                let object = step.object(raw)?;
                for watch in self.followers(target, pipeline) {
                    if watch.cache.resource.is(&raw.api_version, &raw.kind) {
                        watch.repeat(object.key(), *occasion, now);
                    }
                }
            }
            // Events that somebody added to the recording.
            Action::Plain(_) | Action::Put(_, None) | Action::Delete(_, None) | Action::Repeat(.., None) => {
                return plain::event(step, pipeline, emit);
            }
        }
        if matches!(step.action, Action::Wiring(..) | Action::State(..)) {
            for (watch, followed) in pipeline.watches.iter_mut().zip(&self.followed) {
                if followed.is_none() && watch.needs.iter().all(Grant::is_settled) {
                    watch.join(now);
                }
            }
        }
        pipeline.drain(emit);
        Ok(())
    }

    fn rewire(&mut self, informers: &[WiredInformer], watches: &[WiredWatch], step: &Step, pipeline: &Pipeline) {
        self.settled.retain(|id| informers.iter().any(|recorded| recorded.informer == *id));
        for cache in &pipeline.caches {
            let supply = choose_supply(cache, informers);
            let resource = &cache.resource;
            let old = self.supplies.get(&cache.id);
            let still_fed = old.is_some_and(|old| {
                !old.informers.is_empty() && old.informers.iter().all(|id| informers.iter().any(|d| d.informer == *id))
            });
            if still_fed || old == Some(&supply) {
                continue;
            }
            if supply.informers.is_empty() {
                tracing::warn!("{}: the recording holds no {resource} from here on", step.at);
                cache.write(step.clock).synced();
            } else if !informers.iter().any(|d| supply.informers.contains(&d.informer) && covers(d, cache)) {
                let at = &step.at;
                tracing::warn!("{at}: the recording may hold only a part of {resource}: its informer asked for less");
            }
            let selector = resource.namespace_labels.to_string();
            let mut supplying = informers.iter().filter(|recorded| supply.informers.contains(&recorded.informer));
            cache.write(step.clock).set_preselected(supplying.all(|recorded| recorded.namespace_selector == selector));
            // A new informer's first list is a relist to this cache.
            if !supply.informers.is_empty() && !supply.informers.iter().any(|id| self.settled.contains(id)) {
                cache.write(step.clock).begin_list(None);
            }
            self.supplies.insert(cache.id, supply);
        }
        let followed = |watch: &ReplayWatch| {
            let info = watch.evaluator.info();
            let siblings = || watches.iter().filter(|recorded| recorded.controller == info.controller);
            let supply = self.supplies.get(&watch.cache.id);
            let same_informer =
                |recorded: &&WiredWatch| supply.is_some_and(|supply| supply.informers.contains(&recorded.informer));
            let followed = siblings()
                .find(|recorded| recorded.watch == info.watch)
                .or(siblings().find(same_informer))
                .or(siblings().next());
            followed.map(|recorded| (recorded.controller.clone(), recorded.watch.clone()))
        };
        self.followed = pipeline.watches.iter().map(followed).collect();
    }

    fn change(
        &self,
        step: &Step,
        raw: &RawObject,
        informer: u64,
        is_delete: bool,
        pipeline: &Pipeline,
    ) -> Result<(), Error> {
        let mut fed = self.fed_by(informer, pipeline).peekable();
        if fed.peek().is_none() {
            return Ok(());
        }
        let object = step.object(raw)?;
        for (cache, supply) in fed {
            match (supply.exact, is_delete) {
                (true, true) => cache.write(step.clock).delete(object.clone()),
                (true, false) => cache.write(step.clock).put(object.clone()),
                (false, true) => pipeline::delete(cache, &object, step.clock),
                (false, false) => pipeline::put(cache, &object, step.clock),
            }
        }
        Ok(())
    }

    fn state(&mut self, informer: u64, state: CacheState, scope: Option<Scope>, step: &Step, pipeline: &Pipeline) {
        self.settled.insert(informer);
        for (cache, supply) in self.fed_by(informer, pipeline) {
            let was_missing = cache.phase() == Phase::Missing;
            scope.into_iter().for_each(|scope| cache.set_scope(scope));
            let mut writer = cache.write(step.clock);
            match state {
                CacheState::Restored => writer.begin_era(),
                CacheState::Missing => writer.missing(),
                CacheState::Synced if was_missing || supply.informers.iter().all(|id| self.settled.contains(id)) => {
                    writer.end_list(None, "");
                    writer.synced();
                }
                CacheState::Synced => {}
            }
        }
    }

    fn fed_by<'a>(&'a self, id: u64, pipeline: &'a Pipeline) -> impl Iterator<Item = (&'a Arc<Cache>, &'a Supply)> {
        let supplies = pipeline.caches.iter().filter_map(|cache| Some((cache, self.supplies.get(&cache.id)?)));
        supplies.filter(move |(_, supply)| supply.informers.contains(&id))
    }

    fn followers<'a>(
        &'a self,
        target: &'a Target,
        pipeline: &'a mut Pipeline,
    ) -> impl Iterator<Item = &'a mut ReplayWatch> {
        let watches = pipeline.watches.iter_mut().zip(&self.followed);
        watches.filter(move |(_, followed)| followed.as_ref() == Some(target)).map(|(watch, _)| watch)
    }
}

/// The one informer that brings all that the cache wants, or else every one of its kind.
fn choose_supply(cache: &Cache, informers: &[WiredInformer]) -> Supply {
    let of_kind = || informers.iter().filter(|recorded| cache.resource.is(&recorded.api_version, &recorded.kind));
    let exact = of_kind().find(|recorded| **recorded == WiredInformer::new(recorded.informer, &cache.resource));
    let informers = match exact.or_else(|| of_kind().find(|recorded| covers(recorded, cache))) {
        Some(recorded) => vec![recorded.informer],
        None => of_kind().map(|recorded| recorded.informer).collect(),
    };
    Supply { informers, exact: exact.is_some() }
}

fn covers(recorded: &WiredInformer, cache: &Cache) -> bool {
    let wanted = WiredInformer::new(0, &cache.resource);
    let selects = |recorded: &String, wanted: &String| recorded.is_empty() || recorded == wanted;
    let in_namespaces =
        !wanted.namespaces.is_empty() && wanted.namespaces.iter().all(|name| recorded.namespaces.contains(name));
    (recorded.namespaces.is_empty() || in_namespaces)
        && selects(&recorded.namespace_selector, &wanted.namespace_selector)
        && selects(&recorded.label_selector, &wanted.label_selector)
        && selects(&recorded.field_selector, &wanted.field_selector)
        && (!recorded.metadata_only || wanted.metadata_only)
        && recorded.drop.iter().all(|path| wanted.drop.contains(path))
}
