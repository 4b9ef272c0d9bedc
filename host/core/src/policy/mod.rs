//! A watch's predicates and mapper, and the one function that evaluates an event.
//!
//! Live runs, replay, shadows, trials, catch-ups and `explain` each make an [`Evaluator`] of their own from a shared
//! [`Policy`], so none of them can disturb another's plugin instances.

mod decision;
pub mod diff;
mod evaluator;
mod info;
mod key_scope;
#[cfg(test)]
pub mod native;
mod plugin;

pub use decision::{Decision, Failure};
pub use evaluator::{Call, Evaluator, Policy, deduplicate};
pub use info::{Condition, EventSummary, Limits, PluginConfig, PluginInfo, PolicyInfo, Predicate};
pub use key_scope::KeyScope;
pub use plugin::{Factory, Fault, FaultKind, Mode, Plugin};
