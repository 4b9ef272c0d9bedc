apiVersion: stas.statnett.no/v1alpha1
kind: ContainerImageScan
metadata: {namespace: default, name: web}
spec:
  name: registry.example/shop/web
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  workload: {group: apps, kind: Deployment, name: web, containerName: web}
