find_sources(sources . EXCEPT "^device/cuda/")
add_library(factord_engine STATIC ${sources})
target_link_libraries(factord_engine
  PUBLIC factord_kvstore factord_tabular
  PRIVATE absl::cleanup absl::strings ICU::uc OpenSSL::Crypto PkgConfig::lapacke
          PkgConfig::openblas ${CMAKE_DL_LIBS})

if(CUDAToolkit_FOUND)
  add_subdirectory(device/cuda)
endif()

# Highway includes these files once for each instruction set.
set_source_files_properties(device/cpu_kernels.cc math/contenders.cc math/row_solver.cc math/simd.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
