version: 1
controllers:
  - name: route
    for: {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, namespaceSelector: gateway=shared}
