version: 1
controllers:
  - name: machine
    for: {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine}
    watches:
      - apiVersion: v1
        kind: Node
        mapper:
          plugin: cel
          settings:
            expression: |
              {'/status/nodeRef/name': object.metadata.name, ?'/spec/providerID': object.spec.?providerID}
                .transformList(path, text, cache.find('cluster.x-k8s.io/v1beta2', 'Machine', '', {'fields': {path: text}}))
                .flatten()
                .map(m, {'namespace': m.metadata.namespace, 'name': m.metadata.name})
        reads: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine}]
