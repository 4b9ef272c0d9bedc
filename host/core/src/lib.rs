//! Turns a change in a cache into keys in the workqueue. It has no Kubernetes client, WebAssembly runtime or server.
//!
//! ```text
//! cache ─► watch: policy (predicates, mapper) ─► queue ─► a run
//!   │        └─► journal                 ▲                  │
//!   └──────────────────────────────────► reads ◄────────────┘
//! ```
//!
//! Each part takes the time as an argument and does one step for each call. So the simulation can run them all on one
//! thread and a virtual clock.
//!
//! This crate is internal to `kube-rewire`, and its items may change in any release.

#![allow(missing_docs, reason = "only kube-rewire uses these items")]

pub mod cache;
pub mod controller;
pub mod event;
pub mod journal;
pub mod object;
pub mod policy;
pub mod queue;
pub mod reads;
#[cfg(test)]
mod simulation;
pub mod text;
pub mod time;
pub mod watch;
