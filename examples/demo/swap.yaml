# The second half of `cargo xtask demo` starts with this, and then replaces its last line.
version: 1
controllers:
  - name: policy
    for:
      apiVersion: policy.open-cluster-management.io/v1
      kind: Policy
      namespaces: [busy]
    watches:
      - name: sets
        apiVersion: policy.open-cluster-management.io/v1beta1
        kind: PolicySet
        namespaces: [busy]
        mapper: {plugin: field-ref, settings: {path: /spec/policies/*}}
