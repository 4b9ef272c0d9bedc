//! Loads a configuration once, for the commands that run no informer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use kube_rewire_core::cache::Cache;
use kube_rewire_core::object::Resource;
use kube_rewire_sandbox::{Compiler, DiskCache, Sandbox};

use super::oci::RegistryOptions;
use super::{ControllerSpec, Fetched, Inputs, Sources, Unready, build, warn_of_wrong_kinds};
use crate::config;
use crate::config::{Config, Origin, Problems, Source};
use crate::error::HostError;
use crate::k8s::{Cluster, ClusterOptions, ConnectError};

/// Where a configuration is, and how to reach its sources.
#[derive(Clone, Debug)]
pub struct Loader {
    /// A file, or `configmap://NAMESPACE/NAME/KEY`.
    pub config: PathBuf,
    /// Where compiled plugins are kept.
    pub cache_dir: Option<PathBuf>,
    pub compiler: Compiler,
    pub cluster: ClusterOptions,
    pub registry: RegistryOptions,
}

/// A configuration whose plugins are ready, over caches that nothing fills.
pub struct Loaded {
    pub config: Arc<Config>,
    pub specs: Vec<ControllerSpec>,
}

pub type Mistakes = (Problems, Option<Arc<Config>>);

impl Loader {
    pub fn origin(&self) -> Result<Origin, HostError> {
        Origin::parse(self.config.clone()).map_err(HostError::input)
    }

    pub fn sandbox(&self) -> Result<Sandbox, HostError> {
        Sandbox::new(DiskCache::open(self.cache_dir.clone()), self.compiler).map_err(HostError::failure)
    }

    pub fn disk(&self) -> DiskCache {
        DiskCache::open(self.cache_dir.clone())
    }

    pub fn sources(&self, cluster: Result<Arc<Cluster>, ConnectError>) -> Sources {
        Sources::new(cluster, self.registry.clone(), self.disk())
    }

    /// Reads the configuration and fetches its plugins, once. It blocks, and needs a tokio runtime to be entered.
    pub fn gather(&self) -> Result<(Origin, Inputs), HostError> {
        let origin = self.origin()?;
        let mut sources = self.sources(Err(ConnectError::NotTried));
        // Credentials are read only where a source needs them: that can run a program, or ask for a password.
        let first = Inputs::gather(&mut sources, &origin, None);
        let in_cluster = first.plugins.values().any(|(plugin, _)| matches!(plugin.source, Source::ConfigMap(_)));
        if in_cluster || matches!(origin, Origin::ConfigMap(_)) {
            sources.set_cluster(tokio::runtime::Handle::current().block_on(Cluster::connect(self.cluster.clone())));
        }
        let inputs = Inputs::gather_once(&mut sources, &origin, &first);
        Ok((origin, inputs))
    }

    /// The configuration alone. No plugin is fetched, so none has to be within reach.
    pub fn text_only(&self) -> Result<Arc<Config>, HostError> {
        let origin = self.origin()?;
        let mut sources = self.sources(Err(ConnectError::NotTried));
        if matches!(origin, Origin::ConfigMap(_)) {
            sources.set_cluster(tokio::runtime::Handle::current().block_on(Cluster::connect(self.cluster.clone())));
        }
        loop {
            match sources.config(&origin) {
                Fetched::Ready(blob) => {
                    return config::parse(&blob.bytes, &origin).map(Arc::new).map_err(HostError::input);
                }
                Fetched::Invalid(why) => return Err(HostError::input(why)),
                Fetched::Unavailable(why) => return Err(HostError::failure(why)),
                Fetched::Pending => std::thread::sleep(std::time::Duration::from_millis(20)),
            }
        }
    }

    /// As [`Self::gather`], and then compiles and configures every plugin.
    pub fn load(&self) -> Result<Loaded, HostError> {
        let (origin, inputs) = self.gather()?;
        // One sandbox for both steps, so that each plugin is loaded once.
        let sandbox = self.sandbox()?;
        let loaded =
            self.examine_in(&sandbox, &origin, &inputs)?.map_err(|(problems, _)| HostError::input(problems))?;
        warn_of_wrong_kinds(&loaded.config, &inputs, &sandbox);
        Ok(loaded)
    }

    /// Gives all mistakes at once, those of the text and those of its plugins, and the configuration if its text is sound.
    pub fn examine(&self, origin: &Origin, inputs: &Inputs) -> Result<Result<Loaded, Mistakes>, HostError> {
        self.examine_in(&self.sandbox()?, origin, inputs)
    }

    fn examine_in(
        &self,
        sandbox: &Sandbox,
        origin: &Origin,
        inputs: &Inputs,
    ) -> Result<Result<Loaded, Mistakes>, HostError> {
        let mut problems = match inputs.config(origin) {
            Ok(config) => {
                let built = Self::build(sandbox, &config, inputs).map(|specs| Loaded { config: config.clone(), specs });
                return Ok(built.map_err(|problems| (problems, Some(config))));
            }
            Err(Unready::Invalid(Problems(problems))) => problems,
            Err(unready) => return Err(unready.into_error()),
        };
        if let Some((rest, inputs)) = inputs.salvage(&mut self.sources(Err(ConnectError::NotTried)), origin) {
            problems.extend(Self::build(sandbox, &rest, &inputs).err().into_iter().flat_map(|Problems(more)| more));
            problems.sort();
        }
        Ok(Err((Problems(problems), None)))
    }

    fn build(sandbox: &Sandbox, config: &Config, inputs: &Inputs) -> Result<Vec<ControllerSpec>, Problems> {
        let mut caches = HashMap::new();
        let mut shared = |resource: &Resource| {
            caches.entry(resource.clone()).or_insert_with(|| Cache::new(resource.clone(), Default::default())).clone()
        };
        let mut cache = |resource: &Resource| {
            let cache = shared(resource);
            resource.selected_namespaces().iter().for_each(|namespaces| cache.select_by(&shared(namespaces)));
            cache
        };
        build(config, inputs, sandbox, &|| false, &mut cache, &|_| Arc::default())
    }

    /// What is wrong with a local configuration. A host that cannot start for another reason tells of that first.
    pub async fn local_mistakes(&self) -> Option<HostError> {
        let (options, origin) = (self.clone(), self.origin().ok()?);
        let check = move || {
            let inputs = Inputs::gather(&mut options.sources(Err(ConnectError::NotTried)), &origin, None);
            let is_local = inputs.plugins.values().all(|(plugin, _)| plugin.source.is_local());
            match inputs.config(&origin) {
                Err(Unready::Invalid(problems)) if matches!(origin, Origin::File(_)) => Some(problems),
                Ok(config) if is_local => Self::build(&options.sandbox().ok()?, &config, &inputs).err(),
                _ => None,
            }
        };
        tokio::task::spawn_blocking(check).await.ok()?.map(HostError::input)
    }
}

impl Unready {
    pub fn into_error(self) -> HostError {
        match self {
            Self::Pending(source) => HostError::failure(format!("{source} has not answered")),
            Self::Unavailable(why) => HostError::failure(why),
            Self::Invalid(problems) => HostError::input(problems),
        }
    }
}
