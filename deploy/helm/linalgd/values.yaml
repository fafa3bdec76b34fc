# docs/deployment.md explains these. values.schema.json refuses unknown keys.

image:
  # No image is published: build the Dockerfile and push it to your registry.
  repository: linalgd
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Empty: the release's name, with "-linalgd" added unless it has that already.
fullnameOverride: ""

# With two, one can be replaced while the other serves.
replicas: 2

gpu:
  # false serves from the CPU, for trying the chart out: see values-cpu.yaml.
  enabled: true
  # For each pod. Every GPU gets a worker.
  count: 1
  # A MIG slice may have a name such as nvidia.com/mig-1g.10gb.
  resourceName: nvidia.com/gpu
  # Often "nvidia", where that is not the nodes' default runtime.
  runtimeClassName: ""
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
  # A second, warm process on each GPU, which takes over at once after a fault.
  standby: true

resources:
  requests:
    # Moving bytes through gRPC takes cores, even though the GPU computes.
    cpu: 4
  limits:
    # Required, in Mi or Gi. Without a request, Kubernetes requests as much.
    memory: 16Gi

# The budget for tensors (--host-memory) is `percent` of what the memory limit
# leaves after the CUDA processes. The rest is for gRPC's buffers.
hostMemory:
  percent: 50
  reservePerCudaProcessMiB: 1024

server:
  # "[::]" in an IPv6 cluster.
  listenHost: 0.0.0.0
  ports:
    grpc: 50051
    # Plaintext and health only, since the kubelet's probes do not speak TLS.
    health: 50052
    metrics: 9464
  logFormat: json
  logLevel: info
  # Connections are closed gracefully at this age, so that clients look for new
  # replicas.
  maxConnectionAgeSeconds: 300
  # After SIGTERM, calls are still accepted this long, while clients move away.
  drainDelaySeconds: 5
  # Then admitted calls have this long. Make it longer than your longest call.
  drainTimeoutSeconds: 25
  # Which answers are checked: standard, all or "off" (in quotes, or YAML reads false).
  verify: standard
  # The share of work, from 0 to 1, that standard checks besides the eigensolvers
  # and SVDs above order 32.
  verifySample: 0.01
  # More flags, such as --max-message-size=128MiB.
  extraArgs: []
  extraEnv: []

# The Secrets are yours to create. Changes to them need no restart.
tls:
  # A Secret with tls.crt and tls.key. Empty: plaintext.
  secretName: ""
  # The CA of the clients' certificates. A name here turns on mutual TLS.
  clientCA:
    secretName: ""
    key: ca.crt

auth:
  # Callers' bearer tokens, one a line.
  tokens:
    secretName: ""
    key: tokens
  # Operators' tokens, which also allow drain and resume.
  adminTokens:
    secretName: ""
    key: tokens

# The tenants' file, which names callers by token or certificate, and gives them
# weights and limits on each replica: see docs/tenants.md.
tenants:
  secretName: ""
  key: tenants.yaml

probes:
  # How long a new pod has to pass its first self-test.
  startupSeconds: 300

rollout:
  # A surge needs a spare GPU. If you have one, use 1 and 0.
  maxSurge: 0
  maxUnavailable: 1
  # gRPC looks a name up at most every 30 s, and DNS caches it about as long. A
  # faster rollout could remove every replica that a client knows of.
  minReadySeconds: 35

service:
  # Of the ordinary Service. There is always a headless one beside it.
  type: ClusterIP
  annotations: {}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Denies all egress, and all ingress but from these NetworkPolicy peers.
networkPolicy:
  enabled: false
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring

# Needs the Prometheus Operator. kube-prometheus-stack picks up only objects
# labelled with its own release, as in `labels: {release: prometheus}`.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# The rules of files/alerts.yml. They rely on the ServiceMonitor's labels.
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/runbook.md is published.
  runbookUrl: docs/runbook.md
  # Names of alerts to leave out.
  disabled: []

# files/dashboard.json in a ConfigMap, labelled for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

# Needs KEDA, and a Prometheus that scrapes through the ServiceMonitor.
autoscaling:
  enabled: false
  prometheusAddress: ""
  minReplicas: 2
  maxReplicas: 8
  # Replicas are added while the mean wait for a worker is above this.
  targetQueueSeconds: 0.1
  # Queue time falls to nearly 0 once there is room, so give GPUs back slowly.
  scaleDownWindowSeconds: 600

# These two meet the restricted Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# Empty: replicas prefer different nodes.
topologySpreadConstraints: []
priorityClassName: ""
