version: 1
controllers:
  - name: bench
    for:
      apiVersion: policy.open-cluster-management.io/v1beta1
      kind: PolicySet
      predicates: [generation-changed]
    watches:
      - apiVersion: cluster.open-cluster-management.io/v1beta1
        kind: PlacementDecision
        mapper: placement-decision
        reads:
          - {apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding}
