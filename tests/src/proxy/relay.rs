//! Handles one request: applies the rules, and otherwise passes it to the real server and streams the answer back.

use std::sync::Arc;
use std::{future, io};

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use bytes::Bytes;
use futures::{FutureExt, Stream, stream};
use http::header::{AUTHORIZATION, CONNECTION, HOST, TRANSFER_ENCODING};
use http::request::Parts;
use tokio::sync::watch;

use super::fault::refusal;
use super::{Fault, Flow, Request, Shared};

pub(super) async fn handle(State(shared): State<Arc<Shared>>, parts: Parts, body: Bytes) -> Response {
    let request = {
        let mut state = shared.state.lock();
        let request = Request::new(&parts, &state.log);
        state.log.push(request.clone());
        if parts.headers.get(AUTHORIZATION).is_none_or(|header| *header != state.authorization) {
            return refusal(401);
        }
        request
    };
    let flow = loop {
        // One lock covers the rules and the list of watches, so no watch slips between a new rule and a cut.
        let (fault, lifted) = {
            let mut state = shared.state.lock();
            match state.fault_for(&request) {
                Some(found) => found,
                None => break request.is_watch().then(|| state.open_watch(&request)),
            }
        };
        match fault {
            Fault::Hold => lifted.cancelled().await,
            fault => return fault.answer().await,
        }
    };
    forward(&shared, &request, parts, body, flow).await.unwrap_or_else(|_| refusal(503))
}

async fn forward(
    shared: &Shared,
    request: &Request,
    mut parts: Parts,
    body: Bytes,
    flow: Option<watch::Receiver<Flow>>,
) -> reqwest::Result<Response> {
    let mut query = request.query.clone();
    if let (Some(size), Some(limit)) = (shared.state.lock().page_size, query.get_mut("limit"))
        && request.is_page()
    {
        *limit = size.to_string();
    }
    if shared.state.lock().no_bookmarks {
        query.remove("allowWatchBookmarks");
    }
    for name in [AUTHORIZATION, CONNECTION, HOST] {
        parts.headers.remove(name);
    }
    let upstream = shared.client.request(parts.method, format!("{}{}", shared.upstream, request.path));
    let answer = upstream.query(&query).headers(parts.headers).bearer_auth(&shared.token).body(body).send().await?;

    let (status, mut headers) = (answer.status(), answer.headers().clone());
    headers.remove(TRANSFER_ENCODING);
    let mut response = Response::new(match flow {
        Some(flow) => Body::from_stream(after_headers(stream::try_unfold((answer, flow), next_chunk))),
        None => Body::from_stream(answer.bytes_stream()),
    });
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response)
}

/// Lets the server send the headers first. Without them, an early cut would look like a server that is down.
fn after_headers<S: Stream>(body: S) -> impl Stream<Item = S::Item> {
    tokio::task::yield_now().map(|()| body).flatten_stream()
}

type Watch = (reqwest::Response, watch::Receiver<Flow>);

async fn next_chunk((mut answer, mut flow): Watch) -> io::Result<Option<(Bytes, Watch)>> {
    let disturbed = async { flow.wait_for(|flow| *flow != Flow::Open).await.map_or(Flow::Cut, |flow| *flow) };
    let chunk = tokio::select! {
        // Nothing that is written after a cut may get through.
        biased;
        flow = disturbed => match flow {
            Flow::Silent => future::pending().await,
            _ => return Err(io::ErrorKind::ConnectionAborted.into()),
        },
        chunk = answer.chunk() => chunk.map_err(io::Error::other)?,
    };
    Ok(chunk.map(|chunk| (chunk, (answer, flow))))
}
