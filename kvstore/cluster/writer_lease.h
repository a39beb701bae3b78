#ifndef FACTORD_KVSTORE_CLUSTER_WRITER_LEASE_H_
#define FACTORD_KVSTORE_CLUSTER_WRITER_LEASE_H_

#include <absl/status/statusor.h>

#include <mutex>
#include <optional>
#include <string>

#include "kvstore/cluster/head.h"
#include "kvstore/cluster/settings.h"

namespace factord::kvstore::cluster {

// What a node knows of who writes one model. It only routes by this; it is Valkey that fences.
//
// Thread-safe.
class WriterLease {
 public:
  WriterLease(const NodeSettings& settings, const Head& head) : settings_(settings), head_(head) {}

  // Nothing if this node has none, or it may have run out.
  std::optional<Lease> held() const;

  // The address of the node that writes, which may be this one. Empty if none is known.
  std::string writer() const;

  // Nothing if another node has it. It is not held until Begin.
  absl::StatusOr<std::optional<Lease>> Take();
  void Begin();

  // Makes the next write begin with a Take, after which nothing sent before can commit.
  void Doubt();

  // With what was seen in Valkey.
  void Observe(const Lease& lease);

  // Renews the last one that was taken, if that is due.
  void Keep();

  // Lets another node take it at once.
  void GiveUp();

 private:
  const NodeSettings& settings_;
  const Head& head_;

  mutable std::mutex mutex_;  // Guards the rest.
  Lease own_;
  bool begun_ = false;
  Clock::time_point renewed_;
  std::string seen_;
};

}  // namespace factord::kvstore::cluster

#endif  // FACTORD_KVSTORE_CLUSTER_WRITER_LEASE_H_
