//! Traps of reading through the host. Only the `for` watch reports them, so that a controller gets each once.

use kube_rewire_core::object::kinds;
use kube_rewire_core::watch::Role;

use super::subject::{Subject, Warning};
use crate::config::{Read, Reconciler};

pub fn all(subject: &Subject<'_>) -> Vec<Warning> {
    let Subject { controller, watch: main, .. } = subject;
    if main.role != Role::For {
        return Vec::new();
    }
    let mut warnings = Vec::new();
    let mappers = || controller.watches.iter().flat_map(|watch| &watch.logic.mappers);
    let readers = mappers().find(|mapper| mapper.name == "readers").map(|mapper| &mapper.at);
    let any_kind = controller.any_kind.as_ref();
    if let Some(at) = readers.or(controller.reads.first().map(|read| &read.at)).or(any_kind.map(|any| &any.at))
        && matches!(&controller.reconciler, Reconciler::Http(http) if !http.cache)
    {
        let message = "the reconciler cannot read through the host, so changes to what it reads will be missed";
        warnings.push(subject.warn(at, "reads-without-cache", message.into(), "set `cache: true` in `http`"));
    }
    let delaying = main.logic.mappers.iter().find(|it| subject.description(it).is_some_and(|it| it.delays));
    if let Some(mapper) = delaying.filter(|_| readers.is_some()) {
        let message = format!(
            "with `readers` in use, each key runs once at a start to learn what it reads, so {} no longer spares that burst",
            mapper.name
        );
        let remedy = "have the reconciler return early when nothing is due, or map with a hand-written mapper";
        warnings.push(subject.warn(&mapper.at, "readers-at-start", message, remedy));
    }
    let is_watched = |read: &&Read| {
        let group = kinds::group(&read.resource.api_version);
        let mut watched = controller.watches.iter().map(|watch| &watch.resource);
        watched.any(|other| other.kind == read.resource.kind && kinds::group(&other.api_version) == group)
    };
    // Beside implied watches, a read that has none has said `wake: false`.
    let has_opted_out = controller.watches.iter().any(|watch| watch.is_implied);
    for Read { at, resource, .. } in controller.reads.iter().filter(|read| !has_opted_out && !is_watched(read)) {
        let kind = &resource.kind;
        let message = format!("the reconciler reads {kind}, and nothing watches it, so a change to one will be missed");
        warnings.push(subject.warn(at, "read-not-watched", message, "set `watchReads: true`, or add a watch"));
    }
    warnings
}
