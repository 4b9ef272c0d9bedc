//! Cosign's signatures, by a key. They are checked with nothing but the key and what the registry holds.
//!
//! A key signs a payload, the payload names a manifest's digest, and the manifest names the component's. Whatever
//! comes from a cache is checked along that whole chain again, so no cache has to be trusted.

mod flaw;
mod keys;
mod payload;
mod proof;
mod search;

pub use flaw::Unsigned;
pub use keys::{Keys, MAX_KEY_FILE};
pub use proof::Proof;
pub use search::search;
