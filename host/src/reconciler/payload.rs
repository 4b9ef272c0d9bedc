//! What the `log` and `http` reconcilers are sent for a run.
//!
//! It is the JSON of a [`Request`](super::Request), but borrows from the run, so that no string is copied for a line.

use std::sync::atomic::Ordering;

use kube_rewire_core::event::Version;
use kube_rewire_core::policy::EventSummary;
use kube_rewire_core::queue::{Cause, Run};
use serde::Serialize;
use smallvec::SmallVec;

pub struct Payload<'a> {
    pub controller: &'a str,
    pub run: &'a Run,
    pub traceparent: Option<String>,
}

impl Payload<'_> {
    /// The newest event of each kind. Versions from before a restore of the server are left out: they never come.
    pub fn observed(&self) -> impl Iterator<Item = &EventSummary> {
        let is_current = |summary: &&EventSummary| summary.version.era == summary.info.era.load(Ordering::Relaxed);
        self.run.causes.observed.iter().map(|summary| &**summary).filter(is_current).filter(|it| !it.version.is_empty())
    }

    pub fn json(&self) -> Vec<u8> {
        let Run { ref key, priority, attempt, .. } = *self.run;
        let causes = self.run.causes.list.iter().map(CauseJson::new).collect();
        let observed = self.observed().map(ObservedJson::new).collect();
        let controller = self.controller;
        let run =
            RunJson { controller, namespace: key.namespace(), name: key.name(), priority, attempt, causes, observed };
        let mut json = Vec::with_capacity(512);
        serde_json::to_writer(&mut json, &run).expect("strings and numbers can be written to a vector");
        json
    }
}

#[derive(Serialize)]
struct RunJson<'a> {
    controller: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
    priority: i32,
    attempt: u32,
    causes: SmallVec<[CauseJson<'a>; 1]>,
    observed: SmallVec<[ObservedJson<'a>; 1]>,
}

#[derive(Serialize)]
pub struct CauseJson<'a> {
    pub watch: Option<&'a str>,
    pub event: &'static str,
    pub kind: Option<&'a str>,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
}

impl<'a> CauseJson<'a> {
    pub fn new(cause: &'a Cause) -> Self {
        let summary = if let Cause::Event(summary) = cause { Some(summary) } else { None };
        Self {
            watch: summary.map(|summary| &*summary.info.watch),
            event: cause.name(),
            kind: summary.map(|summary| &*summary.info.kind),
            namespace: summary.and_then(|summary| summary.object.namespace()),
            name: summary.map(|summary| summary.object.name()),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObservedJson<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(serialize_with = "Version::serialize_text")]
    resource_version: &'a Version,
}

impl<'a> ObservedJson<'a> {
    fn new(summary: &'a EventSummary) -> Self {
        Self { api_version: &summary.info.api_version, kind: &summary.info.kind, resource_version: &summary.version }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use kube_rewire_core::event::{EventKind, Occasion};
    use kube_rewire_core::policy::PolicyInfo;
    use kube_rewire_core::queue::Causes;

    use super::*;
    use crate::reconciler::Request;

    #[test]
    fn the_json_is_what_the_librarys_request_serialises_to() {
        let cause = |watch: &str, key: &str, version: &str| {
            let info = PolicyInfo { watch: watch.into(), kind: "Widget".into(), ..PolicyInfo::default() };
            Cause::Event(Arc::new(EventSummary {
                info: Arc::new(info),
                id: 1,
                kind: EventKind::Create,
                occasion: Occasion::Sweep,
                object: key.parse().unwrap(),
                version: Version::new(0, version),
                unix_ms: 0,
                previous: None,
                span: None,
            }))
        };
        for (key, version) in [("team/a", "812"), ("tab\t\"é\\\u{1}\u{7f}", "0\"x"), ("a\n/b", "")] {
            let mut causes = Causes::default();
            for cause in [Cause::Enqueue, cause(key, key, version), Cause::Requeue] {
                let run = Run { key: key.parse().unwrap(), priority: -100, attempt: 7, waited: Duration::ZERO, causes };
                let payload = Payload { controller: key, run: &run, traceparent: None };
                assert_eq!(payload.json(), serde_json::to_vec(&Request::new(payload)).unwrap());
                causes = run.causes;
                causes.merge(cause.into());
            }
        }
    }
}
