//! Manifests and watch events. The objects ahead of the first event are the initial list.

use std::collections::HashSet;

use super::stage::{self, Stage};
use super::step::{Action, Step};
use super::{Error, Line};
use crate::event::{Event, Occasion};
use crate::object::Key;
use crate::time::Moment;

/// Later states that may wait for the initial list to end. More end it, so that memory follows the cache.
const MAX_DEFERRED: usize = 64 << 20;

#[derive(Default)]
pub struct Plain {
    listed: bool,
    /// In input order.
    pending: Vec<Pending>,
    /// The names of the initial list, by the first cache of their kind.
    names: HashSet<(u64, Key)>,
    /// In bytes.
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
    pub fn play(&mut self, step: &Step, stage: &mut Stage, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        match &step.action {
            Action::Nothing => Ok(()),
            Action::Plain(subject) if !self.listed && self.deferred < MAX_DEFERRED => {
                let Some(object) = stage.object(step, subject)? else { return Ok(()) };
                let (kind_of, key) =
                    (stage.caches_of(subject).next().map_or(0, |cache| cache.id), object.key().clone());
                if self.names.insert((kind_of, key.clone())) {
                    stage.caches_of(subject).for_each(|cache| stage::put(cache, &object, step.clock));
                    self.pending.push(Pending::Initial { kind_of, key, clock: step.clock });
                } else {
                    self.deferred += subject.text.len() + size_of::<Step>();
                    self.pending.push(Pending::Later(Box::new(step.clone())));
                }
                Ok(())
            }
            _ => self.end_list(stage, emit).and_then(|()| event(step, stage, emit)),
        }
    }

    pub fn end_list(&mut self, stage: &mut Stage, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        if std::mem::replace(&mut self.listed, true) {
            return Ok(());
        }
        let now = Moment::now();
        stage.caches.iter().for_each(|cache| cache.write(now).synced());
        stage.lanes.iter_mut().for_each(|lane| lane.join_without_list(now));
        let first_of_kind = |lane: &stage::Lane| {
            let resource = &lane.cache.resource;
            stage
                .caches
                .iter()
                .find(|cache| cache.resource.is(&resource.api_version, &resource.kind))
                .map(|cache| cache.id)
        };
        let kinds: Vec<Option<u64>> = stage.lanes.iter().map(first_of_kind).collect();
        self.names = HashSet::new();
        for pending in std::mem::take(&mut self.pending) {
            match pending {
                Pending::Later(step) => event(&step, stage, emit)?,
                Pending::Initial { kind_of, key, clock } => {
                    for (lane, _) in stage.lanes.iter_mut().zip(&kinds).filter(|(_, kind)| **kind == Some(kind_of)) {
                        if let Some(object) = lane.cache.get(&key) {
                            emit(lane.evaluate(Event::from_cache(
                                Event::reserve_ids(1),
                                Occasion::InitialList,
                                object,
                                0,
                                clock,
                            )));
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// Plays a step that follows the initial list, for every cache of its kind.
pub fn event(step: &Step, stage: &mut Stage, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
    let (Action::Plain(subject) | Action::Put(subject, _) | Action::Delete(subject, _) | Action::Repeat(subject, ..)) =
        &step.action
    else {
        return Err(format!("{}: this line belongs to a recording, whose first line is missing", step.at));
    };
    let Some(object) = stage.object(step, subject)? else { return Ok(()) };
    match &step.action {
        Action::Delete(..) => stage.caches_of(subject).for_each(|cache| stage::delete(cache, &object, step.clock)),
        Action::Repeat(_, occasion, _) => {
            let lanes = stage.lanes.iter().filter(|lane| lane.cache.resource.is(&subject.api_version, &subject.kind));
            let cached: Vec<bool> = lanes.map(|lane| lane.repeat(object.key(), *occasion, step.clock)).collect();
            if !cached.is_empty() && !cached.contains(&true) {
                tracing::warn!(
                    "{}: {} {} is in no watch's cache, so this event is skipped",
                    step.at,
                    subject.kind,
                    object.key()
                );
            }
        }
        _ => stage.caches_of(subject).for_each(|cache| stage::put(cache, &object, step.clock)),
    }
    stage.drain(emit);
    Ok(())
}
