//! Where two configurations differ on the same input.
//!
//! What counts is what a controller's queue gets for an event. A watch that is renamed, or an event that another
//! predicate drops, is no difference.

use std::collections::HashMap;

use kube_rewire_core::event::KeyRequest;
use kube_rewire_core::policy::deduplicate;
use kube_rewire_core::policy::diff::RequestDiff;
use serde::Serialize;

use super::Line;
use super::line::{Answer, Heading};

/// How the two configurations differ for one watch and one event. The baseline is the first side.
pub struct Difference<'a> {
    /// None where a side has no such watch, or the watch saw no such event.
    pub sides: [Option<&'a Line>; 2],
    /// A side that exists, which names the watch and the event.
    pub line: &'a Line,
    pub lost: Vec<KeyRequest>,
    pub added: Vec<KeyRequest>,
    pub changed: Vec<KeyRequest>,
}

#[derive(Default)]
pub struct Totals {
    pub events: u64,
    pub lost: u64,
    pub added: u64,
    pub changed: u64,
}

impl Totals {
    pub fn add(&mut self, difference: &Difference<'_>) {
        self.events += 1;
        self.lost += difference.lost.len() as u64;
        self.added += difference.added.len() as u64;
        self.changed += difference.changed.len() as u64;
    }
}

/// Compares the lines that one item of input gave on each side.
pub fn differences(sides: [&[Line]; 2]) -> Vec<Difference<'_>> {
    let mut groups = Vec::<[Vec<&Line>; 2]>::new();
    let mut places = HashMap::new();
    for (side, lines) in sides.into_iter().enumerate() {
        for line in lines {
            let Line { info, event, .. } = line;
            let state = (event.object.key(), event.object.resource_version());
            let topic = (&info.controller, &info.kind, state, event.occasion.is_initial_list());
            let place = *places.entry(topic).or_insert_with(|| {
                groups.push(Default::default());
                groups.len() - 1
            });
            groups[place][side].push(line);
        }
    }
    groups.into_iter().flat_map(compare).collect()
}

/// Compares the lines of one controller on one state of one object.
fn compare([baseline, mut candidate]: [Vec<&Line>; 2]) -> Vec<Difference<'_>> {
    let queued =
        |lines: &[&Line]| deduplicate(lines.iter().flat_map(|line| line.decision.requests.iter().cloned()).collect());
    let failed = |lines: &[&Line]| lines.iter().any(|line| !line.decision.failures.is_empty());
    let before = queued(&baseline);
    let after = queued(&candidate);
    let diff = RequestDiff::between(&before, &after);
    let only_one_fails = failed(&baseline) != failed(&candidate);
    if diff.is_empty() && !only_one_fails {
        return Vec::new();
    }
    let mut pairs = Vec::new();
    for line in baseline {
        let index = candidate.iter().position(|other| other.info.watch == line.info.watch);
        pairs.push((line, [Some(line), index.map(|index| candidate.remove(index))]));
    }
    pairs.extend(candidate.into_iter().map(|line| (line, [None, Some(line)])));

    let share = |requests: &[&KeyRequest], side: Option<&Line>| -> Vec<KeyRequest> {
        let is_given = |request: &&KeyRequest| side.is_some_and(|line| line.decision.request(&request.key).is_some());
        requests.iter().copied().filter(is_given).cloned().collect()
    };
    let differences = pairs.into_iter().map(|(line, sides)| Difference {
        sides,
        line,
        lost: share(&diff.lost, sides[0]),
        added: share(&diff.added, sides[1]),
        changed: share(&diff.changed, sides[1]),
    });
    let has_failure =
        |sides: &[Option<&Line>; 2]| sides.iter().flatten().any(|line| !line.decision.failures.is_empty());
    differences
        .filter(|d| d.lost.len() + d.added.len() + d.changed.len() > 0 || only_one_fails && has_failure(&d.sides))
        .collect()
}

impl Serialize for Difference<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            #[serde(flatten)]
            heading: Heading<'a>,
            lost: &'a [KeyRequest],
            added: &'a [KeyRequest],
            changed: &'a [KeyRequest],
            against: Option<Answer<'a>>,
            config: Option<Answer<'a>>,
        }
        let Self { lost, added, changed, .. } = self;
        let [against, config] = self.sides.map(|side| side.map(Line::answer));
        Shown { heading: self.line.heading(), lost, added, changed, against, config }.serialize(serializer)
    }
}
