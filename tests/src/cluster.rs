//! The control planes that tests run on.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rewire_harness::{Binaries, ControlPlane, example_crds};
use serde_json::json;

use crate::Api;
use crate::kinds::{NAMESPACE, TENANT, WIDGET};

/// A control plane.
pub struct Cluster {
    /// The servers. Only a private cluster's can be restarted.
    pub plane: ControlPlane,
    namespaces: AtomicUsize,
}

impl Cluster {
    /// The cluster that all tests share, each in its own namespace. It has every kind of [`crate::kinds`].
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
            let cluster = Cluster::private();
            let crds = std::env::var_os("REWIRE_TEST_CRDS").map_or_else(example_crds, PathBuf::from);
            cluster.plane.install_crds(&crds).unwrap();
            let api = Api::new(&cluster.plane, "default");
            api.define(WIDGET);
            api.define(TENANT);
            cluster
        });
        &SHARED
    }

    /// A second shared cluster, whose garbage collector runs. It has the tests' own kinds.
    pub fn collecting() -> &'static Self {
        static COLLECTING: LazyLock<Cluster> = LazyLock::new(|| {
            let mut cluster = Cluster::private();
            let api = Api::new(&cluster.plane, "default");
            api.define(WIDGET);
            api.define(TENANT);
            cluster.plane.start_garbage_collector().unwrap();
            cluster
        });
        &COLLECTING
    }

    /// A cluster with no CRDs, for a test that disturbs it. A start costs seconds of CPU.
    pub fn private() -> Self {
        Self { plane: Binaries::get().and_then(ControlPlane::start).unwrap(), namespaces: AtomicUsize::new(0) }
    }

    /// Creates a namespace.
    pub fn namespace(&self) -> Api {
        let api = Api::new(&self.plane, &format!("test-{}", self.namespaces.fetch_add(1, Ordering::Relaxed)));
        api.create(NAMESPACE, api.namespace(), json!({}));
        api
    }
}
