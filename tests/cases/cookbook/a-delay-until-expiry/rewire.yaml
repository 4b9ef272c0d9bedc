version: 1
controllers:
  - name: renewal
    for: {apiVersion: cert-manager.io/v1, kind: Certificate, predicates: [generation-changed]}
    watches:
      - name: due
        apiVersion: cert-manager.io/v1
        kind: Certificate
        mapper:
          plugin: cel
          settings:
            expression: |
              event.kind == 'delete' || !has(object.status.renewalTime) ? [] : [{
                'name': object.metadata.name,
                'after': timestamp(object.status.renewalTime) - event.now,
                'priority': 10
              }]
