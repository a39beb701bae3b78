// Opening an embedded store from its files, and closing it so that they have every write.

#include <chrono>
#include <utility>

#include "kvstore/embedded/recovery.h"
#include "kvstore/embedded/store.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

// Returns a manifest for a model that has lost its own. Its version comes from the clock, which no
// count of writes can have kept up with.
storage::v1::Manifest ManifestAboveAllVersions() {
  storage::v1::Manifest manifest;
  manifest.set_restart_version(std::chrono::system_clock::now().time_since_epoch() /
                               std::chrono::microseconds(1));
  return manifest;
}

// Files that could not be read may well be whole, and then no restore may replace them.
absl::Status NotServed(const std::string& model, const absl::Status& cause) {
  if (!IsDamage(cause)) {
    return FailedPrecondition("model {} is not served: {}; mend that, and restart the server",
                              Quoted(model), MessageOf(cause));
  }
  return DataLoss(
      "model {} is not served: {}; restore a checkpoint, or stop the server and run "
      "`factord doctor`",
      Quoted(model), MessageOf(cause));
}

}  // namespace

std::shared_ptr<EmbeddedStore> EmbeddedStore::Open(const StoreOptions& options,
                                                   const Path& directory) {
  std::shared_ptr<EmbeddedStore> store(new EmbeddedStore(options, directory));
  store->Load();
  return store;
}

void EmbeddedStore::Load() {
  const ModelDirectory& directory = journal_.directory();
  const absl::StatusOr<storage::v1::Manifest> found = directory.ReadManifest();
  absl::StatusOr<Recovery> recovery = found.ok() ? Recover(directory, *found) : found.status();
  const absl::Status damage = recovery.ok() ? recovery->log_damage : recovery.status();
  const storage::v1::Manifest manifest = found.value_or(ManifestAboveAllVersions());
  const uint64_t version = manifest.restart_version();

  WriteTurn turn(*queue_);
  journal_.Open(damage.ok() ? recovery->manifest : manifest);
  if (recovery.ok()) {
    const std::lock_guard lock(requests_mutex_);
    requests_ = std::move(recovery->requests);
  }
  if (!damage.ok()) {
    Swap({}, version, NotServed(name_, damage));
    return options_.warn(MessageOf(unreadable_));
  }
  if (recovery->torn_bytes > 0) {
    Warn(fmt::format("dropped the last {} of its log, which a crash left unsynced and incomplete",
                     SizeText(recovery->torn_bytes)));
  }
  journal_.Settle(manifest).IgnoreError();  // On a full disk the first write does it.
  Swap(std::move(recovery->contents), version);
  RemoveOldFiles();
}

absl::Status EmbeddedStore::Flush(WriteTurn& turn) {
  if (!unreadable_.ok()) return absl::OkStatus();
  if (journal_.has_gap()) RETURN_IF_ERROR(TakeCheckpoint(turn, /*live=*/false));
  return journal_.Close(version_);
}

absl::Status EmbeddedStore::Close() {
  stopping_ = true;
  const std::lock_guard upkeep(upkeep_mutex_);
  WriteTurn turn(*queue_);
  absl::Status status = Scrub(turn, /*live=*/false);
  closed_ = true;
  status.Update(Flush(turn));
  return status;
}

}  // namespace factord::kvstore
