//! How to reach registries. These are flags and not configuration, so whoever edits a ConfigMap cannot weaken them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Certificate, Url};

/// How to reach OCI registries.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Registries (credentials are read from $DOCKER_CONFIG/config.json, else ~/.docker)")]
pub struct RegistryOptions {
    /// A PEM file of authorities to trust for registries, beside the system's
    #[arg(long, value_name = "FILE", env = "REWIRE_REGISTRY_CA_FILE", value_parser = ca_file)]
    pub registry_ca_file: Option<PathBuf>,
    /// Registries to reach without TLS, as references spell them, separated by commas
    #[arg(long, value_name = "HOST[:PORT]", env = "REWIRE_REGISTRY_PLAIN_HTTP", value_delimiter = ',', value_parser = host)]
    pub registry_plain_http: Vec<String>,
    /// The deadline of each request to a registry. A component's transfer gets ten times as long
    #[arg(long, value_name = "DURATION", env = "REWIRE_REGISTRY_TIMEOUT", default_value = "30s")]
    #[arg(value_parser = crate::cluster::positive)]
    pub registry_timeout: Duration,
}

impl RegistryOptions {
    pub(super) fn is_plain(&self, host: &str) -> bool {
        self.registry_plain_http.iter().any(|named| named.eq_ignore_ascii_case(host))
    }

    /// Refuses a URL that a registry names, unless it has TLS or the user has named its host.
    pub(super) fn admit(&self, url: &Url) -> Result<(), String> {
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        match url.scheme() {
            "https" => Ok(()),
            "http" if self.is_plain(&with_port) || url.port().is_none() && self.is_plain(host) => Ok(()),
            scheme => Err(format!("it points to {scheme}://{with_port}, which --registry-plain-http does not name")),
        }
    }
}

pub(super) fn authorities(path: &Path) -> Result<Vec<Certificate>, String> {
    let pem =
        crate::load::file::read(path, 4 << 20).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|certificates| !certificates.is_empty());
    certificates.ok_or_else(|| format!("{} holds no certificate in PEM", path.display()))
}

fn ca_file(text: &str) -> Result<PathBuf, String> {
    authorities(Path::new(text)).map(|_| text.into())
}

fn host(text: &str) -> Result<String, String> {
    let text = text.trim();
    if text.chars().all(|c| c.is_ascii_alphanumeric() || ".-:".contains(c)) {
        return Ok(text.to_owned());
    }
    Err("write the host and its port alone, as in registry.example:5000".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_the_named_host_and_port_alone() {
        let registry_plain_http = vec!["One.example:5000".into(), "two.example".into()];
        let options = RegistryOptions { registry_ca_file: None, registry_plain_http, registry_timeout: Duration::ZERO };
        let admits = |url: &str| options.admit(&url.parse().unwrap()).is_ok();
        assert!(["http://one.example:5000/a", "http://two.example/a", "https://three.example"].into_iter().all(admits));
        assert!(!["http://one.example", "http://two.example:5000", "ftp://two.example"].into_iter().any(admits));
    }
}
