version: 2
plugins:
  a: {source: "https://example.com/a.wasm", sha256: 9f2c, pollInterval: 30}
  b: {source: "configmap://ns/name", limits: {time: 1d, memory: 64MB, requests: 0}}
  c: {source: "oci://Not A Reference", limits: {memory: 0}}
  d: {source: "bundled:", limits: {memory: lots}}
controllers:
  - name: app
    workers: 0
    backoff: {initial: 1h}
    reconciler: {http: {url: "localhost:9000", timeout: -1s}}
    for:
      apiVersion: apps/v1/
      kind: deployments.apps
      namespaces: [Team_A]
      labelSelector: a in b
      fieldSelector: status.phase
      drop: [status, /metadata, /*/uid, /status]
      backlog: 0
    owns:
      - {apiVersion: v1, kind: Pod, scope: Cluster, name: "a\e[31m"}
