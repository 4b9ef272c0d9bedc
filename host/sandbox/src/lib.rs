//! Runs plugins as WebAssembly components, within their limits. No other crate names wasmtime.
//!
//! This crate is internal to `kube-rewire`, and its items may change in any release.

#![allow(missing_docs, reason = "only kube-rewire uses these items")]

mod bindings;
mod compiler;
mod component;
mod description;
mod disk;
mod engine;
mod error;
mod guest;
mod instance;
mod interfaces;
mod limits;
mod validate;

pub use bindings::CONTRACT;
pub use compiler::Compiler;
pub use component::{Component, Reconcile};
pub use description::{DescribeError, Description, Kind, LookedAt, Namespaces, Schema};
pub use disk::{DiskCache, digest};
pub use engine::{Module, Sandbox};
pub use error::{EngineError, LoadError};
pub use instance::Setup;
pub use interfaces::Interfaces;
pub use limits::MAX_COMPONENT;
pub use limits::address_space::AddressSpaceError;
