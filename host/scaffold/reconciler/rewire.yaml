version: 1
plugins:
  "@NAME@":
    source: ./@COMPONENT@
controllers:
  - name: mirror
    # The parents. The reconciler runs for each, and again when something that it read has changed.
    for: {apiVersion: v1, kind: ConfigMap, labelSelector: mirror=true}
    reconciler: {plugin: "@NAME@", settings: {namespaceSelector: mirror=true}}
    reads:
      - {apiVersion: v1, kind: Namespace}
    # The only kinds that the host creates, changes and deletes for it.
    children:
      - {apiVersion: v1, kind: ConfigMap}
