//! The admin API. `openapi` describes these routes, and a test holds the two together.

use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::middleware::{from_fn, map_response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use kube_rewire_core::object::Key;
use kube_rewire_core::text::quote;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::HostView;
use super::body::buffer;
use super::dump::dump;
use super::refusal::{as_json, refusal};
use crate::manager::{Refused, Running};
use crate::reconciler::apply::Released;
use crate::server::api::*;
use crate::server::explain;
use crate::server::explain::{Evidence, Turn};

/// Limits the requests that walk the journal or a cache. None of them waits for a plugin or a client meanwhile.
static HEAVY: Semaphore = Semaphore::const_new(4);

type Host = State<HostView>;
type Answer<T> = Result<Json<T>, Refused>;

pub fn router() -> Router<HostView> {
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/shadows", get(shadows))
        .route("/v1/explain", get(explain_object))
        .route("/v1/audit", get(audit))
        .route("/v1/audit/confirm", post(confirm))
        .route("/v1/dump", get(dump))
        .route("/v1/openapi.json", get(async || Json(openapi())))
        .route("/v1/controllers/{controller}/explain", get(explain_key))
        .route("/v1/controllers/{controller}/queue", get(queue))
        .route("/v1/controllers/{controller}/failing", get(failing))
        .route("/v1/controllers/{controller}/hold", get(hold))
        .route("/v1/controllers/{controller}/enqueue", post(enqueue))
        .route("/v1/controllers/{controller}/trigger", post(trigger))
        .route("/v1/controllers/{controller}/sweep", post(sweep))
        .route("/v1/controllers/{controller}/approve", post(approve))
        .route("/v1/controllers/{controller}/release", post(release))
        .fallback(async || refusal(StatusCode::NOT_FOUND, "there is no such route; /v1/openapi.json lists them"))
        .method_not_allowed_fallback(async || refusal(StatusCode::METHOD_NOT_ALLOWED, "the route takes another method"))
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn(buffer))
        .layer(map_response(as_json))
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

async fn status(State(host): Host, asked: Result<Query<StatusQuestion>, QueryRejection>) -> Answer<Status> {
    Ok(Json(host.status(&query(asked)?)))
}

async fn shadows(State(host): Host, asked: Result<Query<ShadowQuestion>, QueryRejection>) -> Answer<Shadows> {
    let asked = query(asked)?;
    let controllers = chosen(&host, asked.controller.clone())?;
    heavy(move || Ok(explain::shadows(&controllers, &asked))).await
}

/// The controller of this name, or all of them.
fn chosen(host: &HostView, name: Option<String>) -> Result<Vec<Running>, Refused> {
    name.map_or_else(|| Ok(host.controllers.all()), |name| host.controllers.get(&name).map(|one| vec![one]))
}

async fn audit(State(host): Host, asked: Result<Query<AuditPageQuestion>, QueryRejection>) -> Answer<Audit> {
    let asked = query(asked)?;
    let controllers = chosen(&host, asked.controller.clone())?;
    heavy(move || Ok(super::audit::report(&controllers, &asked))).await
}

async fn confirm(State(host): Host, asked: Result<Query<AuditQuestion>, QueryRejection>) -> Answer<Audit> {
    let controllers = chosen(&host, query(asked)?.controller)?;
    controllers.iter().try_for_each(|running| host.controllers.writable(&running.config.name).map(drop))?;
    let audited = controllers.clone();
    let Json(mut audit) = heavy(move || Ok(super::audit::report(&audited, &AuditPageQuestion::default()))).await?;
    super::audit::confirm(&controllers, &mut audit).await;
    Ok(Json(audit))
}

async fn explain_key(
    State(host): Host,
    Path(controller): Path<String>,
    asked: Result<Query<KeyQuestion>, QueryRejection>,
) -> Answer<KeyStory> {
    let running = host.controllers.get(&controller)?;
    let asked = query(asked)?;
    let key = key(&asked.key)?;
    let Some(turn) = Turn::wait_for(running.controller()).await else {
        return heavy(move || Ok(Evidence::gather(host.services, running, key).story(&Default::default(), &asked)))
            .await;
    };
    let subject = key.clone();
    let gather = move || {
        let evidence = Evidence::gather(host.services, running, subject);
        Ok((evidence.questions(), evidence))
    };
    let Json((questions, evidence)) = heavy(gather).await?;
    let answers = turn.ask(questions, &key).await;
    heavy(move || Ok(evidence.story(&answers, &asked))).await
}

async fn explain_object(
    State(host): Host,
    asked: Result<Query<ObjectQuestion>, QueryRejection>,
) -> Answer<ObjectStory> {
    let asked = query(asked)?;
    let object = &asked.object;
    let malformed = || Refused::Invalid(format!("{} is not KIND/NAME or KIND/NAMESPACE/NAME", quote(object)));
    let (kind, name) = object.split_once('/').filter(|(kind, _)| !kind.is_empty()).ok_or_else(malformed)?;
    let kind = kind.to_owned();
    let key = name.parse::<Key>().map_err(|_| malformed())?;
    let controllers = chosen(&host, asked.controller.clone())?;
    heavy(move || Ok(explain::object(&host.services, &controllers, &kind, &key, &asked))).await
}

async fn queue(
    State(host): Host,
    Path(controller): Path<String>,
    asked: Result<Query<QueueQuestion>, QueryRejection>,
) -> Answer<QueueView> {
    let running = host.controllers.get(&controller)?;
    let asked = query(asked)?;
    heavy(move || Ok(explain::queue(&host.services, &running, &asked))).await
}

async fn failing(
    State(host): Host,
    Path(controller): Path<String>,
    asked: Result<Query<FailingQuestion>, QueryRejection>,
) -> Answer<FailingView> {
    let running = host.controllers.get(&controller)?;
    let asked = query(asked)?;
    let after = asked.after.as_deref().map(key).transpose()?;
    heavy(move || Ok(explain::failing(&running, after.as_ref(), &asked))).await
}

async fn hold(
    State(host): Host,
    Path(controller): Path<String>,
    asked: Result<Query<HoldQuestion>, QueryRejection>,
) -> Answer<HoldView> {
    let running = host.controllers.get(&controller)?;
    let asked = query(asked)?;
    heavy(move || Ok(super::hold::view(controller, host.controllers.held_plan(&running), &asked))).await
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

async fn approve(State(host): Host, Path(controller): Path<String>, bytes: Bytes) -> Answer<Done> {
    let Approve { id } = body(&bytes)?;
    Ok(Json(Done { count: host.controllers.approve(&controller, &id).await?, controller }))
}

async fn release(State(host): Host, Path(controller): Path<String>) -> Answer<Released> {
    host.controllers.release(&controller).await.map(Json)
}
