{{- range $name, $own := .Values.services }}
{{- $it := dict "root" $ "name" $name "own" $own }}
{{- $given := include "kernelfeed.credentials" $ | fromYaml }}
{{- $mounted := dict "secret" $.Values.secrets.services "keys" (list "database-url" "redis-url") }}
{{- if eq $name "scraper" }}
{{- $given = omit $given "KERNELFEED_DATABASE_URL_FILE" }}
{{- $mounted = dict "secret" $.Values.secrets.scraper "keys" (list "redis-url") }}
{{- range $token, $wanted := $.Values.secrets }}
{{- if and (hasSuffix "Token" $token) $wanted }}
{{- $_ := set $given (printf "KERNELFEED_%s_FILE" (snakecase $token | upper)) (printf "/secrets/%s" (kebabcase $token)) }}
{{- $_ = set $mounted "keys" (append $mounted.keys (kebabcase $token)) }}
{{- end }}
{{- end }}
{{- end }}
{{- $secrets := list $mounted }}
{{- if has $name (list "api" "notifier") }}
{{- $_ := set $given "KERNELFEED_ENCRYPTION_KEY_FILE" "/secrets/encryption-key" }}
{{- $secrets = append $secrets (dict "secret" $.Values.secrets.encryption "keys" (list "encryption-key")) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kernelfeed.metadata" $it | nindent 2 }}
spec:
  {{- if not (and $.Values.keda.enabled (eq $name "normalizer")) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "kernelfeed.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kernelfeed.selector" $it | nindent 8 }}
    spec:
      {{- include "kernelfeed.pod" $it | nindent 6 }}
      containers:
        - name: {{ $name }}
          args: [serve, {{ $name }}]
          {{- include "kernelfeed.container" (merge (dict "image" $.Values.image "given" $given) $it) | nindent 10 }}
          {{- if eq $name "api" }}
          lifecycle:
            # Requests keep arriving until every proxy has heard that the pod is going.
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          ports:
            - {name: probes, containerPort: 9464}
            {{- if eq $name "api" }}
            - {name: http, containerPort: 8000}
            {{- end }}
          {{- include "kernelfeed.probes" $ | nindent 10 }}
          resources: {{ toJson $own.resources }}
          securityContext:
            {{- include "kernelfeed.confinement" $ | nindent 12 }}
      volumes:
        {{- include "kernelfeed.volumes" $secrets | nindent 8 }}
{{- end }}
