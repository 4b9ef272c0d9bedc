//! The admin API. `openapi` describes these routes, and a test holds the two together.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::{StatusCode, header};
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, mpsc};

use crate::api::*;
use crate::object::Key;
use crate::runtime::{Refused, Runtime};
use crate::{explain, record};

const MAX_BODY: usize = 4 << 20;

/// Answers that walk the journal or a cache, or call plugins. Further ones wait their turn.
static HEAVY: Semaphore = Semaphore::const_new(4);

type Host = State<Arc<Runtime>>;
type Answer<T> = Result<Json<T>, Refused>;

pub fn router() -> Router<Arc<Runtime>> {
    Router::new()
        .route("/v1/status", get(async |State(runtime): Host| Json(runtime.status())))
        .route("/v1/shadows", get(async |State(runtime): Host| heavy(move || Ok(explain::shadows(&runtime))).await))
        .route("/v1/explain", get(explain_object))
        .route("/v1/dump", get(dump))
        .route("/v1/openapi.json", get(async || Json(openapi())))
        .route("/v1/controllers/{controller}/explain", get(explain_key))
        .route("/v1/controllers/{controller}/queue", get(queue))
        .route("/v1/controllers/{controller}/enqueue", post(enqueue))
        .route("/v1/controllers/{controller}/trigger", post(trigger))
        .route("/v1/controllers/{controller}/sweep", post(sweep))
        .fallback(async || refusal(StatusCode::NOT_FOUND, "there is no such route; /v1/openapi.json lists them"))
        .method_not_allowed_fallback(async || refusal(StatusCode::METHOD_NOT_ALLOWED, "the route takes another method"))
        .layer(DefaultBodyLimit::max(MAX_BODY))
}

pub fn refusal(status: StatusCode, error: impl ToString) -> Response {
    (status, Json(Refusal { error: error.to_string() })).into_response()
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

async fn heavy<T: Send + 'static>(work: impl FnOnce() -> Result<T, Refused> + Send + 'static) -> Answer<T> {
    let turn = HEAVY.acquire().await;
    let answer = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    answer.await.map_err(|error| Refused::Unavailable(error.to_string()))?.map(Json)
}

fn key(text: &str) -> Result<Key, Refused> {
    text.parse().map_err(|error| {
        Refused::Invalid(format!("{} is not NAME or NAMESPACE/NAME: {error}", crate::document::quote(text)))
    })
}

fn query<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, Refused> {
    query.map(|query| query.0).map_err(|error| Refused::Invalid(error.body_text()))
}

fn body<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refused> {
    serde_json::from_slice(bytes).map_err(|error| Refused::Invalid(format!("bad request body: {error}")))
}

async fn explain_key(
    State(runtime): Host,
    Path(controller): Path<String>,
    asked: Result<Query<KeyQuestion>, QueryRejection>,
) -> Answer<KeyStory> {
    let (running, key) = (runtime.controller(&controller)?, key(&query(asked)?.key)?);
    heavy(move || Ok(explain::key(&runtime, &running, &key))).await
}

async fn explain_object(
    State(runtime): Host,
    asked: Result<Query<ObjectQuestion>, QueryRejection>,
) -> Answer<ObjectStory> {
    let ObjectQuestion { object, controller } = query(asked)?;
    let malformed =
        || Refused::Invalid(format!("{} is not KIND/NAME or KIND/NAMESPACE/NAME", crate::document::quote(&object)));
    let (kind, name) = object.split_once('/').filter(|(kind, _)| !kind.is_empty()).ok_or_else(malformed)?;
    let (kind, key) = (kind.to_owned(), name.parse::<Key>().map_err(|_| malformed())?);
    let controllers =
        controller.map_or_else(|| Ok(runtime.controllers()), |name| runtime.controller(&name).map(|one| vec![one]))?;
    heavy(move || Ok(explain::object(&runtime, &controllers, &kind, &key))).await
}

async fn queue(
    State(runtime): Host,
    Path(controller): Path<String>,
    asked: Result<Query<QueueQuestion>, QueryRejection>,
) -> Answer<QueueView> {
    let (running, limit) = (runtime.controller(&controller)?, query(asked)?.limit);
    heavy(move || Ok(explain::queue(&runtime, &running, limit))).await
}

async fn enqueue(State(runtime): Host, Path(controller): Path<String>, bytes: Bytes) -> Answer<Done> {
    let keys = body::<Enqueue>(&bytes)?.keys.iter().map(|text| key(text)).collect::<Result<Vec<_>, _>>()?;
    heavy(move || Ok(Done { count: runtime.enqueue(&controller, &keys)?, controller })).await
}

async fn trigger(State(runtime): Host, Path(controller): Path<String>, bytes: Bytes) -> Answer<Done> {
    let Trigger { watch, object } = body(&bytes)?;
    Ok(Json(Done { count: runtime.trigger(&controller, &watch, &key(&object)?)?, controller }))
}

async fn sweep(State(runtime): Host, Path(controller): Path<String>) -> Answer<Done> {
    heavy(move || Ok(Done { count: runtime.sweep(&controller)?, controller })).await
}

/// Streams, so that memory holds no second copy of the caches.
async fn dump(State(runtime): Host) -> Result<Response, Refused> {
    static DUMPS: Semaphore = Semaphore::const_new(2);
    let turn = DUMPS.try_acquire().map_err(|_| Refused::Unavailable("two dumps are under way; try again".into()))?;
    let (chunks, mut received) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let members = runtime.controllers().into_iter().flat_map(|running| running.controller().members());
        let watches: Vec<_> =
            members.map(|m| (m.plan.policy.outline.clone(), m.watch.cache.clone(), m.watch.recent())).collect();
        let mut out = BufWriter::with_capacity(64 << 10, Chunks(chunks));
        // It fails only where the client has gone.
        _ = record::dump(&runtime.caches(), &watches, &mut out).and_then(|()| out.flush());
    });
    let stream =
        futures::stream::poll_fn(move |context| received.poll_recv(context).map(|chunk| chunk.map(Ok::<_, io::Error>)));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(stream)).into_response())
}

struct Chunks(mpsc::Sender<Bytes>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(Bytes::copy_from_slice(bytes))
            .map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
