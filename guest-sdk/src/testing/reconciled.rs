//! A reconciler's answer, as the host reads it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::document::Document;
use crate::settings::GoDuration;
use crate::{Failure, Request};

const MAX_ANSWER: usize = 16 << 20;

/// What [`Loaded::reconcile`](super::Loaded::reconcile) gives.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reconciled {
    /// In the order that they were given. None leaves the children alone, and an empty list deletes them all.
    pub children: Option<Vec<Value>>,
    /// None leaves the status alone.
    pub status: Option<Value>,
    /// When to run again, though nothing has changed.
    pub requeue_after: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    children: Option<Vec<Value>>,
    status: Option<Value>,
    requeue_after: Option<GoDuration>,
}

impl Reconciled {
    /// Refuses what the host would refuse under any configuration.
    pub(super) fn parse(answer: &str) -> Result<Self, Failure> {
        if answer.len() > MAX_ANSWER {
            return Err(Failure::terminal(format!("the answer has {} bytes, and may have 16 MiB", answer.len())));
        }
        let Answer { children, status, requeue_after } = serde_json::from_str(answer)?;
        let mut seen = BTreeSet::new();
        for (index, child) in children.iter().flatten().enumerate() {
            for path in ["/apiVersion", "/kind", "/metadata/name"] {
                if child.pointer(path).and_then(Value::as_str).is_none_or(str::is_empty) {
                    return Err(Failure::terminal(format!("children[{index}] has no text at {path}")));
                }
            }
            let object = Document::new(child.clone());
            if !seen.insert((object.api_version(), object.kind(), key(child))) {
                return Err(Failure::terminal(format!("children[{index}] repeats {} {}", object.kind(), key(child))));
            }
        }
        if status.as_ref().is_some_and(|status| !status.is_object()) {
            return Err(Failure::terminal("the status must be a JSON object"));
        }
        Ok(Self { children, status, requeue_after: requeue_after.map(|delay| delay.0) })
    }

    /// The children's keys, sorted, as `namespace/name`, or as `name` where a child gives no namespace.
    ///
    /// # Panics
    ///
    /// If the answer says nothing of children, which differs from saying that there are none.
    #[track_caller]
    pub fn keys(&self) -> Vec<String> {
        let children = self.children.as_ref().expect("the answer leaves the children alone");
        let mut keys: Vec<String> = children.iter().map(key).collect();
        keys.sort();
        keys
    }
}

fn key(child: &Value) -> String {
    let child = Document::new(child.clone());
    Request::new(child.namespace(), child.name()).to_string()
}
