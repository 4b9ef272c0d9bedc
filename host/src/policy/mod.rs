//! A watch's predicates and mapper, and the one function that evaluates an event.
//!
//! Live runs, replay, shadows, trials, catch-ups and `explain` each make an [`Evaluator`] of their own from a shared
//! [`Policy`], so none of them can disturb another's plugin instances.

#[cfg(test)]
pub mod native;
mod outline;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub use outline::{Identity, Origin, Outline, Predicate, Test, Use};

use crate::cache::Grant;
use crate::event::{Event, Wake};

/// One instance of a plugin, with its settings and grants.
pub trait Plugin: Send {
    /// Makes the instance now, and not at its first call.
    fn prepare(&mut self) -> Result<(), Fault>;
    fn filter(&mut self, event: &Event) -> Result<bool, Fault>;
    fn requests(&mut self, event: &Event) -> Result<Vec<Wake>, Fault>;
}

/// Makes instances of one use of a plugin.
pub type Factory = Arc<dyn Fn(Purpose) -> Box<dyn Plugin> + Send + Sync>;

/// Why an evaluator exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Its decisions count, and so do its statistics and its plugins' logs.
    Real,
    /// It only asks what would happen, and leaves no trace.
    Question,
}

/// Why a plugin's call has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// One bounded line.
    pub message: String,
    /// The guest's functions at a trap, innermost first.
    pub stack: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The plugin returned an error.
    Error,
    Trap,
    Time,
    /// Any limit but the one on time.
    Limit,
    InvalidRequest,
}

impl FaultKind {
    pub const ALL: [Self; 5] = [Self::Error, Self::Trap, Self::Time, Self::Limit, Self::InvalidRequest];

    pub fn as_str(self) -> &'static str {
        ["error", "trap", "time", "limit", "invalid-request"][self as usize]
    }
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self { kind, message: crate::text::message(&message.to_string()), stack: Vec::new() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if self.stack.is_empty() { Ok(()) } else { write!(f, " (in {})", self.stack.join(" < ")) }
    }
}

/// A fault, and whose it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub plugin: String,
    pub in_mapper: bool,
    pub fault: Fault,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} failed: {}", if self.in_mapper { "mapper" } else { "predicate" }, self.plugin, self.fault)
    }
}

/// What became of one event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// The index of the top-level predicate that said no.
    pub dropped_by: Option<usize>,
    /// By key, with no key twice.
    pub requests: Vec<Wake>,
    /// A predicate's, which let the event through, then the mapper's.
    pub failures: Vec<Failure>,
}

impl Decision {
    pub fn mapper_failed(&self) -> bool {
        self.failures.iter().any(|failure| failure.in_mapper)
    }

    pub fn timed_out(&self) -> bool {
        self.failures.iter().any(|failure| failure.fault.kind == FaultKind::Time)
    }

    pub fn error(&self) -> Option<String> {
        let failures: Vec<String> = self.failures.iter().map(Failure::to_string).collect();
        (!failures.is_empty()).then(|| failures.join("; "))
    }

    pub fn request(&self, key: &crate::object::Key) -> Option<&Wake> {
        self.requests.binary_search_by(|wake| wake.key.cmp(key)).ok().map(|index| &self.requests[index])
    }
}

/// One version of a watch's logic.
pub struct Policy {
    pub outline: Arc<Outline>,
    /// One for each of the outline's plugins.
    pub factories: Vec<Factory>,
    /// Everything that its plugins may read.
    pub reads: Vec<Grant>,
}

impl Policy {
    pub fn same_as(&self, other: &Self) -> bool {
        self.outline.same_logic(&other.outline) && self.reads == other.reads
    }
}

/// One call of a plugin.
pub struct Call {
    /// An index into the outline's plugins.
    pub plugin: usize,
    pub started: Instant,
    pub took: Duration,
    pub fault: Option<FaultKind>,
}

pub struct Evaluator {
    pub policy: Arc<Policy>,
    purpose: Purpose,
    instances: Vec<Box<dyn Plugin>>,
    /// Where there is a list, each call is added to it.
    pub noted: Option<Vec<Call>>,
}

impl Evaluator {
    pub fn new(policy: &Arc<Policy>, purpose: Purpose) -> Self {
        let instances = policy.factories.iter().map(|factory| factory(purpose)).collect();
        Self { policy: policy.clone(), purpose, instances, noted: None }
    }

    pub fn outline(&self) -> &Arc<Outline> {
        &self.policy.outline
    }

    /// Runs the predicates in order, and the mapper unless one says no.
    pub fn evaluate(&mut self, event: &Event) -> Decision {
        let mut calls = self.calls();
        let mut failure = None;
        for (index, predicate) in calls.outline.predicates.iter().enumerate() {
            match calls.test(&predicate.test, event) {
                Ok(true) => {}
                Ok(false) => {
                    predicate.dropped.fetch_add((calls.purpose == Purpose::Real).into(), Relaxed);
                    return Decision { dropped_by: Some(index), ..Decision::default() };
                }
                // A spare reconcile is cheap and a lost one is not, so a predicate that cannot answer passes.
                Err(error) => {
                    failure = Some(error);
                    break;
                }
            }
        }
        let mut decision = self.map(event);
        decision.failures.splice(0..0, failure);
        decision
    }

    /// Runs the mapper alone.
    pub fn map(&mut self, event: &Event) -> Decision {
        let mapper = self.instances.len() - 1;
        let mut calls = self.calls();
        match calls.call(mapper, |plugin| plugin.requests(event)) {
            Ok(requests) => Decision { requests: deduplicate(requests), ..Decision::default() },
            Err(failure) => Decision { failures: vec![failure], ..Decision::default() },
        }
    }

    fn calls(&mut self) -> Calls<'_> {
        Calls {
            outline: &self.policy.outline,
            purpose: self.purpose,
            instances: &mut self.instances,
            noted: self.noted.as_mut(),
        }
    }
}

struct Calls<'a> {
    outline: &'a Outline,
    purpose: Purpose,
    instances: &'a mut [Box<dyn Plugin>],
    noted: Option<&'a mut Vec<Call>>,
}

impl Calls<'_> {
    fn test(&mut self, test: &Test, event: &Event) -> Result<bool, Failure> {
        let (tests, decisive) = match test {
            Test::Plugin(index) => return self.call(*index, |plugin| plugin.filter(event)),
            Test::Not(test) => return self.test(test, event).map(|passed| !passed),
            Test::All(tests) => (tests, false),
            Test::Any(tests) => (tests, true),
        };
        for test in tests {
            if self.test(test, event)? == decisive {
                return Ok(decisive);
            }
        }
        Ok(!decisive)
    }

    fn call<T>(&mut self, index: usize, call: impl FnOnce(&mut dyn Plugin) -> Result<T, Fault>) -> Result<T, Failure> {
        let (plugin, started) = (&self.outline.plugins[index], Instant::now());
        let result = call(&mut *self.instances[index]);
        if self.purpose == Purpose::Real {
            let (took, fault) = (started.elapsed(), result.as_ref().err().map(|fault| fault.kind));
            plugin.calls.fetch_add(1, Relaxed);
            plugin.nanos.fetch_add(took.as_nanos() as u64, Relaxed);
            if let Some(kind) = fault {
                plugin.failures[kind as usize].fetch_add(1, Relaxed);
            }
            if let Some(noted) = &mut self.noted {
                noted.push(Call { plugin: index, started, took, fault });
            }
        }
        let in_mapper = index + 1 == self.instances.len();
        result.map_err(|fault| Failure { plugin: plugin.identity.name.clone(), in_mapper, fault })
    }
}

/// One request for each key: the soonest, at the highest priority that any of them has.
pub fn deduplicate(mut requests: Vec<Wake>) -> Vec<Wake> {
    requests.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    requests.dedup_by(|duplicate, kept| {
        let same = duplicate.key == kept.key;
        if same {
            (kept.after, kept.priority) = (kept.after.min(duplicate.after), kept.priority.max(duplicate.priority));
        }
        same
    });
    requests
}

#[cfg(test)]
mod tests {
    use super::native::{self, wake};
    use super::*;
    use crate::event::Occasion;
    use crate::object::tests::widget;
    use crate::time::Moment;

    const YES: Test = Test::Plugin(0);
    const NO: Test = Test::Plugin(1);
    const BROKEN: Test = Test::Plugin(2);

    fn decide(tests: Vec<Test>) -> Decision {
        let broken = native::predicate(|_| Err(Fault::new(FaultKind::Trap, "broken")));
        let mapper = native::mapper(|event| {
            let late = Wake { after: Duration::from_secs(9), priority: 5, ..wake("b", event) };
            Ok(vec![late, wake("a", event), Wake { after: Duration::from_secs(1), ..wake("b", event) }])
        });
        let plugins = vec![native::predicate(|_| Ok(true)), native::predicate(|_| Ok(false)), broken, mapper];
        let event = Event::from_cache(1, Occasion::Live, widget("a/x", 1, serde_json::json!({})), 0, Moment::now());
        Evaluator::new(&native::policy("w", "1", tests, plugins), Purpose::Real).evaluate(&event)
    }

    #[test]
    fn the_top_level_predicate_that_says_no_is_named() {
        assert_eq!(decide(vec![Test::All(vec![]), Test::Any(vec![NO, YES]), Test::Not(NO.into())]).dropped_by, None);
        assert_eq!(decide(vec![YES, Test::Any(vec![]), NO]).dropped_by, Some(1));
    }

    #[test]
    fn evaluation_stops_early() {
        assert!(decide(vec![Test::Any(vec![YES, BROKEN]), Test::All(vec![NO, BROKEN]), BROKEN]).failures.is_empty());
    }

    #[test]
    fn a_failed_predicate_lets_the_event_through_whatever_surrounds_it() {
        let decision = decide(vec![Test::Not(Test::All(vec![BROKEN, YES]).into()), NO]);
        assert_eq!((decision.dropped_by, decision.requests.len(), decision.failures.len()), (None, 2, 1));
        assert!(!decision.mapper_failed());
    }

    #[test]
    fn duplicates_become_the_soonest_request_at_the_highest_priority() {
        let requests = decide(vec![]).requests;
        let requests: Vec<_> = requests.iter().map(|r| (r.key.name(), r.after.as_secs(), r.priority)).collect();
        assert_eq!(requests, [("a", 0, 0), ("b", 1, 5)]);
    }
}
