version: 1
controllers:
  - name: app
    for: {apiVersion: example.com/v1, kind: App}
    watches:
      - apiVersion: v1
        kind: ConfigMap
        namespaces: [app-system]
        fieldSelector: metadata.name=settings
        predicates: [{plugin: field-changed, settings: {paths: [/data]}}]
        mapper:
          plugin: cel
          settings:
            expression: |
              cache.find('example.com/v1', 'App', '')
                .map(app, {'namespace': app.metadata.namespace, 'name': app.metadata.name, 'priority': -50})
        reads: [{apiVersion: example.com/v1, kind: App}]
      - apiVersion: example.com/v1
        kind: ClusterSettings
        predicates: [generation-changed]
        mapper: {plugin: all, settings: {apiVersion: example.com/v1, kind: App}}
        reads: [{apiVersion: example.com/v1, kind: App}]
