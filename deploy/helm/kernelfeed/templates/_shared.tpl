{{/* Each takes a dict with `root`, and `name`: a service, a job or a pool. */}}

{{- define "kernelfeed.name" -}}
{{- $release := .root.Release.Name -}}
{{- $prefix := contains "kernelfeed" $release | ternary $release (printf "%s-kernelfeed" $release) -}}
{{- printf "%s-%s" ($prefix | trunc 30 | trimSuffix "-") .name -}}
{{- end }}

{{- define "kernelfeed.selector" -}}
app.kubernetes.io/name: kernelfeed
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .name | quote }}
{{- end }}

{{- define "kernelfeed.metadata" -}}
name: {{ include "kernelfeed.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "kernelfeed.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* Also takes `own`: the values of that service or pool. */}}
{{- define "kernelfeed.pod" -}}
automountServiceAccountToken: false
# Kubernetes would set KERNELFEED_API_PORT and the like, from the names of its Services.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick .own "nodeSelector" "tolerations" "affinity" "runtimeClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Also takes `image`, and `given`: variables that the chart sets. */}}
{{- define "kernelfeed.container" -}}
image: "{{ .image.repository }}:{{ .image.tag | default .root.Chart.AppVersion }}"
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
env:
  {{- $env := mergeOverwrite (deepCopy .root.Values.env) (.own.env | default dict) .given }}
  {{- range $name, $value := $env }}
  {{- if regexMatch "^KERNELFEED_.*(DATABASE_URL|REDIS_URL|API_KEY|ENCRYPTION_KEY|_TOKEN)$" $name }}
  {{- fail (printf "%s belongs in a secret, not in env." $name) }}
  {{- end }}
  {{- /* toString would write a large number with an exponent. */}}
  - {name: {{ $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }}}
  {{- end }}
volumeMounts:
  - {name: secrets, mountPath: /secrets, readOnly: true}
  - {name: tmp, mountPath: /tmp}
{{- end }}

{{- define "kernelfeed.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes a list of secrets, each with the keys to mount, so that a pod sees only those that it uses. */}}
{{- define "kernelfeed.volumes" -}}
- name: secrets
  projected:
    defaultMode: 288 # 0440
    sources:
      {{- range . }}
      - secret:
          name: {{ .secret | quote }}
          items:
            {{- range .keys }}
            - {key: {{ . }}, path: {{ . }}}
            {{- end }}
      {{- end }}
- {name: tmp, emptyDir: {}}
{{- end }}

{{- define "kernelfeed.probes" -}}
# A service listens once Postgres is up and migrated, which may take a while.
startupProbe:
  httpGet: {path: /healthz, port: probes}
  periodSeconds: 3
  failureThreshold: 400
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  periodSeconds: 15
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: probes}
  periodSeconds: 10
  timeoutSeconds: 5
{{- end }}

{{- define "kernelfeed.credentials" -}}
KERNELFEED_DATABASE_URL_FILE: /secrets/database-url
KERNELFEED_REDIS_URL_FILE: /secrets/redis-url
{{- end }}
