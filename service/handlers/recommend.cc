#include "service/handlers/recommend.h"

#include "engine/model/recommend.h"
#include "engine/model/user_history.h"
#include "kvstore/base/bounds.h"
#include "proto/item_limits.h"
#include "service/rpc/codec.h"
#include "status/errors.h"

namespace factord::service {
namespace {

template <typename Request>
absl::Status DecodeTagRules(const Request& request, engine::ListOptions& options) {
  RETURN_IF_ERROR(
      kvstore::CheckBetween("the number of boosts", request.boosts_size(), 0, proto::kMaxTags));
  for (const v1::Boost& boost : request.boosts()) {
    RETURN_IF_ERROR(Within("a boost's tag", kvstore::CheckIdText(boost.tag())));
    RETURN_IF_ERROR(kvstore::CheckBetween("a boost's factor", boost.factor(), 0.001, 1000));
    options.boosts.Add(boost.tag(), static_cast<float>(boost.factor()));
  }
  RETURN_IF_ERROR(kvstore::CheckBetween("the number of max_per_tag", request.max_per_tag_size(), 0,
                                        proto::kMaxTags));
  for (const v1::TagLimit& limit : request.max_per_tag()) {
    if (limit.count() < 1)
      return InvalidArgument("a count of max_per_tag is {}; give 1 or more, or use exclude_tags",
                             limit.count());
    options.limits.push_back({limit.prefix(), static_cast<size_t>(limit.count())});
  }
  return absl::OkStatus();
}

template <typename Request>
absl::StatusOr<engine::ListOptions> DecodeListOptions(const Request& request) {
  constexpr int kMaxK = 10'000;
  constexpr int kMaxExcluded = 1 << 20;
  engine::ListOptions options{.with_titles = request.with_titles(),
                              .read = {request.min_version()},
                              .explain = request.explain()};
  RETURN_IF_ERROR(DecodeTagRules(request, options));
  if (request.has_k()) {
    RETURN_IF_ERROR(kvstore::CheckBetween("k", request.k(), 1, kMaxK));
    options.k = request.k();
  }
  if (request.has_candidates()) {
    ASSIGN_OR_RETURN(options.candidates, DecodeIds("candidates", request.candidates()));
  }
  if (const int count = request.exclude().ints_size() + request.exclude().strings_size();
      count > kMaxExcluded) {
    return ResourceExhausted("exclude has {} items, and the limit is {}", count, kMaxExcluded);
  }
  ASSIGN_OR_RETURN(auto exclude, DecodeIds("exclude", request.exclude()));
  RETURN_IF_ERROR(proto::CheckTags("require_tags", request.require_tags()));
  RETURN_IF_ERROR(proto::CheckTags("exclude_tags", request.exclude_tags()));
  options.filter = engine::Filter(std::move(exclude),
                                  {request.require_tags().begin(), request.require_tags().end()},
                                  {request.exclude_tags().begin(), request.exclude_tags().end()});
  return options;
}

template <typename Response>
absl::Status EncodeLists(const engine::Model& model, absl::StatusOr<engine::Lists> lists,
                         Response& response) {
  RETURN_IF_ERROR(lists.status());
  *response.mutable_results() = std::move(lists->results());
  for (const auto& list : response.results()) model.activity()->CountAnswers(list.source(), 1);
  response.set_version(lists->version());
  response.set_model(model.name());
  return absl::OkStatus();
}

absl::StatusOr<engine::RecommendTarget> DecodeTarget(const v1::RecommendRequest& request) {
  if (request.popular() && request.trending())
    return InvalidArgument("give popular or trending, and not both");
  engine::RecommendTarget target{.include_seen = request.include_seen()};
  if (request.popular()) target.baseline = engine::Baseline::kPopular;
  if (request.trending()) target.baseline = engine::Baseline::kTrending;
  if (request.has_users()) {
    ASSIGN_OR_RETURN(target.users, DecodeIds("users", request.users()));
  }
  ASSIGN_OR_RETURN(target.recent, DecodeIds("recent", request.recent()));
  ASSIGN_OR_RETURN(target.inputs, DecodeInputs(request));
  return target;
}

void NameUsers(std::span<const kvstore::Id> users,
               google::protobuf::RepeatedPtrField<v1::Ranking>& lists) {
  for (int i = 0; i < lists.size(); ++i) lists[i].set_user(users[i].ToString());
}

// It makes each message's lists when the client is ready for them.
class AllListsDownload final : public Download {
 public:
  AllListsDownload(const Context& context, v1::RecommendAllRequest request)
      : context_(context), request_(std::move(request)), users_(context.catalog.memory()) {}

  absl::StatusOr<bool> Next(Message& message) override {
    auto& response = static_cast<v1::RecommendAllResponse&>(message);
    response.Clear();
    if (model_ == nullptr) {
      RETURN_IF_ERROR(Begin());
    } else if (done_ == users_.ids().size()) {
      return false;
    } else {
      const auto some =
          users_.ids().subspan(done_, std::min(UsersInMessage(), users_.ids().size() - done_));
      target_.users.emplace(some.begin(), some.end());
      done_ += some.size();
    }
    RETURN_IF_ERROR(EncodeLists(*model_, engine::Recommend(*model_, target_, options_), response));
    NameUsers(target_.users.value_or(std::vector<kvstore::Id>()), *response.mutable_results());
    response.set_users(users_.ids().size());
    return true;
  }

  std::string lane() const override { return model_ == nullptr ? request_.model() : ""; }

 private:
  // The first message asks for no user's list, which checks the rest of the request.
  absl::Status Begin() {
    if (request_.lists().has_users() || !request_.lists().model().empty())
      return InvalidArgument("lists has a model or users; leave them out");
    ASSIGN_OR_RETURN(const auto model, context_.catalog.Resolve(request_.model()));
    ASSIGN_OR_RETURN(options_, DecodeListOptions(request_.lists()));
    ASSIGN_OR_RETURN(target_, DecodeTarget(request_.lists()));
    target_.users.emplace();
    RETURN_IF_ERROR(model->Await(request_.lists().min_version()));
    RETURN_IF_ERROR(users_.Read(*model, context_.catalog.directory().root()));
    model_ = model;
    return absl::OkStatus();
  }

  size_t UsersInMessage() const {
    constexpr size_t kEntries = 4096;
    constexpr size_t kScoredCandidates = size_t{1} << 20;
    const size_t candidates = options_.candidates ? options_.candidates->size() : 0;
    return std::clamp<size_t>(std::min(kEntries / options_.k, kScoredCandidates / (candidates + 1)),
                              1, 256);
  }

  Context context_;
  const v1::RecommendAllRequest request_;
  std::shared_ptr<const engine::Model> model_;  // Once it has begun.
  engine::ListOptions options_;
  engine::RecommendTarget target_;
  engine::KnownUsers users_;
  size_t done_ = 0;
};

}  // namespace

absl::Status Recommend(const Context& context, const v1::RecommendRequest& request,
                       v1::RecommendResponse& response) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Resolve(request.model()));
  ASSIGN_OR_RETURN(const engine::ListOptions options, DecodeListOptions(request));
  ASSIGN_OR_RETURN(const engine::RecommendTarget target, DecodeTarget(request));
  RETURN_IF_ERROR(EncodeLists(*model, engine::Recommend(*model, target, options), response));
  if (request.with_subjects() && target.users)
    NameUsers(*target.users, *response.mutable_results());
  return absl::OkStatus();
}

absl::Status SimilarItems(const Context& context, const v1::SimilarItemsRequest& request,
                          v1::SimilarItemsResponse& response) {
  ASSIGN_OR_RETURN(const auto model, context.catalog.Resolve(request.model()));
  ASSIGN_OR_RETURN(const engine::ListOptions options, DecodeListOptions(request));
  if (!request.has_items()) return InvalidArgument("items is missing; give ids");
  ASSIGN_OR_RETURN(const auto items, DecodeIds("items", request.items()));
  RETURN_IF_ERROR(EncodeLists(
      *model, engine::SimilarItems(*model, items, options, request.together()), response));
  if (request.with_subjects()) {
    auto item = items.begin();
    for (v1::Ranking& list : *response.mutable_results()) list.set_item(item++->ToString());
  }
  return absl::OkStatus();
}

std::unique_ptr<Download> OpenRecommendAll(const Context& context,
                                           const v1::RecommendAllRequest& request) {
  return std::make_unique<AllListsDownload>(context, request);
}

}  // namespace factord::service
