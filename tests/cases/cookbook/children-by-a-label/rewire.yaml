version: 1
controllers:
  - name: machine
    for: {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine}
    watches:
      - apiVersion: cluster.x-k8s.io/v1beta2
        kind: Cluster
        predicates: [{plugin: field-changed, settings: {paths: [/spec/paused]}}]
        mapper:
          plugin: referenced-by
          settings:
            apiVersion: cluster.x-k8s.io/v1beta2
            kind: Machine
            path: /metadata/labels/cluster.x-k8s.io~1cluster-name
        reads: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine}]
