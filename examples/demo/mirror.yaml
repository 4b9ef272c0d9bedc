# The last act of `cargo xtask demo` starts with this, beside the component of examples/secret-mirror.
version: 1
plugins:
  secret-mirror: {source: secret_mirror.wasm}
controllers:
  - name: secret-mirror
    for: {apiVersion: v1, kind: Secret, labelSelector: secret-mirror/enabled}
    reconciler: {plugin: secret-mirror, settings: {sources: {platform: team}}}
    reads: [{apiVersion: v1, kind: Namespace}]
    children: [{apiVersion: v1, kind: Secret}]
    deleteBudget: 3
