apiVersion: v1
kind: Namespace
metadata: {name: platform}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: shop, stage: production}}
---
apiVersion: v1
kind: Namespace
metadata: {name: blog, labels: {team: blog}}
---
apiVersion: v1
kind: Namespace
metadata: {name: sandbox}
---
# Goes to every team: shop and blog.
apiVersion: v1
kind: Secret
metadata:
  namespace: platform
  name: registry
  labels: {secret-mirror/enabled: "true"}
type: kubernetes.io/dockerconfigjson
data: {.dockerconfigjson: eyJhdXRocyI6e319}
---
# Goes to shop alone.
apiVersion: v1
kind: Secret
metadata:
  namespace: platform
  name: payments
  labels: {secret-mirror/enabled: "true"}
  annotations: {secret-mirror/namespace-selector: stage=production}
data: {key: ZXhhbXBsZQ==}
---
# Goes nowhere: its namespace is not among the sources.
apiVersion: v1
kind: Secret
metadata:
  namespace: sandbox
  name: uninvited
  labels: {secret-mirror/enabled: "true"}
data: {key: ZXhhbXBsZQ==}
