#ifndef FACTORD_ENGINE_CATALOG_BACKEND_H_
#define FACTORD_ENGINE_CATALOG_BACKEND_H_

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "factord/v1/model.pb.h"
#include "kvstore/file/data_directory.h"
#include "kvstore/store/store.h"

namespace factord::engine {

class Ledger;

// Where a catalog keeps its models and its ledger: in the data directory, or in Valkey.
//
// Thread-safe. Only the const methods are sure not to wait.
class Backend {
 public:
  // What a catalog lends its backend.
  struct Host {
    const kvstore::StoreOptions& options;
    const kvstore::DataDirectory& directory;
    Ledger& ledger;

    // Lists a model in the catalog or, with a null store, takes it away.
    std::function<void(const std::string&, std::shared_ptr<kvstore::Store>)> put;
  };

  virtual ~Backend() = default;

  // The catalog calls it first, and once.
  virtual void Attach(Host host) = 0;

  // Loads the ledger, and puts every model that there is.
  virtual absl::Status Load() = 0;

  // Returns what a model gets that asks for this.
  virtual v1::Durability DurabilityOf(v1::Durability asked) const = 0;

  // Makes a model's store, and puts it.
  virtual absl::Status Create(const std::string& name, kvstore::Contents contents, uint64_t version,
                              const kvstore::RequestKey& key) = 0;

  // Sees to it that a model whose store has been destroyed is taken away.
  virtual void Destroyed(const std::string& name) = 0;

  // Says whether a model need not fit in this process. Only then does CopyIn work, which adds a
  // model at `version` or, with none, replaces it, and returns its version.
  virtual bool holds_more_than_memory() const = 0;
  virtual absl::StatusOr<uint64_t> CopyIn(const std::string& name,
                                          const kvstore::Handover::Fill& fill,
                                          std::optional<uint64_t> version,
                                          const kvstore::RequestKey& key) = 0;

  // Cleans up after a checkpoint that failed to get its name.
  virtual void AbandonCheckpoint(const kvstore::Path& path) = 0;

  // Returns what sets this server's jobs apart from those of others that share the models.
  virtual std::string NewJobIdSuffix() const = 0;

  // The ledger calls the rest, one at a time.

  // Looks for what other servers have changed, which TakeLedgerChange then gives, once.
  virtual absl::Status RefreshLedger() = 0;
  virtual std::optional<storage::v1::Ledger> TakeLedgerChange() = 0;

  // Fails with ABORTED if another server has changed it meanwhile.
  virtual absl::Status PublishLedger(const storage::v1::Ledger& ledger) = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_BACKEND_H_
