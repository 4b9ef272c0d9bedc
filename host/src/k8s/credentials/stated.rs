//! The credentials that a kubeconfig states, and which of several kubectl uses.
//!
//! kube ranks them otherwise, and keeps the newline at the end of a `tokenFile`.

use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{AuthInfo, AuthProviderConfig, ExecAuthCluster, ExecConfig};
use secrecy::ExposeSecret;
use serde_json::json;

use crate::k8s::dial::basic;
use crate::k8s::kubeconfig::{KubeconfigError, Selection, content, read_named};
use crate::k8s::tls::Identity;

/// What a request signs in with.
#[derive(Clone, Default, PartialEq)]
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

/// Who hands out a credential that the kubeconfig does not hold.
#[derive(Clone)]
pub enum Issuer {
    Exec(Box<ExecConfig>),
    Oidc(AuthProviderConfig),
}

impl PartialEq for Issuer {
    fn eq(&self, other: &Self) -> bool {
        let settings = |issuer: &Self| match issuer {
            Self::Exec(exec) => json!(exec),
            Self::Oidc(provider) => json!(provider),
        };
        settings(self) == settings(other)
    }
}

/// A kubeconfig's cluster and user, with the files that they name.
#[derive(Default)]
pub struct Stated {
    pub authorities: Option<Vec<u8>>,
    pub credential: Credential,
    pub issuer: Option<Issuer>,
}

impl Stated {
    pub fn read(selection: &Selection) -> Result<Self, KubeconfigError> {
        let Selection { cluster, user, .. } = selection;
        if !selection.may_sign_in() {
            return Ok(Self::default());
        }
        let keys = ["certificate-authority", "certificate-authority-data"];
        let authorities =
            content(keys, cluster.certificate_authority.as_deref(), cluster.certificate_authority_data.as_deref())?;
        if authorities.is_some() && selection.config.accept_invalid_certs {
            return Err(KubeconfigError::Conflict(keys[0], "insecure-skip-tls-verify"));
        }
        let credential = Credential { authorization: authorization(user)?, identity: identity(user)?, expires: None };
        let issuer = match (&user.exec, &user.auth_provider) {
            (Some(_), Some(_)) => return Err(KubeconfigError::Conflict("exec", "auth-provider")),
            (Some(exec), None) if exec.command.is_none() => return Err(KubeconfigError::Needs("exec", "command")),
            (Some(exec), None) if credential == Credential::default() => {
                let cluster = exec.provide_cluster_info.then(|| ExecAuthCluster::try_from(cluster));
                let cluster = cluster.transpose().map_err(Box::new)?;
                Some(Issuer::Exec(Box::new(ExecConfig { cluster, ..exec.clone() })))
            }
            (None, Some(provider)) if provider.name != "oidc" => {
                return Err(KubeconfigError::Provider(provider.name.clone()));
            }
            (None, Some(provider)) if credential.authorization.is_none() => Some(Issuer::Oidc(provider.clone())),
            _ => None,
        };
        Ok(Self { authorities, credential, issuer })
    }
}

/// The header for a token, without the white space around it.
pub fn bearer(token: &str) -> Option<HeaderValue> {
    let token = Some(token.trim()).filter(|token| !token.is_empty())?;
    let mut header = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
    header.set_sensitive(true);
    Some(header)
}

fn authorization(user: &AuthInfo) -> Result<Option<HeaderValue>, KubeconfigError> {
    if let Some(name) = &user.username {
        if user.token.is_some() || user.token_file.is_some() {
            return Err(KubeconfigError::Conflict("token", "username"));
        }
        return Ok(Some(basic(name, user.password.as_ref().map_or("", ExposeSecret::expose_secret))));
    }
    let from_file = user.token_file.as_deref().map(|path| {
        let token = bearer(&String::from_utf8_lossy(&read_named("tokenFile", path)?));
        token.ok_or_else(|| KubeconfigError::Token(format!("the `tokenFile` {path}")))
    });
    // The file wins for as long as it can be read.
    match (from_file, user.token.as_ref().map(ExposeSecret::expose_secret)) {
        (Some(Err(_)) | None, Some(token)) => bearer(token).map(Some).ok_or(KubeconfigError::Token("`token`".into())),
        (from_file, _) => from_file.transpose(),
    }
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>, KubeconfigError> {
    let keys = ["client-certificate", "client-certificate-data"];
    let Some(certificate) = content(keys, user.client_certificate.as_deref(), user.client_certificate_data.as_deref())?
    else {
        return Ok(None);
    };
    let data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = content(["client-key", "client-key-data"], user.client_key.as_deref(), data)?;
    Ok(Some(Identity { certificate, key: key.ok_or(KubeconfigError::Needs(keys[0], "client-key"))? }))
}
