//! How the admin API says no: always as `{"error": "…"}`.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use kube_rewire_core::text::MAX_MESSAGE;

use super::api::Refusal;
use crate::manager::Refused;

pub fn refusal(status: StatusCode, error: impl ToString) -> Response {
    (status, Json(Refusal { error: error.to_string() })).into_response()
}

/// Rewrites the refusals that axum makes by itself, which are plain text.
pub async fn as_json(response: Response) -> Response {
    let status = response.status();
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|media| media == "application/json");
    if is_json || !(status.is_client_error() || status.is_server_error()) {
        return response;
    }
    match axum::body::to_bytes(response.into_body(), MAX_MESSAGE).await {
        Ok(text) if !text.is_empty() => refusal(status, String::from_utf8_lossy(&text)),
        _ => refusal(status, status),
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        refusal(status, self)
    }
}
