version: 1
plugin: {}
controllers:
  - name: app
    worker: 2
    reconciler: logs
    for: {apiversion: v1, knid: Pod, scope: cluster, onSwap: dif}
    watches:
      - {apiVersion: v1, kind: Secret, maper: self, colour: red, onSwap: sometimes}
