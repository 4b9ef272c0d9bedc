//! A Kubernetes controller host whose predicates and mappers are WebAssembly components.
//!
//! The host runs the informers and the workqueue. A configuration says which plugins decide which event wakes which
//! key, and it can be changed while the host runs. This library embeds the host in a Rust program, with an async
//! function as the reconciler: start at [`Host`].

mod cli;
mod config;
mod error;
mod host;
mod k8s;
mod manager;
mod net;
mod reconciler;
mod replay;
mod server;
mod sources;
mod telemetry;

#[doc(hidden)]
pub use cli::main as __main;
pub use error::HostError;
pub use host::{Handle, Host};
pub use kube_rewire_core::object::{Key, KeyError};
pub use reconciler::{Action, Cause, Context, Error, Observed, ReadError, Request, Search, Write};
