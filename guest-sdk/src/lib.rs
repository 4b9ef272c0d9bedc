//! Write rewire's predicates, mappers and [reconcilers](Reconciler) in Rust.
//!
//! A plugin is a settings struct, one trait and one macro line:
//!
//! ```
//! use kube_rewire_sdk::Describe;
//! use kube_rewire_sdk::prelude::*;
//!
//! /// Wakes the Deployment that a ConfigMap's label names.
//! #[derive(Deserialize, Describe)]
//! struct ByLabel {
//!     /// The label that holds the name.
//!     label: String,
//! }
//!
//! impl Mapper for ByLabel {
//!     fn requests(&self, event: &Event) -> Result<Vec<Request>> {
//!         Ok(event.objects().filter_map(|o| Some(o.sibling(o.label(&self.label)?))).collect())
//!     }
//! }
//!
//! kube_rewire_sdk::export!(mapper: ByLabel);
//! ```
//!
//! With `crate-type = ["cdylib"]`, `cargo build --release --target wasm32-wasip2` makes the component.
//! On other targets the same code runs against the `testing` module, so `cargo test` needs no host.

mod backend;
mod cache;
mod described;
mod description;
mod error;
mod event;
mod json;
mod log;
mod object;
mod plugin;
mod reconciler;
mod request;
pub mod settings;
#[cfg(not(target_arch = "wasm32"))]
mod sources;
#[doc(hidden)]
pub mod syntax;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod unit;

pub use cache::{Cache, CacheError, CacheErrorKind, Grants, Query, Selecting};
pub use description::Description;
pub use error::{Error, Result};
pub use event::{Event, EventKind};
pub use json::Json;
/// Makes a plugin describe itself to `rewire inspect` and `rewire check`. It is optional.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// use kube_rewire_sdk::Describe;
/// use kube_rewire_sdk::settings::{FieldPath, WildPath};
///
/// /// Wakes the Pods that name a ready Secret.
/// #[derive(Deserialize, Describe)]
/// #[describe(looks_at("/type"))]
/// struct Users {
///     /// Where a Secret says that it is ready.
///     ready: FieldPath,
///     /// Where a Pod holds the Secret's name.
///     #[describe(reads("v1", "Pod", &self.name))]
///     name: WildPath,
/// }
/// ```
///
/// - The first paragraph of the struct's doc comment is the purpose, and that of a field's describes the setting.
/// - The settings' JSON Schema follows serde's `rename`, `rename_all`, `default`, `skip` and `deny_unknown_fields`.
///   It leaves out flattened fields. Derive `Describe` on a nested struct or enum too, or the schema accepts any
///   value there.
/// - Each [`FieldPath`](settings::FieldPath) and [`WildPath`](settings::WildPath) in the settings counts as a path
///   that the plugin looks at in the watched object.
/// - `#[describe(…)]` declares more. Each item calls a method of [`Description`], and `self` is the settings. On a
///   field it replaces what the field's type would declare, so `#[describe()]` declares nothing.
pub use kube_rewire_sdk_derive::Describe;
pub use object::Object;
pub use plugin::{Mapper, Predicate};
pub use reconciler::{Context, Desired, Failure, Reconciler};
pub use request::Request;
#[doc(no_inline)]
pub use serde_json::{Value, json};
pub use syntax::selector::{Selector, SelectorError};

/// What most plugins need: `use kube_rewire_sdk::prelude::*;`.
pub mod prelude {
    pub use serde::Deserialize;

    pub use crate::{Context, Desired, Failure, Reconciler};
    pub use crate::{Error, Event, EventKind, Grants, Mapper, Object, Predicate, Query, Request, Result};
    pub use crate::{debug, error, info, trace, warn};
}

/// What the macros expand to, and what `rewire new` copies. It may change in any release.
#[doc(hidden)]
pub mod __private {
    #[cfg(target_arch = "wasm32")]
    pub use crate::backend::{bindings, exports::Instance, exports::report_panics};
    pub use crate::described::{ANY_VALUE, Described, Probe, Undescribed};
    pub use crate::log::{Level, log};
    pub use crate::reconciler::validate as validate_reconciler;
    #[cfg(not(target_arch = "wasm32"))]
    pub use crate::sources::{WIT, standalone_copy};
}
