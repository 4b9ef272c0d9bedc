//! What the end-to-end tests in `e2e/` stand on.
//!
//! A test starts from a [`Scene`]: a namespace on a real API server, and a [`Reconciler`] that records its calls. It
//! runs the real binary as a [`Host`], through a fault [`Proxy`] if it wants trouble.
//!
//! Everything here blocks, and panics on failure with what it saw. Nothing waits for a fixed time. To show that an edit
//! wakes nothing, a test sends a marker through the same watch afterwards and looks at what ran before the marker.
//!
//! | Variable | Effect |
//! |---|---|
//! | `REWIRE_TEST_CRDS` | a folder of CRDs to install in place of `examples/crds` |
//! | `REWIRE_TEST_SCREENSHOTS` | a folder in which the tests of the web page leave screenshots |
//! | `REWIRE_TEST_SIZE` | `full` runs the long tests at their full size |

mod api;
mod browser;
mod cluster;
mod command;
pub mod cosign;
mod gateway;
pub mod guest;
mod host;
pub mod kinds;
pub mod monitoring;
pub mod objects;
mod operator;
pub mod plugins;
pub mod proxy;
mod reconciler;
pub mod registry;
mod scene;
mod server;
mod tunnel;
mod wait;

use std::sync::LazyLock;

use serde_json::Value;
use tokio::runtime::Runtime;

pub use api::Api;
pub use browser::Browser;
pub use cluster::Cluster;
pub use command::{Finished, NO_SERVERS, plugin_cache, rewire};
pub use gateway::Gateway;
pub use host::{Host, Launch, Stream};
pub use kinds::Kind;
pub use proxy::Proxy;
pub use reconciler::{Call, Gate, Reconciler, Reply, names};
pub use scene::Scene;
pub use tunnel::Tunnel;
pub use wait::{assert_says, eventually};

/// Runs the tests' servers and clients.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // A test that embeds the host may have installed it already.
    let _ = server::cryptography().install_default();
    Runtime::new().expect("cannot start a runtime")
});

/// Picks the size of a long test.
pub fn sized<T>(short: T, full: T) -> T {
    match std::env::var("REWIRE_TEST_SIZE").as_deref() {
        Ok("full") => full,
        Ok("short") | Err(_) => short,
        Ok(other) => panic!("REWIRE_TEST_SIZE is {other:?}, and must be short or full"),
    }
}

/// `base` with the members of `overlay`. Objects are merged at every depth; anything else is replaced.
pub fn merged(base: Value, overlay: Value) -> Value {
    match (base, overlay) {
        (Value::Object(mut base), Value::Object(overlay)) => {
            for (name, value) in overlay {
                let old = base.remove(&name).unwrap_or_default();
                base.insert(name, merged(old, value));
            }
            Value::Object(base)
        }
        (_, overlay) => overlay,
    }
}
