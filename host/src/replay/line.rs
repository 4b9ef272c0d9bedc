//! What one watch made of one event.

use std::sync::Arc;

use kube_rewire_core::event::{Event, EventKind, KeyRequest, Occasion};
use kube_rewire_core::object::Key;
use kube_rewire_core::policy::{Decision, PolicyInfo};
use kube_rewire_core::queue::Debounce;
use kube_rewire_core::time::millis;
use serde::Serialize;

pub struct Line {
    pub info: Arc<PolicyInfo>,
    pub event: Event,
    pub decision: Decision,
    /// The watch's.
    pub debounce: Option<Debounce>,
}

/// The members that say which event a line is about.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Heading<'a> {
    controller: &'a str,
    watch: &'a str,
    event: EventKind,
    initial_list: bool,
    resync: bool,
    object: Named<'a>,
}

#[derive(Serialize)]
struct Named<'a> {
    kind: &'a str,
    #[serde(flatten)]
    key: &'a Key,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer<'a> {
    passed: bool,
    dropped_by: Option<&'a str>,
    requests: &'a [KeyRequest],
    #[serde(skip_serializing_if = "Option::is_none")]
    debounce_ms: Option<u64>,
    error: Option<String>,
}

impl Line {
    pub fn dropped_by(&self) -> Option<&str> {
        self.decision.dropped_by.map(|index| self.info.predicate_name(index))
    }

    pub(super) fn heading(&self) -> Heading<'_> {
        Heading {
            controller: &self.info.controller,
            watch: &self.info.watch,
            event: self.event.kind,
            initial_list: self.event.occasion.is_initial_list(),
            resync: self.event.occasion == Occasion::Resync,
            object: Named { kind: &self.info.kind, key: self.event.object.key() },
        }
    }

    pub(super) fn answer(&self) -> Answer<'_> {
        let decision = &self.decision;
        let dropped_by = self.dropped_by();
        let debounce_ms = self.debounce.map(|debounce| millis(debounce.quiet));
        Answer {
            passed: dropped_by.is_none(),
            dropped_by,
            requests: &decision.requests,
            debounce_ms,
            error: decision.error(),
        }
    }
}

impl Serialize for Line {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Both<'a> {
            #[serde(flatten)]
            heading: Heading<'a>,
            #[serde(flatten)]
            answer: Answer<'a>,
        }
        Both { heading: self.heading(), answer: self.answer() }.serialize(serializer)
    }
}
