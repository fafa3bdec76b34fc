# docker build -t linalgd:0.1.0 .
# Without a container engine: scripts/image build

# This one needs apt, and a CUDA 13 toolkit in /usr/local/cuda.
ARG BUILD_BASE=nvidia/cuda:13.0.2-devel-ubuntu24.04
# This one needs glibc 2.28 and useradd. It is not an NVIDIA image, since those ask for every GPU
# of the node unless told otherwise.
ARG RUNTIME_BASE=ubuntu:24.04

FROM ${BUILD_BASE} AS build

# Ubuntu withdraws a version when it updates a package, so a pin would break the
# build. The compiler and the libraries are pinned, in environment.yml.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl xz-utils \
    && rm -rf /var/lib/apt/lists/*

# The CUDA libraries that the worker loads, and no others. Its runtime is static.
# cuBLASLt opens NVRTC by name while it runs, and NVRTC opens its builtins.
WORKDIR /usr/local/cuda/lib64
RUN install -D -m 644 -t /out/cuda \
    libcublas.so.13 \
    libcublasLt.so.13 \
    libcusolver.so.12 \
    libcusparse.so.12 \
    libnvJitLink.so.13 \
    libnvrtc.so.13 \
    libnvrtc-builtins.so.13.[0-9]

# The libraries are this image's. Its nvcc can miscompile our kernels, so
# scripts/build installs a later one.
ARG LINALGD_CUDA_ARCHITECTURES=all
ARG LINALGD_CUDA=on
ARG LINALGD_JOBS
WORKDIR /src
COPY . .
RUN scripts/build --runtime && scripts/package --runtime /out/linalgd


FROM ${RUNTIME_BASE}

LABEL org.opencontainers.image.title="linalgd" \
      org.opencontainers.image.description="Batched dense linear algebra on NVIDIA GPUs, over gRPC"

RUN groupadd --gid 10001 linalgd \
    && useradd --uid 10001 --gid 10001 --no-create-home --shell /usr/sbin/nologin linalgd

# The large layer that seldom changes comes first.
COPY --from=build /out/cuda /opt/cuda/lib
COPY --from=build /out/linalgd /opt/linalgd

# Some device plugins, such as GKE's, mount the driver under /usr/local/nvidia.
ENV PATH=/opt/linalgd/bin:/usr/local/nvidia/bin:$PATH \
    LD_LIBRARY_PATH=/opt/cuda/lib:/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    CUDA_CACHE_PATH=/tmp/cuda-cache

ENV LINALGD_LISTEN=0.0.0.0:50051 \
    LINALGD_METRICS_LISTEN=0.0.0.0:9464 \
    LINALGD_HEALTH_LISTEN=127.0.0.1:50052

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["linalgctl", "--server", "127.0.0.1:50052", "--timeout", "3s", "health"]
ENTRYPOINT ["linalgd"]
