{{- $it := dict "root" . "name" "setup" "own" .Values.setup }}
{{- $given := include "kernelfeed.credentials" . | fromYaml }}
{{- $_ := set $given "KERNELFEED_ENCRYPTION_KEY_FILE" "/secrets/encryption-key" }}
{{- $secrets := list (dict "secret" .Values.secrets.services "keys" (list "database-url" "redis-url")) }}
{{- $secrets = append $secrets (dict "secret" .Values.secrets.encryption "keys" (list "encryption-key")) }}
{{- with .Values.secrets.setup }}
{{- $_ = set $given "KERNELFEED_OWNER_DATABASE_URL_FILE" "/secrets/owner-database-url" }}
{{- $secrets = append $secrets (dict "secret" . "keys" (list "owner-database-url")) }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "kernelfeed.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    metadata:
      labels:
        {{- include "kernelfeed.selector" $it | nindent 8 }}
    spec:
      {{- include "kernelfeed.pod" $it | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: setup
          args: [setup, {{ .Values.setup.sample | ternary "--sample" "--no-sample" }}]
          {{- include "kernelfeed.container" (merge (dict "image" .Values.image "given" $given) $it) | nindent 10 }}
          resources: {{ toJson .Values.setup.resources }}
          securityContext:
            {{- include "kernelfeed.confinement" . | nindent 12 }}
      volumes:
        {{- include "kernelfeed.volumes" $secrets | nindent 8 }}
