#include "kvstore/file/model_directory.h"

#include <algorithm>
#include <charconv>

#include "kvstore/file/record.h"
#include "status/errors.h"

namespace factord::kvstore {
namespace {

constexpr std::string_view kAutomatic = "auto-";
constexpr const char* kManifest = "manifest";

// Returns the number, if `name` is exactly the prefix, a number and the suffix.
std::optional<uint64_t> NumberIn(std::string_view name, std::string_view prefix,
                                 std::string_view suffix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  uint64_t number = 0;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  if (name != fmt::format("{}{}{}", prefix, number, suffix)) return std::nullopt;
  return number;
}

absl::StatusOr<std::vector<uint64_t>> ListNumbers(const ModelDirectory& directory,
                                                  std::string_view prefix,
                                                  std::string_view suffix) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, directory.files.List(directory.path));
  std::vector<uint64_t> numbers;
  for (const std::string& name : names) {
    if (const auto number = NumberIn(name, prefix, suffix)) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

std::string AutomaticName(uint64_t version) { return fmt::format("{}{}", kAutomatic, version); }

std::optional<uint64_t> AutomaticVersion(std::string_view name) {
  return NumberIn(name, kAutomatic, "");
}

Path ModelDirectory::CheckpointPath(uint64_t version) const {
  return path / (AutomaticName(version) + ".ckpt");
}

Path ModelDirectory::LogPath(uint64_t number) const { return path / fmt::format("{}.log", number); }

absl::StatusOr<storage::v1::Manifest> ModelDirectory::ReadManifest() const {
  ASSIGN_OR_RETURN(const auto record,
                   ReadRecord(files, path / kManifest, storage::v1::Record::kManifest));
  return record.manifest();
}

absl::Status ModelDirectory::PublishManifest(const storage::v1::Manifest& manifest) const {
  storage::v1::Record record;
  *record.mutable_manifest() = manifest;
  return PublishRecord(files, path / kManifest, std::move(record));
}

absl::StatusOr<std::vector<uint64_t>> ModelDirectory::ListCheckpoints() const {
  return ListNumbers(*this, kAutomatic, ".ckpt");
}

absl::StatusOr<std::vector<uint64_t>> ModelDirectory::ListLogs() const {
  return ListNumbers(*this, "", ".log");
}

}  // namespace factord::kvstore
