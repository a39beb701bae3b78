#include "cli/client/client.h"
#include "cli/client/rows.h"
#include "cli/commands/commands.h"
#include "cli/io/output.h"
#include "kvstore/base/id.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

template <typename Request>
absl::StatusOr<Request> ListRequest(const Target& target, const ListOptions& options) {
  Request request;
  request.set_model(target.model);
  request.set_min_version(target.min_version);
  request.set_k(options.k);
  request.set_with_titles(true);
  request.set_with_subjects(true);
  if (!options.candidates.empty())
    RETURN_IF_ERROR(FillTextIds("--candidate", options.candidates, target.exact_ids,
                                *request.mutable_candidates()));
  RETURN_IF_ERROR(
      FillTextIds("--exclude", options.exclude, target.exact_ids, *request.mutable_exclude()));
  for (const auto* tags : {&options.require_tags, &options.exclude_tags}) {
    for (const std::string& tag : *tags)
      RETURN_IF_ERROR(Within("a tag", kvstore::CheckIdText(tag)));
  }
  request.mutable_require_tags()->Assign(options.require_tags.begin(), options.require_tags.end());
  request.mutable_exclude_tags()->Assign(options.exclude_tags.begin(), options.exclude_tags.end());
  return request;
}

// `heading` names the column of the subjects, which is there only if they are several.
void PrintRankings(const google::protobuf::RepeatedPtrField<v1::Ranking>& results,
                   const std::string& heading, const std::vector<std::string>& subjects) {
  TextTable table = {{heading, "ITEM", "SCORE", "SOURCE", "TITLE"}};
  bool titled = false;
  for (int i = 0; i < results.size(); ++i) {
    const v1::Ranking& ranking = results[i];
    const std::string subject = subjects.empty() ? "" : subjects[i];
    if (ranking.items().empty()) {
      fmt::print(stderr,
                 "factord: no item is eligible{}; any that the model knows is seen, unavailable or "
                 "filtered out\n",
                 subjects.empty() ? "" : " for " + Quoted(subject));
    }
    for (int place = 0; place < ranking.items_size(); ++place) {
      table.push_back({subject, ranking.items(place), fmt::format("{:.4f}", ranking.scores(place)),
                       ShortName(v1::Source_Name(ranking.source())), ranking.titles(place)});
      titled = titled || !ranking.titles(place).empty();
    }
  }
  for (std::vector<std::string>& row : table) {
    if (!titled) row.pop_back();
    if (subjects.size() < 2) row.erase(row.begin());
  }
  PrintTable(table);
}

}  // namespace

absl::Status Recommend(const Target& target, const ListOptions& options) {
  ASSIGN_OR_RETURN(auto request, ListRequest<v1::RecommendRequest>(target, options));
  if (!options.subjects.empty())
    RETURN_IF_ERROR(
        FillTextIds("a user", options.subjects, target.exact_ids, *request.mutable_users()));
  RETURN_IF_ERROR(
      FillTextIds("--recent", options.recent, target.exact_ids, *request.mutable_recent()));
  request.set_include_seen(options.include_seen);
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::RecommendResponse>(request));
  if (target.json) return PrintJson(response);
  PrintRankings(response.results(), "USER", options.subjects);
  return absl::OkStatus();
}

absl::Status Similar(const Target& target, const ListOptions& options) {
  ASSIGN_OR_RETURN(auto request, ListRequest<v1::SimilarItemsRequest>(target, options));
  RETURN_IF_ERROR(
      FillTextIds("an item", options.subjects, target.exact_ids, *request.mutable_items()));
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::SimilarItemsResponse>(request));
  if (target.json) return PrintJson(response);
  PrintRankings(response.results(), "LIKE", options.subjects);
  return absl::OkStatus();
}

}  // namespace factord::cli
