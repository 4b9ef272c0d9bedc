//! `/metrics`, in Prometheus' text format.
//!
//! There is no registry. Each scrape reads the counts that the host keeps anyway, from what runs at that moment, so the
//! series of a replaced plugin or a removed watch go with it.

mod controller_runtime;
mod rewire;
mod scrape;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::{StatusCode, header};
use scrape::Scrape;
use tokio::sync::Semaphore;

use super::HostView;
use crate::k8s::Cluster;

pub fn router(cluster: Arc<Cluster>) -> Router<HostView> {
    Router::new().route("/metrics", get(move |State(host)| answer(host, cluster.clone())))
}

async fn answer(host: HostView, cluster: Arc<Cluster>) -> Response {
    // A scrape walks each queue under its lock, so further ones wait their turn.
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let text = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let mut scrape = Scrape::default();
        controller_runtime::write(&mut scrape, &host, &cluster);
        rewire::write(&mut scrape, &host);
        scrape.into_text().map(controller_runtime::with_go_bounds)
    });
    match text.await.unwrap_or_else(|error| Err(std::io::Error::from(error).into())) {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
