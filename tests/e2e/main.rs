//! End-to-end tests: the real binary on a real API server. They are one program, so that they link once and share
//! one control plane.

mod access;
mod bad_input;
mod cases;
mod chart;
mod containment;
mod http;
mod informers;
mod mapping;
mod outages;
mod permissions;
mod process;
mod queue;
mod registry;
mod relists;
mod reloads;
mod replicas;
mod retries;
mod sandbox;
mod soak;
mod sources;
mod steering;
mod support;
mod swaps;
mod timers;
