//! POSTs each run to a service, and reads its verdict.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use kube_rewire_core::object::duration;
use kube_rewire_core::text;
use parking_lot::Mutex;
use serde::Deserialize;

use super::{Action, Context, Error, Payload};
use crate::net::SetupError;
use crate::{config, net};

/// The largest reply.
const MAX_BYTES: usize = 1 << 20;

pub struct Endpoint {
    config: config::Http,
    /// The client, and the content of the CA file that it trusts.
    client: Mutex<(reqwest::Client, Vec<u8>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Reply {
    requeue_after: Option<String>,
    error: Option<String>,
    terminal: Option<bool>,
}

impl Endpoint {
    pub fn new(config: config::Http) -> Result<Self, SetupError> {
        config.bearer_token_file.as_deref().map(net::read_token).transpose()?;
        let authorities = config.ca_file.as_deref().map(net::read).transpose()?.unwrap_or_default();
        Ok(Self { client: Mutex::new((client(&config, &authorities)?, authorities)), config })
    }

    pub async fn post(&self, payload: Payload<'_>, context: &Context) -> Result<Action, Error> {
        let mut body = payload.json();
        let object = context.cached(&payload.run.key)?;
        let as_is = self.config.include_secret_data;
        let object = object.as_ref().map(|object| if as_is { object.text().into() } else { object.redacted() });
        // The cached text goes out as it is, as the last member.
        body.pop();
        for part in [r#","object":"#, object.as_deref().unwrap_or("null"), "}"] {
            body.extend_from_slice(part.as_bytes());
        }

        let client = self.client.lock().0.clone();
        let mut post = client.post(self.config.url.clone()).header(CONTENT_TYPE, "application/json").body(body);
        if let Some(traceparent) = payload.traceparent {
            post = post.header("traceparent", traceparent);
        }
        if let Some(path) = &self.config.bearer_token_file {
            // It is read for each run, so that a rotated token is used at once.
            post = post.bearer_auth(net::read_token(path)?);
        }
        let timeout = self.config.timeout.min(kube_rewire_core::time::YEAR);
        let exchange = tokio::time::timeout(timeout, self.exchange(post)).await;
        let late = || format!("the reconciler gave no answer in {}", kube_rewire_core::time::go_duration(timeout));
        verdict(&exchange.map_err(|_| Error::timeout(late()))??)
    }

    async fn exchange(&self, post: reqwest::RequestBuilder) -> Result<Vec<u8>, Error> {
        // The URL may hold a password.
        let unreachable =
            |error: reqwest::Error| format!("cannot reach the reconciler: {}", text::chain(&error.without_url()));
        let mut response = post.send().await.inspect_err(|_| self.trust_rotated_authorities()).map_err(unreachable)?;
        let too_large = || format!("the reconciler's reply is larger than {} MiB", MAX_BYTES >> 20);
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            net::append_within(MAX_BYTES, &mut body, &chunk).ok_or_else(too_large)?;
        }
        if response.status().is_success() {
            return Ok(body);
        }
        Err(format!("the reconciler answered {}: {}", response.status(), String::from_utf8_lossy(&body)).into())
    }

    fn trust_rotated_authorities(&self) {
        let Some(Ok(authorities)) = self.config.ca_file.as_deref().map(net::read) else { return };
        let mut current = self.client.lock();
        if current.1 != authorities
            && let Ok(client) = client(&self.config, &authorities)
        {
            *current = (client, authorities);
        }
    }
}

fn verdict(body: &[u8]) -> Result<Action, Error> {
    let unreadable = |why: &dyn std::fmt::Display| Error::from(format!("the reconciler's reply is unreadable: {why}"));
    let reply: Reply = match body.trim_ascii() {
        [] => return Ok(Action::Done),
        [b'{', ..] => serde_json::from_slice(body).map_err(|error| unreadable(&error))?,
        _ => return Err(unreadable(&"it must be empty, or a JSON object")),
    };
    match (reply.error, reply.terminal, reply.requeue_after) {
        (Some(error), Some(true), _) => Err(Error::terminal(error)),
        (Some(error), ..) => Err(error.into()),
        (None, Some(true), _) => Err(unreadable(&"it is terminal, and has no error")),
        (None, _, None) => Ok(Action::Done),
        (None, _, Some(delay)) => {
            let size =
                duration::parse(delay.strip_prefix('-').unwrap_or(&delay)).map_err(|error| unreadable(&error))?;
            // As in controller-runtime, a delay that is not positive asks for nothing.
            Ok(Action::RequeueAfter(if delay.starts_with('-') { Duration::ZERO } else { size }))
        }
    }
}

fn client(config: &config::Http, authorities: &[u8]) -> Result<reqwest::Client, SetupError> {
    let certificates = config.ca_file.as_deref().map(|path| net::certificates(path, authorities)).transpose()?;
    net::client(&config.url, certificates.unwrap_or_default())
}
