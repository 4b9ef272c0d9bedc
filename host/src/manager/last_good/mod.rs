//! `--keep-last-good`: keeps the configuration and the plugins that were last accepted, for a start that rejects its own.

mod record;
mod restore;
mod save;

use std::sync::Arc;

use kube_rewire_sandbox::DiskCache;
pub use record::{Digests, LateRejection};
pub use restore::{Kept, RestoreError};
pub use save::Keeper;

use super::Reloads;
use crate::k8s::state::StateConfigMap;
use crate::sources::oci::RegistryOptions;

/// Where the last good configuration is kept.
pub struct LastGood {
    state: StateConfigMap,
    reloads: Arc<Reloads>,
    /// These two may have the plugins that do not fit in the ConfigMap.
    disk: DiskCache,
    registry: RegistryOptions,
}

impl LastGood {
    pub fn new(state: StateConfigMap, reloads: Arc<Reloads>, disk: DiskCache, registry: RegistryOptions) -> Arc<Self> {
        reloads.update_last_good(|status| status.config_map = state.to_string());
        Arc::new(Self { state, reloads, disk, registry })
    }
}
