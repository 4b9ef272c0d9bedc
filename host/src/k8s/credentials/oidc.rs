//! The `oidc` auth-provider: an ID token, which is refreshed at its issuer.
//!
//! kube's `oidc` feature ignores `idp-certificate-authority`, needs a `client-secret`, and refreshes in a request's path.

use std::time::Duration;

use base64::Engine;
use http::header::CONTENT_TYPE;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthProviderConfig;
use kube_rewire_core::text;
use reqwest::{Certificate, RequestBuilder, Url};
use serde_json::Value;

use super::error::{CredentialError, OidcError};
use super::stated::{Credential, bearer};
use crate::k8s::kubeconfig::{content, origin, rewrite};
use crate::net;

const MAX_ANSWER: usize = 1 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A token that expires within this time counts as expired, as in kubectl.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// The kubeconfig's own token, unless it has expired.
pub fn stated(provider: &AuthProviderConfig) -> Option<Credential> {
    let stated = credential(setting(provider, "id-token")?)?;
    stated.expires.is_none_or(|expires| expires > Timestamp::now() + MARGIN).then_some(stated)
}

fn setting<'a>(provider: &'a AuthProviderConfig, name: &str) -> Option<&'a str> {
    provider.config.get(name).map(String::as_str)
}

fn credential(token: &str) -> Option<Credential> {
    let expires = || {
        let claims = base64::prelude::BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('='));
        let claims: Value = serde_json::from_slice(&claims.ok()?).ok()?;
        Timestamp::from_second(claims["exp"].as_f64()? as i64).ok()
    };
    Some(Credential { authorization: Some(bearer(token)?), identity: None, expires: expires() })
}

/// Gets a new token. A new refresh token goes to the kubeconfig, and to `rotated` in case that cannot be written.
pub async fn refresh(
    provider: &AuthProviderConfig,
    rotated: &mut Option<String>,
) -> Result<Credential, CredentialError> {
    let required = |name| setting(provider, name).ok_or(OidcError::Missing(name));
    let refresh_token = rotated.clone().unwrap_or(required("refresh-token")?.into());
    let client_id = required("client-id")?;
    let secret = setting(provider, "client-secret");
    let keys = ["idp-certificate-authority", "idp-certificate-authority-data"];
    let data = setting(provider, keys[1]);
    let authorities = match content(keys, setting(provider, keys[0]).filter(|_| data.is_none()), data)? {
        Some(pem) => net::certificates(keys[0].as_ref(), &pem).map_err(|_| OidcError::Authority)?,
        None => Vec::new(),
    };

    let discovery = format!("{}/.well-known/openid-configuration", required("idp-issuer-url")?.trim_end_matches('/'));
    let (client, url) = client_for(&discovery, "the `idp-issuer-url`", &authorities).await?;
    let metadata = ask(client.get(url)).await?;
    let endpoint = metadata["token_endpoint"].as_str().ok_or(OidcError::Answer("token_endpoint"))?;
    let (client, url) = client_for(endpoint, "the issuer's `token_endpoint`", &authorities).await?;
    let post = |fields: &[(&str, &str)]| {
        let grant = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
        let form = Vec::from_iter(grant.iter().chain(fields).map(|(name, value)| format!("{name}={}", escape(value))));
        client.post(url.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.join("&"))
    };
    // Some issuers want the client in a header, and some in the form. kubectl tries them in this order.
    let answer = match ask(post(&[]).basic_auth(escape(client_id), Some(escape(secret.unwrap_or_default())))).await {
        Err(OidcError::Refused(_)) => {
            let mut fields = vec![("client_id", client_id)];
            fields.extend(secret.map(|secret| ("client_secret", secret)));
            ask(post(&fields)).await?
        }
        answer => answer?,
    };
    let id_token = answer["id_token"].as_str();
    let next = answer["refresh_token"].as_str().filter(|next| !next.is_empty() && *next != refresh_token);
    if let Some(next) = next {
        *rotated = Some(next.into());
        let changes = [("refresh-token", Some(next)), ("id-token", id_token)].into_iter();
        let changes = changes.filter_map(|(key, new)| Some((setting(provider, key)?.to_owned(), new?.to_owned())));
        let changes = Vec::from_iter(changes);
        let file = origin(provider);
        if let Err(error) = tokio::task::spawn_blocking(move || rewrite::replace(&file, &changes)).await? {
            let file = origin(provider).display().to_string();
            tracing::warn!(%error, "the OIDC issuer has replaced the refresh token, and {file} keeps the old one");
        }
    }
    Ok(id_token.and_then(credential).ok_or(OidcError::Answer("id_token"))?)
}

fn escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

async fn client_for(
    url: &str,
    name: &'static str,
    authorities: &[Certificate],
) -> Result<(reqwest::Client, Url), CredentialError> {
    let is_private = |url: &Url| url.scheme() == "https" || url.host_str().is_some_and(net::is_loopback);
    let url = Url::parse(url).ok().filter(is_private).ok_or(OidcError::Url(name))?;
    let authorities = authorities.to_vec();
    let built = tokio::task::spawn_blocking(move || net::client(&url, authorities).map(|client| (client, url))).await?;
    Ok(built.map_err(|error| OidcError::Unreachable(error.to_string()))?)
}

async fn ask(request: RequestBuilder) -> Result<Value, OidcError> {
    let unreachable = |error: reqwest::Error| {
        OidcError::Unreachable(text::message(&net::root_cause(&error.without_url()).to_string()))
    };
    let mut response = request.timeout(TIME_LIMIT).send().await.map_err(unreachable)?;
    if !response.status().is_success() {
        return Err(OidcError::Refused(response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        net::append_within(MAX_ANSWER, &mut body, &chunk).ok_or(OidcError::Answer("length"))?;
    }
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}
