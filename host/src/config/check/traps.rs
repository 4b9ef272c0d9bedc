//! Traps of generations, resyncs, reads and owners.

use kube_rewire_core::object::{Resource, Scope, kinds};
use kube_rewire_core::time::go_duration;
use kube_rewire_core::watch::Role;

use super::subject::{Subject, Warning};
use crate::config::{PluginUse, uses};

pub fn all(subject: &Subject<'_>) -> Vec<Warning> {
    let mut warnings = controller_wide_generation(subject);
    for (used, negated) in uses(subject.predicates()) {
        if !negated && subject.description(used).is_some_and(|it| it.strict) {
            warnings.extend(strict_without_generation(subject, used));
            warnings.extend(strict_with_resync(subject, used));
        }
    }
    warnings.extend(read_and_not_watched(subject).into_iter().chain(stated_scope(subject)));
    let mappers = &subject.watch.logic.mappers;
    let mappers = mappers.iter().map(Some).chain(mappers.is_empty().then_some(None));
    warnings.extend(mappers.filter_map(|mapper| owner_scope(subject, mapper)));
    warnings
}

/// Only the `for` watch reports this, so that a controller gets the warning once.
fn controller_wide_generation(subject: &Subject<'_>) -> Vec<Warning> {
    let Subject { controller, watch, .. } = subject;
    let others: Vec<String> =
        controller.watches.iter().skip(1).map(|watch| format!("{:?} ({})", watch.name, watch.resource.kind)).collect();
    let victims = match others.len() {
        0 => "each watch that is added later".into(),
        _ => format!("the watches {}", others.join(", ")),
    };
    let uses = uses(controller.predicates.iter()).into_iter();
    let uses = uses.filter(|(used, negated)| {
        watch.role == Role::For && !negated && subject.description(used).is_some_and(|it| it.compares_generation)
    });
    let warn = |(used, _): (&PluginUse, bool)| Warning {
        at: used.at.clone(),
        code: "controller-wide-generation",
        message: format!(
            "controller {:?}: {} is on the whole controller, so it also filters {victims}. \
             Changes to their status, labels, annotations and owners do not move the generation, and will be missed",
            controller.name, used.name
        ),
        remedy: "move it to the `predicates` of `for`".into(),
    };
    uses.map(warn).collect()
}

fn strict_without_generation(subject: &Subject<'_>, used: &PluginUse) -> Option<Warning> {
    let Resource { api_version, kind, .. } = &subject.watch.resource;
    let is_trap = subject.description(used)?.compares_generation && kinds::lacks_generation(api_version, kind);
    let name = &used.name;
    let message = format!("a {kind} has no generation, so a strict {name} passes no update: every edit will be missed");
    let remedy = "remove `strict`, or use field-changed on the paths that matter";
    is_trap.then(|| subject.warn(&used.at, "strict-without-generation", message, remedy))
}

fn strict_with_resync(subject: &Subject<'_>, used: &PluginUse) -> Option<Warning> {
    let name = &used.name;
    let period = go_duration(subject.watch.resync?);
    let message =
        format!("a strict {name} drops every resync, so the reconcile that should come each {period} will be missed");
    let remedy = "remove `strict`; or, if no periodic reconcile is wanted, say so with `resync: 0`";
    (!super::never::passes_resyncs(subject)).then(|| subject.warn(&used.at, "strict-with-resync", message, remedy))
}

fn read_and_not_watched(subject: &Subject<'_>) -> Vec<Warning> {
    let is_watched = |api_version: &str, kind: &str| {
        let mut watched = subject.controller.watches.iter().filter(|it| !it.is_implied).map(|it| &it.resource);
        watched.any(|other| other.kind == kind && kinds::group(&other.api_version) == kinds::group(api_version))
    };
    let reads = subject.watch.logic.mapper_reads.iter();
    let unwatched = reads.filter(|read| !is_watched(&read.resource.api_version, &read.resource.kind));
    let warnings = unwatched.map(|read| {
        let kind = &read.resource.kind;
        let message = format!("{kind} is read and not watched. A change to what is read wakes nothing, so a new, edited or deleted {kind} will be missed");
        subject.warn(&read.at, "read-not-watched", message, format!("add a watch of {kind}, with a mapper to the keys that it bears on"))
    });
    warnings.collect()
}

fn stated_scope(subject: &Subject<'_>) -> Option<Warning> {
    let Resource { api_version, kind, .. } = &subject.watch.resource;
    let stated = subject.controller.scope.filter(|_| subject.watch.role == Role::For)?;
    let real = subject.scope(api_version, kind).filter(|real| *real != stated)?;
    let message = format!(
        "the scope of {kind} is {real:?}, not {stated:?}, so wherever that is taken on trust its keys will be wrong, and their reconciles missed"
    );
    Some(subject.warn(&subject.watch.at, "owner-scope", message, format!("set `scope: {real:?}`")))
}

/// No `mapper` stands for the default of `owns`.
fn owner_scope(subject: &Subject<'_>, mapper: Option<&PluginUse>) -> Option<Warning> {
    let main = &subject.controller.watches.first()?.resource;
    let owned = &subject.watch.resource;
    let (at, api_version, kind, told) = match mapper {
        None => (&subject.watch.at, main.api_version.as_str(), main.kind.as_str(), None),
        Some(used) => {
            let owner = subject.description(used)?.owner.as_ref()?;
            (&used.at, owner.api_version.as_str(), owner.kind.as_str(), Some(owner.scope))
        }
    };
    let real = subject.scope(api_version, kind);
    let owned_is_global = subject.scope(&owned.api_version, &owned.kind) == Some(Scope::Cluster);
    let owned = &owned.kind;
    let place = if told.is_some() { "in the mapper's settings" } else { "on `for`" };
    let (message, remedy) = match (real, told) {
        (Some(Scope::Namespaced), _) if owned_is_global => (
            format!(
                "a {owned} has no namespace, so it cannot be owned by a {kind}, which has one. Its events will be missed: no key can name the {kind}"
            ),
            "put the owner's namespace and name in labels or annotations, and map from those".to_owned(),
        ),
        (Some(real), Some(told)) if real != told => (
            format!(
                "the scope of {kind} is {real:?}, and the owner mapper is set to {told:?}. Its keys will name no {kind}, and the owners' reconciles will be missed"
            ),
            format!("set `scope: {real:?}` in the mapper's settings"),
        ),
        (None, None | Some(Scope::Namespaced)) if owned_is_global => (
            format!(
                "a {owned} has no namespace, and its owner {kind} is taken to have one. If it has, no key can name it, and these events will be missed"
            ),
            format!("if {kind} has no namespace, set `scope: Cluster` {place}; else map from labels"),
        ),
        _ => return None,
    };
    Some(subject.warn(at, "owner-scope", message, remedy))
}
