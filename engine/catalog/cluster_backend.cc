#include "engine/catalog/cluster_backend.h"

#include <random>
#include <vector>

#include "engine/catalog/ledger.h"
#include "kvstore/cluster/shared_files.h"
#include "status/errors.h"

namespace factord::engine {

absl::Status ClusterBackend::Follow() {
  absl::Status status = node_->Follow();
  host_->ledger.Follow();
  return status;
}

absl::Status ClusterBackend::Refresh(const std::string& name) {
  RETURN_IF_ERROR(RefreshLedger());
  host_->ledger.Follow();
  return node_->Refresh(host_->ledger.ModelOf(name).value_or(name));
}

void ClusterBackend::Attach(Host host) {
  host_ = std::make_unique<Host>(std::move(host));
  node_ = std::make_unique<kvstore::cluster::Node>(host_->options, valkey_, settings_,
                                                   host_->directory.root(), host_->put);
}

absl::Status ClusterBackend::Load() {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, host_->directory.ListModels());
  if (!names.empty()) {
    return FailedPrecondition(
        "the data directory has models, which --store would not serve; export them from a server "
        "without --store, or name another directory with --data");
  }
  RETURN_IF_ERROR(Follow());
  node_->Audit();
  return absl::OkStatus();
}

absl::Status ClusterBackend::Create(const std::string& name, kvstore::Contents contents,
                                    uint64_t version, const kvstore::RequestKey& key) {
  return node_->Open(name)->Create(key, contents, version);
}

absl::StatusOr<uint64_t> ClusterBackend::CopyIn(const std::string& name,
                                                const kvstore::Handover::Fill& fill,
                                                std::optional<uint64_t> version,
                                                const kvstore::RequestKey& key) {
  return node_->Open(name)->CopyIn(key, fill, version);
}

absl::StatusOr<std::optional<storage::v1::Request>> ClusterBackend::FinishDelete(
    const std::string& model, const kvstore::RequestKey& key) {
  const uint64_t id = kvstore::Applied(key, 0).id();
  ASSIGN_OR_RETURN(auto of_model, node_->Open(model)->head().FindDelete(id));
  if (of_model) return of_model;
  return kvstore::cluster::FinishRemoval(valkey_, model, id);
}

absl::StatusOr<uint64_t> ClusterBackend::EndJob(const v1::Job& job) {
  const std::shared_ptr<kvstore::cluster::ClusterStore> store = node_->Open(job.model());
  return store->IsInDoubt(job.id()) ? store->EndJob(job.id()) : 0;
}

std::string ClusterBackend::NewJobIdSuffix() const {
  return fmt::format("-{:08x}", std::random_device()());
}

std::optional<storage::v1::Ledger> ClusterBackend::TakeLedgerChange() {
  const auto page = node_->registry().snapshot();
  if (std::exchange(ledger_stamp_, page->ledger_stamp) == page->ledger_stamp) return std::nullopt;
  return page->ledger;
}

absl::Status ClusterBackend::PublishLedger(const storage::v1::Ledger& ledger) {
  return node_->registry().PublishLedger(ledger, ledger_stamp_);
}

}  // namespace factord::engine
