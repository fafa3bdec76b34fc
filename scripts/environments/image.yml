# What builds and runs the image. scripts/image installs it into .deps/image.
name: linalgd-image
channels:
  - conda-forge
dependencies:
  - buildah=1.43
  # Buildah does not start without it, though no container here has a network of its own.
  - netavark=1.17
