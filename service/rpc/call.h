// The interfaces that RPC handlers use. A handler decodes a request, calls the engine and encodes
// the response. It knows nothing of the transport.

#ifndef FACTORD_SERVICE_RPC_CALL_H_
#define FACTORD_SERVICE_RPC_CALL_H_

#include <absl/status/statusor.h>
#include <google/protobuf/message.h>

#include <functional>
#include <memory>
#include <string>

#include "engine/catalog/catalog.h"
#include "engine/fit/jobs.h"

namespace factord::kvstore::cluster {
class Node;
}

namespace factord::service {

using google::protobuf::Message;

// A handler's access to the cluster. Every field is empty on a single server.
struct ClusterView {
  const kvstore::cluster::Node* node = nullptr;
  std::function<absl::StatusOr<v1::Job>(const std::string& id)> find_job;  // On any node.
  std::function<absl::StatusOr<std::vector<v1::Job>>()> list_jobs;
};

// The parts of the server that a handler works with.
struct Context {
  kvstore::ReadOptions ToRead(uint64_t min_version = 0) const { return {min_version, may_block}; }

  engine::Catalog& catalog;
  engine::Jobs& jobs;
  std::function<bool()> is_ready;
  ClusterView cluster;
  bool may_block = true;  // Whether the handler's thread may wait for the network.
};

// A call whose handler has to wait. It keeps the request and the response alive.
class Pending {
 public:
  virtual ~Pending() = default;

  // Fails if the client has stopped waiting, or its deadline has passed.
  virtual absl::Status CheckWanted() const = 0;

  // Fails as CheckWanted does, and also if the server is stopping. A call that waits for other
  // clients uses this one.
  virtual absl::Status CheckMayWait() const = 0;

  // Moves the call to the queue of those that wait for other clients, so that it takes no room from
  // ordinary writes. Fails if that queue is full.
  virtual absl::Status Park() = 0;

  // These end the call. A handler calls one of them, once and last. EndAfter first runs `work` on a
  // thread where it delays no write.
  virtual void End(const absl::Status& status) = 0;
  virtual void EndAfter(std::function<absl::Status()> work) = 0;
};
using PendingCall = std::shared_ptr<Pending>;

// Handles one client stream. After an error nothing more is called.
class Upload {
 public:
  virtual ~Upload() = default;

  virtual absl::Status Add(const Message& request) = 0;

  // Fills in the response. It is called only if the stream ended cleanly.
  virtual absl::Status Finish(Message& response) = 0;

  // Returns the model that Finish may wait long for, if any.
  virtual std::string lane() const { return {}; }

  // Returns whether the rest of the stream goes to another node.
  virtual bool is_forwarded() const { return false; }
};

// Handles one server stream. After an error nothing more is called.
class Download {
 public:
  virtual ~Download() = default;

  // Fills in the next message, or returns false at the end.
  virtual absl::StatusOr<bool> Next(Message& response) = 0;

  // Returns the model that the next message may wait long for, if any.
  virtual std::string lane() const { return {}; }
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_RPC_CALL_H_
