#include "tabular/events.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "status/errors.h"
#include "status/text.h"
#include "tabular/event_types.h"
#include "tabular/guesses.h"
#include "tabular/numbers.h"
#include "tabular/tags.h"
#include "tabular/times.h"
#include "tabular/words.h"

namespace factord::tabular {
namespace {

enum class Role { kUser, kItem, kLabel, kUnused, kUnknown };

constexpr std::string_view kUserNames =
    "u user username customer client buyer shopper visitor member account reviewer listener viewer";
constexpr std::string_view kItemNames =
    "i item movie film product artist track song book article sku isbn asin stockcode business "
    "game video recipe anime";

// In these lists, the likeliest names come first.
constexpr std::string_view kLabelNames = "rating label score stars overall count plays playcount";
constexpr std::array<std::string_view, 3> kQuantityWords = {"quantity", "qty", "units"};
constexpr std::string_view kOutcomeNames =
    "clicked click clicks liked like watched purchased purchase bought converted conversion";
constexpr std::string_view kVagueLabelNames = "value weight";  // They may describe a parcel.
constexpr std::string_view kTimeNames = "timestamp datetime updatedat createdat ts time date";

// Returns the name without an ending that marks an id, if it has one.
std::string_view WithoutIdEnding(std::string_view name) {
  for (const std::string_view ending :
       {"uuid", "id", "no", "number", "code", "key", "idx", "index"}) {
    const size_t shortest = ending.size() + (ending == "id" ? 1 : 2);  // "uid", but not "uno".
    if (name.ends_with(ending) && name.size() >= shortest)
      return name.substr(0, name.size() - ending.size());
  }
  return name;
}

// Returns whether the name is that of an outcome, such as "clicked" or "isclicked".
bool NamesOutcome(std::string_view name) {
  for (const std::string_view verb : {"is", "was", "has", "did"}) {
    if (name.starts_with(verb))
      return PlaceAmong(kOutcomeNames, name.substr(verb.size())).has_value();
  }
  return PlaceAmong(kOutcomeNames, name).has_value();
}

Role RoleOfName(const std::string& name) {
  for (const std::string_view stem : {std::string_view(name), WithoutIdEnding(name)}) {
    if (PlaceAmong(kUserNames, stem)) return Role::kUser;
    if (PlaceAmong(kItemNames, stem)) return Role::kItem;
  }
  if (PlaceAmong(kLabelNames, name) || PlaceAmong(kVagueLabelNames, name) || NamesOutcome(name))
    return Role::kLabel;
  const bool unused = name.empty() || name == "index" || name == "unnamed0" ||
                      PlaceAmong(kTimeNames, name) || name.ends_with("timestamp");
  return unused ? Role::kUnused : Role::kUnknown;
}

// Returns the plain name without a table's prefix, such as that of "ratings.user_id". It keeps
// "user.id" and "item.rating" whole.
std::string NameInTable(std::string_view header) {
  const size_t dot = header.find('.');
  if (dot == std::string_view::npos) return PlainName(header);
  const Role owner = RoleOfName(PlainWord(header.substr(0, dot)));
  const std::string rest = PlainName(header.substr(dot + 1));
  const bool in_table = owner != Role::kUser && owner != Role::kItem && !rest.empty() &&
                        RoleOfName(rest) != Role::kUnknown;
  return in_table ? rest : PlainName(header);
}

Role RoleOf(std::string_view header) { return RoleOfName(NameInTable(header)); }

// Returns whether any of `words` is part of the name. Single letters do not count.
bool HasAnyOf(std::string_view words, const std::string& name) {
  const std::vector<std::string> all = absl::StrSplit(std::string(words), ' ');
  return std::ranges::any_of(all, [&](const std::string& word) {
    return word.size() > 1 && name.find(word) != std::string::npos;
  });
}

// Finds a substitute column for a user or an item that has no id, as in a shop's export: an email
// address or a "Lineitem sku", or else a "Customer Name" or a "Product Title".
std::optional<size_t> FindSubstituteId(Role role, const Fields& header) {
  for (const std::string_view ending : {"email", "emailaddress", "sku", "name", "title"}) {
    for (size_t column = 0; column < header.size(); ++column) {
      const std::string name = PlainName(header[column]);
      if (!name.ends_with(ending)) continue;
      const std::string stem = name.substr(0, name.size() - ending.size());
      Role named = stem.size() > 1 ? RoleOf(stem) : Role::kUnknown;
      if (ending.starts_with("email") && stem.empty()) named = Role::kUser;
      if (ending == "sku") named = Role::kItem;
      if (named == role) return column;
    }
  }
  return std::nullopt;
}

// Returns whether a column of this name could be the item. An order may stand for its buyer, but
// never for what was bought.
bool MayBeItem(const std::string& name) {
  return !name.starts_with("order") && !name.starts_with("invoice") &&
         !name.ends_with("quantity") && !name.ends_with("qty") && !name.ends_with("price") &&
         !HasAnyOf(kUserNames, name);
}

bool MayBeLabel(const std::string& name) {
  const bool is_id = WithoutIdEnding(name) != name && !name.ends_with("paid") && name != "bid";
  return !is_id && !name.ends_with("date") && !name.ends_with("price") &&
         !name.starts_with("avg") && !name.starts_with("average") &&
         !PlaceAmong("id year store shop position", name);
}

bool HoldsSpreadsheetDays(const Preview& table, size_t column) {
  const std::vector<std::string_view> values = table.ValuesOf(column);
  return !values.empty() && std::ranges::all_of(values, IsSpreadsheetDay);
}

// Returns whether a value is a label in any column. "yes" and "f" are not, since they need a column
// name that says what they answer.
bool IsLabel(std::string_view value) {
  return IsNumber(value) || PlaceAmong("true false", PlainWord(value));
}

bool IsZeroOrOne(std::string_view value) {
  const float number = ParseFinite("", value, DecimalMark::kPoint).value_or(-1);
  return number == 0 || number == 1;
}

bool HasParts(std::string_view id) { return id.find_first_of(",;|") < id.size() && !IsNumber(id); }

// Works like HasParts, but passes over text with a space, since a title may have a comma.
bool HasPartsAndNoSpace(std::string_view id) { return HasParts(id) && id.find(' ') >= id.size(); }

// Fills in the columns, from the surest to the least sure.
class Chooser {
 public:
  Chooser(const Preview& table, const GivenColumns& given) : table_(table), given_(given) {}

  absl::StatusOr<EventColumns> ByPlace() {
    chosen_ = {.user = 0, .item = 1, .user_by_place = true};
    if (table_.width < 2) return InvalidArgument("it has one column, and a row needs two");
    RETURN_IF_ERROR(CheckNoBaskets(table_));
    RETURN_IF_ERROR(CheckIds(/*item_by_place=*/true));
    if (table_.width > 2) (HoldsLabels(2) && !HasGaps(2) ? chosen_.label : chosen_.no_label) = 2;
    return chosen_;
  }

  absl::StatusOr<EventColumns> ByHeader() {
    for (size_t column = 0; column < table_.width; ++column) {
      const Role role = RoleOf(table_.header[column]);
      if (role == Role::kUnknown && !table_.IsFolderKey(column)) unknown_.push_back(column);
      if (role == Role::kLabel) labels_.push_back(column);
    }
    std::optional<size_t> user = FindId(Role::kUser);
    std::optional<size_t> item = FindId(Role::kItem);
    const bool item_by_place = !item;
    chosen_.user_by_place = !user;
    if (user && !item) RETURN_IF_ERROR(CheckOneEventARow(table_, *user));
    if (!user || !item) FillGaps(user, item);
    if (!user || !item) {
      return InvalidArgument("cannot tell the user and the item among {}",
                             QuotedList(table_.header));
    }
    chosen_.user = *user;
    chosen_.item = *item;
    RETURN_IF_ERROR(CheckIds(item_by_place));
    ChooseLabel();
    return chosen_;
  }

 private:
  std::string NameAt(size_t column) const { return NameInTable(table_.header[column]); }

  std::optional<size_t> FindId(Role role) {
    const Fields& header = table_.header;
    const auto named = std::ranges::count(header, role, RoleOf);
    chosen_.guessed = chosen_.guessed || named != 1;
    // Beside "item_id", an "item_index" may be a place in a list, and a "similar.item" another
    // item.
    const auto doubts = [&](const std::string& field) {
      const std::string name = PlainName(field);
      return std::tuple(RoleOf(field) != role, RoleOfName(name) != role,
                        HasAnyOf("idx index", name));
    };
    if (named > 0) return std::ranges::min_element(header, {}, doubts) - header.begin();
    const std::optional<size_t> column = FindSubstituteId(role, header);
    return column && std::erase(unknown_, *column) > 0 ? column : std::nullopt;
  }

  // Fills a missing user or item from the unknown columns in order, but only where that leaves no
  // doubt: after the ids, at most one may be left that could be either an id or the label.
  void FillGaps(std::optional<size_t>& user, std::optional<size_t>& item) {
    std::erase_if(unknown_, [&](size_t column) {
      return column == given_.time || column == given_.event || table_.Mostly(column, IsDate) ||
             (RankAsEventType(NameAt(column), table_.ValuesOf(column)) &&
              table_.Mostly(column, IsUsualEventType));
    });
    const size_t gaps = (user ? 0 : 1) + (item ? 0 : 1);
    if (unknown_.size() < gaps) return;
    const auto is_no_time = [&](size_t column) { return !table_.Mostly(column, IsTime); };
    const auto rest = unknown_.begin() + gaps;
    if (std::count_if(rest, unknown_.end(), is_no_time) > (labels_.empty() ? 1 : 0)) return;
    if (!user && !HasAnyOf(kItemNames, NameAt(unknown_.front()))) user = unknown_.front();
    const size_t last = unknown_[gaps - 1];
    const bool answers =
        rest != unknown_.end() && std::ranges::all_of(table_.ValuesOf(last), IsZeroOrOne);
    if (!item && !answers && MayBeItem(NameAt(last))) item = last;
    unknown_.erase(unknown_.begin(), rest);
  }

  absl::Status CheckIds(bool item_by_place) const {
    if (item_by_place) RETURN_IF_ERROR(CheckOneEventARow(table_, chosen_.user));
    if (chosen_.user_by_place) RETURN_IF_ERROR(CheckHoldsIds(table_, chosen_.user, "the user"));
    if (item_by_place) RETURN_IF_ERROR(CheckHoldsIds(table_, chosen_.item, "the item"));
    const bool no_titles =
        item_by_place ? table_.rows.size() > 2 : NameAt(chosen_.item).ends_with("id");
    const bool lists = table_.Mostly(chosen_.item, IsListOfIds) ||
                       table_.Mostly(chosen_.item, no_titles ? HasParts : HasPartsAndNoSpace);
    if (!lists) return absl::OkStatus();
    return InvalidArgument("{} holds lists, and a row has to be one event, with one item",
                           table_.NameOf(chosen_.item));
  }

  bool HoldsLabels(size_t column) const {
    const auto values = table_.ValuesOf(column);
    return 2 * std::ranges::count_if(values, IsLabel) >= std::ssize(values) &&
           (!values.empty() || table_.rows.empty()) && !table_.Mostly(column, IsTime) &&
           !HoldsSpreadsheetDays(table_, column);
  }

  // Returns whether the column lacks a value in a row that has a user and an item.
  bool HasGaps(size_t column) const {
    return std::ranges::any_of(table_.rows, [&](const Fields& row) {
      return IsMissing(row[column]) && !IsMissing(row[chosen_.user]) &&
             !IsMissing(row[chosen_.item]) && !IsTotal(row[chosen_.user]) &&
             !IsTotal(row[chosen_.item]);
    });
  }

  // RankAsLabel returns a lower rank for a likelier label, and kNoRank if the name says nothing.
  static constexpr size_t kFirstGuess = 100;
  static constexpr size_t kNoRank = 200;
  size_t RankAsLabel(size_t column) const {
    const std::string name = NameAt(column);
    if (const std::optional<size_t> place = PlaceAmong(kLabelNames, name)) return *place;
    const auto has = [&](std::string_view word) {
      return name.starts_with(word) || name.ends_with(word);
    };
    const auto ends = [&](std::string_view word) { return name.ends_with(word); };
    const std::array guesses = {std::ranges::count(kQuantityWords, name) > 0,
                                std::ranges::any_of(kQuantityWords, ends),
                                std::ranges::any_of(kQuantityWords, has),
                                NamesOutcome(name),
                                ends("rating"),
                                has("rating"),
                                PlaceAmong(kVagueLabelNames, name).has_value()};
    const auto first = std::ranges::find(guesses, true);
    return first == guesses.end() ? kNoRank : kFirstGuess + (first - guesses.begin());
  }

  void ChooseLabel() {
    std::vector<size_t> candidates = labels_;
    std::ranges::copy(unknown_, std::back_inserter(candidates));
    std::erase_if(candidates, [&](size_t column) {
      if (NamesOutcome(NameAt(column)) && table_.Mostly(column, IsZeroOrOne)) return false;
      return RankAsLabel(column) >= kFirstGuess &&
             !(MayBeLabel(NameAt(column)) && HoldsLabels(column));
    });
    if (candidates.empty()) return;
    const size_t best = std::ranges::min(candidates, {}, [&](size_t c) { return RankAsLabel(c); });
    chosen_.label_by_name = RankAsLabel(best) < kFirstGuess;
    const bool sure = chosen_.label_by_name ? labels_.size() == 1 : candidates == labels_;
    chosen_.guessed = chosen_.guessed || !sure || labels_.size() > 1;
    if (RankAsLabel(best) == kNoRank && candidates.size() > 1) return;
    (chosen_.label_by_name || !HasGaps(best) ? chosen_.label : chosen_.no_label) = best;
  }

  const Preview& table_;
  const GivenColumns& given_;
  EventColumns chosen_;
  std::vector<size_t> labels_;   // The columns that are named like a label.
  std::vector<size_t> unknown_;  // The free columns whose names say nothing.
};

std::string PlainNameOf(const Preview& table, size_t column) {
  return table.header.empty() ? "" : NameInTable(table.header[column]);
}

// A spreadsheet may give a time of day as a fraction of the day.
bool HoldsTimesOfDay(const Preview& table, size_t column) {
  const std::string name = PlainNameOf(table, column);
  if (table.Mostly(column, IsTimeOfDay))
    return !HasAnyOf("duration length elapsed spent runtime playtime watchtime", name);
  const std::vector<std::string_view> values = table.ValuesOf(column);
  return PlaceAmong("time timeofday", name) && !values.empty() &&
         std::ranges::all_of(values, [](auto value) { return ParseTimeOfDay(value).ok(); });
}

// Ranks a column as the time; lower is likelier. Returns nullopt if it cannot be the time.
std::optional<size_t> RankAsTime(const Preview& table, size_t column) {
  constexpr size_t kByEnding = 100;
  if (table.Mostly(column, IsTimeOfDay) || HoldsTimesOfDay(table, column)) return std::nullopt;
  const std::string name = PlainNameOf(table, column);
  if (const std::optional<size_t> place = PlaceAmong(kTimeNames, name)) return place;
  if (name.ends_with("timestamp")) return kByEnding;
  const bool named = name.ends_with("date") || name.ends_with("time") || name.ends_with("edat") ||
                     name.ends_with("edon");
  if (table.Mostly(column, named || name.empty() || IsNumber(name) ? IsTime : IsDate))
    return kByEnding + 1;
  // Prices and postcodes are as large as a spreadsheet's days.
  const bool days = (named || name.empty() || IsNumber(name) || HasAnyOf("dat day when", name)) &&
                    HoldsSpreadsheetDays(table, column);
  const bool unix_times = table.Mostly(column, IsUnixTime) && !HasAnyOf("phone mobile", name);
  if ((days || unix_times) && WithoutIdEnding(name) == name) return kByEnding + 2;
  return std::nullopt;
}

// Returns whether some id has several rows, and none has two values in the column.
bool IsConstantFor(const Preview& table, size_t ids, size_t column) {
  std::map<std::string_view, std::string_view> values;
  for (const Fields& row : table.rows) {
    if (values.try_emplace(row[ids], row[column]).first->second != row[column]) return false;
  }
  return values.size() < table.rows.size();
}

// Returns whether the column dates the user or the item, or has many values and no time among them.
bool IsNoEventsTime(const Preview& table, size_t column) {
  constexpr size_t kFewestValues = 8;
  const std::vector<std::string_view> values = table.ValuesOf(column);
  return HasAnyOf("release launch signup regist join birth", PlainNameOf(table, column)) ||
         (values.size() >= kFewestValues && std::ranges::none_of(values, MayBeTime));
}

// Returns the evidence against a column as the time of the event, the strongest first.
auto DoubtsAsTime(const Preview& table, const EventColumns& chosen, size_t column) {
  const std::vector<std::string_view> values = table.ValuesOf(column);
  const bool of_an_id = HasAnyOf("publish", PlainNameOf(table, column)) ||
                        IsConstantFor(table, chosen.user, column) ||
                        IsConstantFor(table, chosen.item, column);
  return std::tuple(IsNoEventsTime(table, column), 2 * values.size() < table.rows.size(),
                    table.IsFolderKey(column), of_an_id, values.size() < table.rows.size(),
                    TimeFormat(values).lacks_order(), RankAsTime(table, column),
                    table.Mostly(column, IsWholeDay));
}

std::vector<size_t> FreeColumns(const Preview& table, const EventColumns& chosen) {
  std::vector<size_t> free;
  for (size_t column = 0; column < table.width; ++column) {
    if (column != chosen.user && column != chosen.item && column != chosen.event &&
        (column != chosen.label || !chosen.label_by_name))
      free.push_back(column);
  }
  return free;
}

void ChooseTime(const Preview& table, std::optional<size_t> given, EventColumns& chosen) {
  std::vector<size_t> free = FreeColumns(table, chosen);
  std::erase(free, chosen.label);
  const bool is_of_day = given && HoldsTimesOfDay(table, *given);
  std::vector<size_t> candidates = free;
  std::erase_if(candidates, [&](size_t column) {
    return !RankAsTime(table, column) || (is_of_day && !table.Mostly(column, IsWholeDay));
  });
  if (given && (!is_of_day || candidates.empty())) candidates = {*given};
  if (candidates.empty()) return;
  const size_t date =
      std::ranges::min(candidates, {}, [&](size_t c) { return DoubtsAsTime(table, chosen, c); });
  if (date != given && IsNoEventsTime(table, date)) {
    chosen.no_time = date;
    return;
  }
  chosen.time = {date};
  if (!table.Mostly(date, IsWholeDay)) return;
  for (const size_t column : free) {
    if (chosen.time.size() == 1 && column != date &&
        (is_of_day ? column == given : HoldsTimesOfDay(table, column)))
      chosen.time.push_back(column);
  }
}

std::optional<size_t> GuessEvent(const Preview& table, const GivenColumns& given,
                                 const EventColumns& chosen) {
  std::map<size_t, size_t> by_rank;
  for (const size_t column : FreeColumns(table, chosen)) {
    const auto rank = RankAsEventType(PlainNameOf(table, column), table.ValuesOf(column));
    if (rank && column != given.time) by_rank.emplace(*rank, column);
  }
  return by_rank.empty() ? std::nullopt : std::optional(by_rank.begin()->second);
}

absl::StatusOr<EventColumns> ChooseIds(const Preview& table, const GivenColumns& given) {
  const std::vector<size_t>& ids = given.ids;
  if (ids.empty()) {
    Chooser chooser(table, given);
    return table.header.empty() ? chooser.ByPlace() : chooser.ByHeader();
  }
  if (ids.size() < 2 || ids.size() > 3 || std::ranges::max(ids) >= table.width)
    return InvalidArgument("give the positions of a user, an item and perhaps a label");
  EventColumns chosen{.user = ids[0], .item = ids[1], .label_by_name = true};
  if (ids.size() > 2) chosen.label = ids[2];
  return chosen;
}

// Takes a column from the guess at the label. It fails if the column has another role.
absl::Status Claim(const Preview& table, std::optional<size_t> column, std::string_view role,
                   EventColumns& chosen) {
  if (!column) return absl::OkStatus();
  if (*column >= table.width) return InvalidArgument("the position of {} is past the last", role);
  if (column == chosen.user || column == chosen.item || column == chosen.event) {
    return InvalidArgument("{} cannot be both {} and {}", table.NameOf(*column), role,
                           column == chosen.user   ? "the user"
                           : column == chosen.item ? "the item"
                                                   : "the event's type");
  }
  if (column == chosen.label && !chosen.label_by_name) chosen.label.reset();
  if (column == chosen.no_label) chosen.no_label.reset();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EventColumns> ChooseEventColumns(const Preview& table, const GivenColumns& given) {
  ASSIGN_OR_RETURN(EventColumns chosen, ChooseIds(table, given));
  std::optional<size_t> event = given.event;
  if (!event && !given.no_event) event = GuessEvent(table, given, chosen);
  chosen.event_may_be_label = !given.event && event && event == chosen.label;
  RETURN_IF_ERROR(Claim(table, event, "the event's type", chosen));
  chosen.event = event;
  RETURN_IF_ERROR(Claim(table, given.time, "the time", chosen));
  if (given.time || !given.no_time) ChooseTime(table, given.time, chosen);
  return chosen;
}

bool NamesUserAndItem(const Fields& row) {
  const auto names = [&](Role role) {
    return std::ranges::count(row, role, RoleOf) > 0 || FindSubstituteId(role, row);
  };
  return names(Role::kUser) && names(Role::kItem) && std::ranges::none_of(row, IsNumber);
}

bool NamesUser(std::string_view header) { return RoleOf(header) == Role::kUser; }

bool NamesItem(std::string_view header) { return RoleOf(header) == Role::kItem; }

bool IsBookkeeping(std::string_view header) { return RoleOf(header) == Role::kUnused; }

}  // namespace factord::tabular
