version: 1
controllers:
  - name: app
    for:
      apiVersion: v1
      kind: Pod
      predicates:
        - generation-changed: {strict: true}
        - {any: [a], not: ""}
        - {all: [a], settings: {}}
        - not: {anny: [a]}
      shadow: {mapper: [a, [b]]}
