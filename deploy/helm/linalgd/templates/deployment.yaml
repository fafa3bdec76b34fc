{{- $gpu := .Values.gpu -}}
{{- $server := .Values.server -}}
{{- $secretSources := include "linalgd.secretSources" . | trim -}}
{{- $resources := deepCopy .Values.resources -}}
{{- $tolerations := .Values.tolerations -}}
{{- if $gpu.enabled -}}
{{- $_ := set $resources.limits $gpu.resourceName $gpu.count -}}
{{- $tolerations = concat $gpu.tolerations $tolerations -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  minReadySeconds: {{ .Values.rollout.minReadySeconds }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: {{ .Values.rollout.maxSurge }}
      maxUnavailable: {{ .Values.rollout.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "linalgd.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "linalgd.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "linalgd.fullname" . }}
      automountServiceAccountToken: false
      # Links would set LINALGD_* variables, and the server reads those as flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $server.drainDelaySeconds $server.drainTimeoutSeconds 5 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- if and $gpu.enabled $gpu.runtimeClassName }}
      runtimeClassName: {{ quote $gpu.runtimeClassName }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "linalgd.selectorLabels" . | nindent 14 }}
        {{- end }}
      containers:
        - name: linalgd
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "linalgd.args" . | nindent 12 }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # For `kubectl exec POD -- linalgctl ...`.
            - name: LINALGD_SERVER
              value: "localhost:{{ $server.ports.grpc }}"
            {{- with $server.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- range $name, $port := $server.ports }}
            - name: {{ $name }}
              containerPort: {{ $port }}
            {{- end }}
          startupProbe:
            grpc:
              port: {{ $server.ports.health }}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div (add1 .Values.probes.startupSeconds) 2 }}
          readinessProbe:
            grpc:
              port: {{ $server.ports.health }}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          # The server replaces its own workers. This fails only once it has had
          # no usable device for 5 minutes, or if it stops answering.
          livenessProbe:
            grpc:
              port: {{ $server.ports.health }}
              service: liveness
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            # The driver's cache of compiled kernels. Tensors need no volume.
            - name: tmp
              mountPath: /tmp
            {{- if $secretSources }}
            # A whole folder: files mounted by subPath would never be updated.
            - name: secrets
              mountPath: /etc/linalgd
              readOnly: true
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- with $secretSources }}
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              {{- . | nindent 14 }}
        {{- end }}
