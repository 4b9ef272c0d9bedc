//! Everything that talks to the API server.

mod cluster;
mod credentials;
mod dial;
mod discovery;
mod documents;
pub mod election;
mod env;
mod error;
pub mod events;
mod informer;
mod kubeconfig;
pub mod rbac;
mod request_counts;
pub mod state;
mod tls;
mod transport;

pub use cluster::{Cluster, ClusterOptions};
pub use discovery::Served;
pub use documents::Documents;
pub use error::{ConnectError, RequestError};
pub use informer::{Informer, Informers};
