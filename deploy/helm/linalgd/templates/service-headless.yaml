# Its name resolves to every ready pod, so that clients can balance each call.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "linalgd.fullname" . }}-headless
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "linalgd.labels" . | nindent 4 }}
    app.kubernetes.io/component: headless
spec:
  clusterIP: None
  selector:
    {{- include "linalgd.selectorLabels" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ .Values.server.ports.grpc }}
      targetPort: grpc
    - name: metrics
      port: {{ .Values.server.ports.metrics }}
      targetPort: metrics
