version: 1
controllers:
  - name: bench
    workers: 4
    reconciler: {http: {url: "http://RECONCILER", cache: true}}
    reads:
      - {apiVersion: v1, kind: ConfigMap}
    for:
      apiVersion: v1
      kind: Pod
      predicates: [generation-changed]
