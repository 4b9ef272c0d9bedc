//! How a reconciler in the same program says what it wrote.

use kube::api::ObjectMeta;
use kube_rewire_core::object::Key;
use kube_rewire_core::reads::{self, WriteError, Written};

/// One write to the cluster, for [`Context::wrote`](super::Context::wrote).
///
/// ```
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use kube::api::{Api, PostParams};
/// use kube_rewire::{Context, Error, Write};
///
/// async fn replace(context: &Context, edited: &ConfigMap) -> Result<(), Error> {
///     let api = Api::<ConfigMap>::namespaced(context.client(), "team-a");
///     let stored = api.replace("settings", &PostParams::default(), edited).await?;
///     context.wrote(Write::updated("v1", "ConfigMap", &stored.metadata).after(&edited.metadata))
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Write {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    what: Written,
}

impl Write {
    /// A create. `stored` is from the server's answer.
    pub fn created(api_version: &str, kind: &str, stored: &ObjectMeta) -> Self {
        let version = stored.resource_version.clone().unwrap_or_default();
        Self::new(api_version, kind, stored, Written::Created { version })
    }

    /// An update, a patch or an apply. `stored` is from the server's answer.
    pub fn updated(api_version: &str, kind: &str, stored: &ObjectMeta) -> Self {
        let version = stored.resource_version.clone().unwrap_or_default();
        Self::new(api_version, kind, stored, Written::Updated { version, previous: None })
    }

    /// A delete of this object.
    pub fn deleted(api_version: &str, kind: &str, object: &ObjectMeta) -> Self {
        Self::new(api_version, kind, object, Written::Deleted { uid: object.uid.clone() })
    }

    /// Says that an update followed exactly this state, which `ignoreOwnWrites` needs to know.
    ///
    /// That is true only if the request had the state's resourceVersion, as a replace does and a plain patch does not.
    #[must_use]
    pub fn after(mut self, sent: &ObjectMeta) -> Self {
        if let Written::Updated { previous, .. } = &mut self.what {
            previous.clone_from(&sent.resource_version);
        }
        self
    }

    fn new(api_version: &str, kind: &str, object: &ObjectMeta, what: Written) -> Self {
        let (namespace, name) = (object.namespace.clone(), object.name.clone().unwrap_or_default());
        Self { api_version: api_version.into(), kind: kind.into(), namespace, name, what }
    }

    pub(super) fn checked(self) -> Result<reads::Write, WriteError> {
        reads::Write::new(&self.api_version, &self.kind, Key::new(self.namespace.as_deref(), &self.name)?, self.what)
    }
}
