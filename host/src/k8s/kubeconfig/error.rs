//! Why a kubeconfig cannot be used. No variant quotes a value that may be a credential.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum KubeconfigError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    /// The parser's own message is left out, because it quotes the text around the mistake.
    #[error("{}:{line}:{column}: this is not valid YAML", .path.display())]
    Syntax { path: PathBuf, line: u64, column: u64 },
    #[error("{}: `{at}` is not what a kubeconfig has there", .path.display())]
    Shape { path: PathBuf, at: String },
    #[error("{}: two {what}s are named {name:?}", .path.display())]
    Duplicate { path: PathBuf, what: &'static str, name: String },
    #[error("{0} holds no context")]
    Empty(String),
    #[error("no current-context is set; pass --context, or run `kubectl config use-context`")]
    NoContext,
    #[error("no {0} is named {1:?}")]
    Missing(&'static str, String),
    #[error("the cluster's `server` must be a URL such as https://HOST:6443")]
    Server,
    #[error("{0} must be a URL such as http://HOST:3128, with the scheme http, https or socks5")]
    Proxy(&'static str),
    #[error("`{0}` and `{1}` are both set; keep one")]
    Conflict(&'static str, &'static str),
    #[error("`{0}` needs `{1}`")]
    Needs(&'static str, &'static str),
    #[error("`{0}` is not base64")]
    Base64(&'static str),
    #[error("cannot read `{key}` ({path}): {cause}")]
    File { key: &'static str, path: String, cause: io::Error },
    #[error("{0} must hold a token on one line")]
    Token(String),
    #[error("the auth-provider {0:?} is not supported, as in kubectl; use its credential plugin under `exec`")]
    Provider(String),
    #[error(transparent)]
    Kube(#[from] Box<kube::config::KubeconfigError>),
}
