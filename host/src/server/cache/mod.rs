//! The cache's endpoint: the Kubernetes API's read paths, answered from the caches for one run at a time.

mod objects;
mod status;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, Request, State};
use axum::response::Response;
use http::{Method, StatusCode, header};
use kube_rewire_core::object::{Path, kinds};
use kube_rewire_core::reads::protocol::{Objects, Route, reveals_secret_data};
use kube_rewire_core::reads::{Read, ReadError, Target};
use percent_encoding::percent_decode_str;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use self::objects::Format;
use self::status::Status;
use super::connections::{Reserve, accept};
use super::{Address, listen};
use crate::error::HostError;
use crate::k8s::{Cluster, Documents};
use crate::reconciler::{OpenRun, OpenRuns, Reader};

/// Further reads of one run are refused.
const MAX_READS: usize = 100_000;
/// A list may have to walk a large cache, so it is made off the informers' thread, and only so many at a time.
static LISTING: Semaphore = Semaphore::const_new(4);

struct Endpoint {
    runs: Arc<OpenRuns>,
    documents: Documents,
}

/// With no `address`, it takes a free port on loopback once a run needs it.
pub async fn serve(
    address: Option<&Address>,
    advertised: Option<reqwest::Url>,
    runs: Arc<OpenRuns>,
    cluster: Option<Arc<Cluster>>,
) -> Result<AbortOnDropHandle<()>, HostError> {
    let endpoint = Arc::new(Endpoint { runs: runs.clone(), documents: Documents::new(cluster) });
    let router = Router::new().fallback(answer).with_state(endpoint);
    let is_lazy = address.is_none();
    let mut listener = None;
    match address {
        Some(Address::Off) => runs.set_url(None),
        Some(address) => {
            if let Some(address) = address.resolve("cache").await? {
                listener = Some(listen::bind("cache", "cache", address).await?);
            }
        }
        None => {}
    }
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        while is_lazy && listener.is_none() {
            runs.wanted().await;
            let bound = listen::bind("cache", "cache", (Ipv4Addr::LOCALHOST, 0).into()).await;
            listener = bound.inspect_err(|error| tracing::error!("{error}")).inspect_err(|_| runs.set_url(None)).ok();
        }
        let Some((listener, own)) = listener else { return };
        let own = if own.ip().is_unspecified() { SocketAddr::from((Ipv4Addr::LOCALHOST, own.port())) } else { own };
        runs.set_url(Some(&advertised.map_or_else(|| format!("http://{own}"), String::from)));
        accept(listener, router, Reserve::full()).await;
    })))
}

async fn answer(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Result<Response, Status> {
    let (request, _) = request.into_parts();
    let segments = request.uri.path().split('/').filter(|segment| !segment.is_empty());
    let segments = Vec::from_iter(segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy()));
    let segments = Vec::from_iter(segments.iter().map(AsRef::as_ref));
    let run = segments.split_first().and_then(|(token, rest)| Some((endpoint.runs.get(token)?, rest)));
    let (run, segments) = run.ok_or_else(Status::run_is_over)?;
    if ![Method::GET, Method::HEAD].contains(&request.method) {
        let advice = "the cache only reads; send writes to the API server, and report them in the reply's `wrote`";
        return Err(Status::new(StatusCode::FORBIDDEN, advice));
    }
    let Query(parameters) = Query::<Vec<(String, String)>>::try_from_uri(&request.uri)
        .map_err(|error| Status::new(StatusCode::BAD_REQUEST, error.body_text()))?;
    let parameters = Vec::from_iter(parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    match Route::parse(segments, &parameters)? {
        Route::Discovery => {
            let document = endpoint.documents.get(&format!("/{}", segments.join("/"))).await?;
            Ok(objects::json(document.to_string()))
        }
        Route::Objects(asked) => {
            let accept = request.headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
            let first_choice = accept.split(',').next().unwrap_or_default();
            endpoint.objects(run, asked, first_choice.contains("as=PartialObjectMetadata")).await
        }
    }
}

impl Endpoint {
    async fn objects(&self, run: OpenRun, asked: Objects, metadata_only: bool) -> Result<Response, Status> {
        let Objects { api_version, plural, target, select } = asked;
        let kind = self.kind(&run.reader, &api_version, &plural).await?;
        let metadata = || Path::parse("/metadata").ok().filter(|_| metadata_only).map(|path| vec![path]);
        let paths = if select.is_empty() { metadata() } else { Some(select) };
        let mut read = Read { paths, ..Read::new(&api_version, &kind, target) };
        let reader = &run.reader;
        let starting = reader.prepare(&read);
        if !starting.is_empty() {
            Reader::wait_for(&starting).await;
        }
        if let Some(session) = &reader.session {
            if !run.include_secret_data && reveals_secret_data(&read) && reader.tracker.consulted(&mut read).is_ok() {
                session.refused();
                return Err(Status::secret_data());
            } else if session.read_count() >= MAX_READS {
                session.record_unanswered(&mut read);
                let message = format!("a run may make {MAX_READS} reads; list the objects, and do not get each");
                return Err(Status::new(StatusCode::TOO_MANY_REQUESTS, message));
            }
        }
        let format = Format { metadata_only, include_secret_data: run.include_secret_data };
        let is_list = matches!(read.target, Target::List(_));
        let answer = move || {
            // The version is taken first, so that the objects are no older than it.
            let version = if is_list { list_version(&run.reader, &mut read) } else { 0 };
            let found = run.reader.read(&mut read).map_err(|error| Status::refusal(error, &read, &run.reader))?;
            match (&read.target, found.first()) {
                (Target::List(_), _) => Ok(format.list(read, version, found)),
                (Target::Get(_), Some(object)) => Ok(format.one(&read, object)),
                (Target::Get(key), None) => Err(Status::not_found(&api_version, &plural, key.name())),
            }
        };
        if !is_list {
            return answer();
        }
        let turn = LISTING.acquire().await;
        let listed = tokio::task::spawn_blocking(move || (answer(), turn).0).await;
        listed.map_err(|error| Status::new(StatusCode::SERVICE_UNAVAILABLE, error))?
    }

    /// The kind that has this name in URLs. Only for one that is not cached is the server asked.
    async fn kind(&self, reader: &Reader, api_version: &str, plural: &str) -> Result<String, Status> {
        for cache in reader.tracker.sources().iter().map(|grant| &grant.cache) {
            let kind = &cache.resource.kind;
            let is_named =
                || cache.plural.lock().as_ref().map_or_else(|| kinds::plural(kind) == plural, |it| it == plural);
            if cache.resource.api_version == api_version && is_named() {
                return Ok(kind.clone());
            }
        }
        let found = self.documents.kind(api_version, plural).await;
        if let Ok(Some(kind)) = found {
            return Ok(kind);
        }
        reader.session.iter().for_each(|session| session.refused());
        if !reader.reads_any_kind() {
            let message =
                format!("the controller neither watches nor reads {plural} ({api_version}); add them to `reads`");
            return Err(Status::new(StatusCode::FORBIDDEN, message));
        }
        found?;
        Err(Status::new(StatusCode::NOT_FOUND, format!("the cluster does not serve {plural} in {api_version}")))
    }
}

fn list_version(reader: &Reader, read: &mut Read) -> u64 {
    let consulted: Result<_, ReadError> = reader.tracker.consulted(read);
    consulted.into_iter().flatten().map(|grant| grant.cache.progress.version(read.namespace())).min().unwrap_or(0)
}
