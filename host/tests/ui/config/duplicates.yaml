version: 1
controllers:
  - name: app
    workers: 1
    workers: 2
    for: {apiVersion: v1, kind: Pod}
    owns:
      - apiVersion: v1
        kind: Pod
        reads:
          - {apiVersion: v1, kind: Secret, namespaces: [a]}
          - {apiVersion: v1, kind: Secret, namespaces: [b]}
  - name: app
    for: {apiVersion: v1, kind: Pod}
