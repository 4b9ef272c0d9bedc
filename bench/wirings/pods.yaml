version: 1
controllers:
  - name: bench
    for:
      apiVersion: v1
      kind: Pod
      predicates: [generation-changed]
