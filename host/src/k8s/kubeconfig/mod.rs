//! Finds the cluster and the user as kubectl does. They are chosen once; only their credentials are read again.
//!
//! kube's `Config::from_kubeconfig` would choose another proxy than kubectl, and fail on a `NO_PROXY` that Go takes.

mod error;
mod file;
mod proxy;
pub mod rewrite;

use std::path::{Path, PathBuf};

pub use error::KubeconfigError;
pub use file::{content, origin, read_named};
use http::Uri;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use serde_json::json;

use crate::net;

/// The cluster and the user that the host started with.
#[derive(Clone)]
pub struct Selection {
    /// What never changes: the server, the proxy, the namespace and whom to impersonate. It holds no credentials.
    pub config: kube::Config,
    pub cluster: Cluster,
    pub user: AuthInfo,
    files: Vec<PathBuf>,
    cluster_name: String,
    user_name: String,
}

impl Selection {
    /// Reads `file`, or else those of `KUBECONFIG`, or else the default one.
    pub fn load(file: Option<&Path>, context: Option<&str>) -> Result<Self, KubeconfigError> {
        let files = file.map_or_else(default_files, |file| vec![file.into()]);
        let files = Vec::from_iter(files.into_iter().map(|file| std::path::absolute(&file).unwrap_or(file)));
        let merged = file::read(&files, file.is_some())?;
        let Some(name) = context.filter(|name| !name.is_empty()).or(merged.current_context.as_deref()) else {
            let names = Vec::from_iter(files.iter().map(|file| file.display().to_string())).join(":");
            let is_empty = merged.contexts.is_empty() && merged.clusters.is_empty();
            return Err(if is_empty { KubeconfigError::Empty(names) } else { KubeconfigError::NoContext });
        };
        let context = merged.contexts.iter().find(|named| named.name == name).and_then(|named| named.context.clone());
        let context = context.ok_or_else(|| KubeconfigError::Missing("context", name.into()))?;
        let cluster_name = context.cluster;
        let cluster = find_cluster(&merged, &cluster_name);
        let cluster = cluster.ok_or_else(|| KubeconfigError::Missing("cluster", cluster_name.clone()))?;
        let user_name = context.user.unwrap_or_default();
        if !user_name.is_empty() && merged.auth_infos.iter().all(|named| named.name != user_name) {
            tracing::warn!("the kubeconfig has no user named {user_name:?}, so no credentials are sent");
        }
        let user = find_user(&merged, &user_name);
        let has_user = user.is_some();
        let user = user.unwrap_or_default();

        let url = cluster.server.as_deref().and_then(server_url).ok_or(KubeconfigError::Server)?;
        let mut config = kube::Config::new(url);
        config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
        config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref())?;
        config.tls_server_name = cluster.tls_server_name.clone();
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
        config.auth_info = impersonation(&user)?;
        let selection = Self { config, cluster, user, files, cluster_name, user_name };
        if has_user && !selection.may_sign_in() {
            let url = &selection.config.cluster_url;
            tracing::warn!("no credentials are sent to {url}, because the kubeconfig's `server` is not https://");
        }
        Ok(selection)
    }

    /// The pod's service account.
    pub fn in_cluster() -> Result<Self, kube::config::InClusterError> {
        let mut config = kube::Config::incluster()?;
        let authority = config.root_cert_file.take().map(|file| file.to_string_lossy().into_owned());
        Ok(Self {
            cluster: Cluster { certificate_authority: authority, ..Cluster::default() },
            user: std::mem::take(&mut config.auth_info),
            config,
            files: Vec::new(),
            cluster_name: String::new(),
            user_name: String::new(),
        })
    }

    /// Credentials go over TLS, or to a server on this machine that is spelled with `http://`.
    pub fn may_sign_in(&self) -> bool {
        let is_local = self.config.proxy_url.is_none() && self.config.cluster_url.host().is_some_and(net::is_loopback);
        self.config.cluster_url.scheme_str() == Some("https")
            || is_local && self.cluster.server.as_ref().is_some_and(|server| server.contains("://"))
    }

    /// Takes what the files now say of the same cluster and user. What they no longer say stays as it was.
    pub fn read_again(&mut self) {
        // A pipe gives its content once.
        let merged = match file::read(self.files.iter().filter(|file| file.is_file()), false) {
            Ok(merged) => merged,
            Err(error) => return tracing::debug!(%error, "cannot read the kubeconfig again"),
        };
        // The caches are of the server that the host started on, and another server's credentials must not go there.
        let is_same = |cluster: &Cluster| cluster.server == self.cluster.server;
        let Some(cluster) = find_cluster(&merged, &self.cluster_name).filter(is_same) else { return };
        self.cluster.certificate_authority = cluster.certificate_authority;
        self.cluster.certificate_authority_data = cluster.certificate_authority_data;
        if let Some(user) = find_user(&merged, &self.user_name) {
            self.user = user;
        }
    }
}

fn find_cluster(merged: &Kubeconfig, name: &str) -> Option<Cluster> {
    merged.clusters.iter().find(|named| named.name == name)?.cluster.clone()
}

/// A user with no keys counts as missing: a tool may be halfway through writing it.
fn find_user(merged: &Kubeconfig, name: &str) -> Option<AuthInfo> {
    let user = merged.auth_infos.iter().find(|named| named.name == name)?.auth_info.clone();
    user.filter(|user| json!(user) != json!({}))
}

fn default_files() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => std::env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).collect(),
        None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    }
}

/// With no scheme, kubectl takes `http`. A password and a query are left out, so the result is safe to print.
fn server_url(server: &str) -> Option<Uri> {
    let (scheme, rest) = server.split_once("://").unwrap_or(("http", server));
    let scheme = ["https", "http"].into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
    let url: Uri = format!("{scheme}://{rest}").parse().ok()?;
    let authority = url.authority()?.as_str().rsplit('@').next()?;
    let has_valid_port = url.port_u16().is_some() || Some(authority.trim_end_matches(':')) == url.host();
    let url: Uri = format!("{scheme}://{authority}{}", url.path()).parse().ok()?;
    (has_valid_port && url.host() != Some("")).then_some(url)
}

/// The keys of `user` that say whom to act as.
fn impersonation(user: &AuthInfo) -> Result<AuthInfo, KubeconfigError> {
    let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } = user.clone();
    let details = [
        ("as-uid", impersonate_uid.is_some()),
        ("as-groups", impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty())),
        ("as-user-extra", impersonate_user_extra.as_ref().is_some_and(|extra| !extra.is_empty())),
    ];
    if let Some((key, _)) = details.into_iter().find(|(_, is_set)| *is_set && impersonate.is_none()) {
        return Err(KubeconfigError::Needs(key, "as"));
    }
    Ok(AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, ..AuthInfo::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_a_url_or_a_host_and_keeps_no_password() {
        let url = |server| server_url(server).map(|url| url.to_string());
        assert_eq!(url("a.example:8080").unwrap(), "http://a.example:8080/");
        assert_eq!(url("HTTPS://me:hunter2@[::1]:6443/prefix?x=1").unwrap(), "https://[::1]:6443/prefix");
        for server in ["", "/path", "https://", "https://:1", "ftp://a.example", "https://a:99999", "https://a b"] {
            assert_eq!(url(server), None, "{server}");
        }
    }
}
