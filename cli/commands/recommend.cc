#include "cli/client/rows.h"
#include "cli/commands/all_lists.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/io/output.h"
#include "kvstore/base/id.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

struct ListOptions {
  std::vector<std::string> subjects;  // Users, or items.
  int k = 10;
  std::vector<std::string> candidates;
  std::vector<std::string> exclude;
  std::vector<std::string> require_tags;
  std::vector<std::string> exclude_tags;
  std::vector<std::string> boosts;       // Each is TAG=FACTOR.
  std::vector<std::string> max_per_tag;  // Each is PREFIX=COUNT.
  bool explain = false;
  uint64_t min_version = 0;
  bool exact_ids = false;

  // Only for `recommend`.
  std::vector<std::string> recent;
  std::vector<std::string> context;  // Each is COLUMN=VALUE.
  bool include_seen = false;
  bool trending = false;
  bool all = false;
  TableOutput output;  // Of all the lists.

  bool together = false;  // Only for `similar`.
};

// Splits a flag's value at its last "=", since a tag may have one too.
template <typename Number>
absl::StatusOr<std::pair<std::string, Number>> TextAndNumber(const char* flag, const char* form,
                                                             const std::string& value) {
  const size_t equals = value.rfind('=');
  Number number = 0;
  if (equals != std::string::npos && IsUtf8(value) &&
      CLI::detail::lexical_cast(value.substr(equals + 1), number))
    return std::pair(value.substr(0, equals), number);
  return InvalidArgument("{} is {}; give {}", flag, Quoted(value), form);
}

template <typename Request>
absl::Status AddTagRules(const ListOptions& options, Request& request) {
  for (const std::string& value : options.boosts) {
    ASSIGN_OR_RETURN(const auto given,
                     TextAndNumber<double>("--boost", "TAG=FACTOR, as in brand=acme=1.5", value));
    v1::Boost& boost = *request.add_boosts();
    boost.set_tag(given.first);
    boost.set_factor(given.second);
  }
  for (const std::string& value : options.max_per_tag) {
    ASSIGN_OR_RETURN(const auto given,
                     TextAndNumber<int>("--max-per-tag", "PREFIX=COUNT, as in brand=2", value));
    v1::TagLimit& limit = *request.add_max_per_tag();
    limit.set_prefix(given.first);
    limit.set_count(given.second);
  }
  return absl::OkStatus();
}

template <typename Request>
absl::StatusOr<Request> ListRequest(const Target& target, const ListOptions& options) {
  Request request;
  request.set_model(target.model);
  request.set_min_version(options.min_version);
  request.set_k(options.k);
  request.set_with_titles(true);
  request.set_with_subjects(true);
  request.set_explain(options.explain);
  RETURN_IF_ERROR(AddTagRules(options, request));
  if (!options.candidates.empty())
    RETURN_IF_ERROR(FillTextIds("--candidate", options.candidates, options.exact_ids,
                                *request.mutable_candidates()));
  RETURN_IF_ERROR(
      FillTextIds("--exclude", options.exclude, options.exact_ids, *request.mutable_exclude()));
  for (const auto* tags : {&options.require_tags, &options.exclude_tags}) {
    for (const std::string& tag : *tags)
      RETURN_IF_ERROR(Within("a tag", kvstore::CheckIdText(tag)));
  }
  request.mutable_require_tags()->Assign(options.require_tags.begin(), options.require_tags.end());
  request.mutable_exclude_tags()->Assign(options.exclude_tags.begin(), options.exclude_tags.end());
  return request;
}

// Prints one table. If there are several subjects, they get a column named `heading`.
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
      if (place < ranking.explanations_size()) {
        table.front().resize(5);
        table.front().insert(table.front().end(), {"SIGNALS", "BECAUSE OF"});
        table.back().insert(table.back().end(), {SharesText(ranking.explanations(place)),
                                                 BecauseText(ranking.explanations(place))});
      }
      titled = titled || !ranking.titles(place).empty();
    }
  }
  for (std::vector<std::string>& row : table) {
    if (!titled) row.erase(row.begin() + 4);
    if (subjects.size() < 2) row.erase(row.begin());
  }
  PrintTable(table);
}

absl::Status Recommend(const Target& target, const ListOptions& options) {
  ASSIGN_OR_RETURN(auto request, ListRequest<v1::RecommendRequest>(target, options));
  if (!options.subjects.empty())
    RETURN_IF_ERROR(
        FillTextIds("a user", options.subjects, options.exact_ids, *request.mutable_users()));
  RETURN_IF_ERROR(
      FillTextIds("--recent", options.recent, options.exact_ids, *request.mutable_recent()));
  for (const std::string& assignment : options.context) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos)
      return InvalidArgument("--with is {}; give COLUMN=VALUE", Quoted(assignment));
    v1::Input& column = *request.add_inputs();
    column.set_name(assignment.substr(0, equals));
    column.mutable_values()->add_texts(assignment.substr(equals + 1));
  }
  request.set_include_seen(options.include_seen);
  request.set_trending(options.trending);
  if (options.all) return WriteAllLists(target, std::move(request), options.output);
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::RecommendResponse>(request));
  if (target.json) return PrintJson(response);
  PrintRankings(response.results(), "USER", options.subjects);
  return absl::OkStatus();
}

absl::Status Similar(const Target& target, const ListOptions& options) {
  ASSIGN_OR_RETURN(auto request, ListRequest<v1::SimilarItemsRequest>(target, options));
  RETURN_IF_ERROR(
      FillTextIds("an item", options.subjects, options.exact_ids, *request.mutable_items()));
  request.set_together(options.together);
  ASSIGN_OR_RETURN(const auto response, Client(target).Call<v1::SimilarItemsResponse>(request));
  if (target.json) return PrintJson(response);
  PrintRankings(response.results(), options.together ? "WITH" : "LIKE", options.subjects);
  return absl::OkStatus();
}

ListOptions& AddListFlags(Command& command) {
  auto& options = command.NewOptions<ListOptions>();
  CLI::App& app = command.app();
  app.add_option("-k", options.k, "The most items in a list")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  AddRepeatableFlag(app, "--require-tag", "TAG", options.require_tags,
                    "Only items with this tag; repeat it to require more");
  AddRepeatableFlag(app, "--exclude-tag", "TAG", options.exclude_tags, "No items with this tag");
  AddRepeatableFlag(app, "--candidate", "ITEM", options.candidates,
                    "Only this item; repeat it to allow more");
  AddRepeatableFlag(app, "--exclude", "ITEM", options.exclude, "Not this item");
  AddRepeatableFlag(app, "--boost", "TAG=FACTOR", options.boosts,
                    "Raise the scores of items with this tag, or with a factor below 1 lower them");
  AddRepeatableFlag(app, "--max-per-tag", "PREFIX=COUNT", options.max_per_tag,
                    "At most so many items with any one tag that starts with this, as in brand=2");
  app.add_flag("--explain", options.explain, "Say which signals and which items led to each");
  AddMinVersion(app, options.min_version);
  AddExactIds(app, options.exact_ids);
  return options;
}

}  // namespace

void AddRecommend(Command& program) {
  Command& command = program.AddSubcommand("recommend", "List the best items for users");
  const Target& target = AddModelFlags(command);
  ListOptions& options = AddListFlags(command);
  CLI::App& app = command.app();
  AddRepeatableFlag(app, "--recent", "ITEM", options.recent,
                    "An item that was just looked at; repeat it, oldest first. A blend counts "
                    "these for known users too");
  AddRepeatableFlag(app, "--with", "COLUMN=VALUE", options.context,
                    "For a model of a table, what goes with every candidate; repeat it");
  app.add_flag("--trending", options.trending,
               "List what is trending in a blend, whoever the user is");
  app.add_flag("--include-seen", options.include_seen, "Allow items from the user's history");
  CLI::Option* const all =
      app.add_flag("--all", options.all, "Write the list of every user that the model knows");
  for (CLI::Option* flag : options.output.AddFlags(app, {"csv", "jsonl", "parquet"}))
    flag->needs(all);
  app.add_option("USER", options.subjects, "The users' ids; none is a visitor who has no id")
      ->excludes(all);
  command.OnRun([&] { return Recommend(target, options); });
}

void AddSimilar(Command& program) {
  Command& command = program.AddSubcommand("similar", "List the items that are most like an item");
  const Target& target = AddModelFlags(command);
  ListOptions& options = AddListFlags(command);
  command.app().add_flag("--together", options.together,
                         "Ask a blend what goes with the item, not what is like it");
  command.app().add_option("ITEM", options.subjects, "The items' ids")->required();
  command.OnRun([&] { return Similar(target, options); });
}

}  // namespace factord::cli
