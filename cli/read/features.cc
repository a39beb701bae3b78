#include "cli/read/features.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <tuple>

#include "kvstore/base/id.h"
#include "status/errors.h"
#include "status/text.h"
#include "tabular/numbers.h"

namespace factord::cli {

absl::Status Features::Add(std::string_view id, float weight) {
  if (const absl::Status status = kvstore::CheckIdText(id); !status.ok()) {
    return Within("the feature " + Quoted(id), status);
  }
  ids.Add(kvstore::Id(id));
  weights.push_back(weight);
  return absl::OkStatus();
}

void Features::AddRow(const Features& row) {
  sizes.push_back(row.ids.size());
  for (size_t i = 0; i < row.ids.size(); ++i) ids.Add(row.ids[i]);
  weights.insert(weights.end(), row.weights.begin(), row.weights.end());
}

FeatureColumns FeatureColumns::ForPairs() {
  FeatureColumns pair;
  pair.columns_ = {{Use::kUser, "user"}, {Use::kItem, "item"}};
  return pair;
}

absl::StatusOr<FeatureColumns> FeatureColumns::Choose(const RecordReader& records,
                                                      const tabular::EventColumns& columns,
                                                      const Fields& categories,
                                                      const Fields& quantities) {
  const tabular::Preview& table = records.preview();
  FeatureColumns chosen;
  for (size_t i = 0; i < table.width; ++i) {
    const bool named = !table.header.empty() && !table.header[i].empty();
    std::string name = named ? absl::AsciiStrToLower(table.header[i]) : std::to_string(i + 1);
    const bool taken = categories.empty() && named && !tabular::IsBookkeeping(name);
    chosen.columns_.push_back(
        {taken && columns.label != i ? Use::kCategory : Use::kNone, std::move(name)});
  }
  for (const auto& [flag, list, use] : {std::tuple("--categories", &categories, Use::kCategory),
                                        std::tuple("--quantities", &quantities, Use::kQuantity)}) {
    for (const std::string& wanted : *list) {
      ASSIGN_OR_RETURN(const size_t i, table.Find(flag, wanted));
      if (i == columns.label) return InvalidArgument("{} has {}, the label", flag, Quoted(wanted));
      chosen.columns_[i].use = use;
      chosen.columns_[i].mark = records.MarkOf(i);
    }
  }
  chosen.columns_[columns.user] = {Use::kUser, "user"};
  chosen.columns_[columns.item] = {Use::kItem, "item"};
  return chosen;
}

std::string FeatureColumns::Describe() const {
  std::string text;
  for (const auto& [use, name, mark] : columns_) {
    if (use != Use::kCategory && use != Use::kQuantity) continue;
    text += fmt::format("{}{} as a {}", text.empty() ? "" : ", ", Quoted(name),
                        use == Use::kCategory ? "category" : "quantity");
  }
  return text;
}

absl::Status FeatureColumns::AddField(const Column& column, std::string_view field,
                                      Features& features) {
  if (field.empty()) return absl::OkStatus();
  if (column.use == Use::kQuantity) {
    ASSIGN_OR_RETURN(
        const float quantity,
        tabular::ParseFinite("in column " + Quoted(column.name) + ",", field, column.mark));
    return features.Add(column.name, quantity);
  }
  const std::vector<std::string> values =
      absl::StrSplit(std::string(field), '|', absl::SkipEmpty());
  for (const std::string& value : values) {
    RETURN_IF_ERROR(features.Add(column.name + "=" + value, 1 / static_cast<float>(values.size())));
  }
  return absl::OkStatus();
}

absl::StatusOr<Features> FeatureColumns::FeaturesOf(kvstore::Id user, kvstore::Id item,
                                                    FieldViews fields) const {
  Features features;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto& [use, name, mark] = columns_[i];
    if (use == Use::kUser || use == Use::kItem) {
      RETURN_IF_ERROR(features.Add(name + "=" + (use == Use::kUser ? user : item).ToString(), 1));
    } else if (use != Use::kNone) {
      RETURN_IF_ERROR(AddField(columns_[i], fields[i], features));
    }
  }
  return features;
}

}  // namespace factord::cli
