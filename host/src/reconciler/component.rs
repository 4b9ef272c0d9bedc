//! Runs a reconciler that is a WebAssembly component, off the async runtime.

use std::sync::Arc;

use kube_rewire_core::reads::protocol::Reply;
use kube_rewire_core::reads::{Lookups, Read};
use kube_rewire_core::time::Moment;
use kube_rewire_sandbox::{Component, Reconcile};

use super::answer::{Answer, Question};
use super::outcome::Error;
use super::reader::Reader;

/// A component has no side effect, so it is asked only about a parent for which something may be written.
pub async fn ask(component: &Arc<Component>, question: Question<'_>, reader: &Reader) -> Result<Answer, Error> {
    let Some(parent) = question.parent.cloned() else { return Ok(Answer::default()) };
    let (component, reader, is_dry_run) = (component.clone(), reader.clone(), question.is_dry_run);
    let runtime = tokio::runtime::Handle::current();
    let call = move || {
        let starter = reader.clone();
        let prepare = reader
            .reads_any_kind()
            .then(|| Box::new(move |read: &Read| runtime.block_on(Reader::wait_for(&starter.prepare(read)))) as _);
        let lookups = Lookups::new(reader.tracker.clone());
        let (reply, lookups) =
            component.reconcile(Reconcile { parent, unix_ms: Moment::now().unix_ms, lookups, prepare }, is_dry_run);
        let met_unsynced_cache = lookups.met_unsynced_cache();
        let is_outdated = reader.session.is_some_and(|session| lookups.record(&session));
        let reply = reply.map_err(|fault| format!("the reconciler {:?} failed: {fault}", component.config().name))?;
        let reply = Reply::parse(&reply).map_err(Error::of_unreadable_reply)?;
        Ok(Answer { is_outdated, ..Answer::of(reply)?.unless_unsynced(met_unsynced_cache)? })
    };
    tokio::task::spawn_blocking(call).await?
}
