version: 1
controllers:
  - name: gateway
    for: {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway}
    watches:
      - apiVersion: v1
        kind: Secret
        metadataOnly: true
        mapper:
          plugin: cel
          settings:
            expression: |
              cache.find('gateway.networking.k8s.io/v1', 'Gateway', '',
                  {'fields': {'/spec/listeners/*/tls/certificateRefs/*/name': object.metadata.name}})
                .filter(g, g.spec.listeners.exists(l, l.?tls.mode.orValue('Terminate') == 'Terminate'
                  && l.?tls.certificateRefs.orValue([]).exists(ref, ref.name == object.metadata.name
                    && ref.?kind.orValue('Secret') == 'Secret'
                    && ref.?namespace.orValue(g.metadata.namespace) == object.metadata.namespace)))
                .map(g, {'namespace': g.metadata.namespace, 'name': g.metadata.name})
        reads: [{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway}]
