add_library(factord_tabular STATIC
  catalogue.cc
  events.cc
  guesses.cc
  numbers.cc
  preview.cc
  tags.cc
  times.cc
  words.cc)
target_link_libraries(factord_tabular
  PUBLIC factord_status
  PRIVATE absl::strings absl::time FastFloat::fast_float)
