{{/* To Kubernetes, a rule without peers means any address. So such a rule is left out. */}}
{{- define "kernelfeed.egress" -}}
{{- if .to -}}
- {ports: [{port: {{ .port }}}], to: {{ toJson .to }}}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $names := append (keys .Values.services) "setup" }}
{{- range keys .Values.workerPools }}
{{- $names = append $names (printf "worker-%s" .) }}
{{- end }}
{{- range $name := sortAlpha $names }}
{{- $it := dict "root" $ "name" $name }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kernelfeed.metadata" $it | nindent 2 }}
  {{- if eq $name "setup" }}
  # Hooks run before all else is installed, and a namespace may deny whatever no policy allows.
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- end }}
spec:
  podSelector:
    matchLabels:
      {{- include "kernelfeed.selector" $it | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with $policy.metrics.from }}
    - {ports: [{port: 9464}], from: {{ toJson . }}}
    {{- end }}
    {{- if eq $name "api" }}
    - ports: [{port: 8000}]
      from: {{ toJson $policy.api.from }}
    {{- end }}
  egress:
    {{- with $policy.dns.to }}
    - {ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}], to: {{ toJson . }}}
    {{- end }}
    {{- include "kernelfeed.egress" $policy.redis | nindent 4 }}
    {{- if not (or (eq $name "scraper") (hasPrefix "worker-" $name)) }}
    {{- include "kernelfeed.egress" $policy.postgres | nindent 4 }}
    {{- end }}
    {{- if or $.Values.env.OTEL_EXPORTER_OTLP_ENDPOINT $.Values.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT }}
    {{- include "kernelfeed.egress" $policy.collector | nindent 4 }}
    {{- end }}
    {{- if and $policy.outside (has $name (list "scraper" "notifier" "api")) }}
    - to: {{ toJson $policy.outside }}
    {{- end }}
{{- end }}
{{- end }}
