version: 1
controllers:
  - name: app
    minInterval: 5
    for: {apiVersion: v1, kind: Pod, debounce: -2s, namespaceSelector: "team in a"}
    watches:
      - {apiVersion: v1, kind: Secret, mapper: [], maxWait: 1m}
      - {apiVersion: v1, kind: Service, mapper: self, debounce: 2s, maxWait: 1s}
      - {apiVersion: v1, kind: ConfigMap, mapper: self, namespaceSelector: {matchLabels: {team: a}}}
