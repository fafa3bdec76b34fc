# Gives linalgd every GPU. Needs the NVIDIA Container Toolkit.
services:
  linalgd:
    environment:
      LINALGD_DEVICES: cuda
    # Half is for tensors. Allow each GPU 2 GiB of the other half.
    mem_limit: 16g
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, compute, utility]
