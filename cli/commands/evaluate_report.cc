#include "cli/commands/evaluate_report.h"

#include <absl/strings/str_join.h>

#include <cmath>
#include <map>
#include <optional>
#include <vector>

#include "cli/io/output.h"
#include "proto/json.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

// A metric's field in the reply. A baseline's has that name after "baseline_" or "trend_".
struct Metric {
  const char* title;
  std::string field;
};

// Looks at the RMSE, since a ranking with no user to judge has no nDCG either.
bool Ranks(const v1::EvaluateResponse& result) { return !result.has_rmse(); }

std::vector<Metric> MetricsOf(const v1::EvaluateResponse& result) {
  if (Ranks(result))
    return {{"NDCG@10", "ndcg"},
            {"RECALL@20", "recall"},
            {"HIT RATE@10", "hit_rate"},
            {"COVERAGE@10", "coverage"}};
  if (!result.has_log_loss()) return {{"RMSE", "rmse"}, {"MAE", "mae"}};
  return {{"RMSE", "rmse"}, {"MAE", "mae"}, {"LOG LOSS", "log_loss"}, {"AUC", "auc"}};
}

std::optional<double> ValueOf(const v1::EvaluateResponse& result, const std::string& name) {
  const auto* field = v1::EvaluateResponse::descriptor()->FindFieldByName(name);
  const auto& fields = *v1::EvaluateResponse::GetReflection();
  return fields.HasField(result, field) ? std::optional(fields.GetDouble(result, field))
                                        : std::nullopt;
}

using JsonMembers = std::vector<std::pair<std::string, std::string>>;

std::string ObjectOf(const JsonMembers& members) {
  std::vector<std::string> texts;
  for (const auto& [name, value] : members) texts.push_back(proto::JsonString(name) + ": " + value);
  return "{" + absl::StrJoin(texts, ", ") + "}";
}

std::string ObjectOf(const google::protobuf::Map<std::string, double>& margins) {
  JsonMembers members;
  for (const auto& [name, margin] : std::map<std::string, double>(margins.begin(), margins.end()))
    members.emplace_back(name, fmt::format("{}", margin));
  return ObjectOf(members);
}

JsonMembers MembersOf(const v1::EvaluateResponse& result) {
  JsonMembers members;
  const auto add_count = [&](const char* name, uint64_t count) {
    members.emplace_back(name, std::to_string(count));
  };
  add_count("rows", result.rows());
  add_count("judged_rows", result.judged_rows());
  add_count("fallback_rows", result.fallback_rows());
  if (Ranks(result)) {
    add_count("users", result.users());
    add_count("unknown_users", result.unknown_users());
    add_count("users_without_rows", result.users_without_rows());
    add_count("unknown_user_rows", result.unknown_user_rows());
    add_count("no_interest_rows", result.no_interest_rows());
    add_count("seen_rows", result.seen_rows());
    add_count("unavailable_rows", result.unavailable_rows());
    add_count("other_event_rows", result.other_event_rows());
    add_count("lists", result.lists());
  }
  for (const Metric& metric : MetricsOf(result)) {
    std::vector names = {metric.field, "baseline_" + metric.field};
    if (Ranks(result)) names.push_back("trend_" + metric.field);
    for (const std::string& name : names) {
      const std::optional<double> value = ValueOf(result, name);
      members.emplace_back(name, value ? fmt::format("{}", *value) : "null");
    }
  }
  members.emplace_back("margins", ObjectOf(result.margins()));
  std::vector<std::string> others;
  for (const v1::Comparison& other : result.others()) {
    others.push_back(
        ObjectOf(JsonMembers{{"model", proto::JsonString(other.model())},
                             {"result", ObjectOf(MembersOf(other.result()))},
                             {"difference_margins", ObjectOf(other.difference_margins())}}));
  }
  if (!others.empty()) members.emplace_back("others", "[" + absl::StrJoin(others, ", ") + "]");
  return members;
}

// Returns text such as "; left out 3 already seen, 1 unavailable".
std::string LeftOut(std::initializer_list<std::pair<uint64_t, const char*>> causes) {
  std::string text;
  for (const auto& [count, cause] : causes) {
    if (count > 0)
      text += fmt::format("{} {} {}", text.empty() ? "; left out" : ",", Grouped(count), cause);
  }
  return text;
}

// Models that are compared get their confidence intervals.
void PrintMeasures(const std::string& model, const v1::EvaluateResponse& result) {
  const std::vector<Metric> metrics = MetricsOf(result);
  TextTable table = {{""}};
  for (const Metric& metric : metrics) table[0].emplace_back(metric.title);
  const auto add_row = [&](const std::string& name, const v1::EvaluateResponse& of,
                           const std::string& prefix) {
    table.push_back({name});
    for (const Metric& metric : metrics) {
      const std::optional<double> value = ValueOf(of, prefix + metric.field);
      std::string& cell = table.back().emplace_back(value ? fmt::format("{:.4f}", *value) : "none");
      if (!result.others().empty() && of.margins().contains(prefix + metric.field))
        cell += fmt::format(" ± {:.4f}", of.margins().at(metric.field));
    }
  };
  add_row(model, result, "");
  for (const v1::Comparison& other : result.others()) add_row(other.model(), other.result(), "");
  add_row(Ranks(result) ? "popularity baseline" : "mean baseline", result, "baseline_");
  if (result.has_trend_ndcg()) add_row("trend baseline", result, "trend_");
  PrintTable(table);
}

void PrintDifferences(const std::string& model, const v1::EvaluateResponse& result) {
  TextTable table = {{}, {"AGAINST " + model, "MEASURE", "DIFFERENCE", "VERDICT"}};
  for (const v1::Comparison& other : result.others()) {
    for (const auto& [title, field] : MetricsOf(result)) {
      if (!other.difference_margins().contains(field)) continue;
      const double margin = other.difference_margins().at(field);
      const double difference =
          ValueOf(other.result(), field).value_or(0) - ValueOf(result, field).value_or(0);
      const bool is_better = (difference > 0) == (Ranks(result) || field == "auc");
      table.push_back({other.model(), title, fmt::format("{:+.4f} ± {:.4f}", difference, margin),
                       std::abs(difference) <= margin ? "within noise"
                       : is_better                    ? "better"
                                                      : "worse"});
    }
  }
  PrintTable(table);
  fmt::print("Each ± is a 95% confidence interval.\n");
  for (const v1::Comparison& other : result.others()) {
    if (other.result().judged_rows() == result.judged_rows()) continue;
    fmt::print(
        "{} was judged on {} and {} on {}, as their histories or stocks differ, so they are not "
        "like for like.\n",
        other.model(), Counted(other.result().judged_rows(), "row"), model,
        Grouped(result.judged_rows()));
  }
}

void PrintCounts(bool replayed, const v1::EvaluateResponse& result) {
  if (!Ranks(result)) {
    return fmt::print("{}, {} of them with an unknown id\n", Counted(result.rows(), "row"),
                      Grouped(result.fallback_rows()));
  }
  fmt::print("judged {}{}{}\n", replayed ? Counted(result.lists(), "list") + " of " : "",
             Counted(result.users(), "user"),
             LeftOut({{result.unknown_users(), "unknown"},
                      {result.users_without_rows(), "with no row to judge"}}));
  fmt::print("judged {} of {}{}\n", Grouped(result.judged_rows()), Counted(result.rows(), "row"),
             LeftOut({{result.unknown_user_rows(), "of unknown users"},
                      {result.other_event_rows(), "of other types than the goal"},
                      {result.seen_rows(), "already in the history"},
                      {result.unavailable_rows(), "of unavailable items"},
                      {result.no_interest_rows(), "that show no interest"}}));
  if (result.fallback_rows() > 0)
    fmt::print("items that the model does not know are misses, in {}\n",
               Counted(result.fallback_rows(), "row"));
}

}  // namespace

void PrintEvaluation(const std::string& model, bool replayed, const v1::EvaluateResponse& result) {
  PrintMeasures(model, result);
  PrintCounts(replayed, result);
  if (!result.others().empty()) PrintDifferences(model, result);
}

void PrintEvaluationAsJson(const v1::EvaluateResponse& result) {
  const JsonMembers members = MembersOf(result);
  PrintJsonObject({members.begin(), members.end()});
}

}  // namespace factord::cli
