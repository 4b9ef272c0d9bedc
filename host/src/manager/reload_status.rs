//! How reloads have gone. The reloader writes it, and `status`, the metrics and Kubernetes Events read it.

use kube_rewire_core::time::{Moment, rfc3339};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::config::Origin;

pub struct Reloads {
    pub origin: Origin,
    /// Notified on SIGHUP, to reload without waiting for the next poll.
    pub requested: Notify,
    status: Mutex<ConfigStatus>,
    /// The uid of the ConfigMap that holds the configuration.
    config_uid: Mutex<Option<String>>,
}

/// The configuration that runs, and what became of later ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigStatus {
    pub source: String,
    /// Of the text that runs. Null until one does.
    pub digest: Option<String>,
    pub applied_at: Option<String>,
    /// Reloads that were applied, not counting the start.
    pub reloads: u64,
    pub rejections: u64,
    /// What a reload that is under way waits for.
    pub pending: Option<String>,
    /// Why what the sources hold now does not run. Null once they hold something that does.
    pub rejected: Option<Rejection>,
    /// Null without `--keep-last-good`.
    pub last_good: Option<LastGoodStatus>,
}

/// The copy of the configuration that a restart can fall back on.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastGoodStatus {
    /// `NAMESPACE/NAME`.
    pub config_map: String,
    /// Whether the host runs that copy, because it could not start with what its sources held.
    pub restored: bool,
    /// When the configuration that runs was stored. Null until it is.
    pub saved_at: Option<String>,
    /// Why it is not stored.
    pub trouble: Option<String>,
    /// What a restart needs beside the ConfigMap.
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    pub at: String,
    pub reason: String,
    #[serde(skip)]
    pub(super) without_plugin_output: String,
}

impl Reloads {
    pub fn new(origin: Origin) -> Self {
        let status = ConfigStatus { source: origin.to_string(), ..ConfigStatus::default() };
        Self { origin, requested: Notify::new(), status: Mutex::new(status), config_uid: Mutex::default() }
    }

    pub fn status(&self) -> ConfigStatus {
        self.status.lock().clone()
    }

    pub(super) fn config_uid(&self) -> Option<String> {
        self.config_uid.lock().clone()
    }

    pub(super) fn set_config_uid(&self, uid: Option<String>) {
        *self.config_uid.lock() = uid;
    }

    pub(super) fn update_last_good<T>(&self, update: impl FnOnce(&mut LastGoodStatus) -> T) -> T {
        update(self.status.lock().last_good.get_or_insert_default())
    }

    pub(super) fn set_pending(&self, what: String) {
        self.status.lock().pending = Some(what);
    }

    pub(super) fn applied(&self, digest: Option<String>, is_reload: bool) {
        let mut status = self.status.lock();
        status.digest = digest;
        status.applied_at = Some(rfc3339(Moment::now().unix_ms));
        status.pending = None;
        status.rejected = None;
        status.reloads += u64::from(is_reload);
        if let Some(last_good) = &mut status.last_good {
            last_good.restored = false;
            last_good.saved_at = None;
            last_good.caveats.clear();
        }
    }

    /// Ends a reload that changed nothing. Without a rejection, the sources are back to what runs.
    pub(super) fn ended(&self, rejected: Option<Rejection>, is_new_rejection: bool) {
        let mut status = self.status.lock();
        status.pending = None;
        if let Some(last_good) = &mut status.last_good {
            last_good.restored &= rejected.is_some();
        }
        status.rejected = rejected;
        status.rejections += u64::from(is_new_rejection);
    }
}
