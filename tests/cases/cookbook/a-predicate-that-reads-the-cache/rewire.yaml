version: 1
controllers:
  - name: gateway
    for:
      apiVersion: gateway.networking.k8s.io/v1
      kind: Gateway
      predicates:
        - plugin: cel
          settings:
            expression: |
              [object.spec.gatewayClassName, ?oldObject.?spec.gatewayClassName].exists(name,
                cache.get('gateway.networking.k8s.io/v1', 'GatewayClass', '', name)
                  .?spec.controllerName.orValue('') == 'example.com/gateway')
      reads: [{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass}]
    watches:
      - apiVersion: gateway.networking.k8s.io/v1
        kind: GatewayClass
        predicates: [{plugin: cel, settings: {expression: "object.spec.controllerName == 'example.com/gateway'"}}]
        mapper:
          plugin: referenced-by
          settings: {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, path: /spec/gatewayClassName}
        reads: [{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway}]
