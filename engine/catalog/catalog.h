// The catalog, which holds a server's models, and its storage settings.

#ifndef FACTORD_ENGINE_CATALOG_CATALOG_H_
#define FACTORD_ENGINE_CATALOG_CATALOG_H_

#include <absl/status/statusor.h>

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/catalog/alias_pins.h"
#include "engine/catalog/ledger.h"
#include "engine/catalog/live_model.h"
#include "engine/catalog/name_locks.h"
#include "kvstore/file/data_directory.h"

namespace factord::engine {

inline constexpr size_t kMaxModels = 1024;
inline constexpr uint64_t kFirstVersion = 1;

// How a server keeps its models.
struct StorageSettings {
  v1::Durability durability = v1::DURABILITY_SYNC;  // Unless a model's spec has its own.
  size_t max_memory = std::numeric_limits<size_t>::max();
  uint64_t checkpoint_after = 256 << 20;
  size_t keep_checkpoints = 2;
};

// The models of one server, by name or alias.
//
// Thread-safe. Only the const methods are sure not to wait for the disk.
class Catalog {
 public:
  // Callbacks from the server. kvstore::StoreOptions describes them.
  struct Host {
    kvstore::Runner run_write;
    kvstore::Runner run_upkeep;
    std::function<void(const std::string&)> warn;
  };

  Catalog(kvstore::DataDirectory directory, const StorageSettings& settings, Host host,
          std::unique_ptr<Backend> backend);

  Backend& backend() const { return *backend_; }
  const kvstore::DataDirectory& directory() const { return directory_; }
  kvstore::MemoryBudget& memory() const { return options_.memory; }
  const Ledger& ledger() const { return ledger_; }
  void Warn(const std::string& text) const { options_.warn(text); }
  v1::Durability DurabilityOf(const v1::ModelSpec& spec) const;

  // Recovers every model. A damaged one is listed as such, and does not stop the rest.
  absl::Status Load();

  // Flushes every write to the disk. One failure does not stop the others.
  absl::Status Close();

  // Runs timed work: it times out rounds, expires rows, and clears forgotten ids from files. One
  // thread calls it, many times a second.
  void Tick() const;

  // Finds a model by its own name, as most writes do. The error lists the models that exist.
  absl::StatusOr<std::shared_ptr<LiveModel>> Find(const std::string& name) const;

  // Finds a model by name or alias, as reads do.
  absl::StatusOr<std::shared_ptr<LiveModel>> Resolve(const std::string& name) const;

  // A model, with what keeps later tries of a request going to it.
  struct WriteTarget {
    std::shared_ptr<LiveModel> model;
    AliasPins::Pin pin;  // Hold it until the write has ended.
  };

  // Finds a model by name or alias, for a write that may be a repeat. That goes where its first try
  // went, even if the alias has moved since. In a cluster it may wait for Valkey.
  absl::StatusOr<WriteTarget> ResolveForWrite(const std::string& name,
                                              const kvstore::RequestKey& key);

  kvstore::ModelNames NamesOf(const std::string& model) const {
    return {model, ledger_.AliasesOf(model)};
  }

  // Returns the models in order of name.
  std::vector<std::shared_ptr<LiveModel>> List() const;

  // Checks that Add would accept the name now.
  absl::Status CheckNewName(const std::string& name) const;

  // Locks a name while its owner is created, replaced or deleted. A repeated request therefore
  // waits for the first attempt.
  NameLocks::Lock Lock(std::string name) { return {locks_, std::move(name)}; }

  // Adds an untrained model, and returns its version.
  absl::StatusOr<uint64_t> Create(const std::string& name, const v1::ModelSpec& spec,
                                  const kvstore::RequestKey& key = {});

  absl::Status Add(const NameLocks::Lock& name, kvstore::Contents contents, uint64_t version,
                   const kvstore::RequestKey& key);

  // Calls Backend::CopyIn. For a new model, it first checks that the name is free.
  absl::StatusOr<uint64_t> CopyIn(const NameLocks::Lock& name, const kvstore::Handover::Fill& fill,
                                  std::optional<uint64_t> version, const kvstore::RequestKey& key);

  // Returns whether the request has already deleted the model or checkpoints of it, and finishes a
  // delete that was cut short.
  absl::StatusOr<bool> FindDelete(const std::string& model, const kvstore::RequestKey& key);

  // Removes the model with its aliases and its files.
  absl::Status Remove(const NameLocks::Lock& name, const kvstore::RequestKey& key);

  // Removes a checkpoint, or a directory of them, and remembers the request.
  absl::Status RemovePath(const kvstore::Path& path, const kvstore::RequestKey& key);

  // Remembers a delete request that found nothing on the disk to remove.
  void RecordDelete(const kvstore::RequestKey& key);

  // Points an alias at `model`, or removes it if `model` is empty. Returns the model's version.
  absl::StatusOr<uint64_t> SetAlias(const std::string& alias, const std::string& model,
                                    const kvstore::RequestKey& key = {});

 private:
  std::shared_ptr<LiveModel> Get(const std::string& name) const;
  absl::Status PrepareName(const std::string& name);

  // Lists a model, or removes it if the store is null.
  void Put(const std::string& name, std::shared_ptr<kvstore::Store> store);
  void Clear(const kvstore::Tombstone& tombstone, const std::string& model = {});

  const kvstore::DataDirectory directory_;
  const v1::Durability durability_;
  kvstore::MemoryBudget memory_;
  const kvstore::StoreOptions options_;
  const std::unique_ptr<Backend> backend_;
  Ledger ledger_{*backend_};
  NameLocks locks_;
  AliasPins pins_;

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<LiveModel>> models_;  // Guarded by mutex_.
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_CATALOG_CATALOG_H_
