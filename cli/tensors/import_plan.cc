#include "cli/tensors/import_plan.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "proto/json.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

using Source = ImportPlan::Source;
using Sources = ImportPlan::Sources;

constexpr uint64_t kWidestRow = 65536;

// The names that MXNet's examples, implicit and common PyTorch modules give the kinds' tables.
const std::map<std::string, std::string>& Aliases() {
  static const auto aliases = [] {
    std::map<std::string, std::string> names = {{"global_bias", "mean"}, {"global_mean", "mean"}};
    for (const auto& [side, layer] : {std::pair("user", 0), std::pair("item", 1)}) {
      const auto add = [&, side = side](const char* ending, const char* table) {
        for (const char* last : {"", "_weight"}) {
          names[fmt::format("{}{}{}", side, ending, last)] = fmt::format("{}_{}", side, table);
        }
      };
      for (const char* ending :
           {"", "s", "_weight", "_factors", "_emb", "_embedding", "_embeddings"}) {
        add(ending, "weight");
      }
      for (const char* ending : {"_bias", "_biases"}) add(ending, "bias");
      for (const char* part : {"weight", "bias"}) {
        names[fmt::format("fullyconnected{}_{}", layer, part)] =
            fmt::format("fc_{}_{}", side, part);
      }
    }
    return names;
  }();
  return aliases;
}

enum class NameStyle { kPlain, kGraph, kKind };

NameStyle StyleOf(const v1::ModelSpec& spec) {
  if (spec.kind() != v1::KIND_UNSPECIFIED) return NameStyle::kKind;
  return spec.has_graph() ? NameStyle::kGraph : NameStyle::kPlain;
}

std::string TableOf(std::string name, NameStyle style) {
  if (name.starts_with("arg:") || name.starts_with("aux:")) name.erase(0, 4);
  for (char& c : name) {
    const bool kept =
        absl::ascii_isalnum(c) || c == '-' || (c == '.' && style == NameStyle::kPlain);
    if (!kept) c = '_';
  }
  const auto alias = Aliases().find(absl::AsciiStrToLower(name));
  return style == NameStyle::kKind && alias != Aliases().end() ? alias->second : name;
}

// A vector is one row, as a dense layer's bias is, unless it has a number for each id.
absl::StatusOr<Source> CutIntoRows(const Tensor& tensor, const std::string& table) {
  const std::vector<uint64_t>& shape = tensor.shape;
  const bool one_row =
      shape.empty() || (shape.size() == 1 && !tensor.ids && shape[0] <= kWidestRow &&
                        table != "user_bias" && table != "item_bias" && table != "w");
  const uint64_t width = std::accumulate(shape.begin() + (one_row ? 0 : 1), shape.end(),
                                         uint64_t{1}, std::multiplies());
  if (width > 0 && width <= kWidestRow) return Source{tensor, one_row ? 1 : shape[0], width};
  return InvalidArgument(
      "{} has {} values a row, and a table takes 1 to {}; --table can leave it out",
      Quoted(tensor.name), width, kWidestRow);
}

absl::StatusOr<Sources> SourcesOf(const TensorFile& file, const ImportPlan::Hints& hints,
                                  NameStyle style) {
  Sources sources;
  for (const Tensor& tensor : file.tensors) {
    const auto given = hints.tables.find(tensor.name);
    if (given != hints.tables.end() && given->second.empty()) continue;
    const std::string table =
        given != hints.tables.end() ? given->second : TableOf(tensor.name, style);
    if (sources.contains(table)) {
      return InvalidArgument("both {} and {} would be table {}; rename one with --table",
                             Quoted(sources[table].tensor.name), Quoted(tensor.name),
                             Quoted(table));
    }
    ASSIGN_OR_RETURN(sources[table], CutIntoRows(tensor, table));
  }
  return sources;
}

absl::Status CheckRenames(const TensorFile& file, const ImportPlan::Hints& hints) {
  std::vector<std::string> names(file.tensors.size());
  std::ranges::transform(file.tensors, names.begin(), &Tensor::name);
  if (names.empty() && !file.description) return InvalidArgument("it holds no tensor");
  for (const auto& [tensor, table] : hints.tables) {
    if (std::ranges::count(names, tensor) > 0) continue;
    return InvalidArgument("--table names {}; the file has {}", Quoted(tensor), QuotedList(names));
  }
  return absl::OkStatus();
}

// Each tensor has its table, and none of the others would be left with random rows.
bool Suits(const v1::Model& model, const Sources& sources) {
  size_t matched = 0;
  for (const v1::Table& table : model.tables()) {
    const auto source = sources.find(table.name());
    if (source == sources.end()) {
      if (!table.spec().initializer().has_constant()) return false;
    } else if (static_cast<int>(source->second.width) == table.spec().width()) {
      ++matched;
    }
  }
  return matched == sources.size();
}

// neural_mf, but with dense layers of another width than the embeddings.
absl::StatusOr<v1::ModelSpec> TwoTowers(const Sources& sources) {
  constexpr const char* kTower = R"(
      {"name": "$S_weight", "group": "embedding",
       "embedding": {"ids": "$Ss", "table": "$S_weight", "width": $W}},
      {"name": "relu_$S", "group": "dense", "inputs": ["$S_weight"], "relu": {}},
      {"name": "fc_$S", "group": "dense", "inputs": ["relu_$S"], "dense": {"units": $U}},)";
  std::string json = R"({"graph": {"output": "score", "nodes": [)";
  for (const std::string side : {"user", "item"}) {
    json += absl::StrReplaceAll(
        kTower, {{"$S", side},
                 {"$W", std::to_string(sources.at(side + "_weight").width)},
                 {"$U", std::to_string(sources.at("fc_" + side + "_weight").rows)}});
  }
  json += R"({"name": "score", "group": "dense", "inputs": ["fc_user", "fc_item"], "dot": {}}]}})";
  v1::ModelSpec spec;
  RETURN_IF_ERROR(proto::ParseJson(json, spec));
  return spec;
}

// Only if every tensor has its place, since a model that lacks a part would score wrongly.
absl::StatusOr<v1::ModelSpec> GuessSpec(const Sources& sources) {
  const auto is = [&](const std::set<std::string>& needed, const std::set<std::string>& optional) {
    const auto has = [&](const std::string& name) { return sources.contains(name); };
    return std::ranges::all_of(needed, has) &&
           needed.size() + std::ranges::count_if(optional, has) == sources.size();
  };
  v1::ModelSpec spec;
  if (is({"user_weight", "item_weight"}, {"user_bias", "item_bias", "mean"})) {
    spec.set_kind(v1::KIND_MF);
  } else if (is({"v", "w", "w0"}, {})) {
    spec.set_kind(v1::KIND_FM);
    spec.set_loss(v1::LOSS_LOGISTIC);
  } else if (is({"user_weight", "item_weight", "fc_user_weight", "fc_item_weight"},
                {"fc_user_bias", "fc_item_bias"})) {
    const uint64_t factors = sources.at("user_weight").width;
    if (sources.at("item_weight").width != factors ||
        sources.at("fc_user_weight").rows != factors) {
      return TwoTowers(sources);
    }
    spec.set_kind(v1::KIND_NEURAL_MF);
  }
  return spec;
}

struct Outline {
  v1::Model description;
  NameStyle style = NameStyle::kPlain;
};

absl::StatusOr<Outline> Choose(const TensorFile& file, const ImportPlan::Hints& hints) {
  Outline outline;
  if (hints.spec && (hints.spec->has_kind() || hints.spec->has_graph())) {
    if (!file.description) outline.style = StyleOf(*hints.spec);
    return outline;
  }
  if (file.description) return Outline{*file.description};
  if (hints.present) {
    const NameStyle style = StyleOf(hints.present->spec());
    const absl::StatusOr<Sources> sources = SourcesOf(file, hints, style);
    if (sources.ok() && Suits(*hints.present, *sources)) {
      *outline.description.mutable_spec() = hints.present->spec();
      *outline.description.mutable_tables() = hints.present->tables();
      return Outline{outline.description, style};
    }
  }
  if (const absl::StatusOr<Sources> sources = SourcesOf(file, hints, NameStyle::kKind);
      sources.ok()) {
    ASSIGN_OR_RETURN(*outline.description.mutable_spec(), GuessSpec(*sources));
    if (StyleOf(outline.description.spec()) != NameStyle::kPlain) outline.style = NameStyle::kKind;
  }
  return outline;
}

// As UpdateModel would.
void ApplyHint(v1::ModelSpec hint, v1::Model& description) {
  const auto patch = [&](v1::Optimizer& optimizer) {
    if (hint.optimizer().has_schedule()) optimizer.clear_schedule();
    optimizer.MergeFrom(hint.optimizer());
  };
  for (v1::Table& table : *description.mutable_tables()) {
    if (table.spec().has_optimizer()) patch(*table.mutable_spec()->mutable_optimizer());
    if (hint.has_precision()) table.mutable_spec()->clear_precision();
  }
  v1::ModelSpec& spec = *description.mutable_spec();
  if (hint.has_optimizer()) patch(*spec.mutable_optimizer());
  hint.clear_optimizer();
  if (hint.has_placement()) spec.clear_placement();
  if (hint.has_frozen()) spec.clear_frozen();
  if ((hint.has_task() && hint.task() != spec.task()) ||
      (hint.has_solver() && hint.solver() != spec.solver())) {
    spec.clear_als();
    spec.clear_refit_growth();
    spec.clear_negatives();
  }
  spec.MergeFrom(hint);
}

}  // namespace

absl::StatusOr<ImportPlan> ImportPlan::Make(const TensorFile& file, const Hints& hints) {
  RETURN_IF_ERROR(CheckRenames(file, hints));
  ASSIGN_OR_RETURN(Outline outline, Choose(file, hints));
  ImportPlan plan;
  ASSIGN_OR_RETURN(plan.sources_, SourcesOf(file, hints, outline.style));
  v1::Model& description = plan.description_ = std::move(outline.description);
  if (hints.spec) ApplyHint(*hints.spec, description);

  std::map<std::string, v1::Table*> tables;
  for (v1::Table& table : *description.mutable_tables()) tables[table.name()] = &table;
  for (const auto& [name, source] : plan.sources_) {
    v1::Table& table = tables.contains(name) ? *tables[name] : *description.add_tables();
    table.set_name(name);
    table.mutable_spec()->set_width(static_cast<int>(source.width));
  }
  return plan;
}

absl::StatusOr<bool> ImportPlan::Next(v1::Rows& rows) {
  constexpr uint64_t kChunkFloats = 1 << 18;
  constexpr uint64_t kChunkRows = 1 << 14;
  for (; !sources_.empty(); sources_.erase(sources_.begin()), next_row_ = 0) {
    const auto& [table, source] = *sources_.begin();
    const uint64_t count =
        std::min({source.rows - next_row_, kChunkFloats / source.width, kChunkRows});
    if (count == 0) continue;
    rows.set_table(table);
    RETURN_IF_ERROR(ReadRows(source.tensor, source.width, next_row_, count, rows));
    next_row_ += count;
    return true;
  }
  return false;
}

}  // namespace factord::cli
