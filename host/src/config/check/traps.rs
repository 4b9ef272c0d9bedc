//! Traps of generations, resyncs, reads and owners.

use kube_rewire_core::object::{Scope, kinds};
use kube_rewire_core::time::go_duration;
use kube_rewire_core::watch::Role;

use super::{Subject, Warning, uses};
use crate::config::PluginUse;

/// The predicates that compare an update's two states.
pub const COMPARING: [&str; 4] = ["generation-changed", "labels-changed", "annotations-changed", "field-changed"];

pub fn all(subject: &Subject<'_>) -> Vec<Warning> {
    let mut warnings = controller_wide_generation(subject);
    for (used, negated) in uses(subject.predicates()) {
        if !negated && used.settings["strict"] == true {
            warnings
                .extend(strict_without_generation(subject, used).into_iter().chain(strict_with_resync(subject, used)));
        }
    }
    warnings.extend(read_and_not_watched(subject).into_iter().chain(stated_scope(subject)).chain(owner_scope(subject)));
    warnings
}

/// Told once, with the `for` watch.
fn controller_wide_generation(subject: &Subject<'_>) -> Vec<Warning> {
    let Subject { controller, watch, .. } = subject;
    let others: Vec<String> =
        controller.watches.iter().skip(1).map(|watch| format!("{:?} ({})", watch.name, watch.resource.kind)).collect();
    let victims = if others.is_empty() {
        "each watch that is added later".into()
    } else {
        format!("the watches {}", others.join(", "))
    };
    let uses = uses(controller.predicates.iter()).into_iter();
    let uses = uses.filter(|(used, negated)| {
        watch.role == Role::For && !negated && subject.bundled(used) == Some("generation-changed")
    });
    let warn = |(used, _): (&PluginUse, bool)| Warning {
        at: used.at.clone(),
        code: "controller-wide-generation",
        message: format!(
            "controller {:?}: generation-changed is on the whole controller, so it also filters {victims}. \
             Changes to their status, labels, annotations and owners do not move the generation, and will be missed",
            controller.name
        ),
        remedy: "move it to the `predicates` of `for`".into(),
    };
    uses.map(warn).collect()
}

fn strict_without_generation(subject: &Subject<'_>, used: &PluginUse) -> Option<Warning> {
    let resource = &subject.watch.resource;
    (subject.bundled(used)? == "generation-changed" && kinds::lacks_generation(&resource.api_version, &resource.kind))
        .then(|| {
            let message = format!(
                "a {} has no generation, so a strict generation-changed passes no update: every edit will be missed",
                resource.kind
            );
            subject.warn(
                &used.at,
                "strict-without-generation",
                message,
                "remove `strict`, or use field-changed on the paths that matter",
            )
        })
}

fn strict_with_resync(subject: &Subject<'_>, used: &PluginUse) -> Option<Warning> {
    let (name, period) = (subject.bundled(used).filter(|name| COMPARING.contains(name))?, subject.watch.resync?);
    let message = format!(
        "a strict {name} drops every resync, so the reconcile that should come each {} will be missed",
        go_duration(period)
    );
    let remedy = "remove `strict`; or, if no periodic reconcile is wanted, say so with `resync: 0`";
    (!super::never::passes_resyncs(subject)).then(|| subject.warn(&used.at, "strict-with-resync", message, remedy))
}

fn read_and_not_watched(subject: &Subject<'_>) -> Vec<Warning> {
    let is_watched = |api_version: &str, kind: &str| {
        let mut watched = subject.controller.watches.iter().map(|watch| &watch.resource);
        watched.any(|other| other.kind == kind && kinds::group(&other.api_version) == kinds::group(api_version))
    };
    let unwatched = subject
        .watch
        .logic
        .mapper_reads
        .iter()
        .filter(|read| !is_watched(&read.resource.api_version, &read.resource.kind));
    let warnings = unwatched.map(|read| {
        let kind = &read.resource.kind;
        let message = format!("{kind} is read and not watched. A change to what is read wakes nothing, so a new, edited or deleted {kind} will be missed");
        subject.warn(&read.at, "read-not-watched", message, format!("add a watch of {kind}, with a mapper to the keys that it bears on"))
    });
    warnings.collect()
}

fn stated_scope(subject: &Subject<'_>) -> Option<Warning> {
    let (resource, stated) =
        (&subject.watch.resource, subject.controller.scope.filter(|_| subject.watch.role == Role::For)?);
    let real = subject.scope(&resource.api_version, &resource.kind).filter(|real| *real != stated)?;
    let message = format!(
        "the scope of {} is {real:?}, not {stated:?}, so in a replay its owners' keys will be wrong, and their reconciles missed",
        resource.kind
    );
    Some(subject.warn(&subject.watch.at, "owner-scope", message, format!("set `scope: {real:?}`")))
}

fn owner_scope(subject: &Subject<'_>) -> Option<Warning> {
    let (main, owned) = (&subject.controller.watches.first()?.resource, &subject.watch.resource);
    let (at, api_version, kind, told) = match &subject.watch.logic.mapper {
        None => (&subject.watch.at, main.api_version.as_str(), main.kind.as_str(), None),
        Some(used) if subject.bundled(used)? == "owner" => {
            let told = serde_json::from_value(used.settings["scope"].clone()).unwrap_or(Scope::Namespaced);
            (&used.at, used.settings["apiVersion"].as_str()?, used.settings["kind"].as_str()?, Some(told))
        }
        Some(_) => return None,
    };
    let (real, owned_is_global) =
        (subject.scope(api_version, kind), subject.scope(&owned.api_version, &owned.kind) == Some(Scope::Cluster));
    let owned = &owned.kind;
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
            format!(
                "if {kind} has no namespace, set `scope: Cluster` {}; else map from labels",
                if told.is_some() { "in the mapper's settings" } else { "on `for`" }
            ),
        ),
        _ => return None,
    };
    Some(subject.warn(at, "owner-scope", message, remedy))
}
