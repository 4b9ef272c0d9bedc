//! The host's four HTTP servers: probes, metrics, the admin API with its page, and the cache's endpoint.

pub mod api;
mod audit;
mod body;
pub mod cache;
mod connections;
mod dump;
mod explain;
mod guard;
mod hold;
mod listen;
mod metrics;
mod paging;
mod refusal;
mod routes;
mod status;
mod web;

use std::path::PathBuf;
use std::sync::Arc;

pub use audit::CONFIRM_LIMIT;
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
    pub cache: Option<Address>,
    pub cache_advertise_url: Option<reqwest::Url>,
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
        ("metrics", "metrics", options.metrics.resolve("metrics").await?, metrics::router(cluster.clone())),
        ("admin", "admin", admin, api),
    ];
    let mut running = Vec::new();
    for (name, flag, address, router) in servers {
        if let Some(address) = address {
            running.push(listen::start(name, flag, address, router.with_state(host.clone())).await?);
        }
    }
    let (advertised, runs) = (options.cache_advertise_url.clone(), host.services.open_runs.clone());
    running.push(cache::serve(options.cache.as_ref(), advertised, runs, Some(cluster)).await?);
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
