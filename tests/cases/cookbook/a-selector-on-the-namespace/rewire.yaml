version: 1
controllers:
  - name: prometheus
    for: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus}
    watches:
      - apiVersion: monitoring.coreos.com/v1
        kind: ServiceMonitor
        mapper:
          plugin: cel
          settings:
            expression: |
              cel.bind(home, cache.get('v1', 'Namespace', '', object.metadata.namespace),
                cache.find('monitoring.coreos.com/v1', 'Prometheus', '')
                  .filter(p, p.metadata.namespace == object.metadata.namespace
                    || selects(p.spec.serviceMonitorNamespaceSelector, home.metadata.labels))
                  .map(p, {'namespace': p.metadata.namespace, 'name': p.metadata.name}))
        reads:
          - {apiVersion: v1, kind: Namespace}
          - {apiVersion: monitoring.coreos.com/v1, kind: Prometheus}
      - apiVersion: v1
        kind: Namespace
        predicates: [labels-changed]
        mapper:
          plugin: selected-by
          settings: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, path: /spec/serviceMonitorNamespaceSelector}
        reads: [{apiVersion: monitoring.coreos.com/v1, kind: Prometheus}]
