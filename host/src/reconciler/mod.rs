//! What a key is handed to: a line on standard output, an HTTP service, or a function in the program.

mod context;
mod http;
mod log;
mod open_runs;
mod outcome;
mod payload;
mod reader;
mod request;
mod write;

use std::sync::Arc;

pub use context::{Context, ReadError, Search};
use futures::future::BoxFuture;
pub(crate) use open_runs::{OpenRun, OpenRuns};
pub use outcome::{Action, Error};
pub(crate) use payload::Payload;
pub(crate) use reader::Reader;
pub use request::{Cause, Observed, Request};
pub use write::Write;

use crate::config;

#[derive(Clone)]
pub(crate) enum Reconciler {
    Log,
    Http(Arc<http::Endpoint>),
    Function(Arc<Function>),
}

type Function = dyn Fn(Request, Context) -> BoxFuture<'static, Result<Action, Error>> + Send + Sync;

impl Reconciler {
    pub(crate) async fn call(&self, payload: Payload<'_>, context: &Context) -> Result<Action, Error> {
        match self {
            Self::Log => log::print(&payload, context).await,
            // This future is large. Unboxed, it would add its size to every worker's future.
            Self::Http(endpoint) => Box::pin(endpoint.post(payload, context)).await,
            Self::Function(reconcile) => reconcile(Request::new(payload), context.clone()).await,
        }
    }
}

/// The reconciler that a configuration describes. It reads the files that it names.
pub(crate) fn configured(
    config: &config::Reconciler,
    open_runs: &Arc<OpenRuns>,
) -> Result<Reconciler, crate::net::SetupError> {
    Ok(match config {
        config::Reconciler::Log => Reconciler::Log,
        config::Reconciler::Http(config) => Reconciler::Http(Arc::new(http::Endpoint::new(config.clone(), open_runs)?)),
    })
}
