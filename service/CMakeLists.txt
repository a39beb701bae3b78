find_package(ZLIB REQUIRED)

# The status page is compiled in.
foreach(kind html css js)
  file(READ http/page/page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS http/page/page.${kind})
endforeach()
configure_file(http/page/page_files.h.in page/page_files.h @ONLY)

find_sources(sources .)
add_library(factord_service STATIC ${sources})
target_include_directories(factord_service SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page")
target_compile_definitions(factord_service PUBLIC FACTORD_VERSION="${PROJECT_VERSION}")
target_link_libraries(factord_service
  PUBLIC factord_engine factord_tabular factord_wire PkgConfig::prometheus
  PRIVATE gRPC::grpc++ Boost::headers OpenSSL::SSL PkgConfig::xxhash spdlog::spdlog
          ZLIB::ZLIB)
