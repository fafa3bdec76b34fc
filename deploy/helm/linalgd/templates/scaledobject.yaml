{{- if .Values.autoscaling.enabled -}}
{{- $queue := printf "{%s, stage=\"queue\"}" (include "linalgd.seriesMatchers" .) -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "linalgd.fullname" . }}
  minReplicaCount: {{ .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Queue time grows far faster than load, so its ratio to the target says
        # which way to go but not how far. Move one pod at a time.
        scaleUp:
          policies:
            - {type: Pods, value: 1, periodSeconds: 60}
        scaleDown:
          stabilizationWindowSeconds: {{ .Values.autoscaling.scaleDownWindowSeconds }}
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: prometheus
      # A mean already: it must not be divided by the number of replicas.
      metricType: Value
      metadata:
        serverAddress: {{ required "autoscaling needs autoscaling.prometheusAddress" .Values.autoscaling.prometheusAddress | quote }}
        # The clamp makes an idle service read 0, not NaN.
        query: >-
          sum(rate(linalgd_stage_duration_seconds_sum{{ $queue }}[2m]))
          / clamp_min(sum(rate(linalgd_stage_duration_seconds_count{{ $queue }}[2m])), 0.001)
        threshold: {{ .Values.autoscaling.targetQueueSeconds | quote }}
        # Missing series are an error, not a reason to scale down.
        ignoreNullValues: "false"
{{- end }}
