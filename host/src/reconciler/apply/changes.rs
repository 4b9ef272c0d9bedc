//! What was done for a reply, or would be. The journal, the log and `rewire plan` all print this.

use kube_rewire_core::controller::apply::ObjectId;
use kube_rewire_core::journal::{ChangeAction, ChangeNote};
use kube_rewire_core::object::Object;
use kube_rewire_core::text;

/// The most changes of one run that the journal keeps.
const MAX_NOTES: usize = 20;

pub struct Change {
    pub action: ChangeAction,
    pub api_version: String,
    pub object: ObjectId,
    pub why: String,
    /// The object's states, where they are known.
    pub before: Option<Object>,
    pub after: Option<Object>,
}

#[derive(Default)]
pub struct Report {
    pub changes: Vec<Change>,
    /// Whether the key must run once more, because what the reconciler saw is out of date.
    pub runs_again: bool,
}

impl Change {
    pub(super) fn of(action: ChangeAction, object: &Object, why: impl Into<String>) -> Self {
        let (api_version, before) = (object.api_version().into(), Some(object.clone()));
        Self { action, api_version, object: ObjectId::of(object), why: why.into(), before, after: None }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.action, ChangeAction::Conflict | ChangeAction::Error)
    }
}

impl Report {
    /// Failures come first.
    pub fn notes(&self) -> Vec<ChangeNote> {
        let those = |is_failure| self.changes.iter().filter(move |change| change.is_failure() == is_failure);
        let note = |it: &Change| ChangeNote {
            action: it.action,
            object: text::message(&it.object.to_string()),
            why: text::message(&it.why),
        };
        those(true).chain(those(false)).take(MAX_NOTES).map(note).collect()
    }

    /// The first failure, and how many more there are.
    pub(super) fn failure(&self, parent: &Object) -> Option<String> {
        let mut failures = self.changes.iter().filter(|change| change.is_failure());
        let Change { action, object, why, .. } = failures.next()?;
        let more = match failures.count() {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        Some(match action {
            ChangeAction::Conflict => format!("{} wants {object}, but {why}{more}", ObjectId::of(parent)),
            _ => format!("{object}: {why}{more}"),
        })
    }
}
