version: 1
plugins:
  bound-subjects:
    source: ../../target/wasm32-wasip2/release/bound_subjects.wasm
controllers:
  # Keeps a copy of each root Policy in the namespace of every cluster that it is placed on.
  - name: root-policy
    workers: 4
    for:
      name: roots
      apiVersion: policy.open-cluster-management.io/v1
      kind: Policy
      labelSelector: "!policy.open-cluster-management.io/root-policy"
      predicates: [generation-changed]
    watches:
      # A copy that is edited or deleted is put back, and one whose root went while nothing ran is removed.
      - name: copies
        apiVersion: policy.open-cluster-management.io/v1
        kind: Policy
        labelSelector: policy.open-cluster-management.io/root-policy
        predicates: [generation-changed]
        mapper:
          plugin: cel
          settings:
            expression: >-
              [object.metadata.name.split('.', 2)]
                .filter(root, size(root) == 2)
                .map(root, {'namespace': root[0], 'name': root[1]})
      - name: sets
        apiVersion: policy.open-cluster-management.io/v1beta1
        kind: PolicySet
        mapper: policyset-diff
      - name: bindings
        apiVersion: policy.open-cluster-management.io/v1
        kind: PlacementBinding
        mapper: &policies {plugin: bound-subjects, settings: {kind: Policy}}
        reads: &bindings-and-sets
          - &bindings {apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding}
          - &sets {apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet}
      - name: decisions
        apiVersion: cluster.open-cluster-management.io/v1beta1
        kind: PlacementDecision
        predicates: &decided
          - {plugin: field-changed, settings: {paths: [/status/decisions, /metadata/labels]}}
        mapper: *policies
        reads: *bindings-and-sets
      - name: rules
        apiVersion: apps.open-cluster-management.io/v1
        kind: PlacementRule
        optional: true
        predicates: *decided
        mapper: *policies
        reads: *bindings-and-sets

  # Writes each PolicySet's placements to its status.
  - name: policy-set
    workers: 2
    # No predicate: a status that is not as it should be is put right, whoever wrote it.
    for:
      name: sets
      <<: *sets
    watches:
      - name: policies
        apiVersion: policy.open-cluster-management.io/v1
        kind: Policy
        labelSelector: "!policy.open-cluster-management.io/root-policy"
        predicates:
          - {plugin: field-changed, settings: {paths: [/spec/disabled]}}
        mapper:
          plugin: referenced-by
          settings: {<<: *sets, path: /spec/policies/*}
        reads: [*sets]
      - name: bindings
        <<: *bindings
        mapper: &policy-sets {plugin: bound-subjects, settings: {kind: PolicySet}}
        reads: [*bindings]
      - name: decisions
        apiVersion: cluster.open-cluster-management.io/v1beta1
        kind: PlacementDecision
        predicates: *decided
        mapper: placement-decision
        reads: [*bindings]
      - name: rules
        apiVersion: apps.open-cluster-management.io/v1
        kind: PlacementRule
        optional: true
        predicates: *decided
        mapper: *policy-sets
        reads: [*bindings]
