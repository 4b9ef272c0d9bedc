//! The admin API. `openapi` describes these routes, and a test holds the two together.

use std::io::{self, BufWriter, Write};

use axum::body::{Body, Bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::{StatusCode, header};
use kube_rewire_core::object::Key;
use kube_rewire_core::text::quote;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, mpsc};

use super::HostView;
use crate::manager::Refused;
use crate::replay::recording;
use crate::server::api::*;
use crate::server::explain;

const MAX_BODY: usize = 4 << 20;

/// Limits the requests that walk the journal or a cache, or call plugins. Further ones wait their turn.
static HEAVY: Semaphore = Semaphore::const_new(4);

type Host = State<HostView>;
type Answer<T> = Result<Json<T>, Refused>;

pub fn router() -> Router<HostView> {
    Router::new()
        .route("/v1/status", get(async |State(host): Host| Json(host.status())))
        .route("/v1/shadows", get(shadows))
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
    text.parse().map_err(|error| Refused::Invalid(format!("{} is not NAME or NAMESPACE/NAME: {error}", quote(text))))
}

fn query<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, Refused> {
    query.map(|query| query.0).map_err(|error| Refused::Invalid(error.body_text()))
}

fn body<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refused> {
    serde_json::from_slice(bytes).map_err(|error| Refused::Invalid(format!("bad request body: {error}")))
}

async fn shadows(State(host): Host) -> Answer<Shadows> {
    heavy(move || Ok(explain::shadows(&host.controllers))).await
}

async fn explain_key(
    State(host): Host,
    Path(controller): Path<String>,
    asked: Result<Query<KeyQuestion>, QueryRejection>,
) -> Answer<KeyStory> {
    let running = host.controllers.get(&controller)?;
    let key = key(&query(asked)?.key)?;
    heavy(move || Ok(explain::key(&host.services, &running, &key))).await
}

async fn explain_object(
    State(host): Host,
    asked: Result<Query<ObjectQuestion>, QueryRejection>,
) -> Answer<ObjectStory> {
    let ObjectQuestion { object, controller } = query(asked)?;
    let malformed = || Refused::Invalid(format!("{} is not KIND/NAME or KIND/NAMESPACE/NAME", quote(&object)));
    let (kind, name) = object.split_once('/').filter(|(kind, _)| !kind.is_empty()).ok_or_else(malformed)?;
    let kind = kind.to_owned();
    let key = name.parse::<Key>().map_err(|_| malformed())?;
    let controllers = controller
        .map_or_else(|| Ok(host.controllers.all()), |name| host.controllers.get(&name).map(|one| vec![one]))?;
    heavy(move || Ok(explain::object(&host.services, &controllers, &kind, &key))).await
}

async fn queue(
    State(host): Host,
    Path(controller): Path<String>,
    asked: Result<Query<QueueQuestion>, QueryRejection>,
) -> Answer<QueueView> {
    let running = host.controllers.get(&controller)?;
    let limit = query(asked)?.limit;
    heavy(move || Ok(explain::queue(&host.services, &running, limit))).await
}

async fn enqueue(State(host): Host, Path(controller): Path<String>, bytes: Bytes) -> Answer<Done> {
    let keys = body::<Enqueue>(&bytes)?.keys.iter().map(|text| key(text)).collect::<Result<Vec<_>, _>>()?;
    heavy(move || Ok(Done { count: host.controllers.enqueue(&controller, &keys)?, controller })).await
}

async fn trigger(State(host): Host, Path(controller): Path<String>, bytes: Bytes) -> Answer<Done> {
    let Trigger { watch, object } = body(&bytes)?;
    Ok(Json(Done { count: host.controllers.trigger(&controller, &watch, &key(&object)?)?, controller }))
}

async fn sweep(State(host): Host, Path(controller): Path<String>) -> Answer<Done> {
    heavy(move || Ok(Done { count: host.controllers.sweep(&controller)?, controller })).await
}

/// Streams, so that memory holds no second copy of the caches.
async fn dump(State(host): Host) -> Result<Response, Refused> {
    static DUMPS: Semaphore = Semaphore::const_new(2);
    let turn = DUMPS.try_acquire().map_err(|_| Refused::Unavailable("two dumps are under way; try again".into()))?;
    let (chunks, mut received) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let watches = host.controllers.all().into_iter().flat_map(|running| running.controller().watches());
        let watches: Vec<_> =
            watches.map(|it| (it.spec.policy.info.clone(), it.watch.cache.clone(), it.watch.recent())).collect();
        let mut out = BufWriter::with_capacity(64 << 10, Chunks(chunks));
        // It fails only where the client has gone.
        _ = recording::dump(&host.controllers.caches(), &watches, &mut out).and_then(|()| out.flush());
    });
    let stream =
        futures::stream::poll_fn(move |context| received.poll_recv(context).map(|chunk| chunk.map(Ok::<_, io::Error>)));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(stream)).into_response())
}

struct Chunks(mpsc::Sender<Bytes>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Bytes::copy_from_slice(bytes)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
