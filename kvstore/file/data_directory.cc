#include "kvstore/file/data_directory.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "kvstore/base/name.h"
#include "kvstore/file/draft.h"
#include "kvstore/file/record.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

constexpr const char* kLock = "lock";
constexpr const char* kLedger = "ledger";
constexpr const char* kModels = "models";
constexpr const char* kCheckpoints = "checkpoints";
constexpr const char* kExtension = ".ckpt";

absl::StatusOr<std::vector<std::string>> ListNames(FileSystem& files, const Path& directory,
                                                   std::string_view extension = "") {
  ASSIGN_OR_RETURN(const std::vector<std::string> entries, files.List(directory));
  std::vector<std::string> names;
  for (const std::string& entry : entries) {
    std::string name = entry.substr(0, entry.size() - extension.size());
    if (entry.ends_with(extension) && CheckName("", name).ok()) names.push_back(std::move(name));
  }
  return names;
}

// Creates a directory and its parents, durably.
absl::Status MakeDirectories(FileSystem& files, const Path& path) {
  ASSIGN_OR_RETURN(const bool exists, files.Exists(path));
  if (exists) return absl::OkStatus();
  const Path parent = path.has_parent_path() ? path.parent_path() : ".";
  RETURN_IF_ERROR(MakeDirectories(files, parent));
  RETURN_IF_ERROR(files.MakeDirectory(path));
  return files.SyncDirectory(parent);
}

}  // namespace

Path DataDirectory::CheckpointsIn(const Path& root) { return root / kCheckpoints; }

absl::StatusOr<DataDirectory> DataDirectory::Lock(FileSystem& files, const Path& root) {
  auto lock = files.Open(root / kLock, FileSystem::Mode::kLock);
  if (absl::IsFailedPrecondition(lock.status())) {
    return FailedPrecondition(
        "another server is using the data directory {}; stop it, or choose another directory",
        Printable(root.string()));
  }
  RETURN_IF_ERROR(lock.status());
  return DataDirectory(files, root, *std::move(lock));
}

absl::StatusOr<DataDirectory> DataDirectory::Open(FileSystem& files, const Path& root) {
  RETURN_IF_ERROR(MakeDirectories(files, root));
  ASSIGN_OR_RETURN(DataDirectory directory, Lock(files, root));
  RETURN_IF_ERROR(directory.Prepare());
  return directory;
}

absl::StatusOr<DataDirectory> DataDirectory::OpenExisting(FileSystem& files, const Path& root) {
  ASSIGN_OR_RETURN(const bool exists, files.Exists(root / kModels));
  if (exists) return Lock(files, root);
  return NotFound("{} is no data directory of factord; name one with --data",
                  Printable(root.string()));
}

absl::Status DataDirectory::Prepare() const {
  // The ledger comes first, since its format version stands for the directory's.
  ASSIGN_OR_RETURN(const bool has_ledger, files_.Exists(root_ / kLedger));
  RETURN_IF_ERROR(has_ledger ? UpgradeLedger() : PublishLedger({}));
  for (const char* name : {kModels, kCheckpoints}) {
    RETURN_IF_ERROR(files_.MakeDirectory(root_ / name));
    RETURN_IF_ERROR(Settle(root_ / name));
    ASSIGN_OR_RETURN(const std::vector<std::string> models, ListNames(files_, root_ / name));
    // A fault in one model's directory is that model's, and shows when it is used.
    for (const std::string& model : models) Settle(root_ / name / model).IgnoreError();
  }
  RETURN_IF_ERROR(Settle(root_));
  return MakeRootPrivate();
}

// Gives the ledger this build's format, so that an older build refuses the directory before it
// changes anything.
absl::Status DataDirectory::UpgradeLedger() const {
  ASSIGN_OR_RETURN(const storage::v1::Ledger ledger, ReadLedger());
  ASSIGN_OR_RETURN(const auto file, files_.Open(root_ / kLedger, FileSystem::Mode::kRead));
  ASSIGN_OR_RETURN(const RecordReader reader, RecordReader::Open(*file));
  // A full disk must not stop the start. Each new file states its format too.
  if (reader.format() < kFormatVersion) PublishLedger(ledger).IgnoreError();
  return absl::OkStatus();
}

// The root may be a directory with other uses, such as a home. Then only what is ours changes.
absl::Status DataDirectory::MakeRootPrivate() const {
  constexpr std::array<std::string_view, 4> kOurs = {kLock, kLedger, kModels, kCheckpoints};
  for (const std::string_view name : kOurs) files_.MakePrivate(root_ / name);
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.List(root_));
  const bool has_no_other_use = std::ranges::all_of(names, [&](std::string_view name) {
    return name == "lost+found" || std::ranges::find(kOurs, name) != kOurs.end();
  });
  if (has_no_other_use) files_.MakePrivate(root_);
  return absl::OkStatus();
}

absl::Status DataDirectory::Settle(const Path& directory) const {
  // A killed server may have left changes unsynced, and this one will build on them.
  RETURN_IF_ERROR(files_.SyncDirectory(directory));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.List(directory));
  for (const std::string& name : names) {
    if (directory != root_) files_.MakePrivate(directory / name);
    if (!IsDraft(name)) continue;
    if (const std::optional<Tombstone> tombstone = Tombstone::At(directory / name)) {
      ASSIGN_OR_RETURN(storage::v1::Ledger ledger, ReadLedger());
      *ledger.mutable_requests()->add_requests() = tombstone->request;
      ledger.set_highest_deleted_version(
          std::max(ledger.highest_deleted_version(), tombstone->request.version()));
      PublishLedger(ledger).IgnoreError();  // A full disk must not keep its tombstones.
    }
    RETURN_IF_ERROR(files_.Remove(directory / name));
  }
  return absl::OkStatus();
}

absl::StatusOr<storage::v1::Ledger> DataDirectory::ReadLedger() const {
  const auto record = ReadRecord(files_, root_ / kLedger, storage::v1::Record::kLedger);
  if (absl::IsDataLoss(record.status())) {
    return DataLoss("{}; remove that file to go on without the aliases",
                    MessageOf(record.status()));
  }
  RETURN_IF_ERROR(record.status());
  return record->ledger();
}

absl::Status DataDirectory::PublishLedger(const storage::v1::Ledger& ledger) const {
  storage::v1::Record record;
  *record.mutable_ledger() = ledger;
  return PublishRecord(files_, root_ / kLedger, std::move(record));
}

absl::StatusOr<ModelDirectory> DataDirectory::Model(const std::string& model) const {
  RETURN_IF_ERROR(CheckName("model", model));
  return ModelDirectory{files_, root_ / kModels / model};
}

absl::StatusOr<Path> DataDirectory::CheckpointDirectory(const std::string& model) const {
  RETURN_IF_ERROR(CheckName("model", model));
  return root_ / kCheckpoints / model;
}

absl::StatusOr<Path> DataDirectory::CheckpointPath(const std::string& model,
                                                   const std::string& name) const {
  ASSIGN_OR_RETURN(const ModelDirectory own, Model(model));
  RETURN_IF_ERROR(CheckName("name", name));
  if (const auto version = AutomaticVersion(name)) return own.CheckpointPath(*version);
  return root_ / kCheckpoints / model / (name + kExtension);
}

absl::StatusOr<std::vector<std::string>> DataDirectory::ListModels() const {
  return ListNames(files_, root_ / kModels);
}

absl::StatusOr<std::vector<std::string>> DataDirectory::ListModelsWithCheckpoints() const {
  return ListNames(files_, root_ / kCheckpoints);
}

absl::StatusOr<std::vector<std::string>> DataDirectory::ListCheckpoints(
    const std::string& model) const {
  ASSIGN_OR_RETURN(const ModelDirectory own, Model(model));
  ASSIGN_OR_RETURN(const std::vector<uint64_t> versions, own.ListCheckpoints());
  ASSIGN_OR_RETURN(std::vector<std::string> names,
                   ListNames(files_, root_ / kCheckpoints / model, kExtension));
  std::erase_if(names, [](const std::string& name) { return AutomaticVersion(name).has_value(); });
  for (const uint64_t version : versions) names.push_back(AutomaticName(version));
  std::ranges::sort(names);
  return names;
}

}  // namespace factord::kvstore
