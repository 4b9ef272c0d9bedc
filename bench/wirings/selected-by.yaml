version: 1
controllers:
  - name: bench
    for:
      apiVersion: policy.open-cluster-management.io/v1beta1
      kind: PolicySet
    watches:
      - apiVersion: v1
        kind: ConfigMap
        mapper:
          plugin: selected-by
          settings: {apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet, path: /spec/selector}
        reads:
          - {apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet}
