# Builds the wheels, the archive and the image for a tag such as v0.1.0, and keeps them as the run's
# artifacts. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(cat VERSION)"

  packages:
    needs: version
    runs-on: ubuntu-24.04
    env:
      LINALGD_CUDA: "on"
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the toolchain and CUDA
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: scripts/package
      - name: Get an answer from the wheels
        run: |
          python3 -m venv "$RUNNER_TEMP/trial"
          "$RUNNER_TEMP/trial/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/trial/bin/python" -c "import linalgd; assert linalgd.serve().det([[2]]) == 2"
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/
          compression-level: 0
          if-no-files-found: error

  image:
    needs: version
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the toolchain and CUDA
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Build the image, and check it on the CPU
        run: |
          image=linalgd:$(cat VERSION)
          docker build --tag "$image" .
          docker run --rm "$image" --check --devices cpu
          docker save --output "linalgd-$(cat VERSION)-image.tar" "$image"
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: linalgd-*-image.tar
          if-no-files-found: error
