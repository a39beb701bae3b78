# Few distributions package Apache Arrow, so its libraries and headers come from its makers' Python
# package, and are installed with the module.
file(GLOB arrow_libraries "${FACTORD_ARROW}/libarrow.so.*" "${FACTORD_ARROW}/libparquet.so.*")
if(NOT arrow_libraries)
  message(FATAL_ERROR "FACTORD_ARROW is ${FACTORD_ARROW}, which is not the folder of pyarrow")
endif()

find_sources(sources .)
add_library(factord_parquet MODULE ${sources} "${PROJECT_SOURCE_DIR}/proto/boost_json.cc")
target_include_directories(factord_parquet SYSTEM PRIVATE "${FACTORD_ARROW}/include")
target_link_libraries(factord_parquet
  PRIVATE factord_options absl::status absl::statusor Boost::headers ${arrow_libraries})
set_target_properties(factord_parquet PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set_property(TARGET factord_parquet APPEND PROPERTY INSTALL_RPATH "$ORIGIN/factord")
add_dependencies(factord factord_parquet)

install(TARGETS factord_parquet DESTINATION lib COMPONENT server)
install(FILES ${arrow_libraries} DESTINATION lib/factord COMPONENT server)
file(GLOB arrow_licenses "${FACTORD_ARROW}-*.dist-info/licenses/*")
install(FILES ${arrow_licenses} DESTINATION share/doc/factord/arrow COMPONENT server)
