//! End-to-end tests: the real binary on a real API server. They are one program, so that they link once and share
//! one control plane.

mod access;
mod admin;
mod announcements;
mod bad_input;
mod cases;
mod chart;
mod check;
mod containment;
mod embedding;
mod explain;
mod http;
mod informers;
mod mapping;
mod metrics;
mod outages;
mod page;
mod permissions;
mod process;
mod queue;
mod recordings;
mod registry;
mod relists;
mod reloads;
mod replay;
mod replicas;
mod retries;
mod sandbox;
mod shadows;
mod soak;
mod sources;
mod steering;
mod support;
mod swaps;
mod timers;
mod traces;
