#include "service/dispatch/dispatcher.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <new>

#include "service/base/codes.h"
#include "status/errors.h"
#include "status/refusal.h"
#include "status/text.h"

namespace factord::service {
namespace {

// Room for the largest request, and for small ones beside it.
constexpr size_t kMinQueueBytes = proto::kMaxMessageBytes + (size_t{8} << 20);

template <typename Work>
absl::Status UnlessOutOfMemory(const Work& work) try {
  return work();
} catch (const std::bad_alloc&) {
  return Because(Refusal::kMemory, ResourceExhausted("the server is out of memory"));
}

absl::Status Overload(absl::Status error) {
  return Because(Refusal::kOverloaded, std::move(error));
}

}  // namespace

absl::Status Exchange::WhyUnwanted(bool deadline_passed, bool client_gone) {
  if (deadline_passed) {
    return DeadlineExceeded("the deadline passed while the call waited, so it was not applied");
  }
  return client_gone ? Cancelled("the client had stopped waiting") : absl::OkStatus();
}

class Dispatcher::Call final : public Pending, public std::enable_shared_from_this<Call> {
 public:
  Call(Dispatcher& dispatcher, Ticket ticket, std::unique_ptr<Exchange> exchange)
      : dispatcher(dispatcher), ticket(std::move(ticket)), exchange(std::move(exchange)) {}

  absl::Status CheckWanted() const override { return exchange->CheckWanted(); }

  absl::Status CheckMayWait() const override {
    RETURN_IF_ERROR(CheckWanted());
    return dispatcher.CheckOpen();
  }

  absl::Status Park() override { return dispatcher.Park(*this); }

  void End(const absl::Status& status) override {
    if (method.waits) return EndAfter([status] { return status; });
    if (status.ok() || !dispatcher.TryAgain(shared_from_this(), status))
      dispatcher.Finish(*this, status);
  }

  // The calling thread has the model's write turn, or syncs its log. Another thread sends the
  // reply, so that this one can go on.
  void EndAfter(std::function<absl::Status()> work) override {
    dispatcher.pools_.Post(Pool::kCompute, [self = shared_from_this(), work = std::move(work)] {
      self->dispatcher.Finish(*self, UnlessOutOfMemory(work));
    });
  }

  Dispatcher& dispatcher;
  Ticket ticket;
  const Method& method = ticket.method();
  std::unique_ptr<Exchange> exchange;
  const bool routed = dispatcher.router_ != nullptr && method.site != Site::kAny;
  const Pool pool = method.pool == Pool::kInline && (routed || !exchange->may_run_inline())
                        ? Pool::kCompute
                        : method.pool;
  bool may_block = pool != Pool::kInline;
  bool fresh = routed;    // Its handler runs only once the node has caught up.
  Load* queue = nullptr;  // The queue that it counts in. Guarded by the dispatcher's mutex.
  const size_t bytes = exchange->request_bytes();
  const std::unique_ptr<Message> request{method.request->New()};
  const std::unique_ptr<Message> response{method.response->New()};
};

void Dispatcher::Open() {
  const std::lock_guard lock(mutex_);
  state_ = State::kOpen;
}

void Dispatcher::Close() {
  std::unique_lock lock(mutex_);
  state_ = State::kClosed;
  idle_.wait(lock, [this] { return calls_ == 0; });
}

absl::Status Dispatcher::CheckState(State state) {
  if (state == State::kOpen) return absl::OkStatus();
  return Unavailable("the server is {}",
                     state == State::kStarting ? "loading its models" : "shutting down");
}

absl::Status Dispatcher::CheckOpen() const {
  const std::lock_guard lock(mutex_);
  return CheckState(state_);
}

absl::Status Dispatcher::CheckReady() const {
  RETURN_IF_ERROR(CheckOpen());
  if (draining_) return CheckState(State::kClosed);
  return router_ == nullptr ? absl::OkStatus() : router_->CheckLag();
}

absl::Status Dispatcher::Enter(Call& call, Wait wait) {
  Load& queue = queues_[{call.pool, wait}];
  call.queue = &queue;
  ++queue.calls;
  queue.bytes += call.bytes;
  const size_t max_bytes = std::clamp(budget_.limit() / 2, kMinQueueBytes, kMaxRequestBytes);
  if (queue.calls <= kMaxCalls && queue.bytes <= max_bytes) return absl::OkStatus();
  if (wait == Wait::kForWorkers) {
    return Overload(
        ResourceExhausted("{} pushes and barriers of {} would be waiting for other workers; the "
                          "limits are {} and {}, "
                          "which follows --max-memory",
                          queue.calls, SizeText(queue.bytes), kMaxCalls, SizeText(max_bytes)));
  }
  return Overload(ResourceExhausted(
      "the server is overloaded, with {} such calls waiting; slow down, and send it again",
      queue.calls - 1));
}

void Dispatcher::Leave(const Call& call) {
  --call.queue->calls;
  call.queue->bytes -= call.bytes;
}

absl::Status Dispatcher::Admit(Call& call) {
  const std::lock_guard lock(mutex_);
  ++calls_;
  RETURN_IF_ERROR(Enter(call, call.method.waits ? Wait::kForTurn : Wait::kNever));
  if (call.method.role != Role::kNone) return CheckState(state_);
  // Anyone may send these, so they must not take room in a pool's queue.
  if (call.pool == Pool::kInline) return absl::OkStatus();
  return InvalidArgument("the request has {} bytes; send an empty one", call.bytes);
}

absl::Status Dispatcher::Park(Call& call) {
  const std::lock_guard lock(mutex_);
  Leave(call);
  return Enter(call, Wait::kForWorkers);
}

absl::StatusOr<Ticket> Dispatcher::Authorize(const Method& method, const Credentials& credentials,
                                             absl::FunctionRef<std::string()> peer) {
  const absl::StatusOr<std::string> caller =
      access_.Admit(credentials, method.role, method.rpc->name());
  Ticket ticket(method);
  if (!caller.ok()) {
    spdlog::debug("refused {} from {}: {}", std::string(method.rpc->name()), peer(),
                  MessageOf(caller.status()));
    Begin(ticket);
    End(ticket, caller.status());
    return caller.status();
  }
  if (method.role == Role::kAdmin) ticket.caller_ = fmt::format("{} at {}", *caller, peer());
  if (router_ != nullptr && method.site == Site::kWriter) {
    ticket.origin_ = {std::string(credentials.authorization), credentials.forwarded};
  }
  return ticket;
}

void Dispatcher::Dispatch(Ticket ticket, std::unique_ptr<Exchange> exchange) {
  Begin(ticket);
  const auto call = std::make_shared<Call>(*this, std::move(ticket), std::move(exchange));
  if (const absl::Status status = Admit(*call); !status.ok()) return Finish(*call, status);
  pools_.Run(call->pool, [this, call] { Run(call); });
}

void Dispatcher::Run(const std::shared_ptr<Call>& call) {
  const absl::Status decoded = UnlessOutOfMemory([&] {
    RETURN_IF_ERROR(call->CheckWanted());
    return call->exchange->Decode(*call->request);
  });
  if (!decoded.ok()) return Finish(*call, decoded);
  Received(call->ticket, *call->request);
  call->routed ? Route(call) : Start(call);
}

void Dispatcher::Route(const std::shared_ptr<Call>& call) {
  const Origin& origin = call->ticket.origin_;
  const absl::StatusOr<Router::Destination> destination =
      router_->Find(call->method, *call->request, origin);
  if (!destination.ok()) return Finish(*call, destination.status());
  if (destination->is_here()) return Start(call);
  router_->Forward(*destination, call->method, origin, *call->request, *call->response, call);
}

// Runs the handler again on the compute pool, and returns true, if it failed because it could not
// wait for Valkey on the transport's thread, or may have missed another node's recent write.
bool Dispatcher::TryAgain(const std::shared_ptr<Call>& call, const absl::Status& status) {
  const bool catch_up = router_ != nullptr && !call->fresh && absl::IsNotFound(status);
  if (!catch_up && !kvstore::IsWouldBlock(status)) return false;
  call->may_block = true;
  call->fresh = call->fresh || catch_up;
  call->response->Clear();
  pools_.Post(Pool::kCompute, [this, call, catch_up] {
    absl::Status ready = call->CheckWanted();
    if (ready.ok() && catch_up) ready = router_->CatchUp(*call->request);
    ready.ok() ? Handle(call) : Finish(*call, ready);
  });
  return true;
}

void Dispatcher::Start(const std::shared_ptr<Call>& call) {
  if (!call->method.lane) return Handle(call);
  pools_.PostInLane(call->pool, call->method.lane(*call->request), [this, call] {
    const absl::Status wanted = call->CheckWanted();
    wanted.ok() ? Handle(call) : Finish(*call, wanted);
  });
}

void Dispatcher::Handle(const std::shared_ptr<Call>& call) {
  const absl::Status started = UnlessOutOfMemory([&] {
    call->method.handle(call->may_block ? context_ : inline_context_, *call->request,
                        *call->response, call);
    return absl::OkStatus();
  });
  if (!started.ok()) Finish(*call, started);
}

void Dispatcher::Finish(Call& call, const absl::Status& status) {
  End(call.ticket, status);
  call.exchange->Reply(status, *call.response);
  call.exchange.reset();
  const std::lock_guard lock(mutex_);
  Leave(call);
  if (--calls_ == 0) idle_.notify_all();
}

absl::Status Dispatcher::BeginStream(Ticket& ticket) {
  Begin(ticket);
  return CheckOpen();
}

std::unique_ptr<Upload> Dispatcher::OpenUpload(const Ticket& ticket) const {
  const Method& method = ticket.method();
  std::unique_ptr<Upload> local = method.open_upload(context_);
  return router_ == nullptr ? std::move(local)
                            : router_->Route(method, ticket.origin_, std::move(local));
}

std::unique_ptr<Download> Dispatcher::OpenDownload(const Ticket& ticket,
                                                   const Message& request) const {
  std::unique_ptr<Download> local = ticket.method().open_download(context_, request);
  return router_ == nullptr ? std::move(local) : router_->Route(request, std::move(local));
}

void Dispatcher::Received(Ticket& ticket, const Message& request) {
  metrics_.CountReceived(ticket.method());
  if (!ticket.caller_.empty() && ticket.model_.empty()) ticket.model_ = ModelNamedBy(request);
}

void Dispatcher::Step(Pool pool, std::function<absl::Status()> step, Done done,
                      const std::string& lane) {
  pools_.PostInLane(pool, lane, [this, step = std::move(step), done = std::move(done)] {
    const absl::Status open = CheckOpen();
    done(open.ok() ? UnlessOutOfMemory(step) : open);
  });
}

void Dispatcher::EndStream(const Ticket& ticket, const absl::Status& status) {
  End(ticket, status);
}

void Dispatcher::Begin(Ticket& ticket) {
  ticket.start_ = Clock::now();
  metrics_.CountStarted(ticket.method());
}

void Dispatcher::End(const Ticket& ticket, const absl::Status& status) {
  const Method& method = ticket.method();
  metrics_.CountHandled(method, status, Clock::now() - ticket.start_);
  if (status.ok() && !method.open_download) metrics_.CountSent(method);
  if (absl::IsInternal(status)) {
    spdlog::error("{}: {}", std::string(method.rpc->name()), MessageOf(status));
  }
  if (RefusalOf(status) == Refusal::kDiskFull) {
    const Clock::time_point now = Clock::now();
    Clock::time_point due = next_disk_warning_;
    if (now >= due &&
        next_disk_warning_.compare_exchange_strong(due, now + std::chrono::minutes(1))) {
      spdlog::warn("refusing writes: {}", MessageOf(status));
    }
  }
  if (ticket.caller_.empty()) return;
  spdlog::info("{}{} by {}: {}", std::string(method.rpc->name()),
               ticket.model_.empty() ? "" : " of " + Quoted(ticket.model_), ticket.caller_,
               NamesOf(status.code()).connect);
}

}  // namespace factord::service
