version: 1
controllers:
  - name: bench
    workers: 4
    reconciler: {http: {url: "http://RECONCILER", cache: true}}
    for:
      apiVersion: policy.open-cluster-management.io/v1beta1
      kind: PolicySet
    watches:
      - {apiVersion: v1, kind: ConfigMap, mapper: readers}
