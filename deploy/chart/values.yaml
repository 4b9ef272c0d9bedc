# Build the image from the repository's Dockerfile, and name it here.
image:
  repository: rewire
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The host's configuration, as text: --set-file config=rewire.yaml. A change is reloaded, and restarts no pod.
config: |
  version: 1
  controllers:
    - name: deployments
      for:
        apiVersion: apps/v1
        kind: Deployment
        metadataOnly: true
        predicates: [generation-changed]

# How the host gets it. `configmap` follows the ConfigMap through the API server, within 2 s. `file` mounts it, so it
# may name a token file, and a change takes as long as the kubelet does.
configFrom: configmap

# A pod that rejects its configuration at its start runs the last one that was accepted. The host keeps that in a
# ConfigMap of its own, NAME-state, which `helm uninstall` leaves behind.
keepLastGood: true

# Pods for each shard. One leads, and the others stand by.
replicas: 2
# Read "Shards" in docs/operations.md before you change this on a running release.
shards: 1

serviceAccount:
  create: true
  # By default the name of the release's other objects.
  name: ""
  annotations: {}

rbac:
  # Grants the Lease, Events, the configuration, the state ConfigMap and the two lists below. Set it to false to apply
  # `rewire rbac` instead.
  create: true
  # What the configuration watches, reads and writes, across the cluster and in the release's namespace. A watch or a
  # read needs list and watch. A kind in `children` also needs get, create, patch and delete, and the `for` kind get and
  # patch. `rewire rbac` prints the exact rules.
  clusterRules:
    - apiGroups: [apps]
      resources: [deployments]
      verbs: [list, watch]
  rules: []
  # ConfigMaps of the release's namespace that hold plugins.
  pluginConfigMaps: []

registry:
  # A Secret of the type kubernetes.io/dockerconfigjson, for oci:// plugins.
  credentialsSecret: ""
  # A ConfigMap with a private authority under the key ca.crt.
  caConfigMap: ""
  # Registries to reach without TLS.
  plainHttp: []

# A container to run beside the host, usually the HTTP reconciler. It gets `securityContext`, unless it has its own.
sidecar: {}
#  image: registry.example/team/reconciler:v1
#  args: [--listen=127.0.0.1:9000]

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# For each shard that has more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# A memory limit must leave room to compile a plugin. See "Compiling" in docs/operations.md.
resources:
  requests: {cpu: 100m, memory: 128Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

logFormat: json
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
# By default a shard's replicas prefer different nodes.
affinity: {}
