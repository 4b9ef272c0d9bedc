//! Writes Kubernetes Events, on the host's Pod or else on its configuration's ConfigMap.

mod outbox;
mod writer;

pub use outbox::Outbox;
pub use writer::EventWriter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Reloaded,
    ReloadRejected,
    LastGoodRestored,
    LastGoodNotKept,
    Swapped,
    PluginFailed,
    DeletesHeld,
    FinalizersLeft,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub reason: Reason,
    /// The watch that the notice is about. Empty if it is about the configuration.
    pub about: String,
    pub message: String,
    /// How often it happened.
    pub count: u64,
}
