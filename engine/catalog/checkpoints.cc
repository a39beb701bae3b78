#include "engine/catalog/checkpoints.h"

#include "engine/catalog/forgotten.h"
#include "kvstore/file/checkpoint.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

using kvstore::CheckpointReader;
using kvstore::Path;

v1::Checkpoint Described(const std::string& name, const absl::StatusOr<CheckpointReader>& reader) {
  v1::Checkpoint checkpoint;
  checkpoint.set_name(name);
  checkpoint.set_automatic(kvstore::AutomaticVersion(name).has_value());
  if (reader.ok()) {
    checkpoint.set_version(reader->header().version());
    checkpoint.set_bytes(reader->size());
    checkpoint.mutable_create_time()->set_seconds(reader->header().create_time());
  } else {
    checkpoint.set_error(MessageOf(reader.status()));
  }
  return checkpoint;
}

// Returns OK only if this same request saved the checkpoint.
absl::Status CheckSavedBy(const kvstore::File& file, const kvstore::RequestKey& key,
                          const std::string& model, const std::string& name) {
  kvstore::RecentRequests saver;
  if (const auto reader = CheckpointReader::Open(file); reader.ok()) {
    saver.Add(reader->header().request());
  }
  ASSIGN_OR_RETURN(const std::optional<uint64_t> earlier, saver.Find(key));
  if (earlier) return absl::OkStatus();
  return AlreadyExists("model {} has a checkpoint {} already; delete it, or choose another name",
                       Quoted(model), Quoted(name));
}

}  // namespace

absl::StatusOr<std::unique_ptr<kvstore::File>> OpenCheckpoint(const Catalog& catalog,
                                                              const std::string& model,
                                                              const std::string& name) {
  const kvstore::DataDirectory& directory = catalog.directory();
  ASSIGN_OR_RETURN(const Path path, directory.CheckpointPath(model, name));
  auto file = directory.files().Open(path, kvstore::FileSystem::Mode::kRead);
  if (!absl::IsNotFound(file.status())) return file;
  ASSIGN_OR_RETURN(const auto names, directory.ListCheckpoints(model));
  return NotFound("model {} has no checkpoint {}; it has {}", Quoted(model), Quoted(name),
                  QuotedList(names));
}

v1::Checkpoint DescribeCheckpoint(const Catalog& catalog, const std::string& model,
                                  const std::string& name) {
  const auto file = OpenCheckpoint(catalog, model, name);
  return Described(name, file.ok() ? CheckpointReader::Open(**file) : file.status());
}

absl::StatusOr<Path> MakeCheckpointDirectory(const kvstore::DataDirectory& directory,
                                             const std::string& model) {
  ASSIGN_OR_RETURN(Path path, directory.CheckpointDirectory(model));
  RETURN_IF_ERROR(directory.files().MakeDirectory(path));
  RETURN_IF_ERROR(directory.files().SyncDirectory(path.parent_path()));
  return path;
}

absl::Status SaveBeforeFit(Catalog& catalog, LiveModel& model) {
  ASSIGN_OR_RETURN(const Path path, catalog.directory().CheckpointPath(model.name(), kBeforeFit));
  const NameLocks::Lock lock = catalog.Lock(path);
  ASSIGN_OR_RETURN(const Path directory,
                   MakeCheckpointDirectory(catalog.directory(), model.name()));
  const std::lock_guard saving(model.saving());
  ASSIGN_OR_RETURN(kvstore::Draft draft,
                   model.store().Copy(directory, {}, catalog.NamesOf(model.name())));
  RETURN_IF_ERROR(catalog.directory().files().Remove(path));
  return std::move(draft).Publish(path);
}

absl::Status DeleteBeforeFit(Catalog& catalog, const std::string& model,
                             std::optional<uint64_t> kept_version) {
  kvstore::FileSystem& files = catalog.directory().files();
  ASSIGN_OR_RETURN(const Path path, catalog.directory().CheckpointPath(model, kBeforeFit));
  const NameLocks::Lock lock = catalog.Lock(path);
  ASSIGN_OR_RETURN(const bool exists, files.Exists(path));
  if (!exists) return absl::OkStatus();
  if (kept_version && DescribeCheckpoint(catalog, model, kBeforeFit).version() >= *kept_version)
    return absl::OkStatus();
  RETURN_IF_ERROR(files.Remove(path));
  return files.SyncDirectory(path.parent_path());
}

void PruneForgotten(const Catalog& catalog, const std::string& model) {
  const std::shared_ptr<LiveModel> live = catalog.Find(model).value_or(nullptr);
  std::unique_lock<std::mutex> saving;
  if (live != nullptr) saving = std::unique_lock(live->saving(), std::try_to_lock);
  if (live == nullptr || saving.owns_lock())
    Forgotten(catalog.directory(), model).Prune().IgnoreError();
}

absl::StatusOr<v1::Checkpoint> SaveCheckpoint(Catalog& catalog, const std::string& model,
                                              const std::string& name,
                                              const kvstore::RequestKey& key) {
  ASSIGN_OR_RETURN(const std::shared_ptr<LiveModel> live, catalog.Find(model));
  ASSIGN_OR_RETURN(const Path path, catalog.directory().CheckpointPath(model, name));
  if (kvstore::AutomaticVersion(name)) {
    return InvalidArgument("name is {}, as the server's own checkpoints are called; choose another",
                           Quoted(name));
  }
  RETURN_IF_ERROR(live->store().FindRequest(key).status());

  const NameLocks::Lock lock = catalog.Lock(path);
  if (const auto file = OpenCheckpoint(catalog, model, name); !absl::IsNotFound(file.status())) {
    RETURN_IF_ERROR(file.ok() ? CheckSavedBy(**file, key, model, name) : file.status());
    live->store().CheckpointUnlogged();
    return DescribeCheckpoint(catalog, model, name);
  }
  ASSIGN_OR_RETURN(const Path directory, MakeCheckpointDirectory(catalog.directory(), model));
  const std::lock_guard saving(live->saving());
  ASSIGN_OR_RETURN(kvstore::Draft draft,
                   live->store().Copy(directory, key, catalog.NamesOf(model)));
  v1::Checkpoint checkpoint = Described(name, CheckpointReader::Open(draft.file()));
  if (absl::Status published = std::move(draft).Publish(path); !published.ok()) {
    catalog.backend().AbandonCheckpoint(path);
    return published;
  }
  live->store().CheckpointUnlogged();  // So that a restart brings back at least this much.
  return checkpoint;
}

absl::StatusOr<Export> ExportCheckpoint(const Catalog& catalog, const std::string& model,
                                        const std::string& name) {
  Export result{catalog.ledger().ModelOf(model).value_or(model)};
  if (name.empty()) {
    ASSIGN_OR_RETURN(const std::shared_ptr<LiveModel> live, catalog.Find(result.model));
    ASSIGN_OR_RETURN(kvstore::Draft draft, live->store().Copy(catalog.directory().root(), {},
                                                              catalog.NamesOf(result.model)));
    result.file = std::move(draft).Unlink();
  } else {
    ASSIGN_OR_RETURN(result.file, OpenCheckpoint(catalog, result.model, name));
  }
  ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(*result.file));
  if (!name.empty()) RETURN_IF_ERROR(reader.Verify().status());
  result.checkpoint = Described(name, reader);
  return result;
}

absl::Status DeleteCheckpoint(Catalog& catalog, const std::string& model, const std::string& name,
                              const kvstore::RequestKey& key) {
  ASSIGN_OR_RETURN(const Path path, catalog.directory().CheckpointPath(model, name));
  const NameLocks::Lock lock = catalog.Lock(path);
  ASSIGN_OR_RETURN(const bool is_repeat, catalog.FindDelete(model, key));
  if (is_repeat) return absl::OkStatus();

  RETURN_IF_ERROR(OpenCheckpoint(catalog, model, name).status());
  if (const std::optional<uint64_t> version = kvstore::AutomaticVersion(name)) {
    ASSIGN_OR_RETURN(const std::shared_ptr<LiveModel> live, catalog.Find(model));
    if (*version >= live->store().checkpoint_version()) {
      return FailedPrecondition("model {} needs {} to restart; only older ones can be deleted",
                                Quoted(model), Quoted(name));
    }
  }
  RETURN_IF_ERROR(catalog.RemovePath(path, key));
  PruneForgotten(catalog, model);
  return absl::OkStatus();
}

}  // namespace factord::engine
