//! Keeps the cluster's credentials fresh. One task reads files and runs plugins, ahead of need. A request takes what
//! that task last found and never waits for it, so a slow plugin cannot cost the Lease, as it would with
//! kube's `auth_layer`.

mod error;
mod exec;
mod oidc;
mod schedule;
mod stated;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use error::CredentialError;
use http::{HeaderValue, Request, Response, StatusCode};
use jiff::Timestamp;
use kube::client::Body;
use kube_rewire_core::text;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tower::BoxError;

use self::schedule::Schedule;
use self::stated::{Credential, Issuer, Stated};
use super::kubeconfig::Selection;
use super::tls::{self, Identity};
use super::transport::{ResponseBody, Transport};

/// Files are read again this often, and after a failure at most as often as `READ_PAUSE` allows.
const READ_INTERVAL: Duration = Duration::from_secs(60);
const READ_PAUSE: Duration = Duration::from_millis(400);

/// Sends requests with the latest credentials.
pub struct Credentials {
    current: watch::Receiver<Arc<Session>>,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    /// Notified when a request fails in a way that a rotated token, certificate or authority would explain.
    suspect: Notify,
    trouble: Mutex<Option<String>>,
}

/// One credential, and the connections that were made with it.
struct Session {
    secrets: Secrets,
    transport: Transport,
    is_refused: AtomicBool,
}

/// What a session is made from. A change needs new connections.
#[derive(Clone, PartialEq)]
struct Secrets {
    authorities: Option<Vec<u8>>,
    authorization: Option<HeaderValue>,
    identity: Option<Identity>,
}

impl Credentials {
    /// Gets the first credentials, which may take a plugin's time.
    pub async fn start(selection: Selection) -> Result<Self, CredentialError> {
        let mut renewer = Renewer::new(selection).await?;
        renewer.renew().await?;
        let (sessions, current) = watch::channel(renewer.session(renewer.secrets()).await?);
        let shared = Arc::<Shared>::default();
        let task = tokio::spawn(renewer.run(sessions, shared.clone()));
        Ok(Self { current, shared, _task: AbortOnDropHandle::new(task) })
    }

    pub async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<ResponseBody>, BoxError> {
        let session = self.current.borrow().clone();
        let answer = session.transport.send(request).await;
        let is_refused = answer.as_ref().is_ok_and(|response| response.status() == StatusCode::UNAUTHORIZED);
        session.is_refused.fetch_or(is_refused, Ordering::Relaxed);
        if is_refused || answer.is_err() {
            self.shared.suspect.notify_one();
        }
        answer
    }

    /// Why the last renewal failed.
    pub fn trouble(&self) -> Option<String> {
        self.shared.trouble.lock().clone()
    }

    /// `text` without the token. A gateway may repeat a request's headers in its error.
    pub fn redact(&self, text: &str) -> String {
        crate::net::redact(text, self.current.borrow().secrets.authorization.as_ref())
    }
}

struct Renewer {
    selection: Selection,
    stated: Stated,
    /// What the issuer gave last. It stays in use, even past its expiry, until there is a better one.
    issued: Credential,
    /// Whether the issuer has been asked since the kubeconfig last changed it.
    has_asked: bool,
    /// The OIDC refresh token, once the issuer has replaced the kubeconfig's.
    refresh_token: Option<String>,
    schedule: Schedule,
}

impl Renewer {
    async fn new(selection: Selection) -> Result<Self, CredentialError> {
        let (stated, selection) = spawn_blocking(move || (Stated::read(&selection), selection)).await?;
        Ok(Self {
            selection,
            stated: stated?,
            issued: Credential::default(),
            has_asked: false,
            refresh_token: None,
            schedule: Schedule::new(Instant::now()),
        })
    }

    async fn run(mut self, sessions: watch::Sender<Arc<Session>>, shared: Arc<Shared>) {
        // It stands until the issuer's next try.
        let mut issuer_failure = None;
        loop {
            let next_read = Instant::now() + READ_INTERVAL;
            _ = timeout_at(self.due().map_or(next_read, |due| due.min(next_read)), shared.suspect.notified()).await;
            if sessions.borrow().is_refused.swap(false, Ordering::Relaxed) {
                self.schedule.hasten(Instant::now());
            }
            let read = self.read_again().await;
            if self.stated.issuer.is_none() || self.due().is_some_and(|due| due <= Instant::now()) {
                issuer_failure = self.renew().await.err();
            }
            let published = self.publish(&sessions).await;
            let trouble = read.and(published).err().as_ref().or(issuer_failure.as_ref()).map(ToString::to_string);
            let previous = std::mem::replace(&mut *shared.trouble.lock(), trouble.clone());
            if let Some(error) = trouble.filter(|trouble| Some(trouble) != previous.as_ref()) {
                tracing::warn!(error, "cannot renew the cluster's credentials; the last ones stay in use");
            }
            sleep(READ_PAUSE).await;
        }
    }

    fn due(&self) -> Option<Instant> {
        self.schedule.due().filter(|_| self.stated.issuer.is_some())
    }

    async fn read_again(&mut self) -> Result<(), CredentialError> {
        let mut selection = self.selection.clone();
        let read = spawn_blocking(move || {
            selection.read_again();
            Stated::read(&selection).map(|stated| (stated, selection))
        });
        let (stated, selection) = read.await??;
        self.selection = selection;
        let old = std::mem::replace(&mut self.stated, stated);
        if self.stated.issuer != old.issuer {
            self.has_asked = false;
            self.refresh_token = None;
            self.schedule.hasten(Instant::now());
            if old.issuer.is_none() {
                self.issued = old.credential;
            }
        }
        Ok(())
    }

    /// Asks the issuer, if there is one.
    async fn renew(&mut self) -> Result<(), CredentialError> {
        let began = Instant::now();
        let is_first = !std::mem::replace(&mut self.has_asked, true);
        let issued = match &self.stated.issuer {
            None => return Ok(()),
            Some(Issuer::Exec(plugin)) => exec::run(plugin).await.map_err(|error| {
                CredentialError::Plugin(text::message(plugin.command.as_deref().unwrap_or_default()), error)
            }),
            Some(Issuer::Oidc(provider)) => match oidc::stated(provider).filter(|_| is_first) {
                Some(stated) => Ok(stated),
                None => oidc::refresh(provider, &mut self.refresh_token).await,
            },
        };
        self.issued = issued.inspect_err(|_| self.schedule.failed(began, Instant::now()))?;
        let life = |expires: Timestamp| expires.duration_since(Timestamp::now()).try_into().unwrap_or_default();
        self.schedule.succeeded(began, Instant::now(), self.issued.expires.map(life));
        Ok(())
    }

    fn secrets(&self) -> Secrets {
        let Stated { authorities, credential, issuer } = &self.stated;
        let signer = if issuer.is_some() { &self.issued } else { credential };
        Secrets {
            authorities: authorities.clone(),
            authorization: signer.authorization.clone(),
            identity: credential.identity.clone().or(signer.identity.clone()),
        }
    }

    /// Starts a new session if the secrets have changed.
    async fn publish(&self, sessions: &watch::Sender<Arc<Session>>) -> Result<(), CredentialError> {
        let secrets = self.secrets();
        if secrets != sessions.borrow().secrets {
            sessions.send_replace(self.session(secrets).await?);
        }
        Ok(())
    }

    async fn session(&self, secrets: Secrets) -> Result<Arc<Session>, CredentialError> {
        let config = self.selection.config.clone();
        // The system's authorities take time to load.
        let build = spawn_blocking(move || {
            let tls = tls::config(&config, secrets.authorities.as_deref(), secrets.identity.as_ref())?;
            let transport = Transport::new(&config, tls, secrets.authorization.clone());
            Ok(Arc::new(Session { transport, secrets, is_refused: false.into() }))
        });
        build.await?
    }
}
