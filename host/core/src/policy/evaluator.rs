//! Calls a policy's predicates and its mapper on an event.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Condition, Decision, Factory, Failure, Fault, FaultKind, Mode, Plugin, PolicyInfo};
use crate::cache::Grant;
use crate::event::{Event, KeyRequest};

/// One version of a watch's logic.
pub struct Policy {
    pub info: Arc<PolicyInfo>,
    /// One factory for each of [`PolicyInfo::plugins`].
    pub factories: Vec<Factory>,
    /// Everything that its plugins may read.
    pub reads: Vec<Grant>,
}

impl Policy {
    pub fn same_as(&self, other: &Self) -> bool {
        self.info.same_logic(&other.info) && self.reads == other.reads
    }
}

/// One call of a plugin.
pub struct Call {
    /// An index into [`PolicyInfo::plugins`].
    pub plugin: usize,
    pub started: Instant,
    pub took: Duration,
    pub fault: Option<FaultKind>,
}

pub struct Evaluator {
    pub policy: Arc<Policy>,
    pub(crate) instances: Instances,
}

impl Evaluator {
    pub fn new(policy: &Arc<Policy>, mode: Mode) -> Self {
        let plugins = policy.factories.iter().map(|factory| factory(mode)).collect();
        Self { policy: policy.clone(), instances: Instances { mode, plugins, traced_calls: None } }
    }

    pub fn info(&self) -> &Arc<PolicyInfo> {
        &self.policy.info
    }

    /// Runs the predicates in order, and the mapper unless one says no.
    pub fn evaluate(&mut self, event: &Event) -> Decision {
        let mut failure = None;
        for (index, predicate) in self.policy.info.predicates.iter().enumerate() {
            match self.instances.test(&self.policy.info, &predicate.test, event) {
                Ok(true) => {}
                Ok(false) => {
                    predicate.dropped.fetch_add((self.instances.mode == Mode::Live).into(), Relaxed);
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

    /// Runs the mappers alone, and joins their requests. One that fails does not hold back the others' keys.
    pub fn map(&mut self, event: &Event) -> Decision {
        let mut decision = Decision::default();
        for mapper in self.policy.info.first_mapper..self.instances.plugins.len() {
            match self.instances.call(&self.policy.info, mapper, |plugin| plugin.requests(event)) {
                Ok(requests) if decision.requests.is_empty() => decision.requests = requests,
                Ok(requests) => decision.requests.extend(requests),
                Err(failure) => decision.failures.push(failure),
            }
        }
        Decision { requests: deduplicate(decision.requests), ..decision }
    }
}

/// An evaluator's own instance of each plugin.
pub(crate) struct Instances {
    mode: Mode,
    plugins: Vec<Box<dyn Plugin>>,
    /// While this is `Some`, each live call is added to it, for the tracer.
    pub traced_calls: Option<Vec<Call>>,
}

impl Instances {
    fn test(&mut self, info: &PolicyInfo, test: &Condition, event: &Event) -> Result<bool, Failure> {
        let (tests, decisive) = match test {
            Condition::Plugin(index) => return self.call(info, *index, |plugin| plugin.filter(event)),
            Condition::Not(test) => return self.test(info, test, event).map(|passed| !passed),
            Condition::All(tests) => (tests, false),
            Condition::Any(tests) => (tests, true),
        };
        for test in tests {
            if self.test(info, test, event)? == decisive {
                return Ok(decisive);
            }
        }
        Ok(!decisive)
    }

    fn call<T>(
        &mut self,
        info: &PolicyInfo,
        index: usize,
        call: impl FnOnce(&mut dyn Plugin) -> Result<T, Fault>,
    ) -> Result<T, Failure> {
        let plugin = &info.plugins[index];
        let started = Instant::now();
        let result = call(&mut *self.plugins[index]);
        if self.mode == Mode::Live {
            let took = started.elapsed();
            let fault = result.as_ref().err().map(|fault| fault.kind);
            plugin.calls.fetch_add(1, Relaxed);
            plugin.nanos.fetch_add(took.as_nanos() as u64, Relaxed);
            if let Some(kind) = fault {
                plugin.failures[kind as usize].fetch_add(1, Relaxed);
            }
            if let Some(traced_calls) = &mut self.traced_calls {
                traced_calls.push(Call { plugin: index, started, took, fault });
            }
        }
        let in_mapper = index >= info.first_mapper;
        result.map_err(|fault| Failure { plugin: plugin.config.name.clone(), in_mapper, fault })
    }
}

/// One request for each key: the soonest, at the highest priority that any of them has.
pub fn deduplicate(mut requests: Vec<KeyRequest>) -> Vec<KeyRequest> {
    requests.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    requests.dedup_by(|duplicate, kept| {
        let same = duplicate.key == kept.key;
        if same {
            kept.after = kept.after.min(duplicate.after);
            kept.priority = kept.priority.max(duplicate.priority);
        }
        same
    });
    requests
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Occasion;
    use crate::object::tests::widget;
    use crate::policy::native::{self, request};
    use crate::time::Moment;

    const YES: Condition = Condition::Plugin(0);
    const NO: Condition = Condition::Plugin(1);
    const BROKEN: Condition = Condition::Plugin(2);

    fn decide(tests: Vec<Condition>) -> Decision {
        let broken = native::predicate(|_| Err(Fault::new(FaultKind::Trap, "broken")));
        let mapper = native::mapper(|event| {
            let late = KeyRequest { after: Duration::from_secs(9), priority: 5, ..request("b", event) };
            Ok(vec![late, request("a", event), KeyRequest { after: Duration::from_secs(1), ..request("b", event) }])
        });
        let plugins = vec![native::predicate(|_| Ok(true)), native::predicate(|_| Ok(false)), broken, mapper];
        let event = Event::from_cache(1, Occasion::Live, widget("a/x", 1, serde_json::json!({})), 0, Moment::now());
        Evaluator::new(&native::policy("w", "1", tests, plugins), Mode::Live).evaluate(&event)
    }

    #[test]
    fn the_top_level_predicate_that_says_no_is_named() {
        assert_eq!(
            decide(vec![Condition::All(vec![]), Condition::Any(vec![NO, YES]), Condition::Not(NO.into())]).dropped_by,
            None
        );
        assert_eq!(decide(vec![YES, Condition::Any(vec![]), NO]).dropped_by, Some(1));
    }

    #[test]
    fn evaluation_stops_early() {
        assert!(
            decide(vec![Condition::Any(vec![YES, BROKEN]), Condition::All(vec![NO, BROKEN]), BROKEN])
                .failures
                .is_empty()
        );
    }

    #[test]
    fn a_failed_predicate_lets_the_event_through_whatever_surrounds_it() {
        let decision = decide(vec![Condition::Not(Condition::All(vec![BROKEN, YES]).into()), NO]);
        assert_eq!((decision.dropped_by, decision.requests.len(), decision.failures.len()), (None, 2, 1));
        assert!(!decision.mapper_failed());
    }

    #[test]
    fn the_requests_of_several_mappers_are_joined_also_when_one_fails() {
        let gives =
            |keys: [&'static str; 2]| native::mapper(move |event| Ok(keys.map(|key| request(key, event)).into()));
        let broken = native::mapper(|_| Err(Fault::new(FaultKind::Trap, "broken")));
        let mut policy = native::policy("w", "1", Vec::new(), vec![gives(["c", "a"]), broken, gives(["b", "c"])]);
        Arc::get_mut(&mut Arc::get_mut(&mut policy).unwrap().info).unwrap().first_mapper = 0;
        let event = Event::from_cache(1, Occasion::Live, widget("a/x", 1, serde_json::json!({})), 0, Moment::now());
        let decision = Evaluator::new(&policy, Mode::Live).evaluate(&event);
        assert_eq!(String::from_iter(decision.requests.iter().map(|request| request.key.name())), "abc");
        assert_eq!(decision.error().unwrap(), r#"mapper "p1" failed: broken"#);
    }

    #[test]
    fn duplicates_become_the_soonest_request_at_the_highest_priority() {
        let requests = decide(vec![]).requests;
        let requests: Vec<_> = requests.iter().map(|r| (r.key.name(), r.after.as_secs(), r.priority)).collect();
        assert_eq!(requests, [("a", 0, 0), ("b", 1, 5)]);
    }
}
