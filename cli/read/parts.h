// The files that a command's paths stand for.

#ifndef FACTORD_CLI_READ_PARTS_H_
#define FACTORD_CLI_READ_PARTS_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace factord::cli {

struct Part {
  std::string path;
  uint64_t bytes = 0;
  std::vector<std::pair<std::string, std::string>> keys;  // From folders such as "day=2024-01-31".
};

// A folder stands for the files below it, in the order of their names, but for the hidden ones and
// the markers that Spark and its like write. One file that is named alone has no keys.
absl::StatusOr<std::vector<Part>> ListParts(const std::vector<std::string>& paths);

// Says whether a file that is yet to be written would be a part of one of those folders.
bool WouldBePart(const std::string& file, const std::vector<std::string>& paths);

// Returns a name for messages, such as "a.csv (and 2 more)".
std::string NameOfFiles(const std::vector<std::string>& paths);

}  // namespace factord::cli

#endif  // FACTORD_CLI_READ_PARTS_H_
