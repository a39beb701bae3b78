#include "cli/read/attributes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "tabular/catalogue.h"
#include "tabular/transforms.h"
#include "tabular/words.h"

namespace factord::cli {

void AttributeColumn::Add(size_t item, std::string_view field) {
  if (is_dropped_) return;
  if (!tabular::IsAttributeValue(field)) return Drop();
  fields_.resize(std::max(fields_.size(), item + 1));
  std::string& known = fields_[item] ? *fields_[item] : fields_[item].emplace();
  if (tabular::IsMissing(field)) return;
  std::string value = tabular::CategoryOf(field);
  if (!known.empty() && known != value) return Drop();
  known = std::move(value);
}

void AttributeColumn::Drop() {
  is_dropped_ = true;
  fields_ = {};
}

std::optional<Attribute> AttributeColumn::Of(size_t item) const {
  const std::optional<std::string> field = item < fields_.size() ? fields_[item] : std::nullopt;
  if (!field) return std::nullopt;
  Attribute attribute{name_, absl::StrSplit(*field, '|', absl::SkipWhitespace())};
  for (std::string& value : attribute.values) absl::StripAsciiWhitespace(&value);
  return attribute;
}

}  // namespace factord::cli
