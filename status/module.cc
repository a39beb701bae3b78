#include "status/module.h"

#include <dlfcn.h>

#include "status/errors.h"
#include "status/text.h"

namespace factord {

std::filesystem::path PathOfModule(std::string_view file) {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  return program.parent_path().parent_path() / "lib" / file;
}

absl::StatusOr<void*> LoadModule(const std::filesystem::path& path, const char* symbol,
                                 std::string_view what) {
  void* const module = dlopen(path.c_str(), RTLD_NOW);
  void* const entry = module == nullptr ? nullptr : dlsym(module, symbol);
  if (entry == nullptr)
    return FailedPrecondition("{} does not load: {}", what, Printable(dlerror()));
  return entry;
}

}  // namespace factord
