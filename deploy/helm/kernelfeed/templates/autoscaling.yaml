{{/*
Entries are trimmed once they are acknowledged, so a stream's length is what waits plus what is being
worked on. KEDA's `lagCount` leaves out the latter, and would take a worker away in mid-job.
*/}}
{{- define "kernelfeed.scaledObject" -}}
{{- $keda := .root.Values.keda -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "kernelfeed.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "kernelfeed.name" . }}
  minReplicaCount: {{ .min }}
  {{- /* KEDA refuses a minimum above the maximum. */}}
  maxReplicaCount: {{ max .min .max }}
  cooldownPeriod: {{ $keda.cooldown }}
  pollingInterval: 15
  triggers:
    {{- range .streams }}
    - type: redis-streams
      metadata:
        address: {{ required "keda.redis.address is required for KEDA." $keda.redis.address | quote }}
        databaseIndex: {{ quote $keda.redis.database }}
        enableTLS: {{ quote $keda.redis.tls }}
        stream: {{ quote . }}
        streamLength: {{ quote $.length }}
      authenticationRef:
        name: {{ include "kernelfeed.name" (dict "root" $.root "name" "autoscaler") }}
    {{- end }}
{{- end }}

{{/* Where a rerun that this pool could take waits while no worker is up: see `reruns/routing.py`. */}}
{{- define "kernelfeed.jobStreams" -}}
{{- $words := list }}
{{- range regexFindAll "[a-z0-9]+" (lower .hardware) -1 }}
{{- if not (regexMatch "^(\\d+gb|hbm\\d?e?|sxm\\d?)$" .) }}
{{- $words = append $words . }}
{{- end }}
{{- end }}
{{- $routes := list }}
{{- range until (len $words) }}
{{- $routes = append $routes (slice $words . | join "-") }}
{{- end }}
{{- if .wakesForAny }}
{{- $routes = concat $routes (eq .device "cpu" | ternary (list "any" "cpu") (list "any" "gpu" "cuda")) }}
{{- end }}
{{- $streams := list }}
{{- range uniq $routes }}
{{- $streams = append $streams (printf "kernelfeed:jobs:%s" .) }}
{{- end }}
{{- toJson $streams }}
{{- end }}

{{- if .Values.keda.enabled }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "kernelfeed.metadata" (dict "root" . "name" "autoscaler") | nindent 2 }}
spec:
  secretTargetRef:
    - {parameter: username, name: {{ quote .Values.secrets.autoscaler }}, key: username}
    - {parameter: password, name: {{ quote .Values.secrets.autoscaler }}, key: password}
---
{{- $normalizer := .Values.keda.normalizer }}
{{ include "kernelfeed.scaledObject" (dict "root" . "name" "normalizer" "streams" (list "kernelfeed:raw") "length" $normalizer.messagesPerReplica "min" .Values.services.normalizer.replicas "max" $normalizer.maxReplicas) }}
{{- range $pool, $values := .Values.workerPools }}
{{- $own := mergeOverwrite (deepCopy $.Values.worker) $values }}
---
{{ include "kernelfeed.scaledObject" (dict "root" $ "name" (printf "worker-%s" $pool) "streams" (include "kernelfeed.jobStreams" $own | fromJsonArray) "length" 1 "min" $own.minReplicas "max" $own.maxReplicas) }}
{{- end }}
{{- end }}
