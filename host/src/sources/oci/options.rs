//! How to reach registries. These are flags and not configuration, so whoever edits a ConfigMap cannot weaken them.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;

use super::RegistryError;

#[derive(Clone, Debug)]
pub struct RegistryOptions {
    /// Authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Registries to reach without TLS.
    pub plain_http: Vec<String>,
    /// The deadline of each request.
    pub timeout: Duration,
}

impl RegistryOptions {
    pub(super) fn is_plain(&self, host: &str) -> bool {
        self.plain_http.iter().any(|named| named.eq_ignore_ascii_case(host))
    }

    /// Refuses a URL that a registry names, unless it has TLS or the user has named its host.
    pub(super) fn admit(&self, url: &Url) -> Result<(), RegistryError> {
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        match url.scheme() {
            "https" => Ok(()),
            "http" if self.is_plain(&with_port) || url.port().is_none() && self.is_plain(host) => Ok(()),
            scheme => Err(RegistryError::PlainHttp(format!("{scheme}://{with_port}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_the_named_host_and_port_alone() {
        let plain_http = vec!["One.example:5000".into(), "two.example".into()];
        let options = RegistryOptions { ca_file: None, plain_http, timeout: Duration::ZERO };
        let admits = |url: &str| options.admit(&url.parse().unwrap()).is_ok();
        assert!(["http://one.example:5000/a", "http://two.example/a", "https://three.example"].into_iter().all(admits));
        assert!(!["http://one.example", "http://two.example:5000", "ftp://two.example"].into_iter().any(admits));
    }
}
