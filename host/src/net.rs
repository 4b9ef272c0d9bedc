//! What every HTTP client in the process shares: TLS, and the files that hold certificates and tokens.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kube_rewire_core::text;
use reqwest::Certificate;

pub const USER_AGENT: &str = concat!("rewire/", env!("CARGO_PKG_VERSION"));

/// The most that is read of a file with certificates or a token, in bytes.
const MAX_FILE: u64 = 4 << 20;

/// Why a client cannot be set up. No variant quotes a file's content.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("{} holds no certificate in PEM", .0.display())]
    NoCertificate(PathBuf),
    #[error("{} must hold a token on one line", .0.display())]
    NoToken(PathBuf),
    #[error("`cache: true` needs the cache's endpoint, and --cache-bind-address is 0")]
    NoCacheEndpoint,
    #[error("{}", text::chain(.0))]
    Client(#[from] reqwest::Error),
}

pub fn read(path: &Path) -> Result<Vec<u8>, SetupError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| SetupError::Read(path.into(), error))
}

/// A whole file of at most `limit` bytes.
pub fn read_within(limit: usize, path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// The certificates in `pem`, which is the content of the file at `path`.
pub fn certificates(path: &Path, pem: &[u8]) -> Result<Vec<Certificate>, SetupError> {
    let found = Certificate::from_pem_bundle(pem).ok().filter(|certificates| !certificates.is_empty());
    found.ok_or_else(|| SetupError::NoCertificate(path.into()))
}

pub fn read_certificates(path: &Path) -> Result<Vec<Certificate>, SetupError> {
    certificates(path, &read(path)?)
}

/// The bearer token in a file, without the white space around it.
pub fn read_token(path: &Path) -> Result<String, SetupError> {
    match str::from_utf8(&read(path)?).map(str::trim) {
        Ok(token) if !token.is_empty() && !token.contains(char::is_control) => Ok(token.to_owned()),
        _ => Err(SetupError::NoToken(path.into())),
    }
}

/// Makes ring rustls's crypto provider, unless the program that embeds the host has chosen one.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
pub fn install() {
    _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client for `url` that follows no redirect, and trusts `authorities` alone if there are any.
pub fn client(url: &reqwest::Url, authorities: Vec<Certificate>) -> Result<reqwest::Client, SetupError> {
    install();
    let mut builder = reqwest::Client::builder().user_agent(USER_AGENT).redirect(reqwest::redirect::Policy::none());
    // The system's certificates take time to load, and a small image has none.
    if url.scheme() != "https" || !authorities.is_empty() {
        builder = builder.tls_certs_only(authorities);
    }
    if url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    Ok(builder.build()?)
}

/// Adds a chunk to an HTTP body. Returns `None`, and adds nothing, if the body would exceed `limit` bytes.
pub fn append_within(limit: usize, body: &mut Vec<u8>, chunk: &[u8]) -> Option<()> {
    (body.len() + chunk.len() <= limit).then(|| body.extend_from_slice(chunk))
}

/// What a server said, without the secret of the `Authorization` header that it was sent.
pub fn redact(said: &str, authorization: Option<&http::HeaderValue>) -> String {
    /// A shorter secret could be part of any word, and the gaps would spell it out.
    const SHORTEST: usize = 6;
    match authorization.and_then(|header| header.to_str().ok()?.split_once(' ')) {
        Some((_, secret)) if secret.len() >= SHORTEST => said.replace(secret, "[redacted]"),
        _ => said.to_owned(),
    }
}

/// Whether a host, with no port, can only be this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// The innermost error behind `error`.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // The `source` of an I/O error skips the error that it wraps.
    let inner = match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    };
    inner.map_or(error, root_cause)
}
