//! A reconciler that replies with its parent's `spec.reply`.

use std::collections::BTreeMap;

use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::{Value, json};

/// Each setting makes another version of it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Echo {
    /// The name of a parent to fail on.
    fail_on: Option<String>,
    /// The value of the children's label `version`.
    label: Option<String>,
    /// What is added to each child's name.
    rename: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    reply: Reply,
    trap: bool,
    /// For each member of the status, the kind, the name and the path to read it from.
    reads: BTreeMap<String, (String, String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    children: Option<Vec<Value>>,
    status: Option<Value>,
}

impl Reconciler for Echo {
    fn reconcile(&self, parent: &Object, context: &Context) -> Result<Desired, Failure> {
        let Spec { reply: Reply { children, mut status }, trap, reads } = parent.field("/spec")?.unwrap_or_default();
        assert!(!trap, "told to trap");
        if self.fail_on == Some(parent.name()) {
            return Err(Failure::new("told to fail"));
        }
        for (member, (kind, name, path)) in reads {
            if let Some(object) = context.get("v1", &kind, parent.namespace().as_deref(), &name)? {
                status.get_or_insert(json!({}))[member] = object.field(&path)?.unwrap_or_default();
            }
        }
        let mut desired = Desired::new();
        if let Some(children) = children {
            desired = desired.children(children.into_iter().map(|child| self.edit(child)));
        }
        Ok(status.into_iter().fold(desired, Desired::status))
    }
}

impl Echo {
    fn edit(&self, mut child: Value) -> Value {
        let metadata = &mut child["metadata"];
        metadata["name"] = format!("{}{}", metadata["name"].as_str().unwrap_or_default(), self.rename).into();
        if let Some(label) = &self.label {
            metadata["labels"]["version"] = label.as_str().into();
        }
        child
    }
}

kube_rewire_sdk::export!(reconciler: Echo);
