//! The host as a whole: from its options to its last reconcile.

mod handle;
pub(crate) mod limits;
mod signals;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use handle::Handle;
use kube_rewire_core::time::Moment;
use kube_rewire_sandbox::Compiler;
use signals::Signals;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::error::HostError;
use crate::k8s::Cluster;
use crate::k8s::election::{ElectionOptions, Elector};
use crate::k8s::events::EventWriter;
use crate::k8s::state::{StateConfigMap, StateOptions};
use crate::manager::{
    Candidacy, Controllers, Keeper, LastGood, Lifecycle, Preparer, Reloader, Reloads, Running, Services, descriptors,
    events, stranded,
};
use crate::reconciler::apply::Records;
use crate::reconciler::{Action, Context, Error, Reconciler, Request};
use crate::replay::recording::Recorder;
use crate::server::{self, HostView, ServerOptions};
use crate::sources::Loader;
use crate::telemetry::{self, logging};

/// How long running reconciles get once the host is told to stop.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

/// What the flags of `rewire run` say.
#[derive(Clone, Debug)]
pub(crate) struct HostOptions {
    pub loader: Loader,
    pub record: Option<PathBuf>,
    pub log_format: logging::Format,
    pub servers: ServerOptions,
    pub election: ElectionOptions,
    pub state: StateOptions,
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
    options: Result<HostOptions, HostError>,
    /// Whether it sets up logging and takes the process's signals.
    owns_process: bool,
    reconcilers: BTreeMap<String, Reconciler>,
    /// Set once the host has started.
    controllers: watch::Sender<Option<Arc<Controllers>>>,
    lifecycle: Arc<Lifecycle>,
}

impl Host {
    /// The public constructors are in `cli::run`, beside the flags that they parse.
    pub(crate) fn with(options: Result<HostOptions, HostError>, owns_process: bool) -> Self {
        let (reconcilers, controllers, lifecycle) = Default::default();
        Self { options, owns_process, reconcilers, controllers, lifecycle }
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

    /// Compiles plugins in this process, with no limit of time or memory. Use it only if you trust every plugin.
    ///
    /// By default the host starts your executable again for each plugin that it compiles. That process ends before
    /// it reaches `main`, and `--compile-time-limit` and `--compile-memory-limit` bound it.
    pub fn compile_in_process(mut self) -> Self {
        if let Ok(options) = &mut self.options {
            options.loader.compiler = Compiler::InProcess;
        }
        self
    }

    /// A way to reach the host while it runs.
    pub fn handle(&self) -> Handle {
        Handle::new(self.controllers.subscribe(), self.lifecycle.stopping.clone())
    }

    /// Runs until it is told to stop, and then gives running reconciles 20 s. Dropping the future cancels them.
    pub async fn run(self) -> Result<(), HostError> {
        let options = self.options.clone()?;
        let owns_process = self.owns_process;
        if owns_process {
            logging::install(options.log_format);
            limits::adapt();
        }
        let _stop = self.lifecycle.stopping.clone().drop_guard();
        telemetry::start().await;
        let outcome = self.serve(&options).await;
        telemetry::flush().await;
        if owns_process {
            _ = tokio::task::spawn_blocking(logging::flush).await;
        }
        outcome
    }

    async fn serve(self, options: &HostOptions) -> Result<(), HostError> {
        let Self { reconcilers, lifecycle, .. } = self;
        let signals = self.owns_process.then(Signals::install).transpose().map_err(HostError::failure)?;
        let reloads = Arc::new(Reloads::new(options.loader.origin()?));
        options.election.validate().map_err(HostError::input)?;
        let sandbox = options.loader.sandbox()?;
        let _signals = signals.map(|signals| spawn(signals.relay(lifecycle.clone(), reloads.clone())));
        let started = async {
            let cluster = Cluster::connect(options.loader.cluster.clone()).await.map_err(HostError::input)?;
            let elector = Elector::new(&options.election, &cluster);
            let leadership = elector.as_ref().map(|elector| elector.leadership.clone()).unwrap_or_default();
            let services = Arc::new(Services::new(leadership, options.election.shard));
            let config_map = Arc::new(StateConfigMap::new(&options.state, &options.election, &cluster));
            let records = Records { config_map, shard: options.election.shard };
            let controllers = Arc::new(Controllers::new(cluster.clone(), records, services.clone(), lifecycle.clone()));
            let view = HostView { controllers, services, reloads: reloads.clone() };
            Ok((server::serve(&options.servers, &view, cluster.clone()).await?, cluster, elector, view))
        };
        // A credential plugin may take its time.
        let Some(started) = lifecycle.stopping.run_until_cancelled(started).await else { return Ok(()) };
        let (_servers, cluster, elector, HostView { controllers, services, .. }) = match started {
            Ok(started) => started,
            Err(error) => return Err(options.loader.local_mistakes().await.unwrap_or(error)),
        };
        let _close = CloseOnDrop(controllers.clone(), lifecycle.clone());
        self.controllers.send_replace(Some(controllers.clone()));
        let _events = EventWriter::new(cluster.clone(), &reloads.origin)
            .map(|writer| spawn(events::report(writer, controllers.clone(), reloads.clone())));
        let _descriptors = spawn(descriptors::report());
        let _stranded = spawn(stranded::report(controllers.clone()));

        let last_good = (options
            .state
            .keep_last_good
            .then(|| StateConfigMap::new(&options.state, &options.election, &cluster)))
        .map(|state| LastGood::new(state, reloads.clone(), options.loader.disk(), options.loader.registry.clone()));
        let (keeper, saving) = last_good.map(|store| Keeper::start(store, controllers.clone())).unzip();

        let mut candidacy = None;
        let reload = async {
            let preparer = Preparer { controllers: controllers.clone(), reloads, sandbox, reconcilers };
            let mut reloader = Reloader::new(preparer, options.loader.sources(Ok(cluster)), keeper);
            let first = reloader.load_first().await?;
            if let Some(path) = &options.record {
                let failed = |error| HostError::input(format!("cannot record to {}: {error}", path.display()));
                _ = services.recorder.set(Recorder::start(path).map_err(failed)?);
            }
            // The election starts only now, so that a host with a bad configuration keeps no other from leading.
            candidacy = elector.map(|elector| Candidacy::start(controllers.clone(), lifecycle.clone(), elector));
            reloader.run(first).await
        };
        if let Some(Err(error)) = lifecycle.stopping.run_until_cancelled(reload).await {
            lifecycle.fail(error);
        }
        drain(&controllers, &lifecycle).await;
        if let Some(candidacy) = candidacy {
            candidacy.withdraw().await;
        }
        if let Some(saving) = saving {
            saving.finish().await;
        }
        if let Some(recorder) = services.recorder.get() {
            recorder.finish().await;
        }
        lifecycle.outcome()
    }
}

/// The task runs for as long as the result is held.
fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}

/// Waits for the running reconciles, and cancels those that take too long.
async fn drain(controllers: &Controllers, lifecycle: &Lifecycle) {
    let runs = |running: &Running| running.controller().downstream.queue.stats(Moment::now().instant).running.len();
    let running = || controllers.all().iter().map(runs).sum::<usize>();
    if lifecycle.outcome().is_ok() {
        tracing::info!(running = running(), "shutting down");
    }
    lifecycle.workers.close();
    if tokio::time::timeout(DRAIN_TIMEOUT, lifecycle.workers.wait()).await.is_err() {
        tracing::warn!(running = running(), "cancelling the reconciles that have not ended");
        lifecycle.aborting.cancel();
        lifecycle.workers.wait().await;
    }
}

/// Stops everything, however the host's future ends.
struct CloseOnDrop(Arc<Controllers>, Arc<Lifecycle>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.1.aborting.cancel();
        self.0.close();
    }
}
