{{- if .Values.networkPolicy.enabled -}}
# Probes need no rule: traffic from a pod's own node is always allowed.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "linalgd.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- /* A rule with an empty `from` would admit everyone, so it is left out. */}}
    {{- range $port, $peers := dict "grpc" .Values.networkPolicy.clients "metrics" .Values.networkPolicy.scrapers }}
    {{- with $peers }}
    - ports:
        - port: {{ get $.Values.server.ports $port }}
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- end }}
{{- end }}
