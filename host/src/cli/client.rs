//! The command line's client for the admin API.

use std::path::PathBuf;
use std::time::Duration;

use kube_rewire_core::text;
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;

use super::flags::url;
use super::output::{Format, Output, OutputArgs};
use crate::error::HostError;
use crate::server::api::Refusal;
use crate::{net, server};

/// How long the client waits for an answer to begin, and for each further chunk of it.
const TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_ADMIN: &str = "http://127.0.0.1:8082/";
const MAX_ANSWER: usize = 256 << 20;

#[derive(Clone, Debug, clap::Args)]
pub struct Client {
    /// The admin server of a running host
    #[arg(long, value_name = "URL", default_value = DEFAULT_ADMIN, env = "REWIRE_ADMIN", value_parser = url)]
    admin: Url,
    /// A file with its bearer token [default: $REWIRE_ADMIN_TOKEN]
    #[arg(long, value_name = "FILE", env = "REWIRE_ADMIN_TOKEN_FILE")]
    admin_token_file: Option<PathBuf>,
    #[command(flatten)]
    pub output: OutputArgs,
    /// How much longer than usual the host may take to answer.
    #[arg(skip)]
    pub patience: Duration,
}

impl Client {
    /// Whether `--admin` is other than its default.
    pub fn names_a_host(&self) -> bool {
        self.admin.as_str() != DEFAULT_ADMIN
    }

    /// A request for the route with these segments under `/v1`.
    pub fn request(&self, method: Method, route: &[&str]) -> Result<RequestBuilder, HostError> {
        let mut url = self.admin.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(route);
        }
        let request = net::client(&url, Vec::new()).map_err(HostError::failure)?.request(method, url);
        Ok(match server::read_token(self.admin_token_file.as_deref()).map_err(HostError::input)? {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    /// With `-o json` the host's answer is printed as it is, so that a newer host's additions show.
    pub async fn report<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        show: impl FnOnce(&T, &mut Output),
    ) -> Result<(), HostError> {
        self.fetch_and_report(request, show).await.map(drop)
    }

    /// As [`Self::report`], and gives the answer as the host sent it.
    pub async fn fetch_and_report<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        show: impl FnOnce(&T, &mut Output),
    ) -> Result<Vec<u8>, HostError> {
        let body = self.body(self.send(request).await?).await?;
        let unreadable = |error| self.unreadable(&error);
        let mut out = Output::new();
        match self.output.output {
            Format::Json => {
                out.json(&serde_json::from_slice::<&serde_json::value::RawValue>(&body).map_err(unreadable)?)
            }
            Format::Text => show(&serde_json::from_slice(&body).map_err(unreadable)?, &mut out),
        }
        out.finish().map(|()| body)
    }

    /// The answer, with nothing printed.
    pub async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, HostError> {
        let body = self.body(self.send(request).await?).await?;
        serde_json::from_slice(&body).map_err(|error| self.unreadable(&error))
    }

    fn unreadable(&self, error: &serde_json::Error) -> HostError {
        HostError::failure(format!("the answer from {} is not that of this version of rewire: {error}", self.admin))
    }

    pub async fn stream(&self, request: RequestBuilder) -> Result<(), HostError> {
        let mut response = self.send(request).await?;
        let mut out = Output::new();
        while let Some(chunk) = self.with_timeout(response.chunk()).await?.filter(|_| out.is_open()) {
            out.raw(chunk);
        }
        out.finish()
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, HostError> {
        let response = self.with_timeout(request.send()).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match (serde_json::from_slice::<Refusal>(&self.body(response).await?), status.as_u16()) {
            (Ok(refusal), 400 | 404) => HostError::input(refusal.error),
            (Ok(_), 401) => {
                HostError::failure("the host wants its admin token: pass --admin-token-file, or set REWIRE_ADMIN_TOKEN")
            }
            (Ok(refusal), _) => HostError::failure(format!("the host answers {status}: {}", refusal.error)),
            (Err(_), _) => {
                HostError::failure(format!("{} answers {status}; is that the admin port of a rewire host?", self.admin))
            }
        })
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, HostError> {
        let too_large = || HostError::failure(format!("the answer is larger than {} MiB", MAX_ANSWER >> 20));
        let mut body = Vec::new();
        while let Some(chunk) = self.with_timeout(response.chunk()).await? {
            net::append_within(MAX_ANSWER, &mut body, &chunk).ok_or_else(too_large)?;
        }
        Ok(body)
    }

    async fn with_timeout<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, HostError> {
        let why = match tokio::time::timeout(TIMEOUT + self.patience, step).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => text::chain(&error.without_url()),
            Err(_) => format!("no answer in {} s", (TIMEOUT + self.patience).as_secs()),
        };
        let admin = &self.admin;
        Err(HostError::failure(format!("cannot reach a host at {admin}: {why}; is it running, and is --admin right?")))
    }
}
