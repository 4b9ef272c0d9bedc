//! A plugin that says what should exist for one object. The host makes the writes.

mod context;
mod desired;
mod failure;

pub use context::Context;
pub use desired::Desired;
pub use failure::Failure;
use serde::de::DeserializeOwned;

use crate::{Error, Grants, Object, Result};

/// Says what should exist for one parent. The type is decoded from the plugin's settings.
///
/// ```
/// # use kube_rewire_sdk::{json, prelude::*};
/// /// Gives each Namespace a quota.
/// #[derive(Deserialize)]
/// struct Quota {
///     pods: u32,
/// }
///
/// impl Reconciler for Quota {
///     fn reconcile(&self, namespace: &Object, _: &Context) -> Result<Desired, Failure> {
///         Ok(Desired::new().children([json!({
///             "apiVersion": "v1",
///             "kind": "ResourceQuota",
///             "metadata": {"namespace": namespace.name(), "name": "pods"},
///             "spec": {"hard": {"pods": self.pods.to_string()}},
///         })]))
///     }
/// }
///
/// kube_rewire_sdk::export!(reconciler: Quota);
/// ```
pub trait Reconciler: DeserializeOwned {
    /// What should exist for `parent`, an object of the controller's `for` kind that is not being deleted.
    ///
    /// The host notes each path that the call reads, of the parent and through `context`, and calls again when one of
    /// them changes. So [`Object::field`] causes fewer runs than [`Object::parse`]. After a failure or a panic nothing
    /// is written, and nothing is deleted.
    fn reconcile(&self, parent: &Object<'_>, context: &Context<'_>) -> Result<Desired, Failure>;

    /// Checks the settings and the controller's `reads` before any run. An error rejects the configuration.
    fn validate(&self, _grants: &Grants) -> Result<()> {
        Ok(())
    }
}

/// [`Reconciler::validate`], with advice that fits a controller.
pub fn validate<T: Reconciler>(plugin: &T, grants: &Grants) -> Result<()> {
    plugin.validate(grants).map_err(|error| Error::new(for_controller(&error.to_string())))
}

/// Rewords the advice for a missing grant. It is done here so that predicates and mappers carry no code for it.
fn for_controller(message: &str) -> String {
    message.replace("the watch's `reads`", "the controller's `reads`")
}

/// The answer of the contract's `reconciler.reconcile`, as JSON. `now` is in Unix milliseconds.
pub(crate) fn answer<T: Reconciler>(plugin: &T, parent: &Object<'_>, now: u64) -> Result<String, Failure> {
    plugin.reconcile(parent, &Context::new(now))?.into_json()
}
