version: 1
controllers:
  - name: first
    for: &pods {apiVersion: v1, kind: Pod, resync: 10}
  - name: second
    for: *pods
