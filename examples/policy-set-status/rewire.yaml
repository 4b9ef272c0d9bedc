version: 1
plugins:
  policy-set-status:
    source: ../../target/wasm32-wasip2/release/policy_set_status.wasm
controllers:
  - name: policy-set-status
    workers: 2
    for: {apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet}
    reconciler: {plugin: policy-set-status}
    reads:
      - apiVersion: policy.open-cluster-management.io/v1
        kind: Policy
        labelSelector: "!policy.open-cluster-management.io/root-policy"
      - {apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding}
      - {apiVersion: cluster.open-cluster-management.io/v1beta1, kind: PlacementDecision}
      - {apiVersion: apps.open-cluster-management.io/v1, kind: PlacementRule, optional: true}
