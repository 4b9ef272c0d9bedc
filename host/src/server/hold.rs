//! A held plan, as changes with their diffs.

use kube_rewire_core::journal::ChangeAction;
use kube_rewire_core::object::Key;

use super::api::{DiffLine, HeldChange, HoldQuestion, HoldView};
use super::paging::Page;
use crate::reconciler::apply::{Change, Difference, HeldDelete, HeldPlan};

const USUAL_LIMIT: usize = 100;

pub fn view(controller: String, plan: Option<HeldPlan>, asked: &HoldQuestion) -> HoldView {
    let Some(HeldPlan { hold, deletes, writes }) = plan else {
        return HoldView { controller, hold: None, change_count: 0, more_changes: false, changes: Vec::new() };
    };
    let change_count = deletes.len() + writes.changes.len();
    let change = |index: usize| match index.checked_sub(deletes.len()) {
        None => delete(&deletes[index]),
        Some(index) => write(&writes.changes[index]),
    };
    let changes = Page::new(asked.offset, asked.limit, USUAL_LIMIT).of(0..change_count).map(change).collect();
    HoldView { controller, hold: Some(hold), change_count, more_changes: writes.is_cut, changes }
}

fn delete(HeldDelete { parent, child, object }: &HeldDelete) -> HeldChange {
    HeldChange {
        parent: parent.as_ref().map(Key::to_string),
        action: ChangeAction::Delete,
        object: child.clone(),
        why: "the reply no longer has it".into(),
        diff: object.iter().flat_map(Difference::lost_with).map(line).collect(),
    }
}

fn write((parent, change): &(Key, Change)) -> HeldChange {
    HeldChange {
        parent: Some(parent.to_string()),
        action: change.action,
        object: change.object.clone(),
        why: change.why.clone(),
        diff: Difference::written_by(change).into_iter().map(line).collect(),
    }
}

fn line(difference: Difference) -> DiffLine {
    let [before, after] = difference.texts();
    DiffLine { path: difference.path, before, after }
}
