version: 1
controllers:
  - name: kustomization
    for: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization}
    watches:
      - apiVersion: source.toolkit.fluxcd.io/v1
        kind: GitRepository
        predicates: [{plugin: field-changed, settings: {paths: [/status/artifact/revision]}}]
        mapper:
          plugin: referenced-by
          settings: {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, refs: [/spec/sourceRef]}
        reads: [{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization}]
