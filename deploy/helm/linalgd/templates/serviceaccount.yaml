# It has no rights: the server never talks to the Kubernetes API.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
automountServiceAccountToken: false
