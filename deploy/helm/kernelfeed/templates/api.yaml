{{- $it := dict "root" . "name" "api" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "kernelfeed.metadata" $it | nindent 2 }}
spec:
  type: {{ .Values.api.service.type }}
  selector:
    {{- include "kernelfeed.selector" $it | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.api.service.port }}, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kernelfeed.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "kernelfeed.selector" $it | nindent 6 }}
{{- with .Values.api.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "kernelfeed.metadata" $it | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ required "api.ingress.host is required for an Ingress." .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "kernelfeed.name" $it }}
                port: {name: http}
{{- end }}
{{- end }}
