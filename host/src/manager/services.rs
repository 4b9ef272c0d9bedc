//! What all of a host's controllers share, from its start to its end.

use std::sync::{Arc, OnceLock};

use kube_rewire_core::journal::Journal;
use kube_rewire_core::queue::{Shard, WorkQueue};
use kube_rewire_core::time::Moment;
use kube_rewire_core::watch::{Downstream, Observers};

use crate::k8s::election::Leadership;
use crate::replay::recording::Recorder;
use crate::telemetry;

pub struct Services {
    pub started: Moment,
    pub journal: Arc<Journal>,
    pub leadership: Arc<Leadership>,
    pub shard: Option<Shard>,
    /// Set with `--record`, once the first configuration has loaded.
    pub recorder: OnceLock<Arc<Recorder>>,
}

impl Services {
    pub fn new(leadership: Arc<Leadership>, shard: Option<Shard>) -> Self {
        Self { started: Moment::now(), journal: Arc::default(), leadership, shard, recorder: OnceLock::new() }
    }

    /// A new controller's queue, joined to the journal, the recorder and the traces.
    pub(super) fn downstream(&self) -> Downstream {
        let observers = Observers {
            recorder: self.recorder.get().map(|recorder| recorder.clone() as _),
            tracer: telemetry::is_on().then_some(telemetry::evaluated),
        };
        Downstream::new(WorkQueue::new(self.shard), self.journal.clone(), observers)
    }
}
