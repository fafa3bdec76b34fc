# Gives linalgd every GPU. Needs the NVIDIA Container Toolkit.
services:
  linalgd:
    environment:
      LINALGD_DEVICES: cuda
      # Compose restarts a server that exits, but not one that is unhealthy.
      LINALGD_EXIT_AFTER_OUTAGE: 5m
    # Half is for tensors. Allow each GPU 2 GiB of the other half.
    mem_limit: 16g
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, compute, utility]
