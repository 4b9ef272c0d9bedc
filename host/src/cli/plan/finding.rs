//! One line of a plan, with its diff.

use kube_rewire_core::journal::ChangeAction;
use kube_rewire_core::object::Key;
use serde::Serialize;

use crate::cli::output::Output;
use crate::reconciler::apply::{Change, Difference};

#[derive(Serialize)]
pub struct Finding<'a> {
    controller: &'a str,
    parent: &'a Key,
    action: ChangeAction,
    object: Named<'a>,
    why: &'a str,
    diff: Vec<Difference>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Named<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl<'a> Finding<'a> {
    pub fn new(controller: &'a str, parent: &'a Key, change: &'a Change) -> Self {
        let Change { action, api_version, object: id, why, .. } = change;
        let object = Named { api_version, kind: &id.kind, namespace: id.namespace.as_deref(), name: &id.name };
        Self { controller, parent, action: *action, object, why, diff: Difference::written_by(change) }
    }

    pub fn print(&self, out: &mut Output) {
        let Named { kind, namespace, name, .. } = self.object;
        let object = crate::cli::show::key_text(namespace, name);
        out.line(format_args!("{} {kind} {object}, for {}: {}", self.action.as_str(), self.parent, self.why));
        for difference in &self.diff {
            for (sign, text) in ['-', '+'].into_iter().zip(difference.texts()) {
                text.iter().for_each(|text| out.line(format_args!("  {sign} {}: {text}", difference.path)));
            }
        }
    }
}
