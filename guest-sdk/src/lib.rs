//! Write rewire's predicates and mappers in Rust.
//!
//! A plugin is a settings struct, one trait and one macro line:
//!
//! ```
//! use kube_rewire_sdk::prelude::*;
//!
//! /// Wakes the Deployment that a ConfigMap's label names.
//! #[derive(Deserialize)]
//! struct ByLabel { label: String }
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
mod error;
mod event;
mod json;
mod log;
mod object;
mod plugin;
mod request;
pub mod settings;
#[cfg(not(target_arch = "wasm32"))]
mod sources;
#[doc(hidden)]
pub mod syntax;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use cache::{Cache, CacheError, CacheErrorKind, Grants, Query};
pub use error::{Error, Result};
pub use event::{Event, EventKind};
pub use json::Json;
pub use object::Object;
pub use plugin::{Mapper, Predicate};
pub use request::Request;
pub use syntax::selector::{Selector, SelectorError};

/// What most plugins need: `use kube_rewire_sdk::prelude::*;`.
pub mod prelude {
    pub use serde::Deserialize;

    pub use crate::{Error, Event, EventKind, Grants, Mapper, Object, Predicate, Query, Request, Result};
    pub use crate::{debug, error, info, trace, warn};
}

/// What the macros expand to, and what `rewire new` copies. It may change in any release.
#[doc(hidden)]
pub mod __private {
    #[cfg(target_arch = "wasm32")]
    pub use crate::backend::{bindings, exports::Instance};
    pub use crate::log::{Level, log};
    #[cfg(not(target_arch = "wasm32"))]
    pub use crate::sources::{FILES, MANIFEST, WIT};
}
