#include "kvstore/file/draft.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <array>
#include <atomic>
#include <random>

#include "status/errors.h"

namespace factord::kvstore {
namespace {

constexpr std::string_view kPrefix = ".draft-";

}  // namespace

Path DraftPath(const Path& directory) {
  static std::atomic<uint32_t> next = std::random_device()();
  return directory / fmt::format("{}{:08x}", kPrefix, next++);
}

bool IsDraft(std::string_view name) { return name.starts_with(kPrefix); }

std::optional<Tombstone> Tombstone::At(const Path& draft) {
  const std::vector<std::string> parts = absl::StrSplit(draft.filename().string(), '_');
  std::array<uint64_t, 4> numbers{};
  if (parts.size() != 1 + numbers.size()) return std::nullopt;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!absl::SimpleAtoi(parts[i + 1], &numbers[i])) return std::nullopt;
  }
  Tombstone tombstone{draft};
  tombstone.request.set_id(numbers[0]);
  tombstone.request.set_fingerprint(numbers[1]);
  tombstone.request.set_version(numbers[2]);
  tombstone.request.set_time(static_cast<int64_t>(numbers[3]));
  return tombstone;
}

absl::StatusOr<Tombstone> RenameToTombstone(FileSystem& files, const Path& doomed,
                                            const storage::v1::Request& request) {
  Tombstone tombstone{DraftPath(doomed.parent_path()), request};
  tombstone.path += fmt::format("_{}_{}_{}_{}", request.id(), request.fingerprint(),
                                request.version(), request.time());
  RETURN_IF_ERROR(files.Rename(doomed, tombstone.path));
  if (absl::Status synced = files.SyncDirectory(doomed.parent_path()); !synced.ok()) {
    files.Rename(tombstone.path, doomed).IgnoreError();
    return synced;
  }
  return tombstone;
}

absl::StatusOr<Draft> Draft::Create(FileSystem& files, const Path& directory) {
  ASSIGN_OR_RETURN(auto file, files.Open(DraftPath(directory), FileSystem::Mode::kCreate));
  return Draft(files, std::move(file));
}

Draft::~Draft() {
  if (file_ != nullptr) files_.Remove(file_->path()).IgnoreError();
}

absl::Status Draft::Publish(const Path& path) && {
  RETURN_IF_ERROR(file_->Sync());
  RETURN_IF_ERROR(files_.Rename(file_->path(), path));
  file_.reset();
  return files_.SyncDirectory(path.parent_path());
}

std::unique_ptr<File> Draft::Unlink() && {
  files_.Remove(file_->path()).IgnoreError();
  return std::move(file_);
}

}  // namespace factord::kvstore
