version: 1
controllers:
  - name: rescan
    workers: 2
    reconciler:
      http: {url: "http://127.0.0.1:9000", timeout: 10m}
    backoff: {initial: 10s, max: 1h}
    for:
      apiVersion: stas.statnett.no/v1alpha1
      kind: ContainerImageScan
      # No predicate: the reconciler's own write of the status is what starts the next timer.
      mapper:
        plugin: rescan-due
        settings: {timestamp: /status/lastScanTime, interval: 12h, observedGeneration: /status/observedGeneration}
