//! Tests a plugin natively, with no host and no WebAssembly.
//!
//! A [`Host`] holds the cache and loads the plugin, and a [`TestEvent`] is put through it. A reconciler gets a
//! parent instead, with [`Loaded::reconcile`].
//!
//! Reads, paths and requests follow the plugin contract. Time and memory are not limited, a panic is the test's own,
//! and an object's members are in the order of their keys.
//!
//! ```
//! use kube_rewire_sdk::prelude::*;
//! use kube_rewire_sdk::testing::{Host, TestEvent, json, yaml};
//!
//! #[derive(Deserialize)]
//! struct ByLabel { label: String }
//!
//! impl Mapper for ByLabel {
//!     fn requests(&self, event: &Event) -> Result<Vec<Request>> {
//!         Ok(event.objects().filter_map(|o| Some(o.sibling(o.label(&self.label)?))).collect())
//!     }
//! }
//!
//! let plugin = Host::new().mapper::<ByLabel>(json!({"label": "app"}))?;
//! let old = yaml("metadata: {namespace: a, name: conf, labels: {app: shop}}");
//! let new = yaml("metadata: {namespace: a, name: conf, labels: {app: blog}}");
//! assert_eq!(plugin.keys(&TestEvent::update(old, new))?, ["a/blog", "a/shop"]);
//! # Ok::<(), Error>(())
//! ```

pub(crate) mod call;
pub(crate) mod document;
pub(crate) mod event;
mod host;
mod loaded;
mod reconciled;

pub use event::TestEvent;
pub use host::Host;
pub use loaded::Loaded;
pub use reconciled::Reconciled;
pub use serde_json::{Value, json};

/// Parses one YAML document, for where `json!` would be noisy.
///
/// # Panics
///
/// If the text is not YAML.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    match serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true }) {
        Ok(value) => value,
        Err(error) => panic!("bad YAML: {error}"),
    }
}
