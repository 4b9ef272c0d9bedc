//! What each controller keeps in the state ConfigMap. Clusters store it, so members are only ever added.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube_rewire_core::controller::apply::slug;
use kube_rewire_core::object::{Object, kinds};
use kube_rewire_core::queue::Shard;
use serde::{Deserialize, Serialize};

use crate::k8s::state::StateConfigMap;
use crate::k8s::{Cluster, RequestError};

const PREFIX: &str = "apply.";
/// How many writes in a row may lose to those of other controllers and replicas.
const MAX_TRIES: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub controller: String,
    /// The version that was last planned or approved.
    pub version: Option<String>,
    /// The hold of `version` that was approved, if it needed that.
    pub approved: Option<String>,
    /// When `deleteBudget` was exceeded, until that is approved.
    pub held_since: Option<String>,
    /// The kinds whose objects have been given its finalizer. A change of `for` leaves more than one.
    pub finalized: BTreeSet<ParentKind>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ParentKind {
    pub api_version: String,
    pub kind: String,
    /// Empty means all.
    pub namespaces: Vec<String>,
}

impl ParentKind {
    /// Every kind of the cluster, for a controller whose own is not known.
    pub async fn all(cluster: &Cluster) -> Result<Vec<Self>, RequestError> {
        let kinds = cluster.all_kinds().await?.into_iter();
        Ok(kinds.map(|(api_version, kind)| Self { api_version, kind, namespaces: Vec::new() }).collect())
    }

    pub fn holds(&self, object: &Object) -> bool {
        let is_watched = |namespace| self.namespaces.iter().any(|watched| watched == namespace);
        kinds::group(&self.api_version) == kinds::group(&object.api_version())
            && self.kind == object.kind()
            && (self.namespaces.is_empty() || object.key().namespace().is_none_or(is_watched))
    }
}

/// The records of one shard.
#[derive(Clone)]
pub struct Records {
    pub config_map: Arc<StateConfigMap>,
    pub shard: Option<Shard>,
}

impl Records {
    /// A record that cannot be decoded may have had a hold, so it counts as one.
    pub async fn read(&self, controller: &str) -> Result<Record, RequestError> {
        let key = self.key(controller);
        let snapshot = self.config_map.read(&key).await?;
        Ok(decode(snapshot.as_ref().and_then(|snapshot| snapshot.entries.text.get(&key))))
    }

    /// The records of all controllers that have given out finalizers, with their kinds.
    pub async fn finalizing(&self) -> Result<Vec<(String, ParentKind)>, RequestError> {
        let texts =
            self.config_map.read(PREFIX).await?.into_iter().flat_map(|snapshot| snapshot.entries.text.into_values());
        Ok(texts
            .map(|text| decode(Some(&text)))
            .flat_map(|record| record.finalized.into_iter().map(move |kind| (record.controller.clone(), kind)))
            .collect())
    }

    pub async fn update(&self, controller: &str, edit: impl Fn(&mut Record)) -> Result<(), RequestError> {
        let key = self.key(controller);
        let try_once = async || {
            let old = self.config_map.read_or_create(&key).await?;
            let mut record = Record { controller: controller.into(), ..decode(old.entries.text.get(&key)) };
            edit(&mut record);
            let mut entries = old.entries.clone();
            entries.text.insert(key.clone(), serde_json::to_string(&record).unwrap_or_default());
            self.config_map.replace(&old, &entries).await
        };
        for _ in 1..MAX_TRIES {
            match try_once().await {
                Err(error) if error.code() == Some(409) => {}
                outcome => return outcome,
            }
        }
        try_once().await
    }

    fn key(&self, controller: &str) -> String {
        let shard = self.shard.map(|shard| format!(".{}", shard.to_string().replace('/', "-of-"))).unwrap_or_default();
        format!("{PREFIX}{}{shard}.json", slug(controller))
    }
}

fn decode(text: Option<&String>) -> Record {
    let damaged = |_| Record { held_since: Some("a time that is not known".into()), ..Record::default() };
    text.map(|text| serde_json::from_str(text).unwrap_or_else(damaged)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release that writes children stored it. It is never made again.
    const STORED: &str = r#"{"controller":"mirror","version":"5f1c","approved":"9b07","heldSince":"2026-03-01T12:00:00.000Z","finalized":[{"apiVersion":"v1","kind":"Secret","namespaces":[]}]}"#;

    #[test]
    fn a_stored_record_is_read_whole_and_a_damaged_one_holds_deletes() {
        assert_eq!(serde_json::to_string(&decode(Some(&STORED.into()))).unwrap(), STORED);
        assert!(decode(Some(&STORED[..40].into())).held_since.is_some());
        assert_eq!(decode(None), Record::default());
    }
}
