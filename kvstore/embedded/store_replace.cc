// Changing all of an embedded store's contents at once: creating, replacing and destroying.

#include <absl/cleanup/cleanup.h>

#include <utility>

#include "kvstore/embedded/store.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

absl::StatusOr<std::unique_ptr<CheckpointWriter>> ScanAside(const ModelDirectory& directory,
                                                            const Contents& contents) {
  ASSIGN_OR_RETURN(auto writer, CheckpointWriter::Begin(directory.files, directory.path, contents));
  RETURN_IF_ERROR(writer->Scan());
  return writer;
}

absl::Status WriteNewModel(const ModelDirectory& directory, const Contents& contents,
                           const storage::v1::Request& request) {
  RETURN_IF_ERROR(directory.files.MakeDirectory(directory.path));
  ASSIGN_OR_RETURN(const auto writer, ScanAside(directory, contents));
  ASSIGN_OR_RETURN(Draft checkpoint, writer->Finish(request.version()));
  Journal journal(directory, [](const absl::Status& /*failure*/) {});
  return journal.Replace(std::move(checkpoint), RecentRequests(), request);
}

void Free(Contents contents) {
  contents = {};
  ReturnFreeMemory();
}

}  // namespace

absl::StatusOr<std::shared_ptr<EmbeddedStore>> EmbeddedStore::Create(const StoreOptions& options,
                                                                     const Path& directory,
                                                                     Contents contents,
                                                                     uint64_t version,
                                                                     const RequestKey& key) {
  RETURN_IF_ERROR(CheckRequestId(key.id));
  FileSystem& files = options.files;
  const ModelDirectory draft{files, DraftPath(directory.parent_path())};
  absl::Cleanup remove_draft = [&] { files.Remove(draft.path).IgnoreError(); };
  const storage::v1::Request request = Applied(key, version);
  RETURN_IF_ERROR(WriteNewModel(draft, contents, request));
  ASSIGN_OR_RETURN(storage::v1::Manifest manifest, draft.ReadManifest());
  manifest.mutable_logs(0)->set_sealed(true);

  RETURN_IF_ERROR(files.Rename(draft.path, directory));
  if (absl::Status synced = files.SyncDirectory(directory.parent_path()); !synced.ok()) {
    files.Rename(directory, draft.path).IgnoreError();
    std::move(remove_draft).Cancel();  // A power cut may bring it back, and then whole.
    return synced;
  }
  std::shared_ptr<EmbeddedStore> store(new EmbeddedStore(options, directory));
  store->journal_.Open(std::move(manifest));
  store->Remember(request);
  store->Swap(std::move(contents), version);
  return store;
}

Contents EmbeddedStore::Swap(Contents contents, uint64_t version, absl::Status unreadable) {
  for (const auto& stream : OpenStreams()) {
    stream->Abort(Aborted("model {} was replaced or deleted during the stream", Quoted(name_)));
  }
  lock_.Exclusively([&] {
    std::swap(contents_, contents);
    version_ = version;
    first_version_ = journal_.first_version();
    unreadable_ = std::move(unreadable);
  });
  durability_ = options_.durability_of(contents_.settings());
  CountMemory();
  return contents;
}

// Returns whether the checkpoint now holds something that was erased.
absl::StatusOr<bool> EmbeddedStore::HandOver(const Handover& handover, Contents& contents,
                                             CheckpointWriter& writer) {
  const auto append = [&](const WriteBatch& batch) { return journal_.Guard(writer.Append(batch)); };
  bool erases = false;
  if (handover.catch_up) {
    RETURN_IF_ERROR(handover.catch_up(ReadView(contents), [&](const WriteBatch& batch) {
      erases = erases || batch.erases;
      RETURN_IF_ERROR(contents.Apply(batch));
      return append(batch);
    }));
  }
  for (const std::string& name : handover.tables) {
    ASSIGN_OR_RETURN(const Table* table, contents_.FindTable(name));
    contents.ShareTable(contents_, name);
    RETURN_IF_ERROR(append({.tables = {{name, table->info().spec()}}}));
    TableScan scan(contents.tables().at(name), TableScan::Overwritten::kSkipped);
    do {
      RETURN_IF_ERROR(append({.rows = {scan.Next()}}));
    } while (!scan.done());
  }
  return erases;
}

absl::StatusOr<uint64_t> EmbeddedStore::Publish(const RequestKey& key, Contents contents,
                                                const Handover& handover) {
  RETURN_IF_ERROR(FindRequest(key).status());
  // The files of a deleted model are gone, and those of a closed one are to stay as they are.
  if (const WriteTurn turn(*queue_); !CheckReplaceable().ok()) return CheckReplaceable();
  auto writer = ScanAside(journal_.directory(), contents);
  RETURN_IF_ERROR(journal_.Guard(writer.status()));

  storage::v1::Request request;
  {
    const WriteTurn turn(*queue_);
    request = Applied(key, version_ + 1);
    ASSIGN_OR_RETURN(const bool erases, HandOver(handover, contents, **writer));
    ASSIGN_OR_RETURN(Draft checkpoint, (*writer)->Finish(request.version()));
    writer->reset();
    RETURN_IF_ERROR(journal_.Replace(std::move(checkpoint), requests_, request, erases));
    contents = Swap(std::move(contents), request.version());
    Remember(request);
    CountMemory();
  }
  Free(std::move(contents));
  RemoveOldFiles();
  return request.version();
}

absl::StatusOr<uint64_t> EmbeddedStore::Replace(const RequestKey& key, Contents contents,
                                                const Handover& handover) {
  const std::lock_guard upkeep(upkeep_mutex_);
  return Publish(key, std::move(contents), handover);
}

absl::StatusOr<uint64_t> EmbeddedStore::ReplaceInPlace(
    const RequestKey& key, const std::function<absl::StatusOr<Contents>()>& load) {
  const std::lock_guard upkeep(upkeep_mutex_);
  Contents old;
  {
    WriteTurn turn(*queue_);
    RETURN_IF_ERROR(CheckReplaceable());
    RETURN_IF_ERROR(Flush(turn));
    old = Swap({}, version_, Unavailable("model {} is being restored", Quoted(name_)));
  }
  Free(std::move(old));
  bool published = false;
  const absl::Cleanup read_back = [&] {
    if (!published) Load();
  };
  ASSIGN_OR_RETURN(Contents contents, load());
  ASSIGN_OR_RETURN(const uint64_t version, Publish(key, std::move(contents)));
  published = true;
  return version;
}

absl::StatusOr<Tombstone> EmbeddedStore::Destroy(const RequestKey& key) {
  stopping_ = true;
  const std::lock_guard upkeep(upkeep_mutex_);
  const WriteTurn turn(*queue_);
  absl::StatusOr<Tombstone> tombstone =
      RenameToTombstone(options_.files, journal_.directory().path, Applied(key, version_));
  if (!tombstone.ok()) {
    stopping_ = false;
    return journal_.Guard(tombstone.status());
  }
  journal_.Open({});
  Free(Swap({}, version_, NotFound("model {} has been deleted", Quoted(name_))));
  return tombstone;
}

}  // namespace factord::kvstore
