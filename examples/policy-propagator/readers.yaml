# The controllers of rewire.yaml with no mapper and no predicate: a key runs when something that it read has changed.
version: 1
controllers:
  - name: root-policy
    workers: 4
    for: &roots
      apiVersion: policy.open-cluster-management.io/v1
      kind: Policy
      labelSelector: "!policy.open-cluster-management.io/root-policy"
    watchReads: true
    reads:
      - {<<: *roots, labelSelector: policy.open-cluster-management.io/root-policy}
      - &sets {apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet}
      - &bindings {apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding}
      - &decisions {apiVersion: cluster.open-cluster-management.io/v1beta1, kind: PlacementDecision}
      - &rules {apiVersion: apps.open-cluster-management.io/v1, kind: PlacementRule, optional: true}

  - name: policy-set
    workers: 2
    for: *sets
    watchReads: true
    reads: [*roots, *bindings, *decisions, *rules]
