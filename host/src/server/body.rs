//! Reads an admin request's body ahead of its handler, within limits of size and time.

use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http::StatusCode;
use http_body_util::BodyExt;
use kube_rewire_core::text;
use kube_rewire_core::time::go_duration;

use super::connections::Waiting;
use super::refusal::refusal;
use crate::net;

const MAX_BYTES: usize = 4 << 20;
/// How much more of a body that is too large is read and dropped. A client that is cut off while it writes sees a
/// broken connection, and not the refusal.
const MAX_DISCARDED: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum BodyError {
    #[error("the request's body is larger than {} MiB; send it in parts", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the request's body did not arrive within {}", go_duration(TIMEOUT))]
    Late,
    #[error("cannot read the request's body: {}", text::chain(.0))]
    Broken(#[from] axum::Error),
}

pub async fn buffer(Extension(waiting): Extension<Waiting>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    waiting.begin();
    let bytes = tokio::time::timeout(TIMEOUT, read(body)).await.unwrap_or(Err(BodyError::Late));
    waiting.end();
    match bytes {
        Ok(bytes) => next.run(Request::from_parts(head, bytes.into())).await,
        Err(error @ BodyError::TooLarge) => refusal(StatusCode::PAYLOAD_TOO_LARGE, error),
        Err(error @ BodyError::Late) => refusal(StatusCode::REQUEST_TIMEOUT, error),
        Err(error @ BodyError::Broken(_)) => refusal(StatusCode::BAD_REQUEST, error),
    }
}

async fn read(mut body: Body) -> Result<Vec<u8>, BodyError> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        if net::append_within(MAX_BYTES, &mut bytes, &frame?.into_data().unwrap_or_default()).is_none() {
            drop(bytes);
            let mut rest = http_body_util::Limited::new(body, MAX_DISCARDED);
            while let Some(Ok(_)) = rest.frame().await {}
            return Err(BodyError::TooLarge);
        }
    }
    Ok(bytes)
}
