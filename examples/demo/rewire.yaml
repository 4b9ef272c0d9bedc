# The wiring that `cargo xtask demo` runs. With no cluster:
#   rewire replay -c examples/demo/rewire.yaml examples/demo/story.jsonl
version: 1
controllers:
  # A Policy runs when its spec changes, and when it joins or leaves a PolicySet.
  - name: policy
    for:
      apiVersion: policy.open-cluster-management.io/v1
      kind: Policy
      predicates: [generation-changed]
    watches:
      - name: sets
        apiVersion: policy.open-cluster-management.io/v1beta1
        kind: PolicySet
        mapper: policyset-diff

  # A PolicySet runs when its spec changes, and when the clusters that it is bound to change.
  - name: policy-set
    for:
      apiVersion: policy.open-cluster-management.io/v1beta1
      kind: PolicySet
      predicates: [generation-changed]
    watches:
      - name: decisions
        apiVersion: cluster.open-cluster-management.io/v1beta1
        kind: PlacementDecision
        mapper: placement-decision
        reads:
          - {apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding}
