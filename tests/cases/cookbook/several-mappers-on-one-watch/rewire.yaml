version: 1
controllers:
  - name: key-manager
    for: {apiVersion: cert-manager.io/v1, kind: Certificate}
    watches:
      - apiVersion: v1
        kind: Secret
        metadataOnly: true
        mapper:
          - plugin: owner
            settings: {apiVersion: cert-manager.io/v1, kind: Certificate}
          - plugin: referenced-by
            settings: {apiVersion: cert-manager.io/v1, kind: Certificate, path: /spec/secretName}
        reads: [{apiVersion: cert-manager.io/v1, kind: Certificate}]
