//! Collects a configuration's problems, and words them: where, what, and what to do.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use kube_rewire_core::text::{quote, suggest};
use kube_rewire_input::document::{Mark, Node, Value};

use super::{Origin, Place, Problem, Problems};

/// The most problems in one report.
const MAX_PROBLEMS: usize = 200;

/// Says that `word` is no known `thing`, and what would be.
pub(super) fn unknown(thing: &str, word: &str, known: &[&str]) -> String {
    match suggest(word, known.iter().copied()) {
        Some(near) => format!("unknown {thing} {}; did you mean {near:?}?", quote(word)),
        None if known.is_empty() => format!("unknown {thing} {}; remove it", quote(word)),
        None => format!("unknown {thing} {}; use one of {}", quote(word), known.join(", ")),
    }
}

pub(super) struct Report {
    file: Arc<str>,
    /// A set, because a mistake under an anchor is met again at each alias. It holds the earliest
    /// [`MAX_PROBLEMS`], and one more to mark where the report is cut.
    found: RefCell<BTreeSet<(Mark, String)>>,
}

impl Report {
    pub fn new(origin: &Origin) -> Self {
        Self { file: origin.to_string().into(), found: RefCell::default() }
    }

    pub fn add(&self, at: Mark, message: impl Display) {
        let mut found = self.found.borrow_mut();
        found.insert((at, message.to_string()));
        if found.len() > MAX_PROBLEMS + 1 {
            found.pop_last();
        }
    }

    /// Adds a problem that leaves no value.
    pub fn refuse<T>(&self, at: Mark, message: impl Display) -> Option<T> {
        self.add(at, message);
        None
    }

    pub fn is_empty(&self) -> bool {
        self.found.borrow().is_empty()
    }

    pub fn place(&self, at: Mark) -> Place {
        Place { file: self.file.clone(), line: at.line as usize, column: at.column as usize }
    }

    /// The problems in the file's order, each with the part of `root` that it concerns.
    pub fn into_problems(self, root: Option<&Node>) -> Problems {
        let found = self.found.take();
        let mut labels = found.iter().map(|(at, _)| (*at, None)).collect();
        if let Some(root) = root {
            label(root, &mut Vec::new(), &mut labels);
        }
        let problems = found.into_iter().enumerate().map(|(index, (at, message))| {
            let message = match labels.get(&at) {
                _ if index == MAX_PROBLEMS => "more problems follow from here; mend those above first".into(),
                Some(Some(label)) if !label.is_empty() => format!("{label}: {message}"),
                _ => message,
            };
            Problem::new(self.place(at), message)
        });
        Problems(problems.collect())
    }
}

/// One step down the tree: by a key, or (with none) into a list, and the node that it leads to.
type Step<'a> = (Option<&'a str>, &'a Node);

/// Fills in the label of each wanted mark under `node`. The first visit wins, which is the anchor and not its alias.
fn label<'a>(node: &'a Node, path: &mut Vec<Step<'a>>, labels: &mut BTreeMap<Mark, Option<String>>) {
    let mut note = |at: Mark| {
        if let Some(label @ None) = labels.get_mut(&at) {
            *label = Some(describe(path));
        }
    };
    note(node.at);
    let children: Vec<Step<'a>> = match &node.value {
        Value::Scalar(..) => return,
        Value::List(items) => items.iter().map(|item| (None, item)).collect(),
        Value::Map(members) => {
            members.iter().for_each(|(key, _)| note(key.at));
            members.iter().map(|(key, value)| (Some(&*key.name), value)).collect()
        }
    };
    for step in children {
        path.push(step);
        label(step.1, path, labels);
        path.pop();
    }
}

/// Such as `controller "app", watch "secret", shadow.mapper`.
fn describe(mut path: &[Step<'_>]) -> String {
    let mut parts = Vec::new();
    let named = |thing: &str, name: Option<&str>| name.map_or(thing.into(), |name| format!("{thing} {}", quote(name)));
    if let [(Some("plugins"), _), (name @ Some(_), _), rest @ ..] = path {
        parts.push(named("plugin", *name));
        path = rest;
    } else if let [(Some("controllers"), _), (None, controller), rest @ ..] = path {
        parts.push(named("controller", controller.get("name").and_then(Node::text)));
        path = rest;
        if let [(Some("for"), watch), rest @ ..] | [(Some("owns" | "watches"), _), (None, watch), rest @ ..] = path {
            let text = |key| watch.get(key).and_then(Node::text);
            let name = text("name").map(str::to_owned).or_else(|| text("kind").map(str::to_lowercase));
            parts.push(named("watch", name.as_deref()));
            path = rest;
        }
    }
    let keys: Vec<_> = path.iter().filter_map(|(key, _)| Some((*key)?.escape_debug().to_string())).collect();
    parts.extend((!keys.is_empty()).then(|| keys.join(".")));
    parts.join(", ")
}
