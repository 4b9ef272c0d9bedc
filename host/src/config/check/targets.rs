//! Mappers whose keys name objects of another kind than the controller's.

use kube_rewire_core::object::{Resource, kinds};
use kube_rewire_core::text::quote;

use super::subject::{Describe, Subject, Warning};
use crate::config::{Config, PluginUse, Problem};

/// The mappers that look up another kind. `check` refuses them. A host only warns: two kinds may share their names.
pub fn wrong_kinds(config: &Config, describe: Describe<'_>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for controller in &config.controllers {
        let Some(main) = controller.watches.first() else { continue };
        for watch in &controller.watches {
            // A mapper that can read nothing looks nothing up.
            let logics = std::iter::once(&watch.logic).chain(&watch.shadow).filter(|it| !it.mapper_reads.is_empty());
            for used in logics.flat_map(|logic| &logic.mappers) {
                let requested = describe(used).ok().and_then(|description| description.requests);
                if let Some(how) = requested.and_then(|it| mismatch(&main.resource, &it.api_version, &it.kind)) {
                    let message = format!("watch {:?}: the mapper {:?} {how}", watch.name, used.name);
                    problems.push(Problem::new(used.at.clone(), message));
                }
            }
        }
    }
    problems.dedup();
    problems
}

pub(super) fn owner_kind(subject: &Subject<'_>, used: &PluginUse) -> Option<Warning> {
    let main = &subject.controller.watches.first()?.resource;
    let owner = subject.description(used)?.owner.as_ref()?;
    let how = mismatch(main, &owner.api_version, &owner.kind)?;
    let message =
        format!("the mapper {:?} {how}. Reconciles will be missed unless the two share their names", used.name);
    let remedy = format!("set `apiVersion: {}` and `kind: {}` in the mapper's settings", main.api_version, main.kind);
    Some(subject.warn(&used.at, "owner-kind", message, remedy))
}

fn mismatch(main: &Resource, api_version: &str, kind: &str) -> Option<String> {
    let is_same = kind == main.kind && kinds::group(api_version) == kinds::group(&main.api_version);
    let requested = format!("{} of {}", quote(kind), quote(api_version));
    (!is_same).then(|| format!("requests the kind {requested}, and `for` is {} of {}", main.kind, main.api_version))
}
