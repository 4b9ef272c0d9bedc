//! `GET /v1/controllers/{controller}/hold`.

use kube_rewire_core::controller::apply::{Hold, ObjectId};
use kube_rewire_core::journal::ChangeAction;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldQuestion {
    /// Changes to skip.
    pub offset: Option<usize>,
    /// Changes to give: 100 by default, and at most 10,000.
    pub limit: Option<usize>,
}

/// What an approval would let happen.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HoldView {
    pub controller: String,
    /// Null if nothing is held.
    pub hold: Option<Hold>,
    pub change_count: usize,
    /// Whether the plan has more creates and updates than the host keeps. Every delete is listed.
    pub more_changes: bool,
    /// The deletes come first.
    pub changes: Vec<HeldChange>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeldChange {
    /// The parent's key.
    pub parent: Option<String>,
    pub action: ChangeAction,
    pub object: ObjectId,
    pub why: String,
    /// Up to 200 paths. A Secret's values never show.
    pub diff: Vec<DiffLine>,
}

/// A value is JSON that is cut at 300 bytes, or null where the path is absent.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffLine {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}
