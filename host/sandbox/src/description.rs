//! What a plugin says about itself. `wit/plugin.wit` defines the members.

use indexmap::IndexMap;
use kube_rewire_core::object::{Path, Scope};
use kube_rewire_core::policy::Fault;
use kube_rewire_core::text;
use serde::{Deserialize, Serialize, de::Error};
use serde_json::{Map, Value};

const MAX_BYTES: usize = 64 << 10;

/// The plugin wrote all of this text, so it must be escaped on its way to a terminal.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a JSON object")]
pub struct Description {
    pub purpose: Option<String>,
    pub settings: Option<Schema>,
    pub paths: Vec<LookedAt>,
    /// A predicate's answer to every event of a kind, or to every `resync`, where it is always the same.
    pub passes: IndexMap<String, Option<bool>>,
    pub strict: bool,
    pub compares_generation: bool,
    pub label_selector: Option<String>,
    pub namespaces: Option<Namespaces>,
    pub owner: Option<Owner>,
    /// The kind of the objects that a mapper requests.
    pub requests: Option<Kind>,
    /// Whether a mapper puts its requests off until they are due.
    pub delays: bool,
}

/// A JSON Schema that keeps the order of its properties.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Schema {
    pub properties: IndexMap<String, Value>,
    pub required: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize, Serialize)]
pub struct LookedAt {
    pub path: String,
    /// None for the watched object.
    pub of: Option<Kind>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
}

#[derive(Deserialize)]
pub struct Namespaces {
    pub include: Option<String>,
    pub exclude: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub scope: Scope,
}

/// Why a plugin's description is unusable. The plugin itself may work.
#[derive(Debug, thiserror::Error)]
pub enum DescribeError {
    #[error("its describe export failed: {0}")]
    Call(Fault),
    #[error("its description has {0} bytes, more than the limit of {limit} KiB", limit = MAX_BYTES >> 10)]
    TooLarge(usize),
    #[error("its description is malformed: {}", text::message(&.0.to_string()))]
    Malformed(serde_json::Error),
}

impl Description {
    pub(crate) fn parse(json: &[u8]) -> Result<Self, DescribeError> {
        if json.len() > MAX_BYTES {
            return Err(DescribeError::TooLarge(json.len()));
        }
        let description: Self = serde_json::from_slice(json).map_err(DescribeError::Malformed)?;
        let bad_path = description.paths.iter().find_map(|it| Path::parse(&it.path).err());
        bad_path.map_or(Ok(description), |error| Err(DescribeError::Malformed(Error::custom(error))))
    }
}
