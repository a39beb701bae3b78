#ifndef FACTORD_KVSTORE_CLUSTER_WRITER_LEASE_H_
#define FACTORD_KVSTORE_CLUSTER_WRITER_LEASE_H_

#include <absl/status/statusor.h>

#include <mutex>
#include <optional>
#include <string>

#include "kvstore/cluster/head.h"
#include "kvstore/cluster/settings.h"

namespace factord::kvstore::cluster {

// A node's hold on the lease of one model, and its knowledge of who else has it. The node only
// routes by this; Valkey does the fencing.
//
// Thread-safe.
class WriterLease {
 public:
  WriterLease(const NodeSettings& settings, const Head& head) : settings_(settings), head_(head) {}

  // Returns this node's lease, or nothing if it has none or that may have run out.
  std::optional<Lease> held() const;

  // Returns the address of the writer, which may be this node, or an empty string if none is known.
  std::string writer() const;

  // Takes a new lease, or returns nothing if another node has one. held() shows it only after
  // Begin.
  absl::StatusOr<std::optional<Lease>> Take();
  void Begin();

  // Makes the next write begin with a Take, after which nothing sent before can commit.
  void Invalidate();

  // Records the lease that was seen in Valkey.
  void Observe(const Lease& lease);

  // Renews the last lease that was taken, if that is due.
  void RenewIfDue();

  // Releases the lease, so that another node can take it at once.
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
