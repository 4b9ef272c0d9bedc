{{- $name := include "rewire.name" . }}
{{- $shards := int .Values.shards }}
{{- range $first := list $name (printf "%s-shard-0" $name) }}
{{- with lookup "apps/v1" "Deployment" $.Release.Namespace $first }}
{{- $running := dig "metadata" "annotations" "rewire/shards" (toString $shards) . }}
{{- if and (ne $running (toString $shards)) (or .spec.replicas (dig "status" "replicas" 0 .)) }}
{{- fail (printf "shards is %s in the running release, and an old and a new shard could run one key at the same time: upgrade with replicas=0, and wait for the pods to end, before you change it" $running) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $index := until $shards }}
{{- with $ }}
{{- $shard := list $ $index }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rewire.shardName" $shard | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rewire.labels" . | nindent 4 }}
  annotations:
    rewire/shards: {{ quote $shards }}
spec:
  replicas: {{ int .Values.replicas }}
  # An old pod goes only once a new one has synced, so there is always a warm one to take the Lease.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "rewire.shardSelector" $shard | nindent 6 }}
  # Nothing in here depends on the configuration's text or on a plugin.
  template:
    metadata:
      labels:
        {{- include "rewire.shardSelector" $shard | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        kubectl.kubernetes.io/default-container: rewire
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "rewire.serviceAccount" . | quote }}
      # 20 s for running reconciles, and 5 s to release the Lease.
      terminationGracePeriodSeconds: 30
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "rewire.shardSelector" $shard | nindent 20 }}
      {{- end }}
      {{- with .Values.sidecar }}
      # A native sidecar starts before the host and stops after it, so it answers while the host drains.
      initContainers:
        - {{ toJson (merge (deepCopy .) (dict "name" "reconciler" "restartPolicy" "Always") (ternary dict (dict "securityContext" $.Values.securityContext) (hasKey . "securityContext"))) }}
      {{- end }}
      containers:
        - name: rewire
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- if eq .Values.configFrom "file" }}
            - --config=/etc/rewire/config/rewire.yaml
            {{- else }}
            - --config=configmap://{{ .Release.Namespace }}/{{ $name }}/rewire.yaml
            {{- end }}
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --admin-bind-address=127.0.0.1:8082
            - --log-format={{ .Values.logFormat }}
            - --leader-elect
            - --leader-election-id={{ $name }}
            - --leader-election-namespace={{ .Release.Namespace }}
            {{- if include "rewire.keepsLastGood" . }}
            - --keep-last-good
            {{- end }}
            {{- if gt $shards 1 }}
            - --shard={{ $index }}/{{ $shards }}
            {{- end }}
            {{- if .Values.registry.caConfigMap }}
            - --registry-ca-file=/etc/rewire/registry-ca/ca.crt
            {{- end }}
            {{- range .Values.registry.plainHttp }}
            - {{ printf "--registry-plain-http=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: REWIRE_CACHE_DIR, value: /var/cache/rewire}
            {{- if .Values.registry.credentialsSecret }}
            - {name: DOCKER_CONFIG, value: /etc/rewire/docker}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          # None has a subPath, which would freeze its content.
          volumeMounts:
            - {name: cache, mountPath: /var/cache/rewire}
            {{- if eq .Values.configFrom "file" }}
            - {name: config, mountPath: /etc/rewire/config, readOnly: true}
            {{- end }}
            {{- if .Values.registry.credentialsSecret }}
            - {name: docker, mountPath: /etc/rewire/docker, readOnly: true}
            {{- end }}
            {{- if .Values.registry.caConfigMap }}
            - {name: registry-ca, mountPath: /etc/rewire/registry-ca, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: cache, emptyDir: {sizeLimit: 1Gi}}
        {{- if eq .Values.configFrom "file" }}
        - {name: config, configMap: {name: {{ quote $name }}}}
        {{- end }}
        {{- with .Values.registry.credentialsSecret }}
        - {name: docker, secret: {secretName: {{ quote . }}, items: [{key: .dockerconfigjson, path: config.json}]}}
        {{- end }}
        {{- with .Values.registry.caConfigMap }}
        - {name: registry-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "rewire.shardName" $shard | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rewire.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ toJson .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "rewire.shardSelector" $shard | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
