//! The host as a whole: from its options to its last reconcile.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::admin::{self, ServerOptions};
use crate::cluster::Cluster;
use crate::config::Origin;
use crate::election::{ElectionOptions, Elector};
use crate::error::HostError;
use crate::handle::Handle;
use crate::load::ConfigOptions;
use crate::reconciler::{Action, Context, Error, Reconciler, Request};
use crate::record::Recorder;
use crate::runtime::{Candidacy, Reloader, Runtime};
use crate::{announce, logging, trace};

/// How long running reconciles get once the host is told to stop.
const DRAIN: Duration = Duration::from_secs(20);

/// The flags of `rewire run`.
#[derive(Clone, Debug, Parser)]
#[command(about = None, long_about = None)]
pub(crate) struct Options {
    #[command(flatten)]
    config: ConfigOptions,
    /// Write what the informers bring to this file, for `rewire replay`
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    record: Option<PathBuf>,
    /// How logs are written to standard error. RUST_LOG sets their level
    #[arg(long, value_name = "FORMAT", default_value = "text", env = "REWIRE_LOG_FORMAT", help_heading = "Output")]
    log_format: logging::Format,
    #[command(flatten)]
    servers: ServerOptions,
    #[command(flatten)]
    election: ElectionOptions,
}

/// Runs a configuration's controllers inside your program, with async functions as their reconcilers.
///
/// ```no_run
/// use kube_rewire::{Action, Context, Error, Host, HostError, Request};
///
/// async fn reconcile(request: Request, context: Context) -> Result<Action, Error> {
///     let object: Option<serde_json::Value> = context.object(&request.key)?;
///     println!("{} exists: {}", request.key, object.is_some());
///     Ok(Action::Done)
/// }
///
/// #[tokio::main]
/// async fn main() -> Result<(), HostError> {
///     Host::from_command_line().reconciler("app", reconcile).run().await
/// }
/// ```
#[must_use]
pub struct Host {
    options: Result<Options, HostError>,
    /// Whether it sets up logging and takes the process's signals.
    owns_process: bool,
    reconcilers: BTreeMap<String, Reconciler>,
    runtime: watch::Sender<Option<Arc<Runtime>>>,
    stopping: CancellationToken,
}

impl Host {
    /// A host that leaves the process alone: it opens no port, takes no signal and installs no logger.
    ///
    /// `config` is a file or a `configmap://`. The cluster is that of `KUBECONFIG`, the default file, or the pod.
    pub fn new(config: impl Into<PathBuf>) -> Self {
        let off = ["metrics", "health-probe", "admin"].map(|server| format!("--{server}-bind-address=0").into());
        let mut flag = OsString::from("--config=");
        flag.push(config.into());
        Self::from_flags(off.into_iter().chain([flag]))
    }

    /// A host with the flags of `rewire run`, and so with its ports. It takes no signal and installs no logger.
    pub fn from_flags(flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let arguments = std::iter::once("rewire".into()).chain(flags.into_iter().map(Into::into));
        Self::with(Options::try_parse_from::<_, OsString>(arguments).map_err(HostError::input), false)
    }

    /// A host that behaves as `rewire run`: its flags from the process's arguments, its logs and its signals.
    ///
    /// On `--help` or bad usage it prints and exits.
    pub fn from_command_line() -> Self {
        Self::with(Ok(Options::parse()), true)
    }

    pub(crate) fn with(options: Result<Options, HostError>, owns_process: bool) -> Self {
        let (reconcilers, runtime, stopping) = Default::default();
        Self { options, owns_process, reconcilers, runtime, stopping }
    }

    /// Reconciles the keys of `controller` with `reconcile`, in place of the configuration's `reconciler`.
    ///
    /// A panic in it is a failure of that one run.
    pub fn reconciler<F>(
        mut self,
        controller: impl Into<String>,
        reconcile: impl Fn(Request, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Action, Error>> + Send + 'static,
    {
        let function = Reconciler::Function(Arc::new(move |request, context| Box::pin(reconcile(request, context))));
        self.reconcilers.insert(controller.into(), function);
        self
    }

    /// A way to reach the host while it runs.
    pub fn handle(&self) -> Handle {
        Handle::new(self.runtime.subscribe(), self.stopping.clone())
    }

    /// Runs until it is told to stop, and then gives running reconciles 20 s. Dropping the future cancels them.
    pub async fn run(self) -> Result<(), HostError> {
        let (options, owns_process) = (self.options.clone()?, self.owns_process);
        if owns_process {
            logging::install(options.log_format);
        }
        let _stop = self.stopping.clone().drop_guard();
        trace::start().await;
        let outcome = self.serve(&options).await;
        trace::flush().await;
        if owns_process {
            _ = tokio::task::spawn_blocking(logging::flush).await;
        }
        outcome
    }

    async fn serve(self, options: &Options) -> Result<(), HostError> {
        let mut signals = self.owns_process.then(Signals::install).transpose().map_err(HostError::failure)?;
        let origin = Origin::parse(options.config.config.clone()).map_err(HostError::input)?;
        options.election.validate().map_err(HostError::input)?;
        let sandbox = Arc::new(options.config.sandbox()?);
        let started = async {
            let cluster = Cluster::connect(options.config.cluster.clone()).await.map_err(HostError::input)?;
            let (elector, shard) = (Elector::new(&options.election, &cluster), options.election.shard);
            let leadership = elector.as_ref().map(|elector| elector.leadership.clone()).unwrap_or_default();
            let runtime =
                Runtime::new(origin.clone(), cluster, sandbox, self.reconcilers, self.stopping, leadership, shard);
            Ok((admin::serve(&options.servers, &runtime).await?, runtime, elector))
        };
        let (_servers, runtime, elector) = match started.await {
            Ok(started) => started,
            Err(error) => return Err(options.config.local_mistakes().await.unwrap_or(error)),
        };
        let _close = Close(runtime.clone());
        self.runtime.send_replace(Some(runtime.clone()));
        let _events = AbortOnDropHandle::new(tokio::spawn(announce::run(runtime.clone())));
        let _signals =
            signals.take().map(|signals| AbortOnDropHandle::new(tokio::spawn(signals.relay(runtime.clone()))));

        let mut candidacy = None;
        let reload = async {
            let mut reloader = Reloader::new(runtime.clone(), options.config.sources(Ok(runtime.cluster.clone())));
            let first = reloader.first().await?;
            if let Some(path) = &options.record {
                _ = runtime.recorder.set(Recorder::start(path).map_err(HostError::input)?);
            }
            // Only now, so that a host that cannot load its configuration keeps no other from leading.
            candidacy = elector.map(|elector| Candidacy::start(runtime.clone(), elector));
            reloader.run(first).await
        };
        if let Some(Err(error)) = runtime.stopping.run_until_cancelled(reload).await {
            runtime.fail(error);
        }
        drain(&runtime).await;
        if let Some(candidacy) = candidacy {
            candidacy.withdraw().await;
        }
        if let Some(recorder) = runtime.recorder.get() {
            recorder.finish().await;
        }
        runtime.outcome()
    }
}

async fn drain(runtime: &Runtime) {
    let running =
        || runtime.controllers().iter().map(|r| r.controller().outlet.queue.lock().running().len()).sum::<usize>();
    if runtime.outcome().is_ok() {
        tracing::info!(running = running(), "shutting down");
    }
    runtime.workers.close();
    if tokio::time::timeout(DRAIN, runtime.workers.wait()).await.is_err() {
        tracing::warn!(running = running(), "cancelling the reconciles that have not ended");
        runtime.aborting.cancel();
        runtime.workers.wait().await;
    }
}

/// Stops everything, however the host's future ends.
struct Close(Arc<Runtime>);

impl Drop for Close {
    fn drop(&mut self) {
        self.0.aborting.cancel();
        self.0.close();
    }
}

struct Signals([tokio::signal::unix::Signal; 3]);

impl Signals {
    fn install() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?]))
    }

    /// The first SIGTERM or SIGINT stops the host, and the second cancels what still runs.
    async fn relay(self, runtime: Arc<Runtime>) {
        let [mut terminate, mut interrupt, mut hangup] = self.0;
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                _ = hangup.recv() => {
                    runtime.hangup.notify_one();
                    continue;
                }
            }
            if runtime.stopping.is_cancelled() { runtime.aborting.cancel() } else { runtime.stopping.cancel() }
        }
    }
}
