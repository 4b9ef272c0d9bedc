version: 1
controllers:
  - name: gateway
    for: {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway}
    watches:
      - apiVersion: discovery.k8s.io/v1
        kind: EndpointSlice
        labelSelector: kubernetes.io/service-name
        mapper:
          plugin: cel
          settings:
            expression: |
              cache.find('gateway.networking.k8s.io/v1', 'HTTPRoute', '',
                  {'fields': {'/spec/rules/*/backendRefs/*/name': object.metadata.labels['kubernetes.io/service-name']}})
                .filter(route, route.spec.rules.exists(rule, rule.?backendRefs.orValue([]).exists(backend,
                  backend.name == object.metadata.labels['kubernetes.io/service-name']
                    && backend.?namespace.orValue(route.metadata.namespace) == object.metadata.namespace)))
                .map(route, route.spec.?parentRefs.orValue([])
                  .filter(parent, parent.?kind.orValue('Gateway') == 'Gateway')
                  .map(parent, {'namespace': parent.?namespace.orValue(route.metadata.namespace), 'name': parent.name}))
                .flatten()
        reads: [{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute}]
      - apiVersion: gateway.networking.k8s.io/v1
        kind: HTTPRoute
        mapper:
          plugin: cel
          settings:
            expression: |
              (object.spec.?parentRefs.orValue([]) + oldObject.?spec.parentRefs.orValue([]))
                .filter(parent, parent.?kind.orValue('Gateway') == 'Gateway')
                .map(parent, {?'namespace': parent.?namespace, 'name': parent.name})
