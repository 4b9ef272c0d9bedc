//! The flags that several commands share. Each group turns into the plain options of the module that uses it.

use std::path::PathBuf;
use std::time::Duration;

use kube_rewire_core::object::duration;
use kube_rewire_core::queue::Shard;
use kube_rewire_core::time::YEAR;
use kube_rewire_sandbox::{Compiler, DiskCache, Sandbox};
use reqwest::Url;

use crate::error::HostError;
use crate::k8s::ClusterOptions;
use crate::k8s::election::ElectionOptions;
use crate::k8s::rbac::RbacOptions;
use crate::k8s::state::StateOptions;
use crate::net;
use crate::server::Address;
use crate::sources::Loader;
use crate::sources::oci::RegistryOptions;

/// The error of a function that parses a flag's value. clap only prints it.
pub type BadValue = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Debug, clap::Args)]
pub struct ConfigFlags {
    /// The configuration: a file, or configmap://NAMESPACE/NAME/KEY
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
    #[command(flatten)]
    compile: CompileFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    registry: RegistryFlags,
}

impl ConfigFlags {
    pub fn loader(&self) -> Loader {
        Loader {
            config: self.config.clone(),
            cache_dir: self.compile.cache_dir.clone(),
            compiler: self.compile.compiler(),
            cluster: self.cluster.options(),
            registry: self.registry.options(),
        }
    }
}

/// How plugins are compiled, and where their code is kept.
#[derive(Clone, Debug, clap::Args)]
pub struct CompileFlags {
    /// Where compiled plugins are kept [default: $XDG_CACHE_HOME/rewire, else ~/.cache/rewire]
    #[arg(long, value_name = "FOLDER", env = "REWIRE_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// How long compiling one plugin may take
    #[arg(long, value_name = "DURATION", env = "REWIRE_COMPILE_TIME_LIMIT", default_value = "5m")]
    #[arg(value_parser = positive)]
    compile_time_limit: Duration,
    /// How much memory the process that compiles a plugin may take
    #[arg(long, value_name = "SIZE", env = "REWIRE_COMPILE_MEMORY_LIMIT", default_value = "1536Mi")]
    #[arg(value_parser = crate::config::size)]
    compile_memory_limit: usize,
}

impl CompileFlags {
    pub fn disk(&self) -> DiskCache {
        DiskCache::open(self.cache_dir.clone())
    }

    pub fn sandbox(&self) -> Result<Sandbox, HostError> {
        Sandbox::new(self.disk(), self.compiler()).map_err(HostError::failure)
    }

    fn compiler(&self) -> Compiler {
        Compiler::Child { time: self.compile_time_limit, memory: self.compile_memory_limit as u64 }
    }
}

/// How to reach the cluster.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The deadline of each request but a watch
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = positive)]
    request_timeout: Duration,
    /// How long a watch lasts before it is renewed, and so how long a silent connection can go unnoticed
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = positive)]
    watch_timeout: Duration,
    /// How much JSON each informer keeps plain. Beyond that, it compresses the objects that are not in use
    #[arg(long, value_name = "SIZE", env = "REWIRE_COMPRESS_ABOVE", default_value = "32Mi")]
    #[arg(value_parser = crate::config::size)]
    compress_above: usize,
}

impl ClusterFlags {
    pub fn options(&self) -> ClusterOptions {
        let Self { kubeconfig, context, request_timeout, watch_timeout, compress_above } = self.clone();
        ClusterOptions { kubeconfig, context, request_timeout, watch_timeout, compress_above }
    }
}

/// Where HTTP reconcilers read the caches.
#[derive(Clone, Debug, clap::Args)]
pub struct CacheEndpointFlags {
    /// Serves the caches to reconcilers that have `cache: true` [default: a free port on loopback, once one runs]
    #[arg(long, value_name = "ADDRESS")]
    pub cache_bind_address: Option<Address>,
    /// The URL at which reconcilers reach that address, if they are not on this machine or in this pod
    #[arg(long, value_name = "URL", requires = "cache_bind_address", value_parser = url)]
    pub cache_advertise_url: Option<reqwest::Url>,
}

/// How to reach OCI registries.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Registries (credentials are read from $DOCKER_CONFIG/config.json, else ~/.docker)")]
pub struct RegistryFlags {
    /// A PEM file of authorities to trust for registries, beside the system's
    #[arg(long, value_name = "FILE", env = "REWIRE_REGISTRY_CA_FILE", value_parser = ca_file)]
    registry_ca_file: Option<PathBuf>,
    /// Registries to reach without TLS, as references spell them, separated by commas
    #[arg(long, value_name = "HOST[:PORT]", env = "REWIRE_REGISTRY_PLAIN_HTTP", value_delimiter = ',', value_parser = host)]
    registry_plain_http: Vec<String>,
    /// The deadline of each request to a registry. A component's transfer gets ten times as long
    #[arg(long, value_name = "DURATION", env = "REWIRE_REGISTRY_TIMEOUT", default_value = "30s")]
    #[arg(value_parser = positive)]
    registry_timeout: Duration,
}

impl RegistryFlags {
    pub fn options(&self) -> RegistryOptions {
        let Self { registry_ca_file, registry_plain_http, registry_timeout } = self.clone();
        RegistryOptions { ca_file: registry_ca_file, plain_http: registry_plain_http, timeout: registry_timeout }
    }
}

/// How replicas share the work.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Replicas")]
pub struct ElectionFlags {
    /// Reconcile only while this host holds a Lease
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(action = clap::ArgAction::Set, default_value_t = false, default_missing_value = "true")]
    leader_elect: bool,
    /// The Lease's name. A shard adds -shard-I to it
    #[arg(long, value_name = "NAME", default_value = "rewire", value_parser = object_name)]
    leader_election_id: String,
    /// The Lease's namespace [default: $POD_NAMESPACE, then that of the pod or of the kubeconfig's context]
    #[arg(long, value_name = "NAMESPACE", value_parser = crate::config::namespace)]
    leader_election_namespace: Option<String>,
    /// How long standbys wait for a Lease that is not renewed
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = positive)]
    leader_elect_lease_duration: Duration,
    /// How long after its last renewal a leader stops
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive)]
    leader_elect_renew_deadline: Duration,
    /// How often a leader renews, and a standby looks
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = positive)]
    leader_elect_retry_period: Duration,
    /// Reconcile only the keys of shard I, counted from 0, of N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

impl ElectionFlags {
    pub fn options(&self) -> ElectionOptions {
        ElectionOptions {
            enabled: self.leader_elect,
            id: self.leader_election_id.clone(),
            namespace: self.leader_election_namespace.clone(),
            lease_duration: self.leader_elect_lease_duration,
            renew_deadline: self.leader_elect_renew_deadline,
            retry_period: self.leader_elect_retry_period,
            shard: self.shard,
        }
    }
}

/// What outlives the process.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "State")]
pub struct StateFlags {
    /// Keep the last accepted configuration and plugins in a ConfigMap, and run them if a start rejects its own
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(action = clap::ArgAction::Set, default_value_t = false, default_missing_value = "true")]
    keep_last_good: bool,
    /// That ConfigMap, in the host's namespace [default: the --leader-election-id, and -state]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    state_configmap: Option<String>,
}

impl StateFlags {
    pub fn options(&self) -> StateOptions {
        StateOptions { keep_last_good: self.keep_last_good, config_map: self.state_configmap.clone() }
    }
}

/// How the host is run, as far as that changes what it needs.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Permissions")]
pub struct RbacFlags {
    /// The namespace of the host's Pod and ServiceAccount, and by default of its Lease
    #[arg(short, long, value_name = "NAMESPACE", env = "POD_NAMESPACE", value_parser = crate::config::namespace)]
    namespace: Option<String>,
    /// Leave out the right to write Kubernetes Events. The host runs without it
    #[arg(long)]
    no_events: bool,
    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    state: StateFlags,
}

impl RbacFlags {
    pub fn options(&self) -> RbacOptions {
        RbacOptions {
            namespace: self.namespace.clone(),
            no_events: self.no_events,
            election: self.election.options(),
            state: self.state.options(),
        }
    }
}

/// A duration that is more than 0, and short enough to be added to any time.
fn positive(text: &str) -> Result<Duration, BadValue> {
    let duration = duration::parse(text)?;
    if duration.is_zero() { Err("it must be more than 0".into()) } else { Ok(duration.min(YEAR)) }
}

pub fn url(text: &str) -> Result<Url, BadValue> {
    let text = if text.starts_with(':') { format!("127.0.0.1{text}") } else { text.to_owned() };
    let url = Url::parse(&if text.contains("://") { text } else { format!("http://{text}") })?;
    if matches!(url.scheme(), "http" | "https") { Ok(url) } else { Err("expected an http or https URL".into()) }
}

fn ca_file(text: &str) -> Result<PathBuf, net::SetupError> {
    net::read_certificates(text.as_ref()).map(|_| text.into())
}

fn host(text: &str) -> Result<String, BadValue> {
    let text = text.trim();
    if text.chars().all(|c| c.is_ascii_alphanumeric() || ".-:".contains(c)) {
        return Ok(text.to_owned());
    }
    Err("write the host and its port alone, as in registry.example:5000".into())
}

pub fn object_name(text: &str) -> Result<String, BadValue> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_label = |part: &str| !part.is_empty() && part.trim_matches('-') == part && part.chars().all(is_allowed);
    // Kubernetes allows 253, and a shard's suffix needs room.
    if text.len() <= 240 && text.split('.').all(is_label) {
        return Ok(text.to_owned());
    }
    Err("use up to 240 lower-case letters, digits, inner hyphens and dots".into())
}
