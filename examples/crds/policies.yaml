# A rule that clusters should follow.
# A stand-in for the demo and the tests: it has the names of the real kind, and accepts any fields.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  scope: Namespaced
  names: {kind: Policy, plural: policies}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
