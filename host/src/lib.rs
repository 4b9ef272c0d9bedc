//! A Kubernetes controller host whose predicates and mappers are WebAssembly components.
//!
//! The host runs the informers and the workqueue. A configuration says which plugins decide which event wakes which
//! key, and it can be changed while the host runs. This library embeds the host in a Rust program, with an async
//! function as the reconciler: start at [`Host`].

mod access;
mod admin;
mod announce;
mod api;
mod cache;
mod check;
mod cli;
mod cluster;
mod compare;
mod config;
mod controller;
mod counts;
mod document;
mod election;
mod error;
mod event;
mod explain;
mod graph;
mod handle;
mod host;
mod input;
mod journal;
mod load;
mod logging;
mod metrics;
mod object;
mod policy;
mod queue;
mod reconciler;
mod record;
mod replay;
mod runtime;
mod sandbox;
mod scaffold;
#[cfg(test)]
mod simulation;
mod text;
mod time;
mod tls;
mod trace;
mod watch;
mod workers;

#[doc(hidden)]
pub use cli::main as __main;
pub use error::HostError;
pub use handle::Handle;
pub use host::Host;
pub use object::{Key, KeyError};
pub use reconciler::{Action, Cause, Context, Error, Observed, ReadError, Request, Search};

const USER_AGENT: &str = concat!("rewire/", env!("CARGO_PKG_VERSION"));
