# Finds the libraries. If any are missing it names them all, with their packages in Debian.

macro(need debian_package name)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

macro(need_pkg_config debian_package name)
  if(PkgConfig_FOUND)
    pkg_search_module(${name} QUIET IMPORTED_TARGET ${ARGN})
  endif()
  if(NOT ${name}_FOUND)
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

find_package(Threads REQUIRED)
need(libabsl-dev absl CONFIG)

# Newer releases of Protocol Buffers need their own CMake files; older ones ship none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  need("libprotobuf-dev;protobuf-compiler" Protobuf)
endif()

need("libgrpc++-dev;protobuf-compiler-grpc" gRPC CONFIG)
need("libboost-dev (1.81 or later)" Boost 1.81 CONFIG)
need(libcli11-dev CLI11 CONFIG)
need(libfast-float-dev FastFloat CONFIG)
need(libfmt-dev fmt CONFIG)
need(libhwy-dev hwy CONFIG)
need(libc6-dev Iconv)
need(libicu-dev ICU COMPONENTS uc)
need(libssl-dev OpenSSL 3)
need(libspdlog-dev spdlog CONFIG)
need(libtbb-dev TBB CONFIG)
need(zlib1g-dev ZLIB)

need(pkg-config PkgConfig)
need_pkg_config(libhiredis-dev hiredis hiredis)
need_pkg_config(libopenblas-dev openblas openblas)
need_pkg_config(prometheus-cpp-dev prometheus prometheus-cpp-core)
need_pkg_config(libxxhash-dev xxhash libxxhash)
need_pkg_config(libzstd-dev zstd libzstd)

# Debian packages LAPACKE apart, and conda-forge's OpenBLAS holds it.
if(EXISTS "${openblas_INCLUDEDIR}/lapacke.h")
  need_pkg_config(liblapacke-dev lapacke openblas)
else()
  need_pkg_config(liblapacke-dev lapacke lapacke)
endif()

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR
    "factord's server needs these packages, by their names in Debian: ${missing_packages}\n"
    "In a checkout, ./run wheel installs what it needs and builds the same package. "
    "For the Python client alone, set FACTORD_CLIENT_ONLY=1.")
endif()
