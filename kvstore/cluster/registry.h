#ifndef FACTORD_KVSTORE_CLUSTER_REGISTRY_H_
#define FACTORD_KVSTORE_CLUSTER_REGISTRY_H_

#include <absl/status/statusor.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "factord/storage/v1/record.pb.h"
#include "kvstore/valkey/valkey.h"

namespace factord::kvstore::cluster {

// The Valkey key that holds the ledger and the names of the models that may have keys. A name is
// entered before its model is made, and removed after all of the model is gone.
//
// Thread-safe.
class Registry {
 public:
  struct Snapshot {
    uint64_t serial = 0;                       // Counts the changes.
    std::string stamp;                         // Changes with all the rest.
    std::map<std::string, std::string> names;  // With the stamp at which each was last entered.
    std::string ledger_stamp;
    storage::v1::Ledger ledger;
  };

  Registry(Valkey& valkey, std::function<void(const std::string&)> warn)
      : valkey_(valkey), warn_(std::move(warn)), key_(valkey.prefix() + ":registry") {}

  // Returns the registry as Refresh last read it.
  std::shared_ptr<const Snapshot> snapshot() const;
  // Reads the registry. If Valkey has lost changes of the ledger that this node has seen, and has
  // no others in their place, it puts them back.
  absl::StatusOr<std::shared_ptr<const Snapshot>> Refresh();

  absl::Status Enter(const std::string& name);

  // Removes the name, unless it has been entered again since `stamp`.
  absl::Status Remove(const std::string& name, const std::string& stamp);

  // Replaces the ledger, or returns ABORTED if it has changed since `stamp`.
  absl::Status PublishLedger(const storage::v1::Ledger& ledger, const std::string& stamp);

  // Returns the model that the first try of a request went to through `alias`. If this is the
  // first, that is `model` for as long as the request is remembered.
  absl::StatusOr<std::string> Pin(const std::string& alias, const std::string& request_id,
                                  const std::string& model);

 private:
  absl::StatusOr<std::shared_ptr<const Snapshot>> Load(Confirm confirm) const;
  // Says whether the ledger is one from before the known one.
  bool IsPast(const Snapshot& found) const;
  absl::StatusOr<std::shared_ptr<const Snapshot>> Recover(const Snapshot& known) const;
  // Replaces the ledger that has `old_stamp` with that of `next`, and raises the serial past its.
  absl::Status Publish(const Snapshot& next, const std::string& old_stamp) const;

  Valkey& valkey_;
  const std::function<void(const std::string&)> warn_;
  const std::string key_;
  std::mutex refresh_mutex_;              // So that no snapshot replaces a later one.
  std::deque<std::string> past_ledgers_;  // The stamps of the last few. Guarded by refresh_mutex_.
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_ = std::make_shared<Snapshot>();  // Guarded by mutex_.
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_REGISTRY_H_
