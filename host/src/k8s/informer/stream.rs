//! Sends the requests that a [`Reflector`] asks for, and waits after each failure.

use std::time::Duration;

use kube_rewire_core::cache::{Failure, Reflector, Step, Trouble};
use kube_rewire_core::time::Moment;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::backoff::Backoff;
use super::endpoint::{Endpoint, PageRequest};
use super::watch::{Ended, Watch};
use crate::k8s::RequestError;

/// The longest rest between two pages of a verification.
const MAX_REST: Duration = Duration::from_secs(1);

/// Keeps one namespace of a cache up to date, or all of it.
pub(super) struct Stream<'a> {
    endpoint: &'a Endpoint<'a>,
    /// The cache's streams take turns to verify, as the server has only just come back.
    verifying: &'a Semaphore,
    reflector: Reflector,
    backoff: Backoff,
    /// The continue token of the last page that was asked for.
    last_token: Option<String>,
    has_listed: bool,
}

impl<'a> Stream<'a> {
    pub fn new(endpoint: &'a Endpoint<'a>, verifying: &'a Semaphore, reflector: Reflector) -> Self {
        Self { endpoint, verifying, reflector, backoff: Backoff::default(), last_token: None, has_listed: false }
    }

    /// Runs until the kind is not served any more, or not at this endpoint.
    pub async fn run(mut self) {
        loop {
            let step = self.reflector.step();
            let outcome = match step {
                Step::List => self.list().await,
                Step::Watch => self.watch().await,
                Step::Probe => self.probe().await,
                Step::Verify => self.verify().await,
            };
            let Err(error) = outcome else { continue };
            if error.code() == Some(404) && self.endpoint.is_outdated().await {
                return;
            }
            // The trouble is set first, so that a cache which goes on without this namespace already says why.
            let delay = self.backoff.report(
                self.endpoint.cache,
                self.reflector.namespace(),
                self.trouble(step, &error),
                &error,
            );
            self.reflector.failed(failure(&error), Moment::now());
            tokio::time::sleep(delay).await;
        }
    }

    async fn list(&mut self) -> Result<(), RequestError> {
        self.page(None).await?;
        if self.reflector.step() != Step::List && !std::mem::replace(&mut self.has_listed, true) {
            self.endpoint.cache.set_trouble(self.reflector.namespace(), None);
        }
        Ok(())
    }

    async fn watch(&mut self) -> Result<(), RequestError> {
        let watch = Watch { endpoint: self.endpoint, reflector: &mut self.reflector, backoff: &mut self.backoff };
        if let Ended::Silent = watch.run().await? {
            self.reflector.failed(Failure::Timeout, Moment::now());
        }
        Ok(())
    }

    async fn probe(&mut self) -> Result<(), RequestError> {
        let namespace = self.reflector.namespace().map(str::to_owned);
        let request = PageRequest { namespace, limit: 1, continue_token: None, metadata_at: None };
        let (end, _) = self.endpoint.page(request, Vec::clear).await?;
        self.reflector.probed(&end.version, Moment::now());
        Ok(())
    }

    /// Fetches one page of a verification. If more follow, it then rests for as long as that took.
    async fn verify(&mut self) -> Result<(), RequestError> {
        let _turn = self.verifying.acquire().await;
        let started = Instant::now();
        self.page(Some(self.reflector.version().to_owned())).await?;
        if self.reflector.step() == Step::Verify {
            tokio::time::sleep(started.elapsed().min(MAX_REST)).await;
        }
        Ok(())
    }

    async fn page(&mut self, metadata_at: Option<String>) -> Result<(), RequestError> {
        let (limit, continue_token) = self.reflector.begin_page(Moment::now());
        let is_retry = continue_token.is_some() && continue_token == self.last_token;
        self.last_token.clone_from(&continue_token);
        let namespace = self.reflector.namespace().map(str::to_owned);
        let request = PageRequest { namespace, limit, continue_token, metadata_at };
        let (end, bytes) =
            self.endpoint.page(request, |objects| self.reflector.page_objects(objects, Moment::now())).await?;
        self.reflector.end_page(end, bytes, Moment::now());
        // Any other page is no proof of progress: the list may be failing further on, again and again.
        if is_retry {
            self.backoff = Backoff::default();
        }
        Ok(())
    }

    fn trouble(&self, step: Step, error: &RequestError) -> Trouble {
        let verb = if step == Step::Watch { "watch" } else { "list" };
        let Endpoint { served, cache, .. } = self.endpoint;
        let within = self.reflector.namespace().map(|name| format!(" in the namespace {name}")).unwrap_or_default();
        let message = format!("cannot {verb} {} ({}){within}: {error}", served.plural, cache.resource.kind);
        Trouble { message, refused: error.is_refusal(), not_served: false }
    }
}

fn failure(error: &RequestError) -> Failure {
    match error {
        RequestError::Status { code: 403, .. } => Failure::Forbidden,
        RequestError::Status { code: 404, .. } => Failure::NotFound,
        RequestError::Status { code: 410, .. } => Failure::Expired,
        RequestError::Status { code: 429, .. } => Failure::Throttled,
        RequestError::Status { code: 408 | 504, .. } | RequestError::Timeout => Failure::Timeout,
        RequestError::Status { code: 500.., .. } => Failure::ServerError,
        RequestError::Status { .. } => Failure::Rejected,
        RequestError::Unreachable { .. } => Failure::Unreachable,
        _ => Failure::Broken,
    }
}
