//! What the write path remembers of one controller. It outlives reloads, and its hold outlives the process too.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use kube_rewire_core::controller::apply::{Fuse, Loops, Settled};
use kube_rewire_core::journal::ChangeAction;
use kube_rewire_core::object::Key;
use parking_lot::Mutex;

use super::finalizing::Deletions;
use super::record::{ParentKind, Record, Records};
use crate::k8s::RequestError;

pub struct Memory {
    controller: String,
    records: Records,
    /// One entry for each living parent that has had a reply.
    pub settled: Mutex<HashMap<Key, Settled>>,
    pub fuse: Mutex<Fuse>,
    pub loops: Mutex<Loops>,
    pub deletions: Mutex<Deletions>,
    /// Indexed by [`ChangeAction`].
    pub changes: [AtomicU64; ChangeAction::ALL.len()],
    /// The record as it is stored. It is read at the first run, when this host leads.
    stored: tokio::sync::Mutex<Option<Record>>,
    was_asked_for: AtomicBool,
}

impl Memory {
    pub fn new(controller: &str, records: Records) -> Self {
        let (settled, fuse, loops, deletions, changes, stored, was_asked_for) = Default::default();
        Self { controller: controller.into(), records, settled, fuse, loops, deletions, changes, stored, was_asked_for }
    }

    /// Reads the record, unless that has been done. The fuse is right only from then on.
    pub async fn load(&self) -> Result<Record, String> {
        let mut stored = self.stored.lock().await;
        if let Some(record) = &*stored {
            return Ok(record.clone());
        }
        let record = self.read().await.map_err(|error| self.trouble("read", &error))?;
        self.fuse.lock().blown_at.clone_from(&record.held_since);
        Ok(stored.insert(record).clone())
    }

    /// Lets `status` show an earlier host's hold, also before anything is to be pruned.
    pub async fn try_loading_once(&self) {
        if !self.was_asked_for.swap(true, Relaxed)
            && let Err(trouble) = self.load().await
        {
            tracing::warn!(controller = self.controller, "{trouble}; nothing is pruned until it can");
        }
    }

    /// The record as it is now. A standby follows the leader's approvals by it.
    pub async fn read(&self) -> Result<Record, RequestError> {
        self.records.read(&self.controller).await
    }

    /// Stores whether the fuse is blown.
    pub async fn store_fuse(&self) -> Result<(), String> {
        self.store(|record| record.held_since.clone_from(&self.fuse.lock().blown_at)).await
    }

    /// `approved` names the hold, if the version had one.
    pub async fn store_version(&self, version: &str, approved: Option<String>) -> Result<(), String> {
        let edit = |record: &mut Record| {
            if record.version.replace(version.into()).as_deref() != Some(version) || approved.is_some() {
                record.approved.clone_from(&approved);
            }
        };
        self.store(edit).await
    }

    pub async fn store_finalized(&self, kind: ParentKind) -> Result<(), String> {
        self.store(|record| _ = record.finalized.insert(kind.clone())).await
    }

    /// It sends nothing if the record is known to be so already.
    async fn store(&self, edit: impl Fn(&mut Record)) -> Result<(), String> {
        let mut stored = self.stored.lock().await;
        let mut edited = stored.clone();
        edited.iter_mut().for_each(&edit);
        if edited.is_none() || edited != *stored {
            Box::pin(self.records.update(&self.controller, &edit))
                .await
                .map_err(|error| self.trouble("write", &error))?;
            *stored = edited;
        }
        Ok(())
    }

    fn trouble(&self, verb: &str, error: &RequestError) -> String {
        format!("the host cannot {verb} its state in the ConfigMap {}: {error}", self.records.config_map)
    }
}
