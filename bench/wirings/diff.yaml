version: 1
controllers:
  - name: bench
    for:
      apiVersion: policy.open-cluster-management.io/v1
      kind: Policy
      predicates: [generation-changed]
    watches:
      - apiVersion: policy.open-cluster-management.io/v1beta1
        kind: PolicySet
        mapper: policyset-diff
