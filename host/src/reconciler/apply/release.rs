//! Frees the parents of a controller that is gone. Their children stay.

use std::sync::Arc;

use kube_rewire_core::controller::apply::{ObjectId, finalizer};
use kube_rewire_core::object::{Object, Scope};
use kube_rewire_core::text::shell_word;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::changes::Report;
use super::execution::Execution;
use super::record::ParentKind;
use super::requests::{Api, Collection};
use crate::k8s::{Cluster, RequestError};

/// What `rewire release` did.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Released {
    pub controller: String,
    /// The parents that have lost the controller's finalizer.
    pub released: Vec<ObjectId>,
    pub errors: Vec<String>,
    /// The kinds that could not be looked at, for lack of the right to list them.
    pub forbidden: Vec<String>,
}

/// The objects of `kind` that have the label of a controller's finalizer.
pub async fn finalized_parents(
    cluster: &Arc<Cluster>,
    controller: &str,
    kind: &ParentKind,
) -> Result<Vec<Object>, RequestError> {
    list(cluster, controller, kind).await.map(|(_, parents)| parents)
}

/// Takes the finalizer off the objects of these kinds, but for those that the controller still has as its `parents`.
pub async fn release(
    cluster: &Arc<Cluster>,
    controller: &str,
    kinds: &[ParentKind],
    parents: Option<&ParentKind>,
) -> Released {
    let api = Api::as_host(Some(cluster.clone()), controller);
    let mut released = Released { controller: controller.into(), ..Released::default() };
    for kind in kinds {
        let (collection, found) = match list(cluster, controller, kind).await {
            Ok(found) => found,
            Err(error) if error.code() == Some(403) && kinds.len() > 1 => {
                released.forbidden.push(kind.kind.clone());
                continue;
            }
            Err(error) => {
                released.errors.push(format!("cannot list the kind {}: {error}", kind.kind));
                continue;
            }
        };
        for parent in found.into_iter().filter(|object| !parents.is_some_and(|kind| kind.holds(object))) {
            let mut report = Report::default();
            let mut execution = Execution { api: &api, session: None, is_dry_run: false, report: &mut report };
            execution.remove_finalizer(&collection, &parent, controller).await;
            match report.failure(&parent) {
                Some(failure) => released.errors.push(failure),
                None => released.released.push(ObjectId::of(&parent)),
            }
        }
    }
    released
}

async fn list(
    cluster: &Arc<Cluster>,
    controller: &str,
    kind: &ParentKind,
) -> Result<(Collection, Vec<Object>), RequestError> {
    let served = cluster.discover(&kind.api_version, &kind.kind).await?;
    let namespaces = match served.scope {
        Scope::Namespaced if !kind.namespaces.is_empty() => {
            kind.namespaces.iter().map(|name| Some(name.as_str())).collect()
        }
        _ => vec![None],
    };
    let collection = Collection::new(served, &kind.api_version, &kind.kind);
    let api = Api::as_host(Some(cluster.clone()), controller);
    let mut parents = Vec::new();
    for namespace in namespaces {
        parents.extend(api.list(&collection, namespace, &finalizer(controller)).await?);
    }
    Ok((collection, parents))
}

/// Objects that have a controller's finalizer, though that controller is gone or no longer watches them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stranded {
    pub controller: String,
    pub kind: String,
    /// How many objects have the finalizer. Null if the host cannot list them.
    pub parents: Option<usize>,
}

impl Stranded {
    pub fn advice(&self) -> String {
        let Self { controller, kind, .. } = self;
        let which = self
            .parents
            .map_or(format!("objects of the kind {kind} may"), |count| format!("{count} of the kind {kind}"));
        format!(
            "the controller {controller:?} is gone or watches other parents, and {which} still have its finalizer, which blocks their deletion; \
             free them with `rewire release {}`",
            shell_word(controller)
        )
    }
}
