//! The API server: credentials, requests with deadlines, and the informers that fill caches.

mod backoff;
mod discovery;
mod informer;
mod list;
mod page;
mod stream;
mod tally;
mod transport;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use discovery::Served;
use http::{Response, StatusCode};
use http_body_util::BodyExt;
pub use informer::{Informer, Informers};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use crate::text;

/// The most of an error's body that is read.
const MAX_ERROR_BODY: usize = 64 << 10;

/// How to reach the cluster.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The deadline of each request but a watch
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = positive)]
    pub request_timeout: Duration,
    /// How long a watch lasts before it is renewed, and so how long a silent connection can go unnoticed
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = positive)]
    pub watch_timeout: Duration,
}

/// A flag's duration, which is more than nothing and can be added to any time.
pub fn positive(text: &str) -> Result<Duration, String> {
    let duration = crate::object::duration::parse(text).map_err(|error| error.to_string())?;
    if duration.is_zero() { Err("it must be more than 0".into()) } else { Ok(duration.min(crate::time::YEAR)) }
}

pub struct Cluster {
    pub options: ClusterOptions,
    pub url: http::Uri,
    client: RwLock<kube::Client>,
    /// When the credentials were last read.
    loaded: Mutex<Instant>,
    requests: Mutex<tally::Counts>,
}

/// Why a request has no useful answer.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("{message}")]
    Status { code: u16, message: String, retry_after: Option<Duration> },
    #[error("cannot reach the API server at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("the API server gave no answer in time")]
    Timeout,
    #[error("the API server's answer is larger than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("the API server's answer is not what Kubernetes sends")]
    Malformed,
}

impl RequestError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    /// From a `Status` object, or whatever else came in its place.
    fn status(code: Option<StatusCode>, body: &str, retry_after: Option<Duration>) -> Self {
        let status: serde_json::Value = serde_json::from_str(body).unwrap_or_default();
        let code = code.map(|code| code.as_u16()).or(status["code"].as_u64().map(|code| code as u16)).unwrap_or(500);
        let said = text::message(status["message"].as_str().unwrap_or(body));
        let message = match code {
            401 => "the API server refuses the credentials (401 Unauthorized)".to_owned(),
            403 => format!("forbidden (403): {said}"),
            _ => format!("the API server answers {code}: {said}"),
        };
        let retry_after = retry_after.or(status["details"]["retryAfterSeconds"].as_u64().map(Duration::from_secs));
        Self::Status { code, message, retry_after }
    }
}

impl Cluster {
    /// Reads the credentials. It sends nothing.
    pub async fn connect(options: ClusterOptions) -> Result<Arc<Self>, String> {
        let (url, client) = load(&options).await?;
        Ok(Arc::new(Self {
            options,
            url,
            client: RwLock::new(client),
            loaded: Mutex::new(Instant::now()),
            requests: Mutex::default(),
        }))
    }

    pub fn client(&self) -> kube::Client {
        self.client.read().clone()
    }

    /// What [`Self::send`] has sent.
    pub fn requests(&self) -> tally::Counts {
        self.requests.lock().clone()
    }

    /// Sends a request once, and gives the response if it is a success.
    pub async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Response<Body>, RequestError> {
        let mut sent = tally::Sent { counts: &self.requests, method: request.method().clone(), status: None };
        let answer = self.client().send(request.map(Body::from)).await;
        sent.status = answer.as_ref().ok().map(|response| response.status().as_u16());
        let error = match answer {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(response) => {
                let header = response.headers().get(http::header::RETRY_AFTER);
                let retry_after = header.and_then(|value| value.to_str().ok()?.parse().ok()).map(Duration::from_secs);
                let (code, body) = (response.status(), read(response.into_body(), MAX_ERROR_BODY).await);
                RequestError::status(Some(code), &body.unwrap_or_default(), retry_after)
            }
            Err(error) => {
                let root = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
                let cause = text::message(&root.map(ToString::to_string).unwrap_or_default());
                RequestError::Unreachable { url: self.url.to_string(), cause }
            }
        };
        if matches!(error.code(), None | Some(401)) {
            self.reload_credentials().await;
        }
        Err(error)
    }

    /// Sends a request, and reads its answer within the deadline and within `limit` bytes.
    pub async fn fetch(&self, request: http::Request<Vec<u8>>, limit: usize) -> Result<String, RequestError> {
        let exchange = async { read(self.send(request).await?.into_body(), limit).await };
        tokio::time::timeout(self.options.request_timeout, exchange).await.unwrap_or(Err(RequestError::Timeout))
    }

    /// [`Self::fetch`], with JSON both ways.
    pub async fn exchange(
        &self,
        method: http::Method,
        url: &str,
        body: Option<&serde_json::Value>,
        headers: &[(&str, &str)],
        limit: usize,
    ) -> Result<String, RequestError> {
        let request = http::Request::builder().method(method).uri(url).header("content-type", "application/json");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        self.fetch(request.body(body).map_err(|error| RequestError::Broken(error.to_string()))?, limit).await
    }

    /// A token, a certificate or a CA may have been rotated.
    async fn reload_credentials(&self) {
        {
            let mut loaded = self.loaded.lock();
            if loaded.elapsed() < Duration::from_millis(400) {
                return;
            }
            *loaded = Instant::now();
        }
        match load(&self.options).await {
            Ok((url, client)) if url == self.url => *self.client.write() = client,
            // Somebody ran `kubectl config use-context`. The caches are of the cluster that the host started on.
            Ok((url, _)) => tracing::debug!(%url, "the kubeconfig now names another server, and is ignored"),
            Err(error) => tracing::debug!(error, "cannot read the credentials again"),
        }
    }
}

async fn read(mut body: Body, limit: usize) -> Result<String, RequestError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = next_chunk(&mut body).await? {
        if bytes.len() + chunk.len() > limit {
            return Err(RequestError::TooLarge(limit));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

async fn next_chunk(body: &mut Body) -> Result<Option<bytes::Bytes>, RequestError> {
    let frame = body.frame().await.transpose().map_err(|error| RequestError::Broken(text::chain(&error)))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

async fn load(options: &ClusterOptions) -> Result<(http::Uri, kube::Client), String> {
    crate::tls::install();
    let choice = KubeConfigOptions { context: options.context.clone(), ..KubeConfigOptions::default() };
    let default_file = std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
    let has_kubeconfig = default_file || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    let unusable = |error| format!("cannot use the kubeconfig: {}", text::chain(&error));
    let mut config = match &options.kubeconfig {
        Some(path) => {
            let kubeconfig = Kubeconfig::read_from(path).map_err(unusable)?;
            kube::Config::from_custom_kubeconfig(kubeconfig, &choice).await.map_err(unusable)?
        }
        None if has_kubeconfig || options.context.is_some() => {
            kube::Config::from_kubeconfig(&choice).await.map_err(unusable)?
        }
        None => kube::Config::incluster().map_err(|error| {
            format!(
                "no cluster to connect to: there is no kubeconfig, and no pod's service account ({}); \
                 pass --kubeconfig, or set KUBECONFIG",
                text::chain(&error)
            )
        })?,
    };
    // Every caller has a backoff of its own, and a Lease must not be retried behind its holder's back.
    config.default_retry = false;
    config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(crate::USER_AGENT)));
    let url = config.cluster_url.clone();
    // A credential plugin is a program, which may take its time.
    let client = tokio::task::spawn_blocking(|| transport::client(config).map_err(|error| text::chain(&error))).await;
    let client = client.unwrap_or_else(|error| Err(error.to_string()));
    Ok((url, client.map_err(|error| format!("cannot use the cluster's credentials: {error}"))?))
}
