//! A reverse proxy in front of the shared API server, which passes each caller's token on. It also serves the API
//! under `/prefix`, refuses with the caller's own header under `/echo`, and is an OIDC issuer at `/issuer`.

use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use bytes::Bytes;
use http::StatusCode;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use http::request::Parts;
use parking_lot::Mutex;
use rewire_harness::Identity;
use serde_json::json;

use crate::server::Server;
use crate::{Cluster, api};

/// A running gateway.
pub struct Gateway {
    server: Server,
}

struct Shared {
    client: reqwest::Client,
    token: String,
    /// How often the issuer has replaced the refresh token.
    refreshes: Mutex<usize>,
}

impl Gateway {
    /// Serves plain HTTP. A caller with no token gets `token`, as from `kubectl proxy`. The issuer hands out that one
    /// too, once for `refresh-token-0`, and then for each that it gives in its place.
    pub fn plain(token: &str) -> Self {
        let client = api::client_for(&Cluster::shared().plane);
        let shared = Arc::new(Shared { client, token: token.into(), refreshes: Mutex::new(0) });
        Self { server: Server::start(Router::new().fallback(handle).with_state(shared)) }
    }

    /// The same over TLS.
    pub fn with(identity: Identity, token: &str) -> Self {
        let gateway = Self::plain(token);
        gateway.server.serve_as(identity);
        gateway
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The certificate of its authority.
    pub fn authority_file(&self) -> PathBuf {
        self.server.authority_file()
    }
}

async fn handle(State(shared): State<Arc<Shared>>, parts: Parts, body: Bytes) -> Response {
    let authorization = parts.headers.get(AUTHORIZATION).map(|header| header.to_str().unwrap().to_owned());
    let path = parts.uri.path_and_query().unwrap().as_str();
    match path {
        "/issuer/.well-known/openid-configuration" => {
            let endpoint = format!("https://{}/issuer/token", parts.headers[HOST].to_str().unwrap());
            Json(json!({"token_endpoint": endpoint})).into_response()
        }
        "/issuer/token" => refresh(&shared, str::from_utf8(&body).unwrap()),
        _ if path.starts_with("/echo/") => (StatusCode::BAD_REQUEST, format!("not {authorization:?}")).into_response(),
        _ => {
            let url = Cluster::shared().plane.url() + path.trim_start_matches("/prefix");
            let mut request = shared.client.request(parts.method.clone(), url).body(body);
            request = request.header(AUTHORIZATION, authorization.unwrap_or(format!("Bearer {}", shared.token)));
            if let Some(content_type) = parts.headers.get(CONTENT_TYPE) {
                request = request.header(CONTENT_TYPE, content_type);
            }
            let answer = request.send().await.unwrap();
            let headers = [(CONTENT_TYPE, answer.headers()[CONTENT_TYPE].clone())];
            (answer.status(), headers, Body::from_stream(answer.bytes_stream())).into_response()
        }
    }
}

fn refresh(shared: &Shared, form: &str) -> Response {
    let mut refreshes = shared.refreshes.lock();
    if !form.split('&').any(|field| field == format!("refresh_token=refresh-token-{refreshes}")) {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant", "form": form}))).into_response();
    }
    *refreshes += 1;
    let next = format!("refresh-token-{refreshes}");
    Json(json!({"access_token": "unused", "token_type": "Bearer", "id_token": shared.token, "refresh_token": next}))
        .into_response()
}
