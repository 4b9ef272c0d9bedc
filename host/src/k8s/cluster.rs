//! The connection to the API server: credentials, and requests with deadlines and bounds.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::Response;
use http_body_util::BodyExt;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube_rewire_core::text;
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use super::{ConnectError, RequestError, request_counts, transport};
use crate::net;

/// The most of an error's body that is read.
const MAX_ERROR_BODY: usize = 64 << 10;

/// How to reach the cluster.
#[derive(Clone, Debug)]
pub struct ClusterOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The deadline of each request but a watch.
    pub request_timeout: Duration,
    /// How long a watch lasts before it is renewed.
    pub watch_timeout: Duration,
}

pub struct Cluster {
    pub options: ClusterOptions,
    pub url: http::Uri,
    client: RwLock<kube::Client>,
    /// When the credentials were last read.
    loaded: Mutex<Instant>,
    requests: Mutex<request_counts::Counts>,
}

impl Cluster {
    /// Reads the credentials. It sends nothing.
    pub async fn connect(options: ClusterOptions) -> Result<Arc<Self>, ConnectError> {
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

    /// The counts of the requests that [`Self::send`] has sent.
    pub fn requests(&self) -> request_counts::Counts {
        self.requests.lock().clone()
    }

    /// Sends a request once, and gives the response if it is a success.
    pub async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Response<Body>, RequestError> {
        let mut sent = request_counts::Sent { counts: &self.requests, method: request.method().clone(), status: None };
        let answer = self.client().send(request.map(Body::from)).await;
        sent.status = answer.as_ref().ok().map(|response| response.status().as_u16());
        let error = match answer {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(response) => {
                let header = response.headers().get(http::header::RETRY_AFTER);
                let retry_after = header.and_then(|value| value.to_str().ok()?.parse().ok()).map(Duration::from_secs);
                let code = response.status();
                let body = read(response.into_body(), MAX_ERROR_BODY).await.unwrap_or_default();
                RequestError::status(Some(code), &body, retry_after)
            }
            Err(error) => {
                let cause = text::message(&net::root_cause(&error).to_string());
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

    /// Reads the credentials again, because a token, a certificate or a CA may have been rotated.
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
            Err(error) => tracing::debug!(%error, "cannot read the credentials again"),
        }
    }
}

async fn read(mut body: Body, limit: usize) -> Result<String, RequestError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = next_chunk(&mut body).await? {
        net::append_within(limit, &mut bytes, &chunk).ok_or(RequestError::TooLarge(limit))?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) async fn next_chunk(body: &mut Body) -> Result<Option<bytes::Bytes>, RequestError> {
    let frame = body.frame().await.transpose().map_err(|error| RequestError::Broken(text::chain(&error)))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

async fn load(options: &ClusterOptions) -> Result<(http::Uri, kube::Client), ConnectError> {
    net::install();
    let choice = KubeConfigOptions { context: options.context.clone(), ..KubeConfigOptions::default() };
    let default_file = std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
    let has_kubeconfig = default_file || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    let mut config = match &options.kubeconfig {
        Some(path) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &choice).await?,
        None if has_kubeconfig || options.context.is_some() => kube::Config::from_kubeconfig(&choice).await?,
        None => kube::Config::incluster()?,
    };
    // Every caller has a backoff of its own, and a Lease must not be retried behind its holder's back.
    config.default_retry = false;
    config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(net::USER_AGENT)));
    let url = config.cluster_url.clone();
    // A credential plugin is a program, which may take its time.
    let client = tokio::task::spawn_blocking(|| Ok(transport::client(config)?)).await;
    Ok((url, client.unwrap_or_else(|error| Err(error.into())).map_err(ConnectError::Credentials)?))
}
