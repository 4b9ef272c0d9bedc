//! The usual set-up of a test: a namespace, a reconciler, and configurations that point at both.

use std::cell::Cell;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::kinds::WIDGET;
use crate::{Api, Call, Cluster, Host, Kind, Launch, Reconciler, merged};

/// A namespace and a reconciler for one test. It derefs to the namespace's [`Api`].
pub struct Scene {
    api: Api,
    /// What the scene's controllers call, unless they say otherwise.
    pub reconciler: Reconciler,
    kubeconfig: PathBuf,
    serial: Cell<usize>,
}

impl Scene {
    /// A scene on the shared cluster.
    pub fn shared() -> Self {
        Self::on(Cluster::shared())
    }

    /// A scene on this cluster.
    pub fn on(cluster: &Cluster) -> Self {
        let (api, kubeconfig) = (cluster.namespace(), cluster.plane.kubeconfig());
        Self { api, reconciler: Reconciler::http(), kubeconfig, serial: Cell::new(0) }
    }

    /// A watch or a read of `kind` that sees this scene's objects alone.
    pub fn watch(&self, kind: Kind) -> Value {
        self.watch_with(kind, json!({}))
    }

    /// [`Self::watch`] with more keys. Of a kind with no namespace, it sees what has the label `scene=NAMESPACE`.
    pub fn watch_with(&self, kind: Kind, keys: Value) -> Value {
        let scope = if kind.namespaced {
            json!({"namespaces": [self.namespace()]})
        } else {
            json!({"labelSelector": format!("scene={}", self.namespace())})
        };
        merged(merged(kind.header(), scope), keys)
    }

    /// A configuration. Unless it says otherwise, a controller is named `test` and calls the scene's reconciler.
    pub fn config(&self, controllers: impl IntoIterator<Item = Value>) -> Value {
        let complete = |own| merged(json!({"name": "test", "reconciler": self.reconciler.config()}), own);
        json!({"version": 1, "controllers": controllers.into_iter().map(complete).collect::<Value>()})
    }

    /// A host for [`Self::config`] that signs in as the admin.
    pub fn launch(&self, controllers: impl IntoIterator<Item = Value>) -> Launch {
        self.launch_with(&self.config(controllers))
    }

    /// A host for a whole configuration.
    pub fn launch_with(&self, config: &Value) -> Launch {
        Launch::new(&format!("{config:#}"), &self.kubeconfig)
    }

    /// Starts a host with one controller, and waits until it is ready.
    #[track_caller]
    pub fn run(&self, controller: Value) -> Host {
        self.launch([controller]).ready()
    }

    /// A name that this scene has not given out before.
    pub fn fresh_name(&self, prefix: &str) -> String {
        format!("{prefix}-{}", self.serial.replace(self.serial.get() + 1))
    }

    /// Creates a marker of the `for` kind, and takes the calls that come before its own.
    #[track_caller]
    pub fn settle(&self, kind: Kind) -> Vec<Call> {
        let marker = self.fresh_name("marker");
        self.create(kind, &marker, json!({}));
        self.reconciler.take_before(&marker)
    }

    /// A watch through which [`Self::wake`] queues any key.
    pub fn doorbell(&self) -> Value {
        let mapper = json!({"plugin": "field-ref", "settings": {"path": "/spec/wakes/*"}});
        self.watch_with(WIDGET, json!({"name": "doorbell", "mapper": mapper}))
    }

    /// Sends one live event that maps to these names.
    #[track_caller]
    pub fn wake(&self, names: impl serde::Serialize) {
        self.create(WIDGET, &self.fresh_name("ring"), json!({"spec": {"wakes": names}}));
    }

    /// Waits until all that [`Self::wake`] has sent is in the queue, even if every worker is busy.
    #[track_caller]
    pub fn wait_queued(&self, host: &Host) {
        // The mapper logs a name that cannot be a key, and a watch handles its events in order.
        let name = self.fresh_name("not/a-key");
        self.wake([&name]);
        host.wait_log(&[&name]);
    }
}

impl Deref for Scene {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
