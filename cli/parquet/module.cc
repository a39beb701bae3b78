#include "cli/parquet/module.h"

#include "status/errors.h"
#include "status/module.h"

namespace factord::cli {

absl::StatusOr<const ParquetModule*> LoadParquet() {
  static const auto loaded = []() -> absl::StatusOr<const ParquetModule*> {
    ASSIGN_OR_RETURN(void* const entry, LoadModule(PathOfModule("libfactord_parquet.so"),
                                                   "FactordParquet1", "the module for Parquet"));
    return reinterpret_cast<decltype(&FactordParquet1)>(entry)();
  }();
  return loaded;
}

}  // namespace factord::cli
