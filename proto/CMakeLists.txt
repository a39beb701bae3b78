# factord_proto has the messages and needs no gRPC. factord_grpc has the stubs,
# for the benchmarks. factord_wire has what both ends of a call share.

set(services
  factord/v1/checkpoint_service
  factord/v1/kv_store_service
  factord/v1/model_service
  factord/v1/tabular_service)
set(protos
  factord/storage/v1/cluster
  factord/storage/v1/record
  factord/storage/v1/statistics
  factord/v1/data
  factord/v1/graph
  factord/v1/model
  factord/v1/schema
  factord/v1/table
  grpc/health/v1/health
  grpc/reflection/v1alpha/reflection
  inference/inference
  ${services})

set(out "${CMAKE_CURRENT_BINARY_DIR}")
list(TRANSFORM protos APPEND .proto OUTPUT_VARIABLE proto_files)
list(TRANSFORM services APPEND .proto OUTPUT_VARIABLE service_files)
foreach(proto IN LISTS protos)
  list(APPEND message_code "${out}/${proto}.pb.cc" "${out}/${proto}.pb.h")
endforeach()
foreach(service IN LISTS services)
  list(APPEND stub_code "${out}/${service}.grpc.pb.cc" "${out}/${service}.grpc.pb.h")
endforeach()

add_custom_command(
  OUTPUT ${message_code}
  COMMAND protobuf::protoc -I . "--cpp_out=${out}" ${proto_files}
  DEPENDS ${proto_files}
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  VERBATIM)
add_custom_command(
  OUTPUT ${stub_code}
  COMMAND protobuf::protoc -I . "--grpc_out=${out}"
          "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>" ${service_files}
  DEPENDS ${proto_files}
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  VERBATIM)

add_custom_target(factord_generated DEPENDS ${message_code} ${stub_code})

# A sanitizer has nothing to find in generated code, so its build takes that of another.
if(FACTORD_MESSAGES_LIBRARY)
  add_library(factord_proto INTERFACE)
  add_dependencies(factord_proto factord_generated)
  set(scope INTERFACE)
else()
  add_library(factord_proto STATIC ${message_code})
  # Generated files share the names of their static variables.
  set_target_properties(factord_proto PROPERTIES UNITY_BUILD OFF)
  set(scope PUBLIC)
endif()
target_include_directories(factord_proto SYSTEM ${scope} "${out}")
target_link_libraries(factord_proto ${scope} ${FACTORD_MESSAGES_LIBRARY} protobuf::libprotobuf)

add_library(factord_grpc STATIC EXCLUDE_FROM_ALL ${stub_code})
target_link_libraries(factord_grpc PUBLIC factord_proto gRPC::grpc++)

add_library(factord_wire STATIC boost_json.cc json_parser.cc json_printer.cc rpcs.cc weight.cc)
set_source_files_properties(boost_json.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(factord_wire
  PUBLIC factord_proto factord_status PRIVATE absl::strings Boost::headers)
