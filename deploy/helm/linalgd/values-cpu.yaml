# For trying the chart in a cluster without GPUs.
gpu:
  enabled: false
resources:
  requests:
    cpu: 500m
  limits:
    memory: 1Gi
server:
  extraArgs:
    - --cpu-threads=2
