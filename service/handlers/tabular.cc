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

tabular::GivenColumns DecodeGiven(const v1::ChooseColumnsRequest& request) {
  tabular::GivenColumns given{.ids = {request.given().begin(), request.given().end()},
                              .no_time = request.no_time(),
                              .no_event = request.no_event()};
  if (request.has_time()) given.time = request.time();
  if (request.has_event()) given.event = request.event();
  return given;
}

absl::Status ChooseForEvents(const tabular::Preview& table, const tabular::GivenColumns& given,
                             v1::ChooseColumnsResponse& response) {
  ASSIGN_OR_RETURN(const tabular::EventColumns chosen, tabular::ChooseEventColumns(table, given));
  if (chosen.user_by_place) {
    tabular::UserGuess guess(table, chosen.user);
    for (const tabular::Fields& row : table.rows) guess.Add(row[chosen.user]);
    RETURN_IF_ERROR(guess.Check());
  }
  response.set_user(chosen.user);
  response.set_item(chosen.item);
  if (chosen.label) response.set_label(*chosen.label);
  response.mutable_time()->Add(chosen.time.begin(), chosen.time.end());
  if (chosen.no_time) response.set_refused_time(*chosen.no_time);
  if (chosen.event) response.set_event(*chosen.event);
  response.set_event_may_be_label(chosen.event_may_be_label);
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
  for (const auto& [column, name] : tabular::AttributeColumns(table, table.header, chosen))
    (*response.mutable_attributes())[column] = name;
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

tabular::DateOrder DateOrderOf(const v1::ParseColumnRequest& request) {
  if (!request.has_day_first()) return tabular::DateOrder::kUnknown;
  return request.day_first() ? tabular::DateOrder::kDayFirst : tabular::DateOrder::kMonthFirst;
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
  return ChooseForEvents(table, DecodeGiven(request), response);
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
      const tabular::TimeFormat format(present, DateOrderOf(request));
      return ParseEach(
          values, [&](auto value) { return format.Parse(value); }, response);
    }
    case v1::COLUMN_TYPE_TIME_OF_DAY:
      return ParseEach(values, tabular::ParseTimeOfDay, response);
    case v1::COLUMN_TYPE_AVAILABILITY:
      return ParseEach(values, ParseAvailability, response);
    case v1::COLUMN_TYPE_TAGS:
      return ParseTagLists(request.name(), values, response);
    default:
      return InvalidArgument("type is missing; say what the values are");
  }
}

}  // namespace factord::service
