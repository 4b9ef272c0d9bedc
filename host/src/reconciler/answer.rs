//! What every kind of reconciler is asked, and what comes back.

use kube_rewire_core::controller::apply::Desired;
use kube_rewire_core::object::Object;
use kube_rewire_core::reads::protocol::Reply;

use super::outcome::{Action, Error};
use super::payload::Payload;

pub struct Question<'a> {
    pub payload: Payload<'a>,
    /// The key's object, unless it is gone or is being deleted.
    pub parent: Option<&'a Object>,
    /// Whether the controller has `children`, so that a reply may be large.
    pub has_children: bool,
    /// Whether nothing will be written for the answer.
    pub is_dry_run: bool,
}

#[derive(Default)]
pub struct Answer {
    pub action: Action,
    pub desired: Desired,
    /// Whether something that a component read has changed since.
    pub is_outdated: bool,
}

impl Answer {
    pub fn of(reply: Reply) -> Result<Self, Error> {
        let Reply { requeue_after, error, is_terminal, children, status, .. } = reply;
        let action = requeue_after.map_or(Action::Done, Action::RequeueAfter);
        match error {
            Some(error) if is_terminal => Err(Error::terminal(error)),
            Some(error) => Err(error.into()),
            None => Ok(Self { action, desired: Desired { children, status }, is_outdated: false }),
        }
    }

    /// Refuses an answer that says what should exist, if a read behind it met a cache that had not synced.
    pub fn unless_unsynced(self, met_unsynced_cache: bool) -> Result<Self, Error> {
        if met_unsynced_cache && (self.desired.children.is_some() || self.desired.status.is_some()) {
            return Err("nothing is written, because the reconciler read a cache that had not synced".into());
        }
        Ok(self)
    }
}
