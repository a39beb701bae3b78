# shellcheck shell=bash disable=SC2034
# What ./run needs, and how it gets it. It says what it will install before it does.

# By their names in Debian and Ubuntu. Boost's name holds its version, so boost_package finds it.
build_packages=(
  g++ cmake ninja-build ccache mold pkg-config python3-pip
  protobuf-compiler protobuf-compiler-grpc libprotobuf-dev libgrpc++-dev libabsl-dev
  prometheus-cpp-dev libhwy-dev libopenblas-dev liblapacke-dev zlib1g-dev libzstd-dev
  libcli11-dev libfmt-dev libspdlog-dev libxxhash-dev libfast-float-dev libssl-dev libhiredis-dev
  libtbb-dev libicu-dev ca-certificates curl
)
test_packages=(
  libgtest-dev libgmock-dev librapidcheck-dev
  openssl python3-pytest python3-pytest-xdist python3-grpcio python3-prometheus-client
  iproute2 nftables e2fsprogs mount
)
deb_packages=(dpkg-dev file)
deploy_packages=(chromium chromium-driver systemd)
image_packages=(buildah debootstrap)
python_packages=(
  git python3-venv python3-numpy python3-pandas python3-protobuf python3-torch python3-tqdm
  python3-selenium python3-yaml
)
mxnet_packages=(python3-venv libgomp1 libquadmath0)
bench_packages=(python3-venv)
wheel_packages=(git python3-venv)
sanitizer_packages=(clang libclang-rt-dev)
lint_packages=(clang-format clang-tidy git shellcheck python3-venv)

# What builds and tests factord where apt cannot, by the names in conda-forge.
conda_packages=(
  binutils c-compiler cxx-compiler cmake ninja ccache mold pkg-config python pip
  libgrpc libprotobuf libabseil libboost-devel prometheus-cpp libhwy openblas zlib zstd
  cli11 fmt "spdlog>=1.15" xxhash fast_float openssl libhiredis tbb-devel icu
  curl gtest gmock rapidcheck pytest pytest-xdist grpcio prometheus_client
)

# Few distributions package Apache Arrow. Its makers' Python package has its libraries and headers.
# Tests import it too, and later releases refuse Debian 12's NumPy. A wheel takes the newest.
arrow_package=pyarrow==25.0.1

# Tools that Debian lacks live here, outside the checkout.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/factord
libraries=  # The prefix of the build's compilers and libraries, once it is chosen.

say() { echo "run: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

can_be_root() { ((EUID == 0)) || sudo -n true 2>/dev/null || sudo -v 2>/dev/null; }

missing_packages() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      echo "$package"
  done
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "there is no apt here, so these are not installed. You may need their equivalents:"
    printf '%s\n' "$*" | fold -s -w 96 | sed 's/^/  /' >&2
    return
  fi
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  say "installing with apt: ${missing[*]}"
  can_be_root || fail "that needs root, and sudo does not give it; install them as root"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o Dpkg::Use-Pty=0 "${missing[@]}" >/dev/null
}

# Prints apt's oldest package of Boost 1.81 or later, if it has one.
boost_package() {
  apt-cache pkgnames libboost1. | sed -nE '/^libboost1\.(8[1-9]|9[0-9]|[0-9]{3})-dev$/p' |
    sort -V | sed -n 1p
}

# Says whether apt's libraries are new enough, and are there or can be installed. A release that has
# such a Boost has the rest too.
apt_will_do() {
  command -v apt-get >/dev/null || return
  if [[ -z $(boost_package) ]] && can_be_root; then as_root apt-get update -qq >&2; fi
  [[ -n $(boost_package) ]] || return
  [[ -z $(missing_packages "${build_packages[@]}" "$(boost_package)") ]] || can_be_root
}

# Prints the first of conda's programs that is on the PATH.
conda_program() { command -v micromamba || command -v mamba || command -v conda; }

# conda_environment ACTION PLACE [ARGUMENT...] creates or updates one, from conda-forge alone.
conda_environment() {
  "$(conda_program)" "$1" -y -q -p "$2" --override-channels -c conda-forge "${@:3}" >&2
}

# use_conda_libraries NAME makes the builds that follow take all from that environment.
use_conda_libraries() {
  local place=$tools/$1
  if [[ $(cat "$place/packages.txt" 2>/dev/null) != "${conda_packages[*]}" ]]; then
    conda_program >/dev/null || fail "apt cannot give the libraries here, so they come from" \
      "conda-forge. Put micromamba, mamba or conda on the PATH, and run this again." \
      "It will install: ${conda_packages[*]}"
    say "installing from conda-forge into $place: ${conda_packages[*]}"
    rm -rf "$place"
    conda_environment create "$place" "${conda_packages[@]}"
    echo "${conda_packages[*]}" >"$place/packages.txt"
  fi
  libraries=$place
  python=$place/bin/python3
  PATH=$place/bin:$PATH
}

# Installs Arrow for the Python that runs the tests, and sets `arrow` to its folder.
install_arrow() {
  local place
  place=$tools/${arrow_package/==/-}-$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
  arrow=$place/pyarrow
  [[ ! -d $arrow ]] || return 0
  say "installing $arrow_package from PyPI into $place"
  "$python" -m pip install -q --disable-pip-version-check --root-user-action=ignore \
    --only-binary=:all: --no-deps --target "$place" "$arrow_package" >&2
}

# Installs what a build needs: the system's packages where they do, and otherwise conda-forge's.
# Its arguments are further packages of apt. It sets `libraries`, `python` and `arrow`.
install_for_build() {
  if [[ -n ${libraries:-} ]]; then
    install_packages "$@"
  elif apt_will_do; then
    install_packages "${build_packages[@]}" "$(boost_package)" "$@"
    libraries=/usr
    python=/usr/bin/python3
  else
    use_conda_libraries libraries
    (($# == 0)) || say "going without these, or their equivalents, unless they are there: $*"
  fi
  install_arrow
}

# install_conda_tool PROGRAM [PACKAGE] puts a program from conda-forge on the PATH. Fails if there
# is no way to get it.
install_conda_tool() {
  local package=${2:-$1}
  PATH="$PATH:$tools/$package/bin"
  if command -v "$1" >/dev/null; then return; fi
  if ! conda_program >/dev/null; then
    say "$1 comes from conda-forge, which needs micromamba, mamba or conda on the PATH."
    return 1
  fi
  say "installing $package from conda-forge into $tools/$package"
  conda_environment create "$tools/$package" "$package"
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

# install_client NAME CHECKOUT, for the Python package as it is now, without the server.
install_client() {
  say "installing the package factord into $tools/$1"
  FACTORD_CLIENT_ONLY=1 "$tools/$1/bin/pip" install -q --disable-pip-version-check --no-deps \
    --force-reinstall "$2" >&2
}
