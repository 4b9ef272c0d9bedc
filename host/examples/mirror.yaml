version: 1
controllers:
  - name: mirror
    for:
      name: sources
      apiVersion: v1
      kind: ConfigMap
      labelSelector: example.com/mirror
      predicates:
        - {plugin: field-changed, settings: {paths: [/data]}}
    owns:
      - {name: copies, apiVersion: v1, kind: ConfigMap, labelSelector: example.com/copy}
