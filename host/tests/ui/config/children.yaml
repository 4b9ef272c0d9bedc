version: 1
controllers:
  - name: mirror
    for: {apiVersion: v1, kind: Secret, drop: [/metadata/finalizers]}
    serviceAccount: mirror
    children:
      - {apiVersion: v1, kind: Secret, drop: [/metadata/ownerReferences]}
  - name: no-children
    for: {apiVersion: v1, kind: Secret}
    deleteBudget: 5
