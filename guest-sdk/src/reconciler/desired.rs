//! What a reconciler returns: the children, the status and when to run again.

use std::time::Duration;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::Failure;

const SHORTEST_DELAY: Duration = Duration::from_millis(1);
const LONGEST_DELAY: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// What should exist for one parent. The host leaves alone each part that is not mentioned.
///
/// A child or a status is anything that serializes to JSON, such as a type of k8s-openapi or [`json!`](crate::json!).
/// One that does not serialize fails the run.
///
/// ```
/// # use kube_rewire_sdk::{Desired, json};
/// # use std::time::Duration;
/// let desired = Desired::new()
///     .children([json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "shop"}})])
///     .status(json!({"ready": true}))
///     .requeue_after(Duration::from_secs(3600));
/// ```
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Desired {
    #[serde(skip_serializing_if = "Option::is_none")]
    children: Option<Vec<Box<RawValue>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    requeue_after: Option<String>,
    /// The first value that did not serialize.
    #[serde(skip)]
    failure: Option<Failure>,
}

impl Desired {
    /// Changes nothing: the children and the status stay as they are.
    pub fn new() -> Self {
        Self::default()
    }

    /// These objects should exist, and **every other child of the parent is deleted**, even if there are none here.
    /// Call it again to add objects of another type.
    ///
    /// Each needs `apiVersion`, `kind` and `metadata.name`. One with no namespace gets its parent's.
    pub fn children(mut self, children: impl IntoIterator<Item = impl Serialize>) -> Self {
        let mut all = self.children.take().unwrap_or_default();
        for child in children {
            all.extend(self.encode("a child", &child));
        }
        Self { children: Some(all), ..self }
    }

    /// No child should exist, so all that the parent has are deleted.
    pub fn no_children(self) -> Self {
        Self { children: Some(Vec::new()), ..self }
    }

    /// The parent's status. Its kind must have the status subresource.
    pub fn status(mut self, status: impl Serialize) -> Self {
        self.status = self.encode("the status", &status);
        self
    }

    /// Runs again after this long, even if nothing has changed. It is rounded up to whole milliseconds, from one
    /// millisecond to a year.
    pub fn requeue_after(self, delay: Duration) -> Self {
        let millis = delay.clamp(SHORTEST_DELAY, LONGEST_DELAY).as_nanos().div_ceil(1_000_000);
        Self { requeue_after: Some(format!("{millis}ms")), ..self }
    }

    fn encode(&mut self, what: &str, value: &impl Serialize) -> Option<Box<RawValue>> {
        match to_raw_value(value) {
            Ok(json) => Some(json),
            Err(error) => {
                self.failure.get_or_insert_with(|| Failure::terminal(format!("{what} is not JSON: {error}")));
                None
            }
        }
    }

    pub(super) fn into_json(self) -> Result<String, Failure> {
        match self.failure {
            Some(failure) => Err(failure),
            None => Ok(serde_json::to_string(&self)?),
        }
    }
}
