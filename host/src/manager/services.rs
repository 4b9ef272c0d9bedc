//! What all of a host's controllers share, from its start to its end.

use std::sync::{Arc, OnceLock};

use kube_rewire_core::journal::Journal;
use kube_rewire_core::queue::{Shard, WorkQueue};
use kube_rewire_core::reads::Tracker;
use kube_rewire_core::time::Moment;
use kube_rewire_core::watch::{Downstream, Observers};

use crate::k8s::election::Leadership;
use crate::reconciler::OpenRuns;
use crate::replay::recording::Recorder;
use crate::telemetry;

pub struct Services {
    pub started: Moment,
    pub journal: Arc<Journal>,
    pub leadership: Arc<Leadership>,
    pub shard: Option<Shard>,
    /// The runs that may read at the cache's endpoint.
    pub open_runs: Arc<OpenRuns>,
    /// Set with `--record`, once the first configuration has loaded.
    pub recorder: OnceLock<Arc<Recorder>>,
}

impl Services {
    pub fn new(leadership: Arc<Leadership>, shard: Option<Shard>) -> Self {
        let (journal, open_runs, recorder) = Default::default();
        Self { started: Moment::now(), journal, leadership, shard, open_runs, recorder }
    }

    /// A new controller's queue, joined to the journal, the recorder and the traces.
    pub(super) fn downstream(&self, reads: Arc<Tracker>) -> Downstream {
        let observers = Observers {
            recorder: self.recorder.get().map(|recorder| recorder.clone() as _),
            tracer: telemetry::is_on().then_some(telemetry::evaluated),
        };
        Downstream::new(WorkQueue::new(self.shard), self.journal.clone(), reads, observers)
    }
}
