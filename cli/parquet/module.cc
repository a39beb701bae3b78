#include "cli/parquet/module.h"

#include <dlfcn.h>

#include <filesystem>

#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {

absl::StatusOr<const ParquetModule*> LoadParquet() {
  static const auto loaded = []() -> absl::StatusOr<const ParquetModule*> {
    std::error_code error;
    const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
    const auto path = program.parent_path().parent_path() / "lib/libfactord_parquet.so";
    void* const module = dlopen(path.c_str(), RTLD_NOW);
    void* const entry = module == nullptr ? nullptr : dlsym(module, "FactordParquet1");
    if (entry == nullptr)
      return FailedPrecondition("the module for Parquet does not load: {}", Printable(dlerror()));
    return reinterpret_cast<decltype(&FactordParquet1)>(entry)();
  }();
  return loaded;
}

}  // namespace factord::cli
