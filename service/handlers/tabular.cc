#include "service/handlers/tabular.h"

#include <cmath>

#include "status/errors.h"
#include "tabular/catalogue.h"
#include "tabular/events.h"
#include "tabular/guesses.h"
#include "tabular/numbers.h"
#include "tabular/tags.h"
#include "tabular/times.h"
#include "tabular/words.h"

namespace factord::service {
namespace {

constexpr size_t kMaxTextBytes = 4 << 20;

absl::StatusOr<tabular::Preview> DecodePreview(const v1::ChooseColumnsRequest& request) {
  constexpr int kMaxRows = 1000;
  constexpr size_t kMaxColumns = 10'000;
  tabular::Preview table;
  table.width = request.rows().empty() ? request.header_size() : request.rows(0).fields_size();
  if (request.rows_size() > kMaxRows || table.width > kMaxColumns ||
      request.ByteSizeLong() > kMaxTextBytes) {
    return ResourceExhausted("the limits are {} rows, {} columns and 4 MiB; send fewer", kMaxRows,
                             kMaxColumns);
  }
  table.header.assign(request.header().begin(), request.header().end());
  bool even = table.header.empty() || table.header.size() == table.width;
  for (const v1::TextRow& row : request.rows()) {
    table.rows.emplace_back(row.fields().begin(), row.fields().end());
    even = even && table.rows.back().size() == table.width;
  }
  if (!even) return InvalidArgument("the header and the rows differ in their numbers of fields");
  return table;
}

absl::StatusOr<tabular::EventColumns> GuessEventColumns(const tabular::Preview& table) {
  ASSIGN_OR_RETURN(const tabular::EventColumns chosen, tabular::ChooseEventColumns(table));
  if (!chosen.user_by_place) return chosen;
  tabular::UserGuess guess(table, chosen.user);
  for (const tabular::Fields& row : table.rows) guess.Add(row[chosen.user]);
  RETURN_IF_ERROR(guess.Check());
  return chosen;
}

absl::Status ChooseForEvents(const tabular::Preview& table, const std::vector<size_t>& given,
                             v1::ChooseColumnsResponse& response) {
  ASSIGN_OR_RETURN(
      const tabular::EventColumns chosen,
      given.empty() ? GuessEventColumns(table) : tabular::GivenEventColumns(table, given));
  response.set_user(chosen.user);
  response.set_item(chosen.item);
  if (chosen.label) response.set_label(*chosen.label);
  response.mutable_time()->Add(chosen.time.begin(), chosen.time.end());
  response.set_guessed(chosen.guessed || chosen.user_by_place || chosen.no_label);
  return absl::OkStatus();
}

absl::Status ChooseForItems(const tabular::Preview& table, v1::ChooseColumnsResponse& response) {
  ASSIGN_OR_RETURN(const tabular::ItemColumns chosen, tabular::ChooseItemColumns(table));
  const auto& [id, title, tags, available] = chosen;
  response.set_item(id.value_or(0));
  if (title) response.set_title(*title);
  if (tags) response.set_tags(*tags);
  if (available) response.set_available(*available);
  response.set_guessed(table.header.empty());
  return absl::OkStatus();
}

template <typename Parse>
absl::Status ParseEach(std::span<const std::string_view> values, const Parse& parse,
                       v1::ParseColumnResponse& response) {
  for (const std::string_view value : values) {
    ASSIGN_OR_RETURN(const double number, parse(value));
    response.add_numbers(number);
  }
  return absl::OkStatus();
}

absl::StatusOr<double> ParseAvailability(std::string_view value) {
  ASSIGN_OR_RETURN(const std::optional<bool> available, tabular::ParseAvailable(value));
  if (!available) return std::nan("");
  return *available ? 1 : 0;
}

absl::Status ParseTagLists(std::string_view name, std::span<const std::string_view> values,
                           v1::ParseColumnResponse& response) {
  const std::string separator = tabular::TagSeparatorOf(name, values);
  for (const std::string_view value : values) {
    ASSIGN_OR_RETURN(const tabular::Fields tags, tabular::ParseTags(value, separator));
    response.add_tags()->mutable_fields()->Assign(tags.begin(), tags.end());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ChooseColumns(const Context& /*context*/, const v1::ChooseColumnsRequest& request,
                           v1::ChooseColumnsResponse& response) {
  ASSIGN_OR_RETURN(const tabular::Preview table, DecodePreview(request));
  if (request.catalogue()) return ChooseForItems(table, response);
  return ChooseForEvents(table, {request.given().begin(), request.given().end()}, response);
}

absl::Status ParseColumn(const Context& /*context*/, const v1::ParseColumnRequest& request,
                         v1::ParseColumnResponse& response) {
  constexpr int kMaxValues = 65536;
  if (request.values_size() > kMaxValues || request.ByteSizeLong() > kMaxTextBytes)
    return ResourceExhausted("the limits are {} values and 4 MiB; send fewer", kMaxValues);
  const std::vector<std::string_view> values(request.values().begin(), request.values().end());
  std::vector<std::string_view> present = values;
  std::erase_if(present, tabular::IsMissing);
  switch (request.type()) {
    case v1::COLUMN_TYPE_NUMBER: {
      const tabular::DecimalMark mark = tabular::MarkOf(present);
      const auto parse = [&](auto value) { return tabular::ParseFinite("the value", value, mark); };
      return ParseEach(values, parse, response);
    }
    case v1::COLUMN_TYPE_TIME: {
      const tabular::TimeFormat format(present);
      return ParseEach(
          values, [&](auto value) { return format.Parse(value); }, response);
    }
    case v1::COLUMN_TYPE_AVAILABILITY:
      return ParseEach(values, ParseAvailability, response);
    case v1::COLUMN_TYPE_TAGS:
      return ParseTagLists(request.name(), values, response);
    default:
      return InvalidArgument("type is missing; say what the values are");
  }
}

}  // namespace factord::service
