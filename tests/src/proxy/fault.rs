//! The ways in which the proxy can answer in the server's place.

use std::{future, io};

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::StatusCode;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use serde_json::{Value, json};

/// What happens to a request that a rule matches.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// This HTTP status, with a Kubernetes `Status` as the body.
    Status(u16),
    /// Status 200, then an `ERROR` watch event with this code.
    InStream(u16),
    /// Status 429, with this many seconds in `Retry-After`.
    Throttle(u64),
    /// No answer, and the connection stays open.
    Silence,
    /// Status 200 and the start of a list, then no more, and the connection stays open.
    Stall,
    /// The request waits until the rule is lifted, and is then treated as new.
    Hold,
}

impl Fault {
    pub(super) async fn answer(self) -> Response {
        match self {
            Self::Status(code) => refusal(code),
            Self::InStream(code) => streamed(format!("{}\n", json!({"type": "ERROR", "object": status(code)})).into()),
            Self::Throttle(seconds) => ([(RETRY_AFTER, seconds.to_string())], refusal(429)).into_response(),
            Self::Stall => {
                let start = stream::iter([Ok::<_, io::Error>(r#"{"kind":"List","items":["#)]);
                streamed(Body::from_stream(start.chain(stream::pending())))
            }
            Self::Silence | Self::Hold => future::pending().await,
        }
    }
}

pub(super) fn refusal(code: u16) -> Response {
    (StatusCode::from_u16(code).unwrap(), Json(status(code))).into_response()
}

fn streamed(body: Body) -> Response {
    ([(CONTENT_TYPE, "application/json")], body).into_response()
}

fn status(code: u16) -> Value {
    let (reason, message) = match code {
        401 => ("Unauthorized", "Unauthorized"),
        410 => ("Expired", "too old resource version"),
        429 => ("TooManyRequests", "too many requests"),
        503 => ("ServiceUnavailable", "the proxy is told to be unavailable"),
        _ => ("InternalError", "the proxy is told to fail"),
    };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}
