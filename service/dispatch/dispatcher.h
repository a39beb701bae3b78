// The dispatcher, which takes every call from a transport to its handler.

#ifndef FACTORD_SERVICE_DISPATCH_DISPATCHER_H_
#define FACTORD_SERVICE_DISPATCH_DISPATCHER_H_

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "service/access/access.h"
#include "service/base/pools.h"
#include "service/base/request_budget.h"
#include "service/cluster/router.h"
#include "service/handlers/methods.h"
#include "service/metrics/metrics.h"

namespace factord::service {

// One unary call, as a transport presents it. Its methods run on any thread.
class Exchange {
 public:
  virtual ~Exchange() = default;

  // Returns whether the transport's thread can spare the time for a small read.
  virtual bool may_run_inline() const = 0;
  virtual size_t request_bytes() const = 0;

  // Fails if the client has stopped waiting, or its deadline has passed.
  virtual absl::Status CheckWanted() const = 0;

  virtual absl::Status Decode(Message& request) = 0;

  // Sends the reply, with `response` only if the status is OK. It is called once, and last.
  virtual void Reply(const absl::Status& status, const Message& response) = 0;

 protected:
  static absl::Status WhyUnwanted(bool deadline_passed, bool client_gone);
};

// The permission to make one call. Only the dispatcher creates it.
class Ticket {
 public:
  const Method& method() const { return *method_; }

 private:
  friend class Dispatcher;

  explicit Ticket(const Method& method) : method_(&method) {}

  const Method* method_;
  std::chrono::steady_clock::time_point start_;

  // These are set only for calls that need the admin role, which are logged.
  std::string caller_;
  std::string model_;

  Origin origin_;  // Only in a cluster, for a call that may be forwarded.
};

// Authorizes calls, admits them, picks their thread and counts them. It starts closed.
//
// Thread-safe.
class Dispatcher {
 public:
  using Clock = std::chrono::steady_clock;
  using Done = std::function<void(const absl::Status&)>;

  // Reads, writes, waiting workers, disk work and bulk work each have a queue with these limits, so
  // that a stall of one does not shut out the others. Nor may one take over half of the budget.
  static constexpr size_t kMaxCalls = 4096;
  static constexpr size_t kMaxRequestBytes = size_t{512} << 20;

  // Only a node of a cluster has a router.
  Dispatcher(engine::Catalog& catalog, engine::Jobs& jobs, const Access& access, Pools& pools,
             RequestBudget& budget, Metrics& metrics, Router* router)
      : context_{catalog, jobs, [this] { return CheckReady().ok(); },
                 router == nullptr ? ClusterView() : router->View()},
        router_(router),
        access_(access),
        pools_(pools),
        budget_(budget),
        metrics_(metrics) {}

  const Context& context() const { return context_; }
  const Access& access() const { return access_; }
  RequestBudget& budget() const { return budget_; }
  Metrics& metrics() const { return metrics_; }

  void Open();

  // Reports the server as not ready from now on, but keeps answering calls.
  void Drain() { draining_ = true; }

  // Refuses new calls, and waits for the unary ones that it has admitted.
  void Close();

  // Returns UNAVAILABLE, with the reason, unless the dispatcher is open.
  absl::Status CheckOpen() const;

  // Fails as CheckOpen does, and also if the server is draining or lags behind its cluster.
  absl::Status CheckReady() const;

  // Checks that the caller may call `method`. An error ends the call. `peer` returns the caller's
  // address.
  absl::StatusOr<Ticket> Authorize(const Method& method, const Credentials& credentials,
                                   absl::FunctionRef<std::string()> peer);

  void Dispatch(Ticket ticket, std::unique_ptr<Exchange> exchange);

  // A transport drives a stream with these. Every BeginStream needs an EndStream, even if it fails.
  // Step runs `step` on the pool if the dispatcher is still open, and then runs `done`.
  absl::Status BeginStream(Ticket& ticket);
  std::unique_ptr<Upload> OpenUpload(const Ticket& ticket) const;
  std::unique_ptr<Download> OpenDownload(const Ticket& ticket, const Message& request) const;
  void Received(Ticket& ticket, const Message& request);
  void Step(Pool pool, std::function<absl::Status()> step, Done done, const std::string& lane = {});
  void EndStream(const Ticket& ticket, const absl::Status& status);

 private:
  enum class State { kStarting, kOpen, kClosed };
  enum class Wait { kNever, kForTurn, kForWorkers };
  struct Load {
    size_t calls = 0;
    size_t bytes = 0;
  };
  class Call;

  static absl::Status CheckState(State state);
  absl::Status Admit(Call& call);
  absl::Status Park(Call& call);

  // These add a call to a queue and remove it, and need mutex_. A refused call is added too, since
  // it ends like any other.
  absl::Status Enter(Call& call, Wait wait);
  static void Leave(const Call& call);

  // A unary call passes through these stages in order, and may skip to Finish from any of them.
  void Run(const std::shared_ptr<Call>& call);
  void Route(const std::shared_ptr<Call>& call);
  void Start(const std::shared_ptr<Call>& call);
  void Handle(const std::shared_ptr<Call>& call);
  bool TryAgain(const std::shared_ptr<Call>& call, const absl::Status& status);
  void Finish(Call& call, const absl::Status& status);

  // These count and log a call of any kind.
  void Begin(Ticket& ticket);
  void End(const Ticket& ticket, const absl::Status& status);

  const Context context_;
  const Context inline_context_{context_.catalog, context_.jobs, context_.is_ready,
                                context_.cluster,
                                /*may_block=*/false};
  Router* const router_;
  const Access& access_;
  Pools& pools_;
  RequestBudget& budget_;
  Metrics& metrics_;
  std::atomic<bool> draining_ = false;
  std::atomic<Clock::time_point> next_disk_warning_;

  mutable std::mutex mutex_;  // Guards the rest.
  State state_ = State::kStarting;
  std::map<std::pair<Pool, Wait>, Load> queues_;
  size_t calls_ = 0;
  std::condition_variable idle_;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_DISPATCH_DISPATCHER_H_
