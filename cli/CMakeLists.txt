find_package(ZLIB REQUIRED)

add_library(factord_cli STATIC
  client.cc
  commands/call.cc
  commands/checkpoint.cc
  commands/create.cc
  commands/doctor.cc
  commands/evaluate.cc
  commands/export.cc
  commands/fit.cc
  commands/forget.cc
  commands/import.cc
  commands/inspect.cc
  commands/items.cc
  commands/models.cc
  commands/recommend.cc
  commands/score.cc
  commands/serve.cc
  commands/train.cc
  credentials.cc
  files.cc
  formats/import_plan.cc
  formats/params.cc
  formats/safetensors.cc
  formats/tensor.cc
  output.cc
  rows.cc
  read/byte_reader.cc
  read/catalogue.cc
  read/encoding.cc
  read/features.cc
  read/fields.cc
  read/ids.cc
  read/json_lines.cc
  read/latest_ratings.cc
  read/layout.cc
  read/libsvm.cc
  read/line_reader.cc
  read/record_reader.cc
  read/row_reader.cc
  read/separator.cc)
target_link_libraries(factord_cli
  PUBLIC factord_service absl::flat_hash_map
  PRIVATE factord_grpc Boost::headers ZLIB::ZLIB absl::flat_hash_set
          absl::synchronization spdlog::spdlog)

add_executable(factord file_flags.cc main.cc serve_flags.cc)
target_link_libraries(factord PRIVATE factord_cli CLI11::CLI11 OpenSSL::Crypto)
install(TARGETS factord COMPONENT server)
if(TARGET factord_cuda)
  add_dependencies(factord factord_cuda)
endif()
