//! The connection to the API server: credentials, and requests with deadlines and bounds.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::Response;
use http_body_util::BodyExt;
use kube::client::Body;
use kube_rewire_core::text;
use parking_lot::Mutex;

use super::credentials::{CredentialError, Credentials};
use super::kubeconfig::{KubeconfigError, Selection};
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
    /// How much JSON an informer keeps plain, in bytes.
    pub compress_above: usize,
}

pub struct Cluster {
    pub options: ClusterOptions,
    pub url: http::Uri,
    client: kube::Client,
    credentials: Arc<Credentials>,
    requests: Mutex<request_counts::Counts>,
}

impl Cluster {
    /// Gets the credentials. It sends nothing to the API server.
    pub async fn connect(options: ClusterOptions) -> Result<Arc<Self>, ConnectError> {
        net::install();
        let for_task = options.clone();
        let selection =
            tokio::task::spawn_blocking(move || select(&for_task)).await.map_err(CredentialError::Task)??;
        let config = selection.config.clone();
        let url = config.cluster_url.clone();
        let credentials = Arc::new(Credentials::start(selection).await?);
        let sender = credentials.clone();
        let client = transport::client(config, move |request| sender.clone().send(request));
        let client = client.map_err(|_| CredentialError::Impersonation)?;
        Ok(Arc::new(Self { options, url, client, credentials, requests: Mutex::default() }))
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The counts of the requests that [`Self::send`] has sent.
    pub fn requests(&self) -> request_counts::Counts {
        self.requests.lock().clone()
    }

    /// Sends a request once, and gives the response if it is a success.
    pub async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Response<Body>, RequestError> {
        let mut sent = request_counts::Sent { counts: &self.requests, method: request.method().clone(), status: None };
        let answer = self.client.send(request.map(Body::from)).await;
        sent.status = answer.as_ref().ok().map(|response| response.status().as_u16());
        let mut error = match answer {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(response) => {
                let header = response.headers().get(http::header::RETRY_AFTER);
                let retry_after = header.and_then(|value| value.to_str().ok()?.parse().ok()).map(Duration::from_secs);
                let code = response.status();
                let body = read(response.into_body(), MAX_ERROR_BODY).await.unwrap_or_default();
                RequestError::status(Some(code), &self.credentials.redact(&body), retry_after)
            }
            Err(error) => {
                let cause = text::message(&net::root_cause(&error).to_string());
                RequestError::Unreachable { url: self.url.to_string(), cause }
            }
        };
        if let RequestError::Status { code: 401, message, .. } = &mut error
            && let Some(trouble) = self.credentials.trouble()
        {
            *message = format!("{message}, and they cannot be renewed: {trouble}");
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

/// The pod's service account serves where no kubeconfig is asked for, and none is found.
fn select(options: &ClusterOptions) -> Result<Selection, ConnectError> {
    match Selection::load(options.kubeconfig.as_deref(), options.context.as_deref()) {
        Err(KubeconfigError::Empty(files)) if options.kubeconfig.is_none() => {
            Selection::in_cluster().map_err(|cause| ConnectError::NoCluster { files, cause })
        }
        selection => Ok(selection?),
    }
}
