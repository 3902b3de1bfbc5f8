{{- range $pool, $values := .Values.workerPools }}
{{- $own := mergeOverwrite (deepCopy $.Values.worker) $values }}
{{- $it := dict "root" $ "name" (printf "worker-%s" $pool) "own" $own }}
{{- $_ := required "worker.image.repository is required for a worker pool." $own.image.repository }}
{{- $given := dict "KERNELFEED_DEVICE" $own.device "KERNELFEED_SANDBOX" $own.sandbox }}
{{- $_ = set $given "KERNELFEED_REDIS_URL_FILE" "/secrets/redis-url" }}
{{- $_ = set $given "KERNELFEED_RUNNER_KEY_FILE" "/secrets/runner-key" }}
{{- if eq $own.device "cuda" }}
{{- $_ = merge $own.resources (dict "limits" (dict "nvidia.com/gpu" 1)) }}
{{- end }}
{{- $sandboxed := eq $own.sandbox "bubblewrap" }}
{{- /*
The sandbox needs a /proc of its own. An ordinary user gets one only where none is masked, which
Kubernetes allows only with `hostUsers: false`, and NVIDIA's runtime does not start such a pod.
*/}}
{{- $asRoot := and $sandboxed (eq $own.device "cuda") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kernelfeed.metadata" $it | nindent 2 }}
spec:
  {{- if not $.Values.keda.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # A new pod may need the old one's GPU.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- include "kernelfeed.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kernelfeed.selector" $it | nindent 8 }}
    spec:
      {{- include "kernelfeed.pod" $it | nindent 6 }}
      {{- if and $sandboxed (not $asRoot) }}
      hostUsers: false
      {{- end }}
      containers:
        - name: worker
          args: [serve, worker]
          {{- include "kernelfeed.container" (merge (dict "image" $own.image "given" $given) $it) | nindent 10 }}
          ports:
            - {name: probes, containerPort: 9464}
          {{- include "kernelfeed.probes" $ | nindent 10 }}
          resources: {{ toJson $own.resources }}
          securityContext:
            {{- if $asRoot }}
            # Only to build the sandbox and to end it. A kernel runs as another user, with none.
            runAsUser: 0
            runAsNonRoot: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [KILL, NET_ADMIN, SETGID, SETPCAP, SETUID, SYS_ADMIN]}
            {{- else }}
            {{- include "kernelfeed.confinement" $ | nindent 12 }}
            {{- end }}
            {{- if $sandboxed }}
            # bubblewrap makes a tighter sandbox inside, which the runtime's filters would forbid.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            {{- if not $asRoot }}
            procMount: Unmasked
            {{- end }}
            {{- end }}
      volumes:
        {{- $secret := $own.secret | default $.Values.secrets.worker }}
        {{- include "kernelfeed.volumes" (list (dict "secret" $secret "keys" (list "redis-url" "runner-key"))) | nindent 8 }}
{{- end }}
