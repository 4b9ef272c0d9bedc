//! POSTs each run to a service, and reads its verdict.

use std::sync::Arc;

use http::header::CONTENT_TYPE;
use kube_rewire_core::reads::protocol::Reply;
use kube_rewire_core::text;
use parking_lot::Mutex;
use serde_json::json;

use super::answer::{Answer, Question};
use super::open_runs::Ticket;
use super::{Error, OpenRun, OpenRuns, Reader};
use crate::net::SetupError;
use crate::{config, net};
use kube_rewire_core::controller::apply::MAX_REPLY;

/// The largest reply, unless the controller has `children`.
const MAX_BYTES: usize = 1 << 20;

pub struct Endpoint {
    config: config::Http,
    /// The client, and the content of the CA file that it trusts.
    client: Mutex<(reqwest::Client, Vec<u8>)>,
    open_runs: Arc<OpenRuns>,
}

impl Endpoint {
    pub fn new(config: config::Http, open_runs: &Arc<OpenRuns>) -> Result<Self, SetupError> {
        if config.cache && open_runs.is_off() {
            return Err(SetupError::NoCacheEndpoint);
        }
        config.bearer_token_file.as_deref().map(net::read_token).transpose()?;
        let authorities = config.ca_file.as_deref().map(net::read).transpose()?.unwrap_or_default();
        Ok(Self {
            client: Mutex::new((client(&config, &authorities)?, authorities)),
            config,
            open_runs: open_runs.clone(),
        })
    }

    pub async fn post(&self, question: Question<'_>, reader: &Reader) -> Result<Answer, Error> {
        let Question { payload, has_children, is_dry_run, .. } = question;
        let mut body = payload.json();
        body.pop();
        if is_dry_run {
            body.extend_from_slice(br#","dryRun":true"#);
        }
        let as_is = self.config.include_secret_data;
        let run = OpenRun { reader: reader.clone(), include_secret_data: as_is };
        let ticket = if self.config.cache { Some(self.open_runs.open(run).await?) } else { None };
        let object = super::context::cached(reader, &payload.run.key, self.config.cache)?;
        let text = object.as_ref().map(|object| if as_is { object.text().into() } else { object.redacted() });
        if let Some(Ticket { url, .. }) = &ticket {
            let is_unredacted = matches!(text, Some(std::borrow::Cow::Borrowed(_)));
            let targets = reader.tracker.targets().filter(|cache| cache.resource.is_whole() && is_unredacted);
            let whole = targets.map(|it| json!({"apiVersion": it.resource.api_version, "kind": it.resource.kind}));
            let cache = json!({"url": url, "wholeObject": whole});
            body.extend_from_slice(format!(r#","cache":{cache}"#).as_bytes());
        }
        // The cached text goes out as it is, as the last member.
        for part in [r#","object":"#, text.as_deref().unwrap_or("null"), "}"] {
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
        let limit = if has_children { MAX_REPLY } else { MAX_BYTES };
        let exchange = tokio::time::timeout(timeout, self.exchange(post, limit, ticket.as_ref())).await;
        let late = || format!("the reconciler gave no answer in {}", kube_rewire_core::time::go_duration(timeout));
        verdict(&exchange.map_err(|_| Error::timeout(late()))??, reader, ticket.as_ref())
    }

    async fn exchange(
        &self,
        post: reqwest::RequestBuilder,
        limit: usize,
        ticket: Option<&Ticket<'_>>,
    ) -> Result<Vec<u8>, Error> {
        // The URL may hold a password.
        let unreachable =
            |error: reqwest::Error| format!("cannot reach the reconciler: {}", text::chain(&error.without_url()));
        let mut response = post.send().await.inspect_err(|_| self.trust_rotated_authorities()).map_err(unreachable)?;
        let too_large = || format!("the reconciler's reply is larger than {} MiB", limit >> 20);
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            net::append_within(limit, &mut body, &chunk).ok_or_else(too_large)?;
        }
        if response.status().is_success() {
            return Ok(body);
        }
        let said = format!("the reconciler answered {}: {}", response.status(), String::from_utf8_lossy(&body));
        Err(ticket.map(|ticket| ticket.redact(&said)).unwrap_or(said).into())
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

fn verdict(
    body: &[u8],
    Reader { tracker, session, .. }: &Reader,
    ticket: Option<&Ticket<'_>>,
) -> Result<Answer, Error> {
    let mut reply = Reply::parse(body).map_err(Error::of_unreadable_reply)?;
    tracker.untracked(std::mem::take(&mut reply.untracked));
    if let Some(session) = session {
        session.wrote(std::mem::take(&mut reply.wrote));
    }
    reply.error = reply.error.map(|error| ticket.map(|ticket| ticket.redact(&error)).unwrap_or(error));
    Answer::of(reply)
}

fn client(config: &config::Http, authorities: &[u8]) -> Result<reqwest::Client, SetupError> {
    let certificates = config.ca_file.as_deref().map(|path| net::certificates(path, authorities)).transpose()?;
    net::client(&config.url, certificates.unwrap_or_default())
}
