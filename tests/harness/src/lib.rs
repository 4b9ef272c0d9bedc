//! A real etcd and kube-apiserver on loopback, for the tests and the project's tasks.
//!
//! [`Binaries`] finds or installs the programs and [`ControlPlane`] runs them. Every [`Process`] and [`Scratch`]
//! folder goes away with the process that made it, however that one ends.

mod binaries;
mod clients;
mod kubeconfig;
mod plane;
mod process;
mod programs;
mod tls;
mod tools;

use std::path::{Path, PathBuf};

pub use binaries::Binaries;
pub use clients::{ClientAuthority, ClientCertificate};
pub use kubeconfig::Kubeconfig;
pub use plane::{ControlPlane, Snapshot, User, free_port};
pub use process::{Process, Scratch};
pub use programs::Tool;
pub use tls::Identity;
pub use tools::{go, go_program, javascript_tools, node_shell, python_tools};

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the harness is two folders below the root")
}

/// The folder of the project's own CRDs.
pub fn example_crds() -> PathBuf {
    repository().join("examples/crds")
}
