//! The kinds of reconciler, and how each is asked.

use std::sync::Arc;

use futures::future::BoxFuture;
use kube_rewire_sandbox::Component;

use super::answer::{Answer, Question};
use super::{Action, Context, Error, OpenRuns, Reader, Request, component, http, log};
use crate::config;

#[derive(Clone)]
pub(crate) enum Reconciler {
    Log,
    Http(Arc<http::Endpoint>),
    Component(Arc<Component>),
    Function(Arc<Function>),
}

type Function = dyn Fn(Request, Context) -> BoxFuture<'static, Result<Action, Error>> + Send + Sync;

impl Reconciler {
    /// Only a live run has a `context`. A plan asks components and HTTP reconcilers, which need none.
    pub(super) async fn ask(
        &self,
        question: Question<'_>,
        reader: &Reader,
        context: Option<&Context>,
    ) -> Result<Answer, Error> {
        let answer = match (self, context) {
            (Self::Component(plugin), _) => return component::ask(plugin, question, reader).await,
            // This future is large. Unboxed, it would add its size to every worker's future.
            (Self::Http(endpoint), _) => Box::pin(endpoint.post(question, reader)).await?,
            (Self::Log, Some(context)) => {
                Answer { action: log::print(&question.payload, context).await?, ..Answer::default() }
            }
            (Self::Function(reconcile), Some(context)) => {
                let action = reconcile(Request::new(question.payload), context.clone()).await?;
                Answer { action, desired: context.take_desired(), is_outdated: false }
            }
            (_, None) => Answer::default(),
        };
        answer.unless_unsynced(reader.session.as_ref().is_some_and(|session| session.met_unsynced_cache()))
    }
}

/// The reconciler that a configuration describes. It reads the files that it names.
pub(crate) fn configured(
    config: &config::Reconciler,
    component: Option<Arc<Component>>,
    open_runs: &Arc<OpenRuns>,
) -> Result<Reconciler, crate::net::SetupError> {
    Ok(match config {
        config::Reconciler::Http(config) => Reconciler::Http(Arc::new(http::Endpoint::new(config.clone(), open_runs)?)),
        _ => component.map_or(Reconciler::Log, Reconciler::Component),
    })
}
