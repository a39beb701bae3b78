// Shared libraries of factord's own that are loaded on first use.

#ifndef FACTORD_STATUS_MODULE_H_
#define FACTORD_STATUS_MODULE_H_

#include <absl/status/statusor.h>

#include <filesystem>
#include <string_view>

namespace factord {

// Returns the place of a module: in the lib beside the program's bin.
std::filesystem::path PathOfModule(std::string_view file);

// Loads a module, which is never unloaded, and returns one of its symbols. `what` is for the error.
absl::StatusOr<void*> LoadModule(const std::filesystem::path& path, const char* symbol,
                                 std::string_view what);

}  // namespace factord

#endif  // FACTORD_STATUS_MODULE_H_
