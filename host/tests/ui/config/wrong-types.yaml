version: "1"
plugins:
  mine: ./mine.wasm
controllers:
  - name: [app]
    workers: -1
    predicates: generation-changed
    reconciler: http
    for:
      apiVersion: v1
      kind: Pod
      optional: no
      labelSelector: {matchLabels: {a: b}}
      mapper: {plugin: self, settings: [1]}
    owns: [ConfigMap, null]
