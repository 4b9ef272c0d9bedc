//! All that outlives the host's process, and the requests by which a run reaches it.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::Poll;

use fastrand::Rng;
use serde_json::{Value, json};

use super::bug::Bug;
use super::ledger::{Intent, Ledger};
use super::server::{Answer, ITEM, Refusal, Server};
use crate::controller::apply::Step;
use crate::object::{Key, Object};
use crate::simulation::history::{Checked, History};
use crate::time::Moment;

pub struct Cluster {
    pub rng: Rng,
    pub now: Moment,
    pub history: History,
    pub server: Server,
    pub ledger: Ledger,
    /// The first invariant that a request broke.
    pub verdict: Checked,
    /// What the host's ConfigMap says of the fuse.
    pub held_since: Option<String>,
    pub requests_fail: bool,
    /// The host's requests to write, also those that changed nothing.
    pub writes: usize,
}

/// One run's connection.
pub struct Api {
    pub cluster: Rc<RefCell<Cluster>>,
    pub intent: Intent,
    pub bug: Option<Bug>,
}

/// Lets the world move. A run that is dropped here has been killed.
pub async fn pause() {
    let mut has_paused = false;
    std::future::poll_fn(|_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

impl Cluster {
    fn wrote(&mut self, what: &'static str, intent: &Intent, object: &Object, checked: Checked) {
        self.history.note(what, format_args!("by {}: {}", intent.key, object.text()));
        self.verdict = self.verdict.clone().and(checked);
    }
}

impl Api {
    pub fn note(&self, what: &'static str) {
        self.cluster.borrow_mut().history.note(what, format_args!("{}", self.intent.key));
    }

    /// A forced apply to just the state that `step` was judged on.
    pub async fn apply(&self, step: &Step, is_dry_run: bool) -> Answer<Object> {
        let mut body = step.body.clone();
        match &step.existing {
            Some(existing) => {
                body["metadata"]["resourceVersion"] = existing.resource_version().into();
                body["metadata"]["uid"] = existing.uid().into();
            }
            None if self.bug == Some(Bug::CreateAsUpsert) => {}
            None => body["metadata"]["resourceVersion"] = "1".into(),
        }
        self.send(!is_dry_run, |cluster| {
            let before = cluster.server.get(&step.id.kind, &step.key);
            let after = cluster.server.apply(&step.id.kind, &step.key, body, is_dry_run)?;
            let (what, checked) = match &before {
                _ if is_dry_run => ("dry run", Ok(())),
                _ if step.is_status() => ("status written", Ok(())),
                None => ("child created", cluster.ledger.applied(&self.intent, None, &after)),
                Some(before) => ("child updated", cluster.ledger.applied(&self.intent, Some(before), &after)),
            };
            cluster.wrote(what, &self.intent, &after, checked);
            Ok(after)
        })
        .await
    }

    pub async fn get(&self, kind: &str, key: &Key) -> Answer<Option<Object>> {
        self.send(false, |cluster| Ok(cluster.server.get(kind, key).map(|it| it.object.clone()))).await
    }

    /// The Items that have a label, which is given as `key=value`.
    pub async fn list(&self, label: &str) -> Answer<Vec<Object>> {
        let (key, value) = label.split_once('=').unwrap();
        let has_label = |item: &Object| item.label(key).is_some_and(|it| it == value);
        self.send(false, |cluster| Ok(cluster.server.all(ITEM).map(|it| it.object.clone()).filter(has_label).collect()))
            .await
    }

    /// The host patches an Item only to take its mark off, and a Widget only for its finalizer.
    pub async fn merge_patch(&self, object: &Object, patch: &Value) -> Answer<Object> {
        self.send(true, |cluster| {
            let after = cluster.server.patch(&object.kind(), object.key(), patch)?;
            let (what, checked) = match object.kind() == ITEM {
                true => ("child unmarked", cluster.ledger.removed(&self.intent, &after, false, &cluster.server)),
                false => ("finalizer patched", Ok(())),
            };
            cluster.wrote(what, &self.intent, &after, checked);
            Ok(after)
        })
        .await
    }

    /// Deletes just this state of an Item.
    pub async fn delete(&self, item: &Object) -> Answer<()> {
        let preconditions = match self.bug {
            Some(Bug::DeleteWithoutPreconditions) => json!({}),
            _ => json!({"uid": item.uid(), "resourceVersion": item.resource_version()}),
        };
        self.send(true, |cluster| {
            let before = cluster.server.get(ITEM, item.key()).ok_or(Refusal::NotFound)?;
            cluster.server.delete(ITEM, item.key(), &preconditions)?;
            let checked = cluster.ledger.removed(&self.intent, &before.object, true, &cluster.server);
            cluster.wrote("child deleted", &self.intent, &before.object, checked);
            Ok(())
        })
        .await
    }

    /// The world moves while the request is on its way, and again while the answer is.
    pub async fn send<T>(&self, is_write: bool, request: impl FnOnce(&mut Cluster) -> Answer<T>) -> Answer<T> {
        pause().await;
        let answer = self.serve(is_write, request);
        pause().await;
        answer
    }

    fn serve<T>(&self, is_write: bool, request: impl FnOnce(&mut Cluster) -> Answer<T>) -> Answer<T> {
        let cluster = &mut *self.cluster.borrow_mut();
        cluster.writes += usize::from(is_write);
        let (what, refusal) = match cluster.requests_fail.then(|| cluster.rng.u8(..8)) {
            Some(0) => ("failed request", Refusal::Failed),
            Some(1) => {
                _ = request(cluster);
                ("lost answer", Refusal::Failed)
            }
            _ => match request(cluster) {
                Ok(answer) => return Ok(answer),
                Err(refusal) => ("refused request", refusal),
            },
        };
        cluster.history.note(what, format_args!("of {}: {refusal:?}", self.intent.key));
        Err(refusal)
    }
}
