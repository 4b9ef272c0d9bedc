# An image to scan again and again. `status.lastScanTime` says when that was last done.
# A stand-in for the demo and the tests: it has the names of the real kind, and accepts any fields.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: containerimagescans.stas.statnett.no
spec:
  group: stas.statnett.no
  scope: Namespaced
  names: {kind: ContainerImageScan, plural: containerimagescans}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
