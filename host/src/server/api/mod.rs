//! What the admin API sends and takes. The server, the command line and the OpenAPI description share these types.
//!
//! Members may be added, and none is ever removed or renamed. Times are RFC 3339.

mod audit;
mod explain;
mod hold;
mod openapi;
mod queue;
mod shadow;
mod status;

pub use audit::*;
pub use explain::*;
pub use hold::*;
pub use openapi::openapi;
pub use queue::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use shadow::*;
pub use status::*;

/// The body of every answer that is not a success.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub error: String,
}

/// Keys to queue, each `NAME` or `NAMESPACE/NAME`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Enqueue {
    pub keys: Vec<String>,
}

/// A cached object to send through a watch as a generic event.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    pub watch: String,
    /// `NAME` or `NAMESPACE/NAME`.
    pub object: String,
}

/// The hold to approve.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    /// As `status` gives it.
    pub id: String,
}

/// The answer to a write.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {
    pub controller: String,
    /// The keys that were queued, the objects that were sent through watches, or the deletes that were approved.
    pub count: usize,
}
