{{/* Cut so that the headless Service's suffix still fits in 63 characters. */}}
{{- define "linalgd.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-linalgd" .Release.Name) (contains "linalgd" .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "linalgd.selectorLabels" -}}
app.kubernetes.io/name: linalgd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "linalgd.labels" -}}
{{ include "linalgd.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The name, namespace and labels of most objects. More labels may follow it. */}}
{{- define "linalgd.metadata" -}}
name: {{ include "linalgd.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "linalgd.labels" . | nindent 2 }}
{{- end -}}

{{/* The PromQL matchers that pick this release's series. */}}
{{- define "linalgd.seriesMatchers" -}}
job="{{ include "linalgd.fullname" . }}", namespace="{{ .Release.Namespace }}"
{{- end -}}

{{/*
The budget for tensors, in MiB. The kernel ends every process of a container
that passes its limit, so the budget must leave room for all of them.
*/}}
{{- define "linalgd.hostMemoryMiB" -}}
{{- $limit := .Values.resources.limits.memory -}}
{{- $limitMiB := mul (regexFind "^[0-9]+" $limit | atoi) (ternary 1024 1 (hasSuffix "Gi" $limit)) -}}
{{- $cudaProcesses := 0 -}}
{{- if .Values.gpu.enabled -}}
{{- $cudaProcesses = mul .Values.gpu.count (ternary 2 1 .Values.gpu.standby) -}}
{{- end -}}
{{- $reserved := mul $cudaProcesses .Values.hostMemory.reservePerCudaProcessMiB -}}
{{- $budget := div (mul (sub $limitMiB $reserved) .Values.hostMemory.percent) 100 -}}
{{- if lt $budget 128 -}}
{{- fail (printf "resources.limits.memory (%s) leaves under 128 MiB for tensors, after %d MiB for CUDA processes" $limit $reserved) -}}
{{- end -}}
{{- $budget -}}
{{- end -}}

{{/* Or nothing. `helm upgrade --reuse-values` from a chart without tenants leaves them unset. */}}
{{- define "linalgd.tenantsSecret" -}}
{{- (.Values.tenants).secretName | default "" -}}
{{- end -}}

{{- define "linalgd.args" -}}
{{- $server := .Values.server -}}
{{- $podHost := ternary "[$(POD_IP)]" "$(POD_IP)" (hasPrefix "[" $server.listenHost) -}}
{{- /* Never "auto": a pod without a driver must fail, not serve from its CPU. */ -}}
- --devices={{ ternary "cuda" "cpu" .Values.gpu.enabled }}
{{- if not .Values.gpu.standby }}
- --no-standby
{{- end }}
- --host-memory={{ include "linalgd.hostMemoryMiB" . }}MiB
- --listen={{ $server.listenHost }}:{{ $server.ports.grpc }}
- --health-listen={{ $server.listenHost }}:{{ $server.ports.health }}
- --metrics-listen={{ $server.listenHost }}:{{ $server.ports.metrics }}
- --advertise-address={{ $podHost }}:{{ $server.ports.grpc }}
- --log-format={{ $server.logFormat }}
- --log-level={{ $server.logLevel }}
- --max-connection-age={{ int $server.maxConnectionAgeSeconds }}s
- --drain-delay={{ int $server.drainDelaySeconds }}s
- --drain-timeout={{ int $server.drainTimeoutSeconds }}s
{{- /* `helm upgrade --reuse-values` from a chart without these leaves them unset. */}}
{{- if hasKey $server "verify" }}
- --verify={{ $server.verify }}
{{- end }}
{{- if hasKey $server "verifySample" }}
- --verify-sample={{ $server.verifySample }}
{{- end }}
{{- if .Values.tls.secretName }}
- --tls-cert=/etc/linalgd/tls.crt
- --tls-key=/etc/linalgd/tls.key
{{- end }}
{{- if .Values.tls.clientCA.secretName }}
{{- $_ := required "tls.clientCA needs tls.secretName" .Values.tls.secretName }}
- --tls-client-ca=/etc/linalgd/client-ca.crt
{{- end }}
{{- if .Values.auth.tokens.secretName }}
- --auth-token-file=/etc/linalgd/tokens
{{- end }}
{{- if .Values.auth.adminTokens.secretName }}
- --admin-token-file=/etc/linalgd/admin-tokens
{{- end }}
{{- if include "linalgd.tenantsSecret" . }}
- --tenants-file=/etc/linalgd/tenants.yaml
{{- end }}
{{- range $server.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end -}}

{{/* The sources of the volume at /etc/linalgd, or nothing. */}}
{{- define "linalgd.secretSources" -}}
{{- with .Values.tls.secretName }}
- secret:
    name: {{ quote . }}
    items:
      - {key: tls.crt, path: tls.crt}
      - {key: tls.key, path: tls.key}
{{- end }}
{{- range $path, $source := dict "client-ca.crt" .Values.tls.clientCA "tokens" .Values.auth.tokens "admin-tokens" .Values.auth.adminTokens }}
{{- if $source.secretName }}
- secret:
    name: {{ quote $source.secretName }}
    items:
      - {key: {{ quote $source.key }}, path: {{ $path }}}
{{- end }}
{{- end }}
{{- with include "linalgd.tenantsSecret" . }}
- secret:
    name: {{ quote . }}
    items:
      - {key: {{ $.Values.tenants.key | default "tenants.yaml" | quote }}, path: tenants.yaml}
{{- end }}
{{- end -}}
