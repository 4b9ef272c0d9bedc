//! The host's three HTTP servers: probes, metrics, and the admin API with its page.

mod guard;
mod page;
mod routes;
mod server;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
pub use guard::read_token;
use http::StatusCode;
use server::Address;
use tokio_util::task::AbortOnDropHandle;

use crate::error::HostError;
use crate::runtime::Runtime;
use crate::{metrics, text};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Servers (HOST:PORT, :PORT for every address, or 0 for off)")]
pub struct ServerOptions {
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
}

/// The servers run for as long as the result is held.
pub async fn serve(options: &ServerOptions, runtime: &Arc<Runtime>) -> Result<Vec<AbortOnDropHandle<()>>, HostError> {
    let admin = options.admin_bind_address.resolve("admin").await?;
    let guard = admin.map(|address| guard::Guard::new(address, options.admin_token_file.clone())).transpose()?;
    let probes = Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready));
    let servers = [
        ("health", "health-probe", options.health_probe_bind_address.resolve("health-probe").await?, probes),
        ("metrics", "metrics", options.metrics_bind_address.resolve("metrics").await?, metrics::router()),
        (
            "admin",
            "admin",
            admin,
            guard.map(|guard| guard.protect(routes::router().merge(page::router()))).unwrap_or_default(),
        ),
    ];
    let mut running = Vec::new();
    for (name, flag, address, router) in servers {
        if let Some(address) = address {
            running.push(server::start(name, flag, address, router.with_state(runtime.clone())).await?);
        }
    }
    Ok(running)
}

async fn ready(State(runtime): State<Arc<Runtime>>) -> (StatusCode, String) {
    match runtime.waiting_for() {
        reasons if reasons.is_empty() => (StatusCode::OK, "ok\n".into()),
        reasons => {
            (StatusCode::SERVICE_UNAVAILABLE, reasons.iter().map(|why| format!("{}\n", text::plain(why))).collect())
        }
    }
}
