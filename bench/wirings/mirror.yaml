version: 1
plugins:
  mirror: {source: "COMPONENT"}
controllers:
  - name: bench
    workers: 4
    for: {apiVersion: v1, kind: ConfigMap, labelSelector: mirror=true}
    reconciler: {plugin: mirror, settings: {namespaceSelector: mirror=true}}
    reads:
      - {apiVersion: v1, kind: Namespace}
    children:
      - {apiVersion: v1, kind: ConfigMap}
    # One step prunes a copy of every parent.
    deleteBudget: 1000000
