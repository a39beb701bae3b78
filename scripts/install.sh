# shellcheck shell=bash disable=SC2034
# What ./run needs, and how it gets it. It says what it will install before it does.

# By their names in Debian 12.
build_packages=(
  g++ cmake ninja-build ccache mold pkg-config
  protobuf-compiler protobuf-compiler-grpc libprotobuf-dev libgrpc++-dev libabsl-dev
  libboost1.81-dev prometheus-cpp-dev libhwy-dev libopenblas-dev liblapacke-dev zlib1g-dev
  libcli11-dev libfmt-dev libspdlog-dev libxxhash-dev libfast-float-dev libssl-dev libhiredis-dev
  libtbb-dev libicu-dev
)
test_packages=(
  libgtest-dev libgmock-dev librapidcheck-dev
  curl openssl python3-pytest python3-pytest-xdist python3-grpcio python3-prometheus-client
  iproute2 nftables e2fsprogs mount
)
deb_packages=(dpkg-dev file)
deploy_packages=(chromium chromium-driver python3-selenium python3-yaml systemd)
image_packages=(buildah debootstrap)
python_packages=(
  git python3-venv python3-numpy python3-pandas python3-protobuf python3-torch python3-tqdm
)
mxnet_packages=(python3-venv libgomp1 libquadmath0)
bench_packages=(python3-venv)
sanitizer_packages=(clang libclang-rt-dev)
lint_packages=(clang-format clang-tidy git shellcheck python3-venv)

# Tools that Debian lacks live here, outside the checkout.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/factord

say() { echo "run: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "there is no apt here, so nothing is installed. You need the equivalents of:"
    printf '%s\n' "$*" | fold -s -w 96 | sed 's/^/  /' >&2
    command -v cmake >/dev/null || fail "install them, and run this again"
    return
  fi

  local package missing=() sudo=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  say "installing with apt: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "that needs root, and there is no sudo; install them as root"
    sudo=(sudo)
  fi
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o Dpkg::Use-Pty=0 "${missing[@]}" >/dev/null
}

# install_conda_tool PROGRAM [PACKAGE] puts a program from conda-forge on the PATH. Fails if there
# is no way to get it.
install_conda_tool() {
  local package=${2:-$1}
  PATH="$PATH:$tools/$package/bin"
  if command -v "$1" >/dev/null; then return; fi
  if ! command -v micromamba >/dev/null; then
    say "$1 comes from conda-forge, which needs micromamba on the PATH."
    return 1
  fi
  say "installing $package from conda-forge into $tools/$package"
  micromamba create -y -q -p "$tools/$package" -c conda-forge "$package" >&2
}

# unpack_debian_tool PROGRAM PACKAGE puts one program of a package on the PATH, without the service
# that installing it would start.
unpack_debian_tool() {
  local place=$tools/$1
  PATH="$PATH:$place/bin"
  if command -v "$1" >/dev/null; then return; fi
  command -v apt-get >/dev/null || return
  say "unpacking $1 from Debian's $2 into $place"
  mkdir -p "$place/bin"
  (cd "$place" && apt-get download -qq -o APT::Sandbox::User=root "$2" >&2) &&
    dpkg-deb --fsys-tarfile "$place"/*.deb | tar -x -C "$place" --strip-components=2 "./usr/bin/$1" &&
    rm "$place"/*.deb
}

# install_python_environment NAME REQUIREMENTS [OPTION of venv...]
install_python_environment() {
  local place=$tools/$1
  if cmp -s "$2" "$place/requirements.txt"; then return; fi
  say "installing from PyPI into $place: $(grep -v '^#' "$2" | xargs)"
  python3 -m venv "${@:3}" "$place" &&
    "$place/bin/pip" install -q --disable-pip-version-check -r "$2" >&2 &&
    cp "$2" "$place/requirements.txt"
}

# install_client NAME CHECKOUT, for the Python package as it is now.
install_client() {
  say "installing the package factord into $tools/$1"
  "$tools/$1/bin/pip" install -q --disable-pip-version-check --no-deps --force-reinstall "$2" >&2
}
