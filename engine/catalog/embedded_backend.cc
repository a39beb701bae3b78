#include "engine/catalog/embedded_backend.h"

#include <vector>

#include "engine/catalog/ledger.h"
#include "kvstore/embedded/store.h"
#include "status/errors.h"

namespace factord::engine {

absl::Status EmbeddedBackend::Load() {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, host_->directory.ListModels());
  ASSIGN_OR_RETURN(const storage::v1::Ledger stored, host_->directory.ReadLedger());
  host_->ledger.Load(stored, names);
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const kvstore::ModelDirectory own, host_->directory.Model(name));
    host_->put(name, kvstore::EmbeddedStore::Open(host_->options, own.path));
  }
  return absl::OkStatus();
}

absl::Status EmbeddedBackend::Create(const std::string& name, kvstore::Contents contents,
                                     uint64_t version, const kvstore::RequestKey& key) {
  ASSIGN_OR_RETURN(const kvstore::ModelDirectory own, host_->directory.Model(name));
  ASSIGN_OR_RETURN(auto store, kvstore::EmbeddedStore::Create(host_->options, own.path,
                                                              std::move(contents), version, key));
  host_->put(name, std::move(store));
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> EmbeddedBackend::CopyIn(const std::string& /*name*/,
                                                 const kvstore::Handover::Fill& /*fill*/,
                                                 std::optional<uint64_t> /*version*/,
                                                 const kvstore::RequestKey& /*key*/) {
  return Internal("an embedded model is loaded whole");
}

// Removes the file, which may have its final name, so that a retry does not take it for durable.
void EmbeddedBackend::AbandonCheckpoint(const kvstore::Path& path) {
  host_->directory.files().Remove(path).IgnoreError();
}

absl::Status EmbeddedBackend::PublishLedger(const storage::v1::Ledger& ledger) {
  return host_->directory.PublishLedger(ledger);
}

}  // namespace factord::engine
