//! One object to apply, and what it takes to get there from the state that it has.

use std::sync::Arc;

use serde_json::Value;

use super::compare::{applied_part, decode, hash};
use super::mark::{self, Mark, ObjectId};
use super::settled::{Applied, Settled};
use crate::cache::Cache;
use crate::object::{Key, Object};

/// A child, or the parent's status.
pub struct Step {
    pub id: ObjectId,
    pub key: Key,
    pub api_version: String,
    /// The cache of its kind.
    pub cache: Arc<Cache>,
    pub body: Value,
    /// The state that the verdict is about.
    pub existing: Option<Object>,
    /// Whether `existing` has every field, in the version of `body`.
    pub is_whole: bool,
    pub verdict: Verdict,
    /// The mark that it is to have. A status has none.
    pub(super) mark: Option<Mark>,
    pub(super) adopt: bool,
    pub(super) last: Option<Applied>,
}

#[derive(Debug)]
pub enum Verdict {
    /// An apply would change nothing.
    Unchanged,
    Create,
    Update(Why),
    /// Only a dry run can tell. If that differs, this is why.
    Unsure(Why),
    /// It is on its way out. A child can be made again once it has gone.
    Deleting,
    Conflict(Conflict),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    ReplyChanged,
    Drifted,
    Differs,
    Adopted,
}

impl Why {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ReplyChanged => "the reply changed",
            Self::Drifted => "somebody changed a field that was applied",
            Self::Differs => "it differed from the reply",
            Self::Adopted => "it had no controller, and `adopt` is on",
        }
    }
}

/// Whose object it is, if not this parent's.
#[derive(Debug, thiserror::Error)]
pub enum Conflict {
    #[error("it is a child of {} under the controller {:?}", .0.parent, .0.controller)]
    OtherParent(Box<Mark>),
    #[error("it was the child of an earlier {0}; delete it, or set `adopt: true`")]
    EarlierParent(ObjectId),
    #[error("its controller is the {kind} {name}")]
    OtherOwner { kind: String, name: String },
    #[error("it does not have this parent's mark; delete it, or set `adopt: true`")]
    Unmarked,
}

impl Step {
    /// Sets the verdict, for the object in this state.
    pub fn judge(&mut self, existing: Option<Object>, is_whole: bool) {
        self.verdict = match &existing {
            Some(parent)
                if self.is_status() && (parent.deleting() || self.body["metadata"]["uid"] != *parent.uid()) =>
            {
                Verdict::Deleting
            }
            Some(existing) => self.verdict_on(existing, is_whole),
            None if self.is_status() => Verdict::Deleting,
            None => Verdict::Create,
        };
        self.existing = existing;
        self.is_whole = is_whole;
    }

    pub fn is_status(&self) -> bool {
        self.mark.is_none()
    }

    /// Notes that an apply would change nothing in `object`, which is whole.
    pub fn settle(&self, object: &Object, settled: &mut Settled) {
        let (body, version) = (hash(&self.body), object.resource_version().into());
        let known = self.last.clone().filter(|last| last.body == body && last.version == version);
        let applied =
            known.unwrap_or_else(|| Applied { body, part: hash(applied_part(&decode(object), &self.body)), version });
        settled.objects.insert(self.id.clone(), applied);
    }

    fn verdict_on(&self, existing: &Object, is_whole: bool) -> Verdict {
        if let Some(wanted) = &self.mark {
            let present = Mark::of(existing);
            let is_ours =
                |mark: &Mark| mark.names(&wanted.controller, &wanted.parent) && mark.parent_uid == wanted.parent_uid;
            if !present.as_ref().is_some_and(is_ours) {
                return self
                    .conflict(existing, present, wanted)
                    .map_or(Verdict::Update(Why::Adopted), Verdict::Conflict);
            } else if existing.deleting() {
                return Verdict::Deleting;
            }
        }
        let last = self.last.as_ref().map(|last| (last, last.body == hash(&self.body)));
        if last.is_some_and(|(last, is_same_reply)| is_same_reply && *last.version == existing.resource_version()) {
            return Verdict::Unchanged;
        }
        let part = is_whole.then(|| applied_part(&decode(existing), &self.body));
        match last {
            _ if part.as_ref() == Some(&self.body) => Verdict::Unchanged,
            Some((last, true)) if part.is_some_and(|part| hash(part) == last.part) => Verdict::Unchanged,
            Some((_, true)) => Verdict::Unsure(Why::Drifted),
            Some((_, false)) => Verdict::Update(Why::ReplyChanged),
            None => Verdict::Unsure(Why::Differs),
        }
    }

    /// Why an object without this parent's mark may not be taken over.
    fn conflict(&self, existing: &Object, present: Option<Mark>, wanted: &Mark) -> Option<Conflict> {
        let metadata = mark::metadata(existing);
        let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        let is_parent = |owner: &Value| owner["kind"] == *wanted.parent.kind && owner["uid"] == *wanted.parent_uid;
        let other_owner = owners.find(|owner| owner["controller"] == true && !is_parent(owner));
        let text = |value: &Value| crate::text::message(value.as_str().unwrap_or_default());
        match (present, other_owner) {
            (Some(mark), _) if !mark.names(&wanted.controller, &wanted.parent) => {
                Some(Conflict::OtherParent(mark.into()))
            }
            // A restored backup still names the parent's old uid.
            (Some(mark), owner) if owner.is_none_or(|owner| owner["uid"] == *mark.parent_uid) => {
                (!self.adopt || existing.deleting()).then_some(Conflict::EarlierParent(mark.parent))
            }
            (_, Some(owner)) => Some(Conflict::OtherOwner { kind: text(&owner["kind"]), name: text(&owner["name"]) }),
            _ => (!self.adopt || existing.deleting()).then_some(Conflict::Unmarked),
        }
    }
}
