{{- if .Values.prometheusRule.enabled -}}
{{- $file := .Files.Get "files/alerts.yml"
  | replace "job=\"linalgd\"" (include "linalgd.seriesMatchers" .)
  | replace "docs/runbook.md" .Values.prometheusRule.runbookUrl
  | fromYaml -}}
{{- range $group := required "files/alerts.yml did not parse" $file.groups -}}
{{- $kept := list -}}
{{- range $group.rules -}}
{{- if not (has .alert $.Values.prometheusRule.disabled) -}}
{{- $kept = append $kept . -}}
{{- end -}}
{{- end -}}
{{- $_ := set $group "rules" $kept -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- toYaml $file | nindent 2 }}
{{- end }}
