//! `/metrics`, in Prometheus' text format.
//!
//! There is no registry. Each scrape reads the counts that the host keeps anyway, from what runs at that moment, so the
//! series of a replaced plugin or a removed watch go with it.

mod familiar;
mod own;
mod page;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::{StatusCode, header};
use page::Page;
use tokio::sync::Semaphore;

use crate::runtime::Runtime;

pub fn router() -> Router<Arc<Runtime>> {
    Router::new().route("/metrics", get(scrape))
}

async fn scrape(State(runtime): State<Arc<Runtime>>) -> Response {
    // A scrape walks each queue under its lock, so further ones wait their turn.
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let text = tokio::task::spawn_blocking(move || {
        let (_turn, mut page) = (turn, Page::default());
        familiar::write(&mut page, &runtime);
        own::write(&mut page, &runtime);
        page.into_text().map(familiar::with_go_bounds)
    });
    match text.await.map_err(|error| error.to_string()).flatten() {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error).into_response(),
    }
}
