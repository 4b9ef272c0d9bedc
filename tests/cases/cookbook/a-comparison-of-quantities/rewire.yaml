version: 1
controllers:
  - name: resizer
    for:
      apiVersion: v1
      kind: PersistentVolumeClaim
      predicates:
        - plugin: cel
          settings:
            expression: |
              has(object.status.capacity.storage)
                && quantity(object.spec.resources.requests.storage).isGreaterThan(quantity(object.status.capacity.storage))
