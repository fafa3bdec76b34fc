apiVersion: v2
name: linalgd
description: A gRPC service for batched dense linear algebra on NVIDIA GPUs
type: application
version: 0.1.0
appVersion: "0.1.0"
# For gRPC probes and the disruption budget's unhealthyPodEvictionPolicy.
kubeVersion: ">=1.27.0-0"
