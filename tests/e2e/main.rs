//! End-to-end tests: the real binary on a real API server. They are one program, so that they link once and share
//! one control plane.

mod access;
#[cfg(target_os = "linux")]
mod address_space;
mod admin;
mod agreement;
mod announcements;
mod authors;
mod bad_input;
mod cache;
mod cases;
mod chart;
mod check;
#[cfg(target_os = "linux")]
mod compiling;
mod containment;
mod contention;
mod contract;
mod costs;
mod credentials;
mod descriptions;
mod embedding;
mod explain;
mod go;
mod http;
mod informers;
mod keys;
mod kubeconfigs;
mod last_good;
mod limits;
mod mapping;
mod metrics;
mod namespaces;
mod outages;
mod page;
mod permissions;
mod process;
mod propagator;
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
