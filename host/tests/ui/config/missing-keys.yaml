plugins:
  mine: {limits: {time: 0}}
controllers:
  - reconciler: {http: {timeout: 5}}
  - name: app
    reconciler: {http: }
    for: {kind: Pod, mapper: {settings: {}}}
    watches:
      - {apiVersion: v1, kind: Secret, reads: [{apiVersion: v1}]}
