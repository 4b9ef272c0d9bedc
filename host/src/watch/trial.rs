//! Tries a new version on what a watch has seen, before it may go live.

use std::sync::Arc;

use super::Watch;
use crate::policy::{Evaluator, Policy, Purpose};
use crate::time::Moment;

const CACHED_OBJECTS: usize = 100;
/// In the reason of a failed trial, a plugin's own words come only after this.
pub const LIVE_VERSION_HANDLES: &str = "which the live version handles";

impl Watch {
    /// Fails if `candidate` fails on an event that the live version handles. It ends early once `proceed` says no.
    pub fn trial(&self, candidate: &Arc<Policy>, now: Moment, proceed: impl Fn() -> bool) -> Result<(), String> {
        let mut live = Evaluator::new(&self.policy(), Purpose::Question);
        let mut candidate = Evaluator::new(candidate, Purpose::Question);
        let events = self.recent().into_iter().rev().chain(self.cache.snapshot(CACHED_OBJECTS, now));
        for event in events.take_while(|_| proceed()) {
            let decision = candidate.evaluate(&event);
            if let Some(error) = decision.error() {
                // A predicate that fails lets the event through, so with one the live version still handles it.
                let live = live.evaluate(&event);
                if if decision.mapper_failed() { !live.mapper_failed() } else { live.failures.is_empty() } {
                    let (kind, key) = (event.kind.as_str(), event.object.key());
                    return Err(format!("on the {kind} of {key}, {LIVE_VERSION_HANDLES}, {error}"));
                }
            }
        }
        Ok(())
    }
}
