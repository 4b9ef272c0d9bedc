version: 1
controllers:
  - name: app
    for:
      apiVersion: v1
      kind: ServiceAccount
      namespaces: [team-a]
      predicates: [labels-changed]
      resync: 6s
    watches:
      - name: maps
        apiVersion: v1
        kind: ConfigMap
        namespaces: [team-a]
        mapper: {plugin: referenced-by, settings: {apiVersion: v1, kind: ServiceAccount, path: /metadata/labels/uses}}
        reads:
          - {apiVersion: v1, kind: ServiceAccount, namespaces: [team-a]}
      - {apiVersion: v1, kind: Secret, namespaces: [team-a], labelSelector: tier=gold, mapper: self}
      - {apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet, optional: true, mapper: policyset-diff}
