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
  // The parts of a catalog that its backend may use.
  struct Host {
    const kvstore::StoreOptions& options;
    const kvstore::DataDirectory& directory;
    Ledger& ledger;

    // Lists a model in the catalog, or removes it if the store is null.
    std::function<void(const std::string&, std::shared_ptr<kvstore::Store>)> put;

    // Removes a model at once, for a caller that holds it and ends its waits.
    std::function<void(const std::string&)> erase;
  };

  virtual ~Backend() = default;

  // Connects the backend to its catalog, which calls this once, before anything else.
  virtual void Attach(Host host) = 0;

  // Loads the ledger, and calls Host::put for every stored model.
  virtual absl::Status Load() = 0;

  // Returns the durability that a model gets if it asks for `asked`.
  virtual v1::Durability DurabilityOf(v1::Durability asked) const = 0;

  // Creates a model's store, and passes it to Host::put.
  virtual absl::Status Create(const std::string& name, kvstore::Contents contents, uint64_t version,
                              const kvstore::RequestKey& key) = 0;

  // Makes sure that a model whose store has been destroyed leaves the catalog.
  virtual void Destroyed(const std::string& name) = 0;

  // Says whether a model may be larger than this process's memory. Only then does CopyIn work.
  // CopyIn adds a model at `version`, or replaces the model if `version` is empty, and returns the
  // new version.
  virtual bool holds_more_than_memory() const = 0;
  virtual absl::StatusOr<uint64_t> CopyIn(const std::string& name,
                                          const kvstore::Handover::Fill& fill,
                                          std::optional<uint64_t> version,
                                          const kvstore::RequestKey& key) = 0;

  // Cleans up after a checkpoint that could not be renamed to its final path.
  virtual void AbandonCheckpoint(const kvstore::Path& path) = 0;

  // Finishes a delete of a model or its checkpoints that the request has made, but that was cut
  // short before the ledger had it. Returns its record, or nothing if there was none.
  virtual absl::StatusOr<std::optional<storage::v1::Request>> FinishDelete(
      const std::string& model, const kvstore::RequestKey& key) = 0;

  // Settles a job whose publishing is in doubt, so that it cannot happen later. Returns the version
  // that the job has published, or 0.
  virtual absl::StatusOr<uint64_t> EndJob(const v1::Job& job) = 0;

  // Returns a suffix that distinguishes this server's job ids from those of other servers.
  virtual std::string NewJobIdSuffix() const = 0;

  // Returns the model that any server sent the first try of a request to, through an alias that now
  // points at `model`. Returns nothing if this is the only server.
  virtual absl::StatusOr<std::optional<std::string>> PinAlias(const std::string& alias,
                                                              const std::string& request_id,
                                                              const std::string& model) = 0;

  // The ledger calls the rest, one at a time.

  // Fetches other servers' changes to the ledger. TakeLedgerChange then returns them, once.
  virtual absl::Status RefreshLedger() = 0;
  virtual std::optional<storage::v1::Ledger> TakeLedgerChange() = 0;

  // Stores the ledger. Fails with ABORTED if another server has changed it meanwhile.
  virtual absl::Status PublishLedger(const storage::v1::Ledger& ledger) = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_BACKEND_H_
