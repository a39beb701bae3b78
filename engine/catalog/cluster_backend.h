#ifndef FACTORD_ENGINE_CATALOG_CLUSTER_BACKEND_H_
#define FACTORD_ENGINE_CATALOG_CLUSTER_BACKEND_H_

#include <memory>
#include <utility>

#include "engine/catalog/backend.h"
#include "kvstore/cluster/node.h"

namespace factord::engine {

// The backend that keeps models in Valkey, as one node of a cluster. It uses the data directory
// only for temporary files.
class ClusterBackend final : public Backend {
 public:
  ClusterBackend(kvstore::Valkey& valkey, kvstore::cluster::NodeSettings settings)
      : valkey_(valkey), settings_(std::move(settings)) {}

  kvstore::cluster::Node& node() const { return *node_; }

  // These catch up with other nodes' changes. Follow covers all models; Refresh covers the aliases
  // and the model or alias `name`.
  absl::Status Follow();
  absl::Status Refresh(const std::string& name);

  void Attach(Host host) override;
  absl::Status Load() override;
  v1::Durability DurabilityOf(v1::Durability /*asked*/) const override {
    return v1::DURABILITY_SYNC;
  }
  absl::Status Create(const std::string& name, kvstore::Contents contents, uint64_t version,
                      const kvstore::RequestKey& key) override;

  // Does nothing: the node has already removed the model, and may have listed a successor.
  void Destroyed(const std::string& /*name*/) override {}

  bool holds_more_than_memory() const override { return true; }
  absl::StatusOr<uint64_t> CopyIn(const std::string& name, const kvstore::Handover::Fill& fill,
                                  std::optional<uint64_t> version,
                                  const kvstore::RequestKey& key) override;

  // Does nothing, since the file of that name may belong to another node.
  void AbandonCheckpoint(const kvstore::Path& /*path*/) override {}

  absl::StatusOr<std::optional<storage::v1::Request>> FinishDelete(
      const std::string& model, const kvstore::RequestKey& key) override;
  absl::StatusOr<uint64_t> EndJob(const v1::Job& job) override;
  std::string NewJobIdSuffix() const override;

  absl::StatusOr<std::optional<std::string>> PinAlias(const std::string& alias,
                                                      const std::string& request_id,
                                                      const std::string& model) override {
    return node_->registry().Pin(alias, request_id, model);
  }

  absl::Status RefreshLedger() override { return node_->registry().Refresh().status(); }
  std::optional<storage::v1::Ledger> TakeLedgerChange() override;
  absl::Status PublishLedger(const storage::v1::Ledger& ledger) override;

 private:
  kvstore::Valkey& valkey_;
  const kvstore::cluster::NodeSettings settings_;
  std::unique_ptr<const Host> host_;
  std::unique_ptr<kvstore::cluster::Node> node_;
  std::string ledger_stamp_;  // Identifies the ledger that was last taken.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_CLUSTER_BACKEND_H_
