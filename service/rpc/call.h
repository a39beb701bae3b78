// What handlers are written against. They decode, call the engine and encode,
// and know no transport.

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

// What a handler may ask of a cluster. All of it is empty on a lone server.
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

// For a handler that has to wait. It keeps the request and the response alive.
class Pending {
 public:
  virtual ~Pending() = default;

  // An error if the client has stopped waiting, or its deadline has passed.
  virtual absl::Status CheckWanted() const = 0;

  // The same, and if the server is stopping. For a call that waits for other clients.
  virtual absl::Status CheckMayWait() const = 0;

  // Counts it among such calls, so that it takes no room from ordinary writes. An error if they
  // are too many.
  virtual absl::Status Park() = 0;

  // One of these is called, once and last. `work` runs where it holds up no write.
  virtual void End(const absl::Status& status) = 0;
  virtual void EndAfter(std::function<absl::Status()> work) = 0;
};
using PendingCall = std::shared_ptr<Pending>;

// Handles one client stream. After an error nothing more is called.
class Upload {
 public:
  virtual ~Upload() = default;

  virtual absl::Status Add(const Message& request) = 0;

  // Called only if the stream ended cleanly.
  virtual absl::Status Finish(Message& response) = 0;

  // The model that Finish may wait long for, if any.
  virtual std::string lane() const { return {}; }

  // Whether it waits for another node from now on.
  virtual bool is_forwarded() const { return false; }
};

// Handles one server stream. After an error nothing more is called.
class Download {
 public:
  virtual ~Download() = default;

  // Fills in the next message, or returns false at the end.
  virtual absl::StatusOr<bool> Next(Message& response) = 0;

  // The model that the next message may wait long for, if any.
  virtual std::string lane() const { return {}; }
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_RPC_CALL_H_
