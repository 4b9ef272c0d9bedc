//! Fetches a configuration and its plugins from wherever they are, and builds policies that are ready to run.
//!
//! There is one module for each kind of source: `file`, `configmap`, `oci` and `bundled`. [`Sources`] picks among them.

mod blueprint;
mod build;
pub mod bundled;
mod configmap;
mod describe;
mod fetched;
pub mod file;
mod follow;
mod inputs;
mod loader;
pub mod oci;
mod spec;

pub use blueprint::Blueprint;
pub use build::build;
pub use describe::{describer, warn_of_wrong_kinds};
pub use fetched::{Blob, Fetched};
pub use follow::Sources;
pub use inputs::{Inputs, Unready};
pub use loader::Loader;
pub use spec::ControllerSpec;
