//! What a reconciler in the same program is told of a run.

use kube_rewire_core::object::Key;
use kube_rewire_core::queue;
use serde::Serialize;

use super::payload::{CauseJson, Payload};

/// One run of one key. It serialises to the line that the `log` reconciler prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// The controller's name.
    pub controller: String,
    /// What to reconcile.
    #[serde(flatten)]
    pub key: Key,
    /// The priority at which the key waited.
    pub priority: i32,
    /// 1, and one more after each failure in a row.
    pub attempt: u32,
    /// What woke the key: at most 16 causes, for people and not for logic.
    pub causes: Vec<Cause>,
    /// For each kind, the newest event behind this run. A reconciler with a cache of its own must wait for it.
    pub observed: Vec<Observed>,
    /// With traces on, the W3C `traceparent` of this run's span. An HTTP reconciler gets it as a header.
    #[serde(skip)]
    pub traceparent: Option<String>,
}

/// One thing that woke a key. Only an event has a watch, a kind and a name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The name of the watch that saw the event.
    pub watch: Option<String>,
    /// `create`, `update`, `delete` or `generic`; or `requeue` or `enqueue` where no event is the cause.
    pub event: &'static str,
    /// The kind of the event's object.
    pub kind: Option<String>,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its name.
    pub name: Option<String>,
}

/// How far the host had seen one kind.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Observed {
    /// The kind's group and version.
    pub api_version: String,
    /// The kind.
    pub kind: String,
    /// The event's resourceVersion.
    pub resource_version: String,
}

impl Request {
    pub(super) fn new(payload: Payload<'_>) -> Self {
        let run = payload.run;
        let observed = payload.observed().map(|summary| Observed {
            api_version: summary.info.api_version.clone(),
            kind: summary.info.kind.clone(),
            resource_version: summary.version.to_string(),
        });
        Self {
            controller: payload.controller.to_owned(),
            key: run.key.clone(),
            priority: run.priority,
            attempt: run.attempt,
            causes: run.causes.list.iter().map(Cause::new).collect(),
            observed: observed.collect(),
            traceparent: payload.traceparent,
        }
    }
}

impl Cause {
    fn new(cause: &queue::Cause) -> Self {
        let CauseJson { watch, event, kind, namespace, name } = CauseJson::new(cause);
        let [watch, kind, namespace, name] = [watch, kind, namespace, name].map(|text| text.map(str::to_owned));
        Self { watch, event, kind, namespace, name }
    }
}
