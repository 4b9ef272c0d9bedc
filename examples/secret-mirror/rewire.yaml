version: 1
plugins:
  secret-mirror:
    source: ../../target/wasm32-wasip2/release/secret_mirror.wasm
controllers:
  - name: secret-mirror
    # Any value of the label, so that the reconciler sees it turn to "false".
    for: {apiVersion: v1, kind: Secret, labelSelector: secret-mirror/enabled}
    reconciler:
      plugin: secret-mirror
      settings:
        # Secrets of the namespace `platform` may go to the namespaces that have the label `team`.
        sources: {platform: team}
    reads:
      - {apiVersion: v1, kind: Namespace}
    children:
      - {apiVersion: v1, kind: Secret}
