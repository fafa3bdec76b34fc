# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the root of the checkout.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$ROOT"
TOOLCHAIN=$ROOT/.deps/env
CXX=$TOOLCHAIN/bin/x86_64-conda-linux-gnu-g++
export PATH=$ROOT/.venv/bin:$TOOLCHAIN/bin:$PATH
export CCACHE_BASEDIR=$ROOT
# So that clang's tools use the toolchain's C and C++ libraries.
# shellcheck disable=SC2034
CLANG_FLAGS=(
  --target=x86_64-conda-linux-gnu "--gcc-toolchain=$TOOLCHAIN"
  "--sysroot=$TOOLCHAIN/x86_64-conda-linux-gnu/sysroot"
)

say() { printf '== %s\n' "$*" >&2; }

die() {
  printf '%s\n' "$*" >&2
  exit 1
}

# Prints the path of micromamba, mamba or conda, and fetches micromamba if there is none.
conda_tool() {
  local own=$ROOT/.deps/micromamba
  command -v micromamba || command -v mamba || command -v conda || {
    if [[ ! -x $own ]]; then
      say "Fetching micromamba"
      mkdir -p .deps
      curl -fsSL --retry 3 -o "$own.part" \
        https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64
      chmod +x "$own.part"
      mv "$own.part" "$own"
    fi
    echo "$own"
  }
}

# install_environment FILE NAME: brings .deps/NAME in line with FILE.
install_environment() {
  local prefix=$ROOT/.deps/$2 tool
  cmp -s "$1" "$prefix/.installed" && return
  tool=$(conda_tool)
  say "Installing $1 into .deps/$2"
  rm -rf "$prefix"
  "$tool" env create --yes --quiet --prefix "$prefix" --file "$1" >&2
  cp "$1" "$prefix/.installed"
}

has_gpu() { nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null; }

# Prints the path of the machine's own nvcc 13, or fails.
find_nvcc() {
  local nvcc
  for nvcc in "${CUDACXX:-}" "$(command -v nvcc)" /usr/local/cuda/bin/nvcc; do
    if [[ -x $nvcc && $("$nvcc" --version) == *"release 13."* ]]; then
      echo "$nvcc"
      return
    fi
  done
  return 1
}

# Prints the path of the nvcc that builds the kernels. That is the machine's own if CUDACXX names it
# or it is 13.3 or later, and otherwise one that this installs.
choose_nvcc() {
  local nvcc wanted=scripts/environments/nvcc.txt prefix=$ROOT/.deps/nvcc
  if nvcc=$(find_nvcc) &&
    [[ $nvcc == "${CUDACXX:-}" || $("$nvcc" --version) != *"release 13."[012],* ]]; then
    echo "$nvcc"
    return
  fi
  if ! cmp -s "$wanted" "$prefix/.installed"; then
    say "Installing $wanted into .deps/nvcc"
    rm -rf "$prefix"
    "$TOOLCHAIN/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps \
      --root-user-action ignore --target "$prefix" -r "$wanted" >&2 || return
    # CMake looks for the runtime under this name.
    ln -s libcudart.so.13 "$prefix/nvidia/cu13/lib/libcudart.so"
    cp "$wanted" "$prefix/.installed"
  fi
  echo "$prefix/nvidia/cu13/bin/nvcc"
}

# configure FOLDER [CMAKE OPTIONS]: runs CMake, unless the folder has these options already.
configure() {
  local folder=$1
  shift
  local options=(
    -G Ninja -DCMAKE_BUILD_TYPE=Release "-DCMAKE_PREFIX_PATH=$TOOLCHAIN"
    "-DCMAKE_CXX_COMPILER=$CXX"
    "-DCMAKE_CXX_COMPILER_LAUNCHER=$TOOLCHAIN/bin/ccache" "$@"
  )
  [[ -f $folder/.options && $(<"$folder/.options") == "${options[*]}" ]] && return
  mkdir -p "$folder"
  cmake --fresh -S . -B "$folder" "${options[@]}" >"$folder/configure.log" 2>&1 ||
    die "$(cat "$folder/configure.log")"
  sed -n '/^CMake Warning at/,/^Call Stack/p' "$folder/configure.log" >&2
  echo "${options[*]}" >"$folder/.options"
}

# compile FOLDER [TARGETS]
compile() {
  local folder=$1
  shift
  ninja -C "$folder" -j "${LINALGD_JOBS:-$(nproc)}" "$@" >&2
}

# Machine code runs on later minor versions too (80 serves 86 and 89), so these are all the cards of
# x86-64 machines that CUDA 13 supports. A driver cannot compile the PTX of a newer nvcc.
ALL_ARCHITECTURES="75;80;90;100;120"

# configure_build [FOLDER [CMAKE OPTIONS]]: with CUDA as LINALGD_CUDA says: on, off or auto.
configure_build() {
  local wanted=${LINALGD_CUDA:-auto} nvcc libraries architectures
  (($# > 0)) || set -- build
  [[ $wanted =~ ^(on|off|auto)$ ]] || die "LINALGD_CUDA is '$wanted'; expected on, off or auto"
  if [[ $wanted != off ]] && nvcc=$(find_nvcc); then
    libraries=$(realpath "$(dirname "$(realpath "$nvcc")")/..")
  elif [[ $wanted == on ]] || { [[ $wanted == auto ]] && has_gpu; }; then
    install_environment scripts/environments/cuda.yml cuda
    libraries=$ROOT/.deps/cuda
  else
    configure "$@" -DLINALGD_CUDA=OFF
    return
  fi
  nvcc=$(choose_nvcc)
  architectures=${LINALGD_CUDA_ARCHITECTURES:-}
  [[ $architectures != all ]] || architectures=$ALL_ARCHITECTURES
  if [[ -z $architectures ]] && has_gpu; then
    architectures=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | tr -d . |
      awk '$1 >= 75' | sort -nu | paste -sd ';')
  fi
  # Machine code for each, and PTX for the last, which later cards with later drivers compile.
  architectures=${architectures:-90}
  local code=("-DCMAKE_CUDA_ARCHITECTURES=${architectures//;/-real;}")
  [[ ! $architectures =~ ^([0-9]+)-on-([0-9]+)$ ]] || code=(
    -DCMAKE_CUDA_ARCHITECTURES=OFF
    "-DCMAKE_CUDA_FLAGS=-gencode arch=compute_${BASH_REMATCH[1]},code=sm_${BASH_REMATCH[2]}"
  )
  configure "$@" -DLINALGD_CUDA=ON "-DCMAKE_CUDA_COMPILER=$nvcc" \
    "-DLINALGD_CUDA_LIBRARIES=$libraries" "${code[@]}" \
    "-DCMAKE_CUDA_HOST_COMPILER=$CXX" \
    "-DCMAKE_CUDA_COMPILER_LAUNCHER=$TOOLCHAIN/bin/ccache"
}

built_with_cuda() { [[ $(<build/.options) == *-DLINALGD_CUDA=ON* ]]; }

install_toolchain() { install_environment environment.yml env; }

install_python() {
  [[ -x .venv/bin/python ]] && cmp -s requirements-dev.txt .venv/.installed && return
  say "Installing the Python client and its test tools into .venv"
  "$TOOLCHAIN/bin/python" -m venv --clear .venv
  .venv/bin/pip install --quiet --disable-pip-version-check -r requirements-dev.txt >&2
  .venv/bin/pip install --quiet --disable-pip-version-check --no-deps -e client/python >&2
  cp requirements-dev.txt .venv/.installed
}
