//! Why there are no credentials. No variant quotes a plugin's output or arguments, or an issuer's answer.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use crate::k8s::kubeconfig::KubeconfigError;
use crate::k8s::tls::TlsError;

#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error(transparent)]
    Kubeconfig(#[from] KubeconfigError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("the credential plugin {0} {1}")]
    Plugin(String, PluginError),
    #[error("the OIDC `id-token` needs a refresh, and {0}")]
    Oidc(#[from] OidcError),
    #[error("`as` and the keys beside it must be valid in a header")]
    Impersonation,
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("cannot be run: {cause}{hint}")]
    Start { cause: io::Error, hint: String },
    #[error("needs a terminal, because its `interactiveMode` is Always")]
    NoTerminal,
    #[error("cannot be read: {0}")]
    Read(#[from] io::Error),
    #[error("gave no answer within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("prints more than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("failed ({0})")]
    Failed(ExitStatus),
    #[error("prints {0}")]
    Answer(&'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum OidcError {
    #[error("the auth-provider has no `{0}`")]
    Missing(&'static str),
    #[error("{0} is not a URL at https://")]
    Url(&'static str),
    #[error("the `idp-certificate-authority` holds no PEM certificate")]
    Authority,
    #[error("the issuer cannot be reached: {0}")]
    Unreachable(String),
    #[error("the issuer answers {0}; sign in again")]
    Refused(http::StatusCode),
    #[error("the issuer's answer has no valid `{0}`")]
    Answer(&'static str),
}
