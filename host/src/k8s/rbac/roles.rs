//! Turns the needed permissions into manifests: a ClusterRole, a Role in each namespace, and their bindings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::rule::{Need, Rule};

const API_GROUP: &str = "rbac.authorization.k8s.io";

/// A ServiceAccount.
pub struct Account {
    pub namespace: String,
    pub name: String,
}

/// The roles and their bindings. The host's are named `name`, and those of an account that it writes as begin with that.
pub fn roles(needs: &[Need], name: &str, host: &Account) -> Vec<Value> {
    let mut by_account = BTreeMap::<_, BTreeSet<&Rule>>::new();
    for Need { rule, account, .. } in needs {
        by_account.entry(account.as_ref().map(|account| (&account.namespace, &account.name))).or_default().insert(rule);
    }
    let of_one = |(account, rules): (Option<(&String, &String)>, _)| match account {
        None => roles_of(&rules, name, host),
        Some((namespace, own)) => roles_of(
            &rules,
            &format!("{name}-as-{namespace}-{own}"),
            &Account { namespace: namespace.clone(), name: own.clone() },
        ),
    };
    by_account.into_iter().flat_map(of_one).collect()
}

/// A rule that another one covers is left out.
fn roles_of(rules: &BTreeSet<&Rule>, name: &str, account: &Account) -> Vec<Value> {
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
