use kube_rewire_sdk::testing::{Host, Reconciled, yaml};

use super::*;

const NAMESPACES: [&str; 5] = [
    "{name: platform, labels: {team: platform}}",
    "{name: shop, labels: {team: shop, stage: production}}",
    "{name: blog, labels: {team: blog}}",
    "{name: old, labels: {team: old}, deletionTimestamp: '2026-01-01T00:00:00Z'}",
    "{name: kube-system, labels: {stage: production}}",
];

/// Reconciles a Secret of `platform` that `edit` has changed.
fn reconcile(edit: impl FnOnce(&mut Value)) -> Result<Reconciled, Failure> {
    let mut host = Host::new().grant("v1", "Namespace");
    for metadata in NAMESPACES {
        host = host.object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": yaml(metadata)}));
    }
    let mut secret = json!({
        "metadata": {"namespace": "platform", "name": "registry", "labels": {SWITCH: "true"}},
        "type": "Opaque",
        "data": {"token": "c2VjcmV0"},
    });
    edit(&mut secret);
    let settings = json!({"sources": {"platform": "team"}, "keepLabels": ["tier"], "keepAnnotations": ["expires"]});
    host.reconciler::<SecretMirror>(settings)?.reconcile(secret)
}

#[test]
fn each_allowed_namespace_gets_a_copy_but_for_its_own_and_one_that_is_going() -> Result<(), Failure> {
    assert_eq!(reconcile(|_| {})?.keys(), ["blog/registry", "shop/registry"]);
    Ok(())
}

#[test]
fn a_secrets_own_selector_narrows_what_is_allowed_and_cannot_widen_it() -> Result<(), Failure> {
    let reconciled = reconcile(|secret| secret["metadata"]["annotations"][SELECTOR] = "stage=production".into())?;
    assert_eq!(reconciled.keys(), ["shop/registry"]);
    Ok(())
}

#[test]
fn a_secret_outside_the_sources_or_switched_off_has_no_copies() -> Result<(), Failure> {
    assert!(reconcile(|secret| secret["metadata"]["namespace"] = "shop".into())?.keys().is_empty());
    assert!(reconcile(|secret| secret["metadata"]["labels"][SWITCH] = "false".into())?.keys().is_empty());
    Ok(())
}

#[test]
fn a_copy_has_the_data_the_type_the_immutability_and_only_the_metadata_that_is_named() -> Result<(), Failure> {
    let reconciled = reconcile(|secret| {
        secret["type"] = "example.com/token".into();
        secret["immutable"] = true.into();
        secret["metadata"]["labels"]["tier"] = "gold".into();
        secret["metadata"]["annotations"] =
            json!({"expires": "never", "kubectl.kubernetes.io/last-applied-configuration": "{}"});
    })?;
    let expected = "
apiVersion: v1
kind: Secret
metadata: {namespace: blog, name: registry, labels: {tier: gold}, annotations: {expires: never}}
type: example.com/token
immutable: true
data: {token: c2VjcmV0}
";
    assert_eq!(reconciled.children.unwrap()[0], yaml(expected));
    Ok(())
}

#[test]
fn a_mistake_in_a_secret_is_a_terminal_failure_that_names_it() {
    let failures = [
        (reconcile(|secret| secret["metadata"]["labels"][SWITCH] = "ture".into()), SWITCH),
        (reconcile(|secret| secret["metadata"]["annotations"][SELECTOR] = "stage in".into()), SELECTOR),
        (reconcile(|secret| secret["type"] = REFUSED_TYPES[0].into()), "service-account-token"),
    ];
    for (result, word) in failures {
        let failure = result.unwrap_err();
        assert!(failure.is_terminal() && failure.to_string().contains(word), "{failure:?}");
    }
}
