//! Manifests and watch events. The objects ahead of the first event are the initial list.

use std::collections::HashSet;

use kube_rewire_core::event::{Event, Occasion};
use kube_rewire_core::object::Key;
use kube_rewire_core::time::Moment;

use super::error::ItemError;
use super::pipeline::{self, Pipeline};
use super::step::{Action, Step};
use super::{Error, Line};

/// How many bytes of later states may wait for the initial list to end. Any more end the list, which bounds memory.
const MAX_DEFERRED: usize = 64 << 20;

#[derive(Default)]
pub struct Plain {
    listed: bool,
    /// What waits for the initial list to end, in input order.
    pending: Vec<Pending>,
    /// The names of the initial list, by the first cache of their kind.
    names: HashSet<(u64, Key)>,
    /// The size of the later states in `pending`, in bytes.
    deferred: usize,
}

enum Pending {
    Initial {
        kind_of: u64,
        key: Key,
        clock: Moment,
    },
    /// A second object of one name.
    Later(Box<Step>),
}

impl Plain {
    pub fn play(&mut self, step: &Step, pipeline: &mut Pipeline, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        match &step.action {
            Action::Nothing => Ok(()),
            Action::Plain(raw) if !self.listed && self.deferred < MAX_DEFERRED => {
                let Some(object) = pipeline.object(step, raw)? else { return Ok(()) };
                let kind_of = pipeline.caches_of(raw).next().map_or(0, |cache| cache.id);
                let key = object.key().clone();
                if self.names.insert((kind_of, key.clone())) {
                    pipeline.caches_of(raw).for_each(|cache| pipeline::put(cache, &object, step.clock));
                    self.pending.push(Pending::Initial { kind_of, key, clock: step.clock });
                } else {
                    self.deferred += raw.text.len() + size_of::<Step>();
                    self.pending.push(Pending::Later(Box::new(step.clone())));
                }
                Ok(())
            }
            _ => self.end_list(pipeline, emit).and_then(|()| event(step, pipeline, emit)),
        }
    }

    pub fn end_list(&mut self, pipeline: &mut Pipeline, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        if std::mem::replace(&mut self.listed, true) {
            return Ok(());
        }
        let now = Moment::now();
        pipeline.caches.iter().for_each(|cache| cache.write(now).synced());
        pipeline.watches.iter_mut().for_each(|watch| watch.join_without_list(now));
        let first_of_kind = |watch: &pipeline::ReplayWatch| {
            let resource = &watch.cache.resource;
            let first = pipeline.caches.iter().find(|cache| cache.resource.is(&resource.api_version, &resource.kind));
            first.map(|cache| cache.id)
        };
        let kinds: Vec<Option<u64>> = pipeline.watches.iter().map(first_of_kind).collect();
        self.names = HashSet::new();
        for pending in std::mem::take(&mut self.pending) {
            match pending {
                Pending::Later(step) => event(&step, pipeline, emit)?,
                Pending::Initial { kind_of, key, clock } => {
                    for (watch, _) in
                        pipeline.watches.iter_mut().zip(&kinds).filter(|(_, kind)| **kind == Some(kind_of))
                    {
                        if let Some(object) = watch.cache.get(&key) {
                            let id = Event::reserve_ids(1);
                            emit(watch.evaluate(Event::from_cache(id, Occasion::InitialList, object, 0, clock)));
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// Plays a step that follows the initial list, for every cache of its kind.
pub fn event(step: &Step, pipeline: &mut Pipeline, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
    let (Action::Plain(raw) | Action::Put(raw, _) | Action::Delete(raw, _) | Action::Repeat(raw, ..)) = &step.action
    else {
        return Err(Error::Item(step.at.clone(), ItemError::NoHeader));
    };
    let Some(object) = pipeline.object(step, raw)? else { return Ok(()) };
    match &step.action {
        Action::Delete(..) => pipeline.caches_of(raw).for_each(|cache| pipeline::delete(cache, &object, step.clock)),
        Action::Repeat(_, occasion, _) => {
            let watches = pipeline.watches.iter().filter(|watch| watch.cache.resource.is(&raw.api_version, &raw.kind));
            let cached: Vec<bool> = watches.map(|watch| watch.repeat(object.key(), *occasion, step.clock)).collect();
            if !cached.is_empty() && !cached.contains(&true) {
                let key = object.key();
                tracing::warn!("{}: {} {key} is in no watch's cache, so this event is skipped", step.at, raw.kind);
            }
        }
        _ => pipeline.caches_of(raw).for_each(|cache| pipeline::put(cache, &object, step.clock)),
    }
    pipeline.drain(emit);
    Ok(())
}
