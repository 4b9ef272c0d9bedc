//! Turns the needed permissions into manifests: a ClusterRole, a Role in each namespace, and their bindings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::needs::{Need, Rule};

const API_GROUP: &str = "rbac.authorization.k8s.io";

/// A ServiceAccount.
pub struct Account {
    pub namespace: String,
    pub name: String,
}

/// The roles and their bindings, all named `name`. A rule that another one covers is left out.
pub fn roles(needs: &[Need], name: &str, account: &Account) -> Vec<Value> {
    let rules: BTreeSet<&Rule> = needs.iter().map(|need| &need.rule).collect();
    let mut by_namespace = BTreeMap::<_, Vec<Value>>::new();
    for rule in rules.iter().filter(|rule| !rules.iter().any(|other| other != *rule && other.covers(rule))) {
        let mut entry = json!({"apiGroups": [rule.group], "resources": [rule.resource], "verbs": rule.verbs});
        if !rule.names.is_empty() {
            entry["resourceNames"] = json!(rule.names);
        }
        by_namespace.entry(&rule.namespace).or_default().push(entry);
    }
    let pair = |(namespace, rules): (&Option<String>, Vec<Value>)| {
        let (kind, metadata) = match namespace {
            Some(namespace) => ("Role", json!({"name": name, "namespace": namespace})),
            None => ("ClusterRole", json!({"name": name})),
        };
        let api_version = format!("{API_GROUP}/v1");
        let binding = json!({
            "apiVersion": api_version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": API_GROUP, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}],
        });
        [json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}), binding]
    };
    by_namespace.into_iter().flat_map(pair).collect()
}
