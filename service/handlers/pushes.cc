#include "service/handlers/pushes.h"

#include "kvstore/update/push.h"
#include "service/handlers/pulls.h"
#include "service/rpc/codec.h"
#include "service/rpc/request_key.h"
#include "status/errors.h"

namespace factord::service {
namespace {

using engine::Caller;
using engine::Outcome;
using kvstore::ReadView;

// A Push or a PushPull, decoded ahead of its write turn.
struct DecodedPush {
  template <typename Request>
  static absl::StatusOr<std::shared_ptr<DecodedPush>> From(const Request& request) {
    if (request.has_round() && !request.has_worker()) {
      return InvalidArgument("the push has a round but no worker; give both");
    }
    auto push = std::make_shared<DecodedPush>();
    ASSIGN_OR_RETURN(push->rows,
                     DecodedRows::Decode("gradients", request.gradients(), request.has_round()));
    push->entries = kvstore::EntriesOf(push->rows.Rows());
    if (request.has_base_version()) push->base_version = request.base_version();
    return push;
  }

  absl::StatusOr<std::vector<kvstore::Entry>> TakeEntries(const ReadView& view) {
    if (base_version) RETURN_IF_ERROR(kvstore::CheckBaseVersion(view, *base_version));
    RETURN_IF_ERROR(CheckPull(view, pull));
    RETURN_IF_ERROR(rows.CheckWidths(view));
    return std::move(entries);
  }

  DecodedRows rows;
  std::vector<kvstore::Entry> entries;
  std::optional<uint64_t> base_version;
  std::vector<kvstore::TableIds> pull;  // What is read afterwards.
};

// Describes the calling worker to the model's rounds. `done` must keep the call alive.
template <typename Request>
Caller CallerOf(const Request& request, const Pending& call, Caller::Done done) {
  return {request.worker(), KeyOf(request), [&call] { return call.CheckMayWait(); },
          std::move(done)};
}

// Applies a push that belongs to no round. `done` must keep the call alive.
void PushAtOnce(engine::LiveModel& model, const Pending& call,
                const std::shared_ptr<DecodedPush>& push, kvstore::RequestKey key,
                Caller::Done done) {
  const auto outcome = std::make_shared<Outcome>();
  auto prepare = [&call, outcome, push](
                     const engine::Learner& learner,
                     const ReadView& view) -> absl::StatusOr<kvstore::WriteBatch> {
    RETURN_IF_ERROR(call.CheckWanted());
    if (learner.spec().sync().workers() > 0) {
      return InvalidArgument(
          "the model applies pushes in rounds, so give worker and round; the current round is {}",
          view.round());
    }
    ASSIGN_OR_RETURN(auto entries, push->TakeEntries(view));
    return kvstore::PreparePush(view, std::move(entries), outcome->rejections);
  };
  model.Write(std::move(key), std::move(prepare),
              [outcome, done = std::move(done),
               activity = model.activity()](const absl::StatusOr<uint64_t>& version) {
                if (version.ok()) activity->CountRejections(outcome->rejections.size());
                outcome->version = version.value_or(0);
                version.ok() ? done(*outcome) : done(version.status());
              });
}

// Applies the push, fills in its part of the response, and ends the call with the result of `then`.
template <typename Request, typename Response>
absl::Status PushAndThen(engine::LiveModel& model, const Request& request, Response& response,
                         const PendingCall& call, const std::shared_ptr<DecodedPush>& push,
                         std::function<absl::Status()> then) {
  auto done = [&response, call, then = std::move(then)](const absl::StatusOr<Outcome>& outcome) {
    if (!outcome.ok()) return call->End(outcome.status());
    const auto& [version, rejections, absent_workers] = *outcome;
    response.set_version(version);
    response.mutable_rejections()->Add(rejections.begin(), rejections.end());
    response.mutable_absent_workers()->Add(absent_workers.begin(), absent_workers.end());
    call->EndAfter(then);
  };
  if (!request.has_round()) {
    PushAtOnce(model, *call, push, KeyOf(request), std::move(done));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(call->Park());
  const auto read = [push](const ReadView& view) -> absl::StatusOr<kvstore::Gradients> {
    ASSIGN_OR_RETURN(auto entries, push->TakeEntries(view));
    return kvstore::SumEntries(view, std::move(entries));
  };
  model.rounds().Push(CallerOf(request, *call, std::move(done)), request.round(), read);
  return absl::OkStatus();
}

absl::Status PullAfterPush(const std::shared_ptr<engine::LiveModel>& model, const DecodedPush& push,
                           bool raw, v1::PushPullResponse& response) {
  if (model == nullptr) return NotFound("the model has been deleted");
  return model->store().ReadRows({}, [&](const ReadView& view) {
    response.set_rows_version(view.version());
    return PullRows(view, push.pull, raw, *response.mutable_rows());
  });
}

}  // namespace

absl::Status Push(const Context& context, const v1::PushRequest& request,
                  v1::PushResponse& response, const PendingCall& call) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Find(request.model()));
  ASSIGN_OR_RETURN(const auto push, DecodedPush::From(request));
  return PushAndThen(*model, request, response, call, push, absl::OkStatus);
}

absl::Status PushPull(const Context& context, const v1::PushPullRequest& request,
                      v1::PushPullResponse& response, const PendingCall& call) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Find(request.model()));
  ASSIGN_OR_RETURN(const auto push, DecodedPush::From(request));
  ASSIGN_OR_RETURN(push->pull, DecodeKeys(request.keys(), kMaxPulledIds));
  if (push->pull.empty()) push->pull = push->rows.Keys();
  // The pointer is weak, or else the log's own thread could be the one to destroy the model.
  const auto pull = [&request, &response, push, weak = std::weak_ptr(model)] {
    return Within("the push was applied, but not the pull",
                  PullAfterPush(weak.lock(), *push, request.raw(), response));
  };
  return PushAndThen(*model, request, response, call, push, pull);
}

absl::Status Barrier(const Context& context, const v1::BarrierRequest& request,
                     v1::BarrierResponse& response, const PendingCall& call) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Find(request.model()));
  if (!request.has_worker()) return InvalidArgument("worker is missing; give it, from 0");
  RETURN_IF_ERROR(call->Park());
  const auto done = [&response, call](const absl::StatusOr<Outcome>& outcome) {
    if (outcome.ok()) response.set_version(outcome->version);
    call->End(outcome.status());
  };
  model->rounds().Barrier(CallerOf(request, *call, done));
  return absl::OkStatus();
}

}  // namespace factord::service
