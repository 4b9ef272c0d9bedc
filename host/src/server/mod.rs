//! The host's three HTTP servers: probes, metrics, and the admin API with its page.

pub mod api;
mod body;
mod connections;
mod dump;
mod explain;
mod guard;
mod listen;
mod metrics;
mod refusal;
mod routes;
mod status;
mod web;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
pub use guard::read_token;
use http::StatusCode;
use kube_rewire_core::text;
pub use listen::Address;
pub use status::HostView;
use tokio_util::task::AbortOnDropHandle;

use crate::error::HostError;
use crate::k8s::Cluster;

#[derive(Clone, Debug)]
pub struct ServerOptions {
    pub metrics: Address,
    pub health_probe: Address,
    pub admin: Address,
    pub admin_token_file: Option<PathBuf>,
}

/// The servers run for as long as the result is held.
pub async fn serve(
    options: &ServerOptions,
    host: &HostView,
    cluster: Arc<Cluster>,
) -> Result<Vec<AbortOnDropHandle<()>>, HostError> {
    let admin = options.admin.resolve("admin").await?;
    let guard = admin.map(|address| guard::Guard::new(address, options.admin_token_file.clone())).transpose()?;
    let probes = Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready));
    let api = guard.map(|guard| guard.protect(routes::router().merge(web::router()))).unwrap_or_default();
    let servers = [
        ("health", "health-probe", options.health_probe.resolve("health-probe").await?, probes),
        ("metrics", "metrics", options.metrics.resolve("metrics").await?, metrics::router(cluster)),
        ("admin", "admin", admin, api),
    ];
    let mut running = Vec::new();
    for (name, flag, address, router) in servers {
        if let Some(address) = address {
            running.push(listen::start(name, flag, address, router.with_state(host.clone())).await?);
        }
    }
    Ok(running)
}

async fn ready(State(host): State<HostView>) -> (StatusCode, String) {
    match host.waiting_for() {
        reasons if reasons.is_empty() => (StatusCode::OK, "ok\n".into()),
        reasons => {
            (StatusCode::SERVICE_UNAVAILABLE, reasons.iter().map(|why| format!("{}\n", text::plain(why))).collect())
        }
    }
}
