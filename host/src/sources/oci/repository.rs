//! Requests to one repository of a registry: sign-in, redirects, deadlines, and a bound on every answer.
//!
//! The crate `oci-client` would fail the registry tests: it reads answers of any size, and follows a redirect to plain HTTP.

use std::collections::HashMap;
use std::time::Duration;

use base64::Engine;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use kube_rewire_core::text;
use oci_spec::distribution::Reference;
use reqwest::redirect::Policy;
use reqwest::{Request, RequestBuilder, Response, Url};
use serde_json::Value;
use tokio::time::timeout;

use super::credentials::{self, Credential};
use super::{RegistryError, RegistryOptions};
use crate::net;

/// The most bytes that are read of a token or of an error.
const MAX_ANSWER: usize = 64 << 10;
const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Copy)]
pub enum Access {
    Pull,
    Push,
}

/// Whether a request's body holds a credential.
#[derive(Clone, Copy, PartialEq)]
enum Body {
    Public,
    Secret,
}

pub struct Repository {
    options: RegistryOptions,
    reference: Reference,
    access: Access,
    /// The repository's URL, which ends in `/v2/NAME/`.
    root: Url,
    client: reqwest::Client,
    /// The header that answered the last challenge. It is sent to the origin of `root` alone.
    authorization: Option<HeaderValue>,
}

impl Repository {
    /// Reads the authorities. It sends nothing.
    pub async fn open(reference: &Reference, options: &RegistryOptions, access: Access) -> Result<Self, RegistryError> {
        let scheme = if options.is_plain(reference.registry()) { "http" } else { "https" };
        let root = format!("{scheme}://{}/v2/{}/", reference.resolve_registry(), reference.repository());
        let root = Url::parse(&root).map_err(|error| RegistryError::Location(error.to_string()))?;
        let is_local = root.host_str().is_some_and(net::is_loopback);
        let for_client = options.clone();
        let client = tokio::task::spawn_blocking(move || client(&for_client, is_local)).await??;
        Ok(Self { options: options.clone(), reference: reference.clone(), access, root, client, authorization: None })
    }

    /// `path` is relative to the repository, or is a location that the registry gave.
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, RegistryError> {
        let url = self.root.join(path).map_err(|error| RegistryError::Location(error.to_string()))?;
        self.options.admit(&url)?;
        Ok(self.client.request(method, url).timeout(self.options.timeout))
    }

    /// The deadline of a request that carries a component.
    pub fn transfer_timeout(&self) -> Duration {
        self.options.timeout * 10
    }

    /// Sends a request, signing in if the registry asks, and gives the response if it is a success.
    pub async fn send(&mut self, request: RequestBuilder) -> Result<Response, RegistryError> {
        let mut response = self.attempt(&request).await?;
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == self.root.origin() {
            let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
            let bearer = challenges.filter_map(|challenge| bearer_challenge(challenge.to_str().ok()?)).next();
            let signed_in = timeout(self.options.timeout, self.sign_in(bearer)).await;
            self.authorization = signed_in.map_err(|_| RegistryError::SignInTimeout)??;
            response = self.attempt(&request).await?;
        }
        self.success(response, self.authorization.as_ref()).await
    }

    /// The body, if it is at most `limit` bytes.
    pub async fn read(&self, mut response: Response, limit: usize) -> Result<Vec<u8>, RegistryError> {
        let mut bytes = Vec::new();
        loop {
            let chunk = timeout(self.options.timeout, response.chunk()).await.map_err(|_| RegistryError::Timeout)?;
            let Some(chunk) = chunk.map_err(|error| self.failure(error))? else { return Ok(bytes) };
            net::append_within(limit, &mut bytes, &chunk).ok_or(RegistryError::TooLarge(limit))?;
        }
    }

    async fn attempt(&self, request: &RequestBuilder) -> Result<Response, RegistryError> {
        let request = request.try_clone().ok_or(RegistryError::Protocol("the request cannot be repeated"))?;
        let mut request = request.build().map_err(|error| self.failure(error))?;
        let is_own_origin = request.url().origin() == self.root.origin();
        if let Some(authorization) = self.authorization.as_ref().filter(|_| is_own_origin) {
            request.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        // A download has a long deadline, but must start within the short one.
        let time_limit = if request.body().is_some() { self.transfer_timeout() } else { self.options.timeout };
        timeout(time_limit, self.follow(request, Body::Public)).await.map_err(|_| RegistryError::Timeout)?
    }

    /// Sends a request, and follows its redirects. Credentials go to the request's own origin alone. reqwest compares
    /// each hop with the one before it, so it would hand them to a second hop within another origin.
    async fn follow(&self, mut request: Request, body: Body) -> Result<Response, RegistryError> {
        let origin = request.url().origin();
        let authorization = request.headers_mut().remove(AUTHORIZATION);
        for _ in 0..=MAX_REDIRECTS {
            let mut hop = request.try_clone().ok_or(RegistryError::Protocol("the request cannot be repeated"))?;
            if hop.url().origin() == origin {
                hop.headers_mut().extend(authorization.clone().map(|value| (AUTHORIZATION, value)));
            } else if body == Body::Secret && hop.body().is_some() {
                return Err(RegistryError::Protocol("the token service redirects the sign-in to another origin"));
            }
            let response = self.client.execute(hop).await.map_err(|error| self.failure(error))?;
            let status = response.status().as_u16();
            let location = response.headers().get(LOCATION).filter(|_| matches!(status, 301..=303 | 307 | 308));
            let Some(location) = location else { return Ok(response) };
            let url = request.url().join(&String::from_utf8_lossy(location.as_bytes()));
            *request.url_mut() = url.map_err(|error| RegistryError::Location(error.to_string()))?;
            self.options.admit(request.url())?;
            if status == 303 || status < 303 && request.method() == Method::POST {
                if request.method() != Method::HEAD {
                    *request.method_mut() = Method::GET;
                }
                *request.body_mut() = None;
                request.headers_mut().remove(CONTENT_TYPE);
                request.headers_mut().remove(CONTENT_LENGTH);
            }
        }
        Err(RegistryError::Protocol("the registry redirects too often"))
    }

    async fn sign_in(&self, bearer: Option<HashMap<String, String>>) -> Result<Option<HeaderValue>, RegistryError> {
        let credential =
            credentials::find(&credentials::path(), self.reference.registry(), self.reference.repository()).await?;
        let value = match (credential, bearer) {
            (Credential::Token(token), _) => format!("Bearer {token}"),
            (credential, Some(challenge)) => format!("Bearer {}", self.token(credential, &challenge).await?),
            (Credential::Password { user, password }, None) => {
                format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}")))
            }
            (Credential::None | Credential::Identity(_), None) => return Ok(None),
        };
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| RegistryError::Protocol("the token cannot be sent in a header"))?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    async fn token(
        &self,
        credential: Credential,
        challenge: &HashMap<String, String>,
    ) -> Result<String, RegistryError> {
        let realm = challenge
            .get("realm")
            .ok_or(RegistryError::Protocol("the registry asks for a token, and does not say from where"))?;
        let actions = match self.access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let scope = format!("repository:{}:{actions}", self.reference.repository());
        let mut fields = vec![("scope", scope.as_str())];
        fields.extend(challenge.get("service").map(|service| ("service", service.as_str())));
        let request = match &credential {
            Credential::Identity(token) => {
                fields.extend([("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "rewire")]);
                let mut form = self.root.clone();
                form.query_pairs_mut().extend_pairs(fields);
                let post = self.request(Method::POST, realm)?.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
                post.body(form.query().unwrap_or_default().to_owned())
            }
            Credential::Password { user, password } => {
                self.request(Method::GET, realm)?.query(&fields).basic_auth(user, Some(password))
            }
            Credential::None | Credential::Token(_) => self.request(Method::GET, realm)?.query(&fields),
        };
        let request = request.build().map_err(|error| self.failure(error))?;
        let sent = match &credential {
            Credential::Identity(token) => HeaderValue::try_from(format!("Bearer {token}")).ok(),
            _ => request.headers().get(AUTHORIZATION).cloned(),
        };
        let response = self.success(self.follow(request, Body::Secret).await?, sent.as_ref()).await?;
        let answer: Value = serde_json::from_slice(&self.read(response, MAX_ANSWER).await?).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        token.map(str::to_owned).ok_or(RegistryError::Protocol("the registry's token service gives no token"))
    }

    /// `sent` is the request's credential, which the error leaves out if the server repeats it.
    async fn success(&self, response: Response, sent: Option<&HeaderValue>) -> Result<Response, RegistryError> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.read(response, MAX_ANSWER).await.unwrap_or_default();
        let errors: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = errors["errors"][0]["message"]
            .as_str()
            .map(|said| format!(": {}", text::message(&net::redact(said, sent))));
        let advice = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                format!("; check the entry for {} in {}", self.reference.registry(), credentials::path().display())
            }
            _ => String::new(),
        };
        Err(RegistryError::Status { status, details: said.unwrap_or_default() + &advice })
    }

    /// Converts an error, and leaves its URL out: one that a registry redirects to holds a signature.
    fn failure(&self, error: reqwest::Error) -> RegistryError {
        if error.is_timeout() {
            return RegistryError::Timeout;
        }
        let error = error.without_url();
        let root = net::root_cause(&error);
        let advice = match root.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                "; give its authority with --registry-ca-file".into()
            }
            Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)) => {
                format!("; if it has no TLS, pass --registry-plain-http {}", self.reference.registry())
            }
            _ => String::new(),
        };
        RegistryError::Unreachable { cause: text::message(&root.to_string()), advice }
    }
}

fn client(options: &RegistryOptions, is_local: bool) -> Result<reqwest::Client, RegistryError> {
    net::install();
    let authorities = options.ca_file.as_deref().map(net::read_certificates).transpose()?.unwrap_or_default();
    let builder = || {
        let builder = reqwest::Client::builder().user_agent(net::USER_AGENT).redirect(Policy::none());
        if is_local { builder.no_proxy() } else { builder }
    };
    // The first fails where the system has no certificates, as in a small image.
    let client = builder().tls_certs_merge(authorities.clone()).build();
    Ok(client.or_else(|_| builder().tls_certs_only(authorities).build()).map_err(net::SetupError::Client)?)
}

/// The parameters of `Bearer realm="…",service="…"`.
fn bearer_challenge(header: &str) -> Option<HashMap<String, String>> {
    let (_, mut rest) = header.trim().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = HashMap::new();
    while let Some((name, tail)) = rest.split_once('=') {
        let (value, tail) = match tail.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => tail.split_once(',').unwrap_or((tail, "")),
        };
        parameters.insert(name.trim_matches([' ', ',']).to_ascii_lowercase(), value.to_owned());
        rest = tail;
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_hold_commas_and_equals_signs() {
        let header = r#"bearer scope="repository:a:pull,push", Realm="https://a.example/token?x=1",service=b"#;
        let found = bearer_challenge(header).unwrap();
        assert_eq!(["realm", "service"].map(|name| &*found[name]), ["https://a.example/token?x=1", "b"]);
        assert_eq!(bearer_challenge(r#"Basic realm="a""#), None);
        assert_eq!(bearer_challenge(r#"Bearer realm="a"#), None);
    }
}
