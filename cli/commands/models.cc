#include "cli/commands/models.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "cli/commands/client_flags.h"
#include "cli/io/output.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

std::string OptimizerOf(const v1::TableSpec& spec) {
  const auto* algorithm =
      v1::Optimizer::descriptor()->FindFieldByNumber(spec.optimizer().algorithm_case());
  if (algorithm == nullptr) return "none";
  return fmt::format("{} at rate {:g}", std::string(algorithm->name()),
                     spec.optimizer().learning_rate() * spec.lr_mult());
}

std::string StateOf(const v1::Model& model) {
  return ShortName(v1::ModelState_Name(model.state()).substr(std::strlen("MODEL_")));
}

std::string AliasesOf(const v1::Model& model) { return absl::StrJoin(model.aliases(), ", "); }

void PrintList(const v1::ListModelsResponse& list) {
  TextTable table = {
      {"MODEL", "STATE", "KIND", "VERSION", "TABLES", "ROWS", "HISTORY", "MEMORY", "ALIASES"}};
  for (const v1::Model& model : list.models()) {
    if (!model.has_spec()) {
      table.push_back(
          {model.name(), StateOf(model), "?", "?", "?", "?", "?", "?", AliasesOf(model)});
      continue;
    }
    uint64_t rows = 0;
    for (const v1::Table& entry : model.tables()) rows += entry.rows();
    table.push_back({model.name(), StateOf(model), KindOf(model.spec()),
                     std::to_string(model.version()), std::to_string(model.tables_size()),
                     Grouped(rows), Grouped(model.history_pairs()), SizeText(model.memory_bytes()),
                     AliasesOf(model)});
  }
  PrintTable(table);
  for (const v1::Model& model : list.models()) {
    if (!model.state_reason().empty())
      fmt::print("{}: {}\n", model.name(), Printable(model.state_reason()));
  }
}

void PrintPlan(const std::string& title, const v1::Plan& plan) {
  for (int replica = 0; replica < plan.replicas_size(); ++replica) {
    const v1::ReplicaPlan& steps = plan.replicas(replica);
    fmt::print("\n{}, replica {}, with {:.3g}% of each batch:\n", Printable(title), replica,
               100 * steps.share());
    TextTable table = {{"NODE", "OP", "WIDTH", "DEVICE"}};
    for (const v1::PlanStep& step : steps.forward()) {
      const std::string from = step.source_device().empty() ? "" : step.source_device() + " -> ";
      table.push_back({step.node(), step.op(), std::to_string(step.width()), from + step.device()});
    }
    PrintTable(table);
  }
  if (plan.fused()) fmt::print("These steps run as one fused kernel.\n");
}

void PrintPlans(const v1::Model& model) {
  PrintPlan("The plan", model.plan());
  std::set<std::string> keys;
  for (const auto& [key, graph] : model.spec().buckets()) keys.insert(key);
  for (const std::string& key : keys) {
    if (model.bucket_plans().contains(key)) {
      PrintPlan("Bucket " + key, model.bucket_plans().at(key));
    } else {
      fmt::print("\nBucket {} is bound when it is first used.\n", Printable(key));
    }
  }
}

std::string NextRefit(const v1::Refits& refits) {
  if (!refits.notice().empty()) return refits.notice();
  std::string text = fmt::format("at {} new pairs; it has {}", Grouped(refits.due_at()),
                                 Grouped(refits.new_pairs()));
  if (refits.due_time() == 0) return text;
  return fmt::format("{}; or else at {} UTC", text,
                     TimeText(static_cast<double>(refits.due_time())));
}

std::string HalfLifeOf(const v1::Signal& signal) {
  if (signal.half_life_seconds() > 0) return DurationText(signal.half_life_seconds());
  if (signal.half_life_visits() == 0) return "none";
  return Counted(static_cast<uint64_t>(std::ceil(signal.half_life_visits())), "visit");
}

// Returns text such as "purchase 1.00, view 0.21", with the heaviest first.
std::string EventWeightsOf(const v1::Signal& signal) {
  std::set<std::pair<double, std::string>> sorted;
  for (const auto& [type, weight] : signal.event_weights()) sorted.emplace(-weight, type);
  std::string text;
  for (const auto& [negated, type] : sorted)
    text += fmt::format("{}{} {:.2f}", text.empty() ? "" : ", ", type, -negated);
  return text;
}

void AddLearningFacts(const v1::Model& model, TextTable& facts) {
  const v1::ModelSpec& spec = model.spec();
  if (!spec.has_loss()) return;
  facts.push_back({"task", ShortName(v1::Task_Name(spec.task()))});
  facts.push_back({"solver", ShortName(v1::Solver_Name(spec.solver()))});
  facts.push_back({"loss", ShortName(v1::Loss_Name(spec.loss()))});
  if (model.has_als()) facts.push_back({"settings", SettingsOf(model.als())});
  if (!spec.blend().goal().empty()) facts.push_back({"goal", spec.blend().goal()});
  if (model.fit_time() != 0)
    facts.push_back({"fitted", TimeText(static_cast<double>(model.fit_time())) + " UTC"});
  if (model.has_refits()) facts.push_back({"refit", NextRefit(model.refits())});
  if (const v1::Quality& quality = model.quality(); model.has_quality()) {
    facts.push_back(
        {"live " +
             absl::StrReplaceAll(ShortName(v1::Measure_Name(quality.measure())), {{"_", " "}}),
         fmt::format("{:.4f}, beside the {} baseline's {:.4f}; {} events judged", quality.value(),
                     quality.baseline_name(), quality.baseline(), Grouped(quality.events()))});
  }
  if (model.described_items() > 0)
    facts.push_back({"details", "of " + Grouped(model.described_items()) + " items"});
}

std::string WidthOf(const v1::TableSpec& spec) {
  return std::to_string(spec.width()) +
         (spec.precision() == v1::PRECISION_BFLOAT16 ? " in bfloat16" : "");
}

void PrintModel(const v1::Model& model) {
  const std::string state =
      StateOf(model) + (model.state_reason().empty() ? "" : ": " + model.state_reason());
  if (!model.has_spec()) return PrintTable({{"model", model.name()}, {"state", state}});
  TextTable facts = {{"model", fmt::format("{}, version {}", model.name(), model.version())},
                     {"state", state},
                     {"kind", KindOf(model.spec())},
                     {"durability", ShortName(v1::Durability_Name(model.durability()))},
                     {"memory", SizeText(model.memory_bytes())},
                     {"history", Grouped(model.history_pairs()) + " pairs"}};
  AddLearningFacts(model, facts);
  if (const uint32_t workers = model.spec().sync().workers(); workers > 0) {
    facts.push_back({"round", fmt::format("{}, of {} workers", model.round(), workers)});
  }
  if (!model.aliases().empty()) facts.push_back({"aliases", AliasesOf(model)});
  PrintTable(facts);
  PrintSignals(model.signals());
  PrintTablesOf(model);
  if (model.has_plan()) PrintPlans(model);
}

absl::Status Models(const Target& target) {
  const Client client(target);
  if (target.model.empty()) {
    ASSIGN_OR_RETURN(const auto list,
                     client.CallForAllPages<v1::ListModelsResponse>(v1::ListModelsRequest()));
    if (target.json) return PrintJson(list);
    PrintList(list);
  } else {
    v1::GetModelRequest request;
    request.set_model(target.model);
    ASSIGN_OR_RETURN(const auto response, client.Call<v1::GetModelResponse>(request));
    if (target.json) return PrintJson(response);
    PrintModel(response.model());
  }
  return absl::OkStatus();
}

}  // namespace

std::string SettingsOf(const v1::Als& als) {
  const std::string text = fmt::format("regularization {:.3g}, ", als.regularization());
  if (als.has_noise()) return text + fmt::format("noise {:.3g}", als.noise());
  return text + fmt::format("unseen_weight {:.3g}, strength_weight {:.3g}", als.unseen_weight(),
                            als.strength_weight());
}

std::string KindOf(const v1::ModelSpec& spec) {
  if (spec.kind() != v1::KIND_UNSPECIFIED) return ShortName(v1::Kind_Name(spec.kind()));
  return spec.has_graph() ? "own graph" : "plain tables";
}

void PrintSignals(const google::protobuf::RepeatedPtrField<v1::Signal>& signals) {
  if (signals.empty()) return;
  TextTable table = {{}, {"SIGNAL", "WEIGHT", "HALF-LIFE"}};
  for (const v1::Signal& signal : signals) {
    if (signal.weight() == 0) {
      table.push_back({signal.name(), "off"});
      continue;
    }
    table.push_back({signal.name(), fmt::format("{:.2f}", signal.weight()), HalfLifeOf(signal),
                     EventWeightsOf(signal)});
  }
  if (std::ranges::any_of(signals, [](const auto& one) { return !one.event_weights().empty(); }))
    table[1].emplace_back("EVENT WEIGHTS");
  PrintTable(table);
}

void PrintTablesOf(const v1::Model& model) {
  TextTable tables = {{}, {"TABLE", "WIDTH", "ROWS", "STEPS", "OPTIMIZER", "MERGER", "EXPIRY"}};
  for (const v1::Table& table : model.tables()) {
    const v1::TableSpec& spec = table.spec();
    const bool frozen = std::ranges::count(model.spec().frozen().tables(), table.name()) > 0;
    tables.push_back(
        {table.name(), WidthOf(spec), Grouped(table.rows()), Grouped(table.steps()),
         frozen ? "frozen" : OptimizerOf(spec), spec.merger().name(),
         spec.expire_seconds() == 0 ? "never" : Grouped(spec.expire_seconds()) + " s"});
  }
  PrintTable(tables);
}

void AddModels(Command& program) {
  Command& command = program.AddSubcommand("models", "List the models, or show one");
  Target& target = AddClientFlags(command);
  command.app().add_option("MODEL", target.model, "The model to show");
  command.OnRun([&] { return Models(target); });
}

}  // namespace factord::cli
