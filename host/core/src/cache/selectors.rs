//! The terms under which an index holds selectors, and how to find those that may match some labels.
//!
//! The terms make a trie. Each edge is something that labels must have: `key=value`, or `key`. A selector lies at the
//! end of the edges of its requirements, and one with `In` at the end of a branch for each value. A search follows only
//! the edges that its labels have, so it meets no selector that asks for a label that they lack.

use std::hash::{DefaultHasher, Hash, Hasher};

use kube_rewire_sdk::syntax::label_selector::{LabelSelector, LabelSelectorError};

use super::slots::Slots;
use super::values::{UNREADABLE, with_values};
use crate::object::selector::{Requirement, Test};
use crate::object::{Object, Path};
use crate::text;

/// The term of a selector with no requirement.
const EMPTY: &str = "empty";
/// How many branches a selector may have for each of its edges. The requirements that would exceed this are not
/// indexed, so that an index grows with the size of its selectors, and not with the product of their values.
const BRANCHES_FOR_EACH_EDGE: usize = 16;

/// A label's key, with its value unless any will do.
type Edge<'a> = (&'a str, Option<&'a str>);

/// A place in the trie, as a hash of the edges that lead there. A collision costs only a spare candidate.
#[derive(Clone, Copy)]
struct Node(u64);

impl Node {
    const ROOT: Self = Self(0);

    fn follow(self, edge: Edge<'_>) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, edge).hash(&mut hasher);
        Self(hasher.finish())
    }

    /// The term of the selectors that end here.
    fn end(self) -> String {
        format!("{:x}.", self.0)
    }

    /// The term of the selectors that go on from here.
    fn passage(self) -> String {
        format!("{:x}>", self.0)
    }
}

/// The selectors at `path`. The outer `None` stands for JSON that cannot be decoded.
fn read(object: &Object, path: &Path) -> Option<Result<Vec<LabelSelector>, LabelSelectorError>> {
    with_values(object, path, |values| {
        values.into_iter().filter_map(|value| LabelSelector::from_value(value).transpose()).collect()
    })
}

/// Whether a selector of `referrer` matches the labels of `target`. Nobody knows what a malformed one was meant to
/// select, so it matches all.
pub fn selects(referrer: &Object, path: &Path, target: &Object, empty_selects: bool) -> bool {
    let Some(Ok(selectors)) = read(referrer, path) else { return true };
    let matches = |it: &LabelSelector| if it.is_empty() { empty_selects } else { it.matches(|key| target.label(key)) };
    selectors.iter().any(matches)
}

#[cold]
pub fn warn_of_malformed(referrer: &Object, path: &Path) {
    let why = read(referrer, path).and_then(Result::err).map(|error| text::message(&error.to_string()));
    let why = why.as_deref().unwrap_or("bad label selector: it cannot be decoded");
    let kind = &*referrer.kind();
    tracing::warn!(kind, key = %referrer.key(), %path, "{why}; until it is mended, it selects every object");
}

pub fn terms(referrer: &Object, path: &Path) -> Vec<String> {
    let Some(Ok(selectors)) = read(referrer, path) else { return vec![UNREADABLE.into()] };
    selectors.iter().flat_map(terms_of).collect()
}

fn terms_of(selector: &LabelSelector) -> Vec<String> {
    if selector.is_empty() {
        return vec![EMPTY.into()];
    }
    let mut steps = Vec::from_iter(selector.requirements().iter().filter_map(edges));
    steps.sort_by_key(Vec::len);
    let most_branches = BRANCHES_FOR_EACH_EDGE * steps.iter().map(Vec::len).sum::<usize>();
    let mut terms = Vec::new();
    let mut branches = vec![Node::ROOT];
    for (depth, edges) in steps.iter().enumerate() {
        if branches.len() * edges.len() > most_branches {
            break;
        }
        // Every search starts at the root, so that needs no passage.
        if depth > 0 {
            terms.extend(branches.iter().map(|node| node.passage()));
        }
        branches = branches.iter().flat_map(|node| edges.iter().map(|edge| node.follow(*edge))).collect();
    }
    terms.extend(branches.into_iter().map(Node::end));
    terms
}

/// The edges of which labels must have one. A requirement that labels can meet by lacking its key has none.
fn edges(Requirement { key, test }: &Requirement) -> Option<Vec<Edge<'_>>> {
    match test {
        Test::In(values) => Some(values.iter().map(|value| (key.as_str(), Some(value.as_str()))).collect()),
        Test::Exists | Test::Above(_) | Test::Below(_) => Some(vec![(key, None)]),
        Test::NotIn(_) | Test::Absent => None,
    }
}

/// The sets that hold each referrer that may select `target`. It gives up once it has tried `most_edges`.
pub fn candidates<'a>(
    target: &Object,
    empty_selects: bool,
    mut most_edges: usize,
    slots: impl Fn(&str) -> Option<&'a Slots>,
) -> Option<Vec<&'a Slots>> {
    let labels = Vec::from_iter(target.labels());
    let mut sets = Vec::from_iter(slots(&Node::ROOT.end()).into_iter().chain(slots(UNREADABLE)));
    sets.extend(slots(EMPTY).filter(|_| empty_selects));
    let mut passages = vec![Node::ROOT];
    while let Some(node) = passages.pop() {
        most_edges = most_edges.checked_sub(2 * labels.len())?;
        for (key, value) in &labels {
            for next in [node.follow((key, Some(value))), node.follow((key, None))] {
                sets.extend(slots(&next.end()));
                passages.extend(slots(&next.passage()).map(|_| next));
            }
        }
    }
    Some(sets)
}
