//! How two policies' requests differ, for shadows and `replay --against`.

use std::collections::BTreeMap;

use crate::event::{Event, EventKind, KeyRequest};
use crate::object::Key;
use crate::policy::{Decision, PolicyInfo};

/// The most keys that are kept, each with an example, for each of lost, added and changed.
const MAX_KEYS: usize = 1000;

/// The requests on which two sides disagree.
#[derive(Debug, Default, PartialEq)]
pub struct RequestDiff<'a> {
    /// Keys that only the first side gave.
    pub lost: Vec<&'a KeyRequest>,
    /// Keys that only the second side gave.
    pub added: Vec<&'a KeyRequest>,
    /// The second side's requests that the first gave with another delay or priority.
    pub changed: Vec<&'a KeyRequest>,
}

impl<'a> RequestDiff<'a> {
    /// Both lists must be sorted by key, with no key twice.
    pub fn between(first: &'a [KeyRequest], second: &'a [KeyRequest]) -> Self {
        let mut diff = Self::default();
        let mut first = first.iter().peekable();
        for request in second {
            diff.lost.extend(std::iter::from_fn(|| first.next_if(|other| other.key < request.key)));
            match first.next_if(|other| other.key == request.key) {
                Some(other) if other == request => {}
                Some(_) => diff.changed.push(request),
                None => diff.added.push(request),
            }
        }
        diff.lost.extend(first);
        diff
    }

    pub fn is_empty(&self) -> bool {
        self.lost.is_empty() && self.added.is_empty() && self.changed.is_empty()
    }
}

/// The sum of many events' [`RequestDiff`]s.
#[derive(Clone, Default)]
pub struct DiffTotals {
    pub events: u64,
    pub differing: u64,
    pub requests: [u64; 2],
    pub dropped: [u64; 2],
    pub failures: [u64; 2],
    pub lost: Keys,
    pub added: Keys,
    pub changed: Keys,
}

#[derive(Clone, Default)]
pub struct Keys {
    pub requests: u64,
    /// The first keys, each with its count and its latest event.
    pub kept: BTreeMap<Key, (u64, Example)>,
    /// Whether there were more keys than are kept.
    pub overflowed: bool,
}

#[derive(Clone)]
pub struct Example {
    pub unix_ms: u64,
    pub event: EventKind,
    pub object: Key,
    /// What the other side did with the event.
    pub because: String,
}

impl DiffTotals {
    pub fn add(&mut self, event: &Event, decisions: [&Decision; 2], infos: [&PolicyInfo; 2], diff: &RequestDiff<'_>) {
        self.events += 1;
        self.differing += u64::from(!diff.is_empty());
        for (side, decision) in decisions.iter().enumerate() {
            self.requests[side] += decision.requests.len() as u64;
            self.dropped[side] += u64::from(decision.dropped_by.is_some());
            self.failures[side] += decision.failures.len() as u64;
        }
        self.lost.add(&diff.lost, event, || omission(decisions[1], infos[1]));
        self.added.add(&diff.added, event, || omission(decisions[0], infos[0]));
        self.changed.add(&diff.changed, event, || "the delay or the priority differs".into());
    }
}

impl Keys {
    fn add(&mut self, requests: &[&KeyRequest], event: &Event, because: impl FnOnce() -> String) {
        if requests.is_empty() {
            return;
        }
        self.requests += requests.len() as u64;
        let object = event.object.key().clone();
        let example = Example { unix_ms: event.at.unix_ms, event: event.kind, object, because: because() };
        for KeyRequest { key, .. } in requests {
            if let Some((count, latest)) = self.kept.get_mut(key) {
                *count += 1;
                *latest = example.clone();
            } else if self.kept.len() < MAX_KEYS {
                self.kept.insert(key.clone(), (1, example.clone()));
            } else {
                self.overflowed = true;
            }
        }
    }
}

/// Why a decision lacks a key.
fn omission(decision: &Decision, info: &PolicyInfo) -> String {
    let mapper = info.mapper_names();
    match decision.dropped_by {
        Some(index) => format!("the predicate {} dropped the event", info.spell(&info.predicates[index].test)),
        None if decision.mapper_failed() => format!("the mapper {mapper} failed"),
        None if decision.requests.is_empty() => format!("the mapper {mapper} gave no key"),
        None => format!("the mapper {mapper} gave other keys"),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_gap_holds_each_request_that_one_side_lacks_or_gives_otherwise() {
        let requests = |keys: &[(&str, i32)]| -> Vec<KeyRequest> {
            keys.iter()
                .map(|&(key, priority)| KeyRequest { key: key.parse().unwrap(), after: Duration::ZERO, priority })
                .collect()
        };
        let first = requests(&[("a", 0), ("b", 0), ("c", 0), ("e", 0), ("g", 0)]);
        let second = requests(&[("b", 0), ("c", 1), ("d", 0), ("f", 0)]);
        let diff = RequestDiff::between(&first, &second);
        let names = [diff.lost, diff.added, diff.changed]
            .map(|requests| requests.iter().map(|w| w.key.name()).collect::<String>());
        assert_eq!(names, ["aeg", "df", "c"]);
        assert!(RequestDiff::between(&first, &first).is_empty());
    }
}
