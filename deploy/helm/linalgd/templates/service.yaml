# One address, which balances connections but not the calls on them.
apiVersion: v1
kind: Service
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "linalgd.selectorLabels" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ .Values.server.ports.grpc }}
      targetPort: grpc
