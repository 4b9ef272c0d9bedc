version: 1
plugins:
  "@NAME@":
    source: ./@COMPONENT@
controllers:
  # With no `reconciler`, each key is printed, and nothing is written to the cluster.
  - name: deployment
    for:
      apiVersion: apps/v1
      kind: Deployment
      predicates:
        - {plugin: "@NAME@", settings: {annotation: example.com/paused}}
