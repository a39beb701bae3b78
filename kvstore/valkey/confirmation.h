#ifndef FACTORD_KVSTORE_VALKEY_CONFIRMATION_H_
#define FACTORD_KVSTORE_VALKEY_CONFIRMATION_H_

#include <absl/status/status.h>

#include "kvstore/valkey/connection.h"

namespace factord::kvstore {

// A wait until the writes on one connection are durable: on enough replicas to outlast a failover,
// and in the primary's append-only file to outlast its restart.
class Confirmation {
 public:
  Confirmation() = default;  // Waits for nothing.
  Confirmation(int replicas, bool in_file) : replicas_(replicas), in_file_(in_file) {}

  // Queues its commands, after the writes.
  void Request(Connection& connection) const;

  // Reads their answers, after those of the writes. An error means that the connection has failed.
  absl::Status Await(Connection& connection);

  // Returns UNAVAILABLE if Await could not confirm the writes, although they have run.
  const absl::Status& shortfall() const { return shortfall_; }

 private:
  absl::Status AwaitReplicas(Connection& connection);
  absl::Status AwaitFile(Connection& connection, const Reply& first);  // `first` answers INFO.

  int replicas_ = 0;
  bool in_file_ = false;
  absl::Status shortfall_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_VALKEY_CONFIRMATION_H_
