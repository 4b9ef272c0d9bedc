//! Why a registry cannot be used. No variant holds a credential, or a URL that a registry redirected to.

use std::io;
use std::path::PathBuf;

use http::StatusCode;

use crate::net;

#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    #[error(transparent)]
    Reference(#[from] oci_spec::distribution::ParseError),
    #[error("the digest must be a SHA-256")]
    DigestAlgorithm,
    #[error(transparent)]
    Setup(#[from] net::SetupError),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
    #[error("cannot use {}: {}", .0.display(), .1)]
    CredentialFile(PathBuf, io::Error),
    #[error("{0} failed: {1}")]
    CredentialHelper(String, io::Error),
    #[error("it points to {0}, which --registry-plain-http does not name")]
    PlainHttp(String),
    #[error("cannot reach the registry: {cause}{advice}")]
    Unreachable { cause: String, advice: String },
    #[error("the registry gave no answer in time (--registry-timeout)")]
    Timeout,
    #[error("the sign-in took too long (--registry-timeout)")]
    SignInTimeout,
    #[error("the registry answers {status}{details}")]
    Status { status: StatusCode, details: String },
    #[error("the registry sends more than the {0} bytes that are expected")]
    TooLarge(usize),
    #[error("the registry names a bad location: {0}")]
    Location(String),
    #[error("the registry sends a manifest with another digest, {0}")]
    ManifestDigest(String),
    #[error("cannot read its signatures: {0}")]
    Signatures(Box<Self>),
    /// The answer breaks the OCI protocol in some other way.
    #[error("{0}")]
    Protocol(&'static str),
}
