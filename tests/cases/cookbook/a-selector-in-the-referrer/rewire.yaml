version: 1
controllers:
  - name: cluster-external-secret
    for: {apiVersion: external-secrets.io/v1, kind: ClusterExternalSecret}
    watches:
      - apiVersion: v1
        kind: Namespace
        predicates: [labels-changed]
        mapper:
          plugin: selected-by
          settings:
            apiVersion: external-secrets.io/v1
            kind: ClusterExternalSecret
            path: /spec/namespaceSelectors/*
        reads: [{apiVersion: external-secrets.io/v1, kind: ClusterExternalSecret}]
