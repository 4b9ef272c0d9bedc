//! A recording, which says what each informer brought, and when each watch started, swept and resynced.
//!
//! With the configuration that made it, each cache and watch follows its own record. With another, a cache is fed by
//! the informers of its kind, and a watch follows the one that is most like it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Grant, Phase};
use kube_rewire_core::object::Scope;

use super::pipeline::{self, Pipeline, ReplayWatch};
use super::step::{Action, Step, Subject, Target};
use super::{Error, Line, plain};
use crate::replay::recording::{CacheState, Described, WiredWatch};

#[derive(Default)]
pub struct Recorded {
    /// By the cache's id.
    feeds: HashMap<u64, Feed>,
    /// For each lane, the recorded watch that it follows. Without one, it starts once its controller has synced.
    models: Vec<Option<Target>>,
    /// The informers that have listed, or found their kind missing.
    settled: HashSet<u64>,
}

#[derive(Default, PartialEq)]
struct Feed {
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
            Action::Listed(subject, informer) | Action::Put(subject, Some(informer)) => {
                self.change(step, subject, *informer, false, pipeline)?;
            }
            Action::Delete(subject, Some(informer)) => self.change(step, subject, *informer, true, pipeline)?,
            Action::State(informer, state, scope) => self.state(*informer, *state, *scope, step, pipeline),
            Action::Start(target) => self.followers(target, pipeline).for_each(|watch| watch.join(now)),
            Action::Sweep(target) => self.followers(target, pipeline).for_each(|watch| watch.sweep(now)),
            Action::Repeat(subject, occasion, Some(target)) => {
                let object = step.object(subject)?;
                for watch in self
                    .followers(target, pipeline)
                    .filter(|watch| watch.cache.resource.is(&subject.api_version, &subject.kind))
                {
                    watch.repeat(object.key(), *occasion, now);
                }
            }
            // Events that somebody added to the recording.
            Action::Plain(_) | Action::Put(_, None) | Action::Delete(_, None) | Action::Repeat(.., None) => {
                return plain::event(step, pipeline, emit);
            }
        }
        if matches!(step.action, Action::Wiring(..) | Action::State(..)) {
            for (watch, _) in pipeline.watches.iter_mut().zip(&self.models).filter(|(_, model)| model.is_none()) {
                if watch.needs.iter().all(Grant::is_settled) {
                    watch.join(now);
                }
            }
        }
        pipeline.drain(emit);
        Ok(())
    }

    fn rewire(&mut self, informers: &[Described], watches: &[WiredWatch], step: &Step, pipeline: &Pipeline) {
        self.settled.retain(|id| informers.iter().any(|described| described.informer == *id));
        for cache in &pipeline.caches {
            let (feed, resource) = (feed(cache, informers), &cache.resource);
            let old = self.feeds.get(&cache.id);
            let still_fed = old.is_some_and(|old| {
                !old.informers.is_empty() && old.informers.iter().all(|id| informers.iter().any(|d| d.informer == *id))
            });
            if still_fed || old == Some(&feed) {
                continue;
            }
            if feed.informers.is_empty() {
                tracing::warn!("{}: the recording holds no {resource} from here on", step.at);
                cache.write(step.clock).synced();
            } else if !informers.iter().any(|d| feed.informers.contains(&d.informer) && covers(d, cache)) {
                tracing::warn!(
                    "{}: the recording may hold only a part of {resource}: its informer asked for less",
                    step.at
                );
            }
            // A new informer's first list is a relist to this cache.
            if !feed.informers.is_empty() && !feed.informers.iter().any(|id| self.settled.contains(id)) {
                cache.write(step.clock).begin_list(None);
            }
            self.feeds.insert(cache.id, feed);
        }
        let model = |watch: &ReplayWatch| {
            let info = watch.evaluator.info();
            let siblings = || watches.iter().filter(|recorded| recorded.controller == info.controller);
            let feed = self.feeds.get(&watch.cache.id);
            let same_feed =
                |recorded: &&WiredWatch| feed.is_some_and(|feed| feed.informers.contains(&recorded.informer));
            let model = siblings()
                .find(|recorded| recorded.watch == info.watch)
                .or(siblings().find(same_feed))
                .or(siblings().next());
            model.map(|recorded| (recorded.controller.clone(), recorded.watch.clone()))
        };
        self.models = pipeline.watches.iter().map(model).collect();
    }

    fn change(
        &self,
        step: &Step,
        subject: &Subject,
        informer: u64,
        is_delete: bool,
        pipeline: &Pipeline,
    ) -> Result<(), Error> {
        let mut fed = self.fed_by(informer, pipeline).peekable();
        if fed.peek().is_none() {
            return Ok(());
        }
        let object = step.object(subject)?;
        for (cache, feed) in fed {
            match (feed.exact, is_delete) {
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
        for (cache, feed) in self.fed_by(informer, pipeline) {
            let (was_missing, mut writer) = (cache.phase() == Phase::Missing, cache.write(step.clock));
            scope.into_iter().for_each(|scope| writer.discovered(scope));
            match state {
                CacheState::Restored => writer.begin_era(),
                CacheState::Missing => writer.missing(),
                CacheState::Synced if was_missing || feed.informers.iter().all(|id| self.settled.contains(id)) => {
                    writer.end_list(None, "");
                    writer.synced();
                }
                CacheState::Synced => {}
            }
        }
    }

    fn fed_by<'a>(&'a self, informer: u64, pipeline: &'a Pipeline) -> impl Iterator<Item = (&'a Arc<Cache>, &'a Feed)> {
        let feeds = pipeline.caches.iter().filter_map(|cache| Some((cache, self.feeds.get(&cache.id)?)));
        feeds.filter(move |(_, feed)| feed.informers.contains(&informer))
    }

    fn followers<'a>(
        &'a self,
        target: &'a Target,
        pipeline: &'a mut Pipeline,
    ) -> impl Iterator<Item = &'a mut ReplayWatch> {
        pipeline
            .watches
            .iter_mut()
            .zip(&self.models)
            .filter(move |(_, model)| model.as_ref() == Some(target))
            .map(|(watch, _)| watch)
    }
}

/// The one informer that brings all that the cache wants, or else every one of its kind.
fn feed(cache: &Cache, informers: &[Described]) -> Feed {
    let of_kind = || informers.iter().filter(|described| cache.resource.is(&described.api_version, &described.kind));
    let exact = of_kind().find(|described| **described == Described::new(described.informer, &cache.resource));
    let informers = match exact.or_else(|| of_kind().find(|described| covers(described, cache))) {
        Some(described) => vec![described.informer],
        None => of_kind().map(|described| described.informer).collect(),
    };
    Feed { informers, exact: exact.is_some() }
}

fn covers(recorded: &Described, cache: &Cache) -> bool {
    let wanted = Described::new(0, &cache.resource);
    let selects = |recorded: &String, wanted: &String| recorded.is_empty() || recorded == wanted;
    let in_namespaces =
        !wanted.namespaces.is_empty() && wanted.namespaces.iter().all(|name| recorded.namespaces.contains(name));
    (recorded.namespaces.is_empty() || in_namespaces)
        && selects(&recorded.label_selector, &wanted.label_selector)
        && selects(&recorded.field_selector, &wanted.field_selector)
        && (!recorded.metadata_only || wanted.metadata_only)
        && recorded.drop.iter().all(|path| wanted.drop.contains(path))
}
