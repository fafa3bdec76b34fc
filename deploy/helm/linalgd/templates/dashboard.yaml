{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
    {{- with .Values.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  linalgd.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
