//! Why the API server cannot be used.

use std::time::Duration;

use http::StatusCode;
use kube_rewire_core::text;

use super::credentials::CredentialError;
use super::kubeconfig::KubeconfigError;

/// Why there is no client.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The command has not needed a cluster so far.
    #[error("there is no cluster")]
    NotTried,
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(#[from] KubeconfigError),
    #[error(
        "no cluster to connect to: there is no kubeconfig at {files}, and no pod's service account ({}); \
         pass --kubeconfig, or set KUBECONFIG",
        text::chain(.cause)
    )]
    NoCluster { files: String, cause: kube::config::InClusterError },
    #[error("cannot use the cluster's credentials: {0}")]
    Credentials(#[from] CredentialError),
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

    /// Whether the server refuses the credentials or the request, so that waiting alone will not help.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code(), Some(401 | 403))
    }

    /// Makes the error from a `Status` object, or from whatever body came in its place.
    pub(super) fn status(code: Option<StatusCode>, body: &str, retry_after: Option<Duration>) -> Self {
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
