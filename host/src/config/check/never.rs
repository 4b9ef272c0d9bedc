//! Predicates that no event can pass.
//!
//! Each distinct use of a plugin may answer either way, unless its description fixes the answer. So a warning is
//! never a guess, and some impossible predicates get none.

use kube_rewire_core::event::EventKind;
use kube_rewire_core::object::Scope;
use kube_rewire_core::object::selector::is_contradictory;
use kube_rewire_sandbox::Namespaces;

use super::subject::{Subject, Warning};
use crate::config::{PluginUse, Predicate, uses};

/// More unknowns than this are not tried in every combination.
const MAX_UNKNOWNS: usize = 12;

pub fn passes(subject: &Subject<'_>) -> Vec<Warning> {
    let all: Vec<&Predicate> = subject.predicates().collect();
    let warn = |predicates: &[&Predicate], what: &str, effect: &str| {
        let at = uses(predicates.iter().copied()).last().map_or(&subject.watch.at, |(used, _)| &used.at);
        let remedy = "look for an empty `any`, for tests under `all` that exclude each other, and for a `not` of what always passes";
        subject.warn(at, "never-passes", format!("{what} can never pass, so {effect}"), remedy)
    };
    if !can_pass(subject, &all) {
        return vec![warn(&all, "its predicates", "every event of this watch will be missed")];
    }
    let mut branches = Vec::new();
    all.iter().for_each(|predicate| alternatives(predicate, &mut branches));
    branches.retain(|branch| !can_pass(subject, &[branch]));
    branches
        .iter()
        .map(|branch| warn(&[branch], "one branch of an `any`", "the events that it was meant for will be missed"))
        .collect()
}

/// Whether some branch may let a resync through.
pub fn passes_resyncs(subject: &Subject<'_>) -> bool {
    is_satisfiable(subject, &Vec::from_iter(subject.predicates()), EventKind::Update, true)
}

fn alternatives<'a>(predicate: &'a Predicate, found: &mut Vec<&'a Predicate>) {
    if let Predicate::Any(inner) | Predicate::All(inner) = predicate {
        found.extend(inner.iter().filter(|_| matches!(predicate, Predicate::Any(_))));
        inner.iter().for_each(|inner| alternatives(inner, found));
    }
}

fn can_pass(subject: &Subject<'_>, predicates: &[&Predicate]) -> bool {
    EventKind::ALL.into_iter().any(|kind| is_satisfiable(subject, predicates, kind, false))
        || is_satisfiable(subject, predicates, EventKind::Update, true)
}

fn is_satisfiable(subject: &Subject<'_>, predicates: &[&Predicate], kind: EventKind, resync: bool) -> bool {
    let same = |a: &PluginUse, b: &PluginUse| a.name == b.name && a.settings == b.settings;
    let mut fixed = Vec::new();
    let mut unknowns = Vec::<&PluginUse>::new();
    for (used, _) in uses(predicates.iter().copied()) {
        if let Some(answer) = known(subject, used, kind, resync) {
            fixed.push((used, answer));
        } else if !unknowns.iter().any(|other| same(other, used)) {
            unknowns.push(used);
        }
        if unknowns.len() > MAX_UNKNOWNS {
            return true;
        }
    }
    (0..1u32 << unknowns.len()).any(|answers| {
        let guess = |used: &PluginUse| {
            unknowns.iter().position(|other| same(other, used)).is_some_and(|bit| answers >> bit & 1 == 1)
        };
        let answer = |used: &PluginUse| fixed.iter().find(|it| same(it.0, used)).map_or_else(|| guess(used), |it| it.1);
        predicates.iter().all(|predicate| holds(predicate, &answer))
    })
}

fn holds(predicate: &Predicate, answer: &dyn Fn(&PluginUse) -> bool) -> bool {
    match predicate {
        Predicate::Plugin(used) => answer(used),
        Predicate::All(inner) => inner.iter().all(|inner| holds(inner, answer)),
        Predicate::Any(inner) => inner.iter().any(|inner| holds(inner, answer)),
        Predicate::Not(inner) => !holds(inner, answer),
    }
}

/// A predicate's answer, if its description says that it is the same for every such event.
fn known(subject: &Subject<'_>, used: &PluginUse, kind: EventKind, resync: bool) -> Option<bool> {
    let description = subject.description(used)?;
    let labels = &subject.watch.resource.labels;
    let selector = description.label_selector.as_ref().and_then(|text| text.parse().ok());
    let selects_nothing = selector.is_some_and(|it| is_contradictory(&it, labels))
        || description.namespaces.as_ref().is_some_and(|it| excludes_every_namespace(subject, it));
    if selects_nothing {
        Some(false)
    } else {
        *description.passes.get(if resync { "resync" } else { kind.as_str() })?
    }
}

/// Only regexes that are plain names, perhaps anchored, are understood.
fn excludes_every_namespace(subject: &Subject<'_>, namespaces: &Namespaces) -> bool {
    let include = namespaces.include.as_deref();
    let exclude = namespaces.exclude.as_deref();
    let resource = &subject.watch.resource;
    let matches = |regex: &str, namespace: &str| {
        let name = regex.trim_start_matches('^').trim_end_matches('$');
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-').then(|| {
            match (regex.starts_with('^'), regex.ends_with('$')) {
                (true, true) => namespace == name,
                (true, false) => namespace.starts_with(name),
                (false, true) => namespace.ends_with(name),
                (false, false) => namespace.contains(name),
            }
        })
    };
    let is_out = |namespace: &str| {
        include.and_then(|regex| matches(regex, namespace)) == Some(false)
            || exclude.and_then(|regex| matches(regex, namespace)) == Some(true)
    };
    match subject.scope(&resource.api_version, &resource.kind) {
        _ if matches!(exclude, Some("" | ".*" | "^.*$" | "^" | "$")) || exclude.is_some() && include == exclude => true,
        Some(Scope::Cluster) => is_out(""),
        _ => !resource.namespaces.is_empty() && resource.namespaces.iter().all(|namespace| is_out(namespace)),
    }
}
