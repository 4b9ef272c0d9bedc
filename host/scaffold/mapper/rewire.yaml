version: 1
plugins:
  "@NAME@":
    source: ./@COMPONENT@
controllers:
  # With no `reconciler`, each key is printed, and nothing is written to the cluster.
  - name: deployment
    for: {apiVersion: apps/v1, kind: Deployment}
    watches:
      - apiVersion: v1
        kind: ConfigMap
        mapper: {plugin: "@NAME@", settings: {label: app}}
