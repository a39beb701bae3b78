# The status page is compiled in.
foreach(kind html css js)
  file(READ http/page/page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS http/page/page.${kind})
endforeach()
configure_file(http/page/page_files.h.in page/page_files.h @ONLY)

# Beast's templates take as long to optimize as the rest of the library.
add_library(factord_beast OBJECT http/connection.cc)
target_link_libraries(factord_beast
  PRIVATE factord_cold_code factord_engine factord_wire Boost::headers OpenSSL::SSL
          PkgConfig::prometheus spdlog::spdlog)

find_sources(sources . EXCEPT "^http/connection.cc$")
add_library(factord_service STATIC ${sources} $<TARGET_OBJECTS:factord_beast>)
target_include_directories(factord_service SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page")
target_compile_definitions(factord_service PUBLIC FACTORD_VERSION="${PROJECT_VERSION}")
target_link_libraries(factord_service
  PUBLIC factord_engine factord_tabular factord_wire PkgConfig::prometheus
  PRIVATE gRPC::grpc++ Boost::headers OpenSSL::SSL PkgConfig::xxhash spdlog::spdlog
          ZLIB::ZLIB)
