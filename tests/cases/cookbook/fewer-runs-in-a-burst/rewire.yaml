version: 1
controllers:
  - name: app
    minInterval: 1s
    for: {apiVersion: example.com/v1, kind: App}
    owns:
      - {apiVersion: v1, kind: Pod, debounce: 2s, maxWait: 30s}
