//! Who may use the admin server.
//!
//! Off loopback that takes a token. On loopback, any process of the machine may, but no web page: a page of another
//! site sends its `Origin`, and one whose name was pointed at loopback sends that name as `Host`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use http::header::{self, HeaderValue};
use http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};

use super::refusal::refusal;
use crate::error::HostError;
use crate::net;
use crate::net::is_loopback;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Guard {
    on_loopback: bool,
    needs_token: bool,
    token_file: Option<PathBuf>,
}

/// The admin token: the file's, else `REWIRE_ADMIN_TOKEN`.
pub fn read_token(file: Option<&Path>) -> Result<Option<String>, net::SetupError> {
    let variable =
        || Some(std::env::var("REWIRE_ADMIN_TOKEN").ok()?.trim().to_owned()).filter(|token| !token.is_empty());
    Ok(file.map(net::read_token).transpose()?.or_else(variable))
}

impl Guard {
    pub fn new(address: SocketAddr, token_file: Option<PathBuf>) -> Result<Self, HostError> {
        let on_loopback = address.ip().to_canonical().is_loopback();
        let needs_token = read_token(token_file.as_deref()).map_err(HostError::input)?.is_some();
        if !on_loopback && !needs_token {
            return Err(HostError::input(format!(
                "--admin-bind-address {address} is not on loopback, so the admin API needs a token: \
                 pass --admin-token-file, or set REWIRE_ADMIN_TOKEN"
            )));
        }
        Ok(Self { on_loopback, needs_token, token_file })
    }

    pub fn protect<S: Clone + Send + Sync + 'static>(self, router: Router<S>) -> Router<S> {
        router.layer(from_fn_with_state(Arc::new(self), admit))
    }

    fn check(&self, path: &str, headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
        let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if self.on_loopback && !host.parse::<http::uri::Authority>().is_ok_and(|host| is_loopback(host.host())) {
            return Err((StatusCode::FORBIDDEN, "the Host header must name loopback, such as 127.0.0.1 or localhost"));
        }
        let is_own =
            |origin: &str| origin.split_once("://").is_some_and(|(_, origin)| origin.eq_ignore_ascii_case(host));
        let is_api = path.starts_with("/v1");
        let is_foreign = headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
        if text(header::ORIGIN).is_some_and(|origin| !is_own(origin)) || is_api && is_foreign {
            return Err((StatusCode::FORBIDDEN, "a page of another origin may not use the admin API"));
        }
        // The page itself holds no data, and asks its reader for the token.
        if self.needs_token && is_api {
            // The file is read each time, so a rotated token counts at once. Digests are compared, so timing tells nothing.
            let wanted = read_token(self.token_file.as_deref()).ok().flatten().map(Sha256::digest);
            let given = text(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
            let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            let given = given.map(|(_, token)| Sha256::digest(token.trim()));
            if wanted.is_none() || wanted != given {
                let why = "the admin API needs its token, as `Authorization: Bearer TOKEN`";
                return Err((StatusCode::UNAUTHORIZED, why));
            }
        }
        Ok(())
    }
}

async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.check(request.uri().path(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err((StatusCode::UNAUTHORIZED, why)) => {
            ([(header::WWW_AUTHENTICATE, "Bearer")], refusal(StatusCode::UNAUTHORIZED, why)).into_response()
        }
        Err((status, why)) => refusal(status, why),
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(guard: &Guard, headers: &[(&'static str, &str)]) -> u16 {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        guard.check("/v1/status", &headers).map_or_else(|(status, _)| status.as_u16(), |()| 200)
    }

    #[test]
    fn off_loopback_any_host_name_will_do_but_only_the_token_opens_the_api() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "first\n").unwrap();
        let guard = Guard::new("0.0.0.0:1".parse().unwrap(), Some(file.path().into())).unwrap();
        let with = |token: &str| status(&guard, &[("host", "rewire.example:8082"), ("authorization", token)]);
        assert_eq!([with("Bearer first"), with("Bearer firs"), with("first"), with("Bearer ")], [200, 401, 401, 401]);
        std::fs::write(&file, "second").unwrap();
        assert_eq!([with("Bearer first"), with("Bearer second")], [401, 200]);
        std::fs::write(&file, "").unwrap();
        assert_eq!([with("Bearer second"), with("Bearer ")], [401, 401]);
    }
}
