//! Tries a new version on what a watch has seen, before it may go live.

use std::sync::Arc;

use super::Watch;
use crate::event::EventKind;
use crate::object::Key;
use crate::policy::{Evaluator, Mode, Policy};
use crate::time::Moment;

const CACHED_OBJECTS: usize = 100;

/// An event on which a new version fails, and the live one does not.
#[derive(Debug, thiserror::Error)]
#[error("on the {} of {object}, which the live version handles", .event.as_str())]
pub struct TrialError {
    event: EventKind,
    object: Key,
    /// How the plugins failed. This holds the plugins' own text, so the error's message leaves it out.
    pub plugin_output: String,
}

impl Watch {
    /// Fails if `candidate` fails on an event that the live version handles. It ends early once `proceed` says no.
    pub fn trial(&self, candidate: &Arc<Policy>, now: Moment, proceed: impl Fn() -> bool) -> Result<(), TrialError> {
        let mut live = Evaluator::new(&self.policy(), Mode::DryRun);
        let mut candidate = Evaluator::new(candidate, Mode::DryRun);
        let events = self.recent().to_vec().into_iter().rev().chain(self.cache.snapshot(CACHED_OBJECTS, now));
        for event in events.take_while(|_| proceed()) {
            let decision = candidate.evaluate(&event);
            if let Some(plugin_output) = decision.error() {
                // A predicate that fails lets the event through, so with one the live version still handles it.
                let live = live.evaluate(&event);
                let handled = if decision.mapper_failed() { !live.mapper_failed() } else { live.failures.is_empty() };
                if handled {
                    return Err(TrialError { event: event.kind, object: event.object.key().clone(), plugin_output });
                }
            }
        }
        Ok(())
    }
}
