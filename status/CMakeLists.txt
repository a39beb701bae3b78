add_library(factord_status STATIC errors.cc module.cc refusal.cc text.cc)
target_link_libraries(factord_status
  PUBLIC factord_options absl::cord absl::status absl::statusor fmt::fmt
  PRIVATE ${CMAKE_DL_LIBS})
