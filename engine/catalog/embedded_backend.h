#ifndef FACTORD_ENGINE_CATALOG_EMBEDDED_BACKEND_H_
#define FACTORD_ENGINE_CATALOG_EMBEDDED_BACKEND_H_

#include <optional>
#include <utility>

#include "engine/catalog/backend.h"

namespace factord::engine {

// The backend that keeps one server's models in its data directory.
class EmbeddedBackend final : public Backend {
 public:
  void Attach(Host host) override { host_ = std::make_unique<Host>(std::move(host)); }
  absl::Status Load() override;
  v1::Durability DurabilityOf(v1::Durability asked) const override { return asked; }
  absl::Status Create(const std::string& name, kvstore::Contents contents, uint64_t version,
                      const kvstore::RequestKey& key) override;
  void Destroyed(const std::string& name) override { host_->erase(name); }
  bool holds_more_than_memory() const override { return false; }
  absl::StatusOr<uint64_t> CopyIn(const std::string& name, const kvstore::Handover::Fill& fill,
                                  std::optional<uint64_t> version,
                                  const kvstore::RequestKey& key) override;
  void AbandonCheckpoint(const kvstore::Path& path) override;
  // The start of the server has finished them.
  absl::StatusOr<std::optional<storage::v1::Request>> FinishDelete(
      const std::string& /*model*/, const kvstore::RequestKey& /*key*/) override {
    return std::nullopt;
  }
  absl::StatusOr<uint64_t> EndJob(const v1::Job& /*job*/) override { return 0; }
  std::string NewJobIdSuffix() const override { return ""; }

  absl::StatusOr<std::optional<std::string>> PinAlias(const std::string& /*alias*/,
                                                      const std::string& /*request_id*/,
                                                      const std::string& /*model*/) override {
    return std::nullopt;
  }

  absl::Status RefreshLedger() override { return absl::OkStatus(); }
  std::optional<storage::v1::Ledger> TakeLedgerChange() override { return std::nullopt; }
  absl::Status PublishLedger(const storage::v1::Ledger& ledger) override;

 private:
  std::unique_ptr<const Host> host_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_EMBEDDED_BACKEND_H_
