//! `rewire run`, whose flags a program that embeds the host takes too.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;

use super::flags::{CacheEndpointFlags, ConfigFlags, ElectionFlags, StateFlags};
use crate::error::HostError;
use crate::host::{Host, HostOptions};
use crate::server::{Address, ServerOptions};
use crate::telemetry::logging;

/// The flags of `rewire run`.
#[derive(Clone, Debug, Parser)]
#[command(about = None, long_about = None)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    /// Write what the informers bring to this file, for `rewire replay`
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    record: Option<PathBuf>,
    /// How logs are written to standard error. RUST_LOG sets their level
    #[arg(long, value_name = "FORMAT", default_value = "text", env = "REWIRE_LOG_FORMAT", help_heading = "Output")]
    log_format: LogFormat,
    #[command(flatten)]
    servers: ServerFlags,
    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    state: StateFlags,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Servers (HOST:PORT, :PORT for every address, or 0 for off)")]
struct ServerFlags {
    /// Serves /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    metrics_bind_address: Address,
    /// Serves /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    health_probe_bind_address: Address,
    /// Serves the admin API and the web page. Off loopback it needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8082")]
    admin_bind_address: Address,
    /// A file with the bearer token that the admin API asks for [default: $REWIRE_ADMIN_TOKEN]
    #[arg(long, value_name = "FILE", env = "REWIRE_ADMIN_TOKEN_FILE")]
    admin_token_file: Option<PathBuf>,
    #[command(flatten)]
    endpoint: CacheEndpointFlags,
}

impl Args {
    pub fn options(self) -> HostOptions {
        HostOptions {
            loader: self.config.loader(),
            record: self.record,
            log_format: match self.log_format {
                LogFormat::Text => logging::Format::Text,
                LogFormat::Json => logging::Format::Json,
            },
            servers: ServerOptions {
                metrics: self.servers.metrics_bind_address,
                health_probe: self.servers.health_probe_bind_address,
                admin: self.servers.admin_bind_address,
                admin_token_file: self.servers.admin_token_file,
                cache: self.servers.endpoint.cache_bind_address,
                cache_advertise_url: self.servers.endpoint.cache_advertise_url,
            },
            election: self.election.options(),
            state: self.state.options(),
        }
    }
}

impl Host {
    /// A host that leaves the process alone: it takes no signal, installs no logger, and opens no port but that of
    /// the cache's endpoint, if an HTTP reconciler has `cache: true`.
    ///
    /// `config` is a file or a `configmap://`. The cluster is that of `KUBECONFIG`, the default file, or the pod.
    pub fn new(config: impl Into<PathBuf>) -> Self {
        let off = ["metrics", "health-probe", "admin"].map(|server| format!("--{server}-bind-address=0").into());
        let mut flag = OsString::from("--config=");
        flag.push(config.into());
        Self::from_flags(off.into_iter().chain([flag]))
    }

    /// A host with the flags of `rewire run`, and so with its ports. It takes no signal and installs no logger.
    pub fn from_flags(flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let arguments = std::iter::once("rewire".into()).chain(flags.into_iter().map(Into::into));
        Self::with(Args::try_parse_from::<_, OsString>(arguments).map(Args::options).map_err(HostError::input), false)
    }

    /// A host that behaves as `rewire run`: its flags from the process's arguments, its logs and its signals.
    ///
    /// On `--help` or bad usage it prints and exits.
    pub fn from_command_line() -> Self {
        Self::with(Ok(Args::parse().options()), true)
    }
}
