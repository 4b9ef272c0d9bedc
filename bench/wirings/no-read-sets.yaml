# The caches and the runs of read-sets.yaml, with nothing tracked. No ConfigMap has an owner.
version: 1
controllers:
  - name: bench
    workers: 4
    reconciler: {http: {url: "http://RECONCILER"}}
    for:
      apiVersion: policy.open-cluster-management.io/v1beta1
      kind: PolicySet
    owns:
      - {apiVersion: v1, kind: ConfigMap}
