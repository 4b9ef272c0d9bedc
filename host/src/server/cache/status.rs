//! How the cache's endpoint says no: as a Kubernetes `Status`, whose message says what to change.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use kube_rewire_core::object::kinds;
use kube_rewire_core::reads::protocol::RouteError;
use kube_rewire_core::reads::{Read, ReadError};
use kube_rewire_core::text;
use serde_json::{Value, json};

use crate::k8s::RequestError;
use crate::reconciler::Reader;

pub struct Status {
    code: StatusCode,
    message: String,
    details: Value,
}

impl Status {
    pub fn new(code: StatusCode, message: impl ToString) -> Self {
        Self { code, message: text::message(&message.to_string()), details: json!({}) }
    }

    pub fn run_is_over() -> Self {
        Self::new(StatusCode::FORBIDDEN, "the run is over, or never was; use the `cache.url` of the present request")
    }

    pub fn secret_data() -> Self {
        let message = "this read concerns a Secret's data; set `includeSecretData: true` in `http`, or read metadata \
                       only, or keep each select and where outside the data and the last-applied annotation";
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(api_version: &str, plural: &str, name: &str) -> Self {
        let group = kinds::group(api_version);
        let resource = if group.is_empty() { plural.to_owned() } else { format!("{plural}.{group}") };
        let details = json!({"name": name, "group": group, "kind": plural});
        Self { details, ..Self::new(StatusCode::NOT_FOUND, format!("{resource} {name:?} not found")) }
    }

    pub fn refusal(error: ReadError, read: &Read, reader: &Reader) -> Self {
        let Read { api_version, kind, .. } = read;
        let within = read.namespace().map(|name| format!(" in the namespace {name}")).unwrap_or_default();
        let remedy = format!("add {{apiVersion: {api_version}, kind: {kind}}} to the controller's `reads`");
        let (code, message) = match error {
            ReadError::RunIsOver => return Self::run_is_over(),
            ReadError::NotGranted => {
                (StatusCode::FORBIDDEN, format!("the controller neither watches nor reads {kind}{within}; {remedy}"))
            }
            ReadError::Partial => {
                let why = "`metadataOnly` or `drop` keeps what this read needs out of the cache";
                (StatusCode::FORBIDDEN, format!("{why} of {kind}; {remedy}"))
            }
            ReadError::KindMissing => {
                (StatusCode::NOT_FOUND, format!("the cluster does not serve {kind} in {api_version}"))
            }
            ReadError::Unavailable => {
                let mut caches = reader.tracker.consulted(&mut read.clone()).into_iter().flatten();
                let trouble = caches.find_map(|grant| grant.cache.trouble()).map(|it| format!(": {}", it.message));
                let message = format!("the cache of {kind}{within} has not synced{}", trouble.unwrap_or_default());
                (StatusCode::SERVICE_UNAVAILABLE, message)
            }
        };
        Self::new(code, message)
    }
}

impl From<RouteError> for Status {
    fn from(error: RouteError) -> Self {
        let code = match error {
            RouteError::Unknown => StatusCode::NOT_FOUND,
            RouteError::Watch | RouteError::Subresource(_) => StatusCode::FORBIDDEN,
            RouteError::Malformed(_) => StatusCode::BAD_REQUEST,
        };
        Self::new(code, error)
    }
}

/// Discovery has failed.
impl From<RequestError> for Status {
    fn from(error: RequestError) -> Self {
        Self::new(
            if error.code() == Some(404) { StatusCode::NOT_FOUND } else { StatusCode::SERVICE_UNAVAILABLE },
            error,
        )
    }
}

impl IntoResponse for Status {
    fn into_response(self) -> Response {
        let Self { code, message, details } = self;
        let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": code.as_u16(), "reason": reason, "message": message, "details": details,
        });
        (code, Json(status)).into_response()
    }
}
