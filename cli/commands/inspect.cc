#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "cli/commands/command.h"
#include "cli/commands/file_flags.h"
#include "cli/commands/inspect_table.h"
#include "cli/io/output.h"
#include "cli/read/row_reader.h"
#include "cli/read/separator.h"
#include "proto/json.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

std::string FirstRowOf(const Batch& batch) {
  std::string text = batch.users.empty()
                         ? fmt::format("{} features", batch.features.sizes[0])
                         : fmt::format("user \"{}\", item \"{}\"", batch.users[0].ToString(),
                                       batch.items[0].ToString());
  return batch.labels.empty() ? text : fmt::format("{}, label {}", text, batch.labels[0]);
}

class DistinctIds {
 public:
  void Add(const IdColumn& column) {
    for (size_t i = 0; i < column.size(); ++i) {
      const kvstore::Id id = column[i];
      if (id.is_text()) {
        texts_.emplace(absl::string_view(id.text().data(), id.text().size()));
      } else if (const auto value = static_cast<uint64_t>(id.value()); value < kSmall) {
        if (value >= small_.size()) small_.resize(std::bit_ceil(value + 1));
        small_count_ += small_[value] ? 0 : 1;
        small_[value] = true;
      } else {
        ints_.insert(id.value());
      }
    }
  }

  size_t size() const { return small_count_ + ints_.size() + texts_.size(); }
  bool empty() const { return size() == 0; }

 private:
  // Most ids count up from 0, and a bit for each stays in the cache where a set would not.
  static constexpr uint64_t kSmall = 1 << 27;

  std::vector<bool> small_;
  size_t small_count_ = 0;
  absl::flat_hash_set<int64_t> ints_;
  absl::flat_hash_set<std::string> texts_;
};

struct Summary {
  void Add(const Batch& batch) {
    if (rows == 0) first_row = FirstRowOf(batch);
    rows += batch.size();
    users.Add(batch.users);
    items.Add(batch.items);
    features.Add(batch.features.ids);
    for (const float label : batch.labels) {
      label_sum += label;
      lowest = std::min(lowest, label);
      highest = std::max(highest, label);
    }
    for (const double time : batch.times) {
      if (std::isinf(time)) continue;
      ++dated_rows;
      earliest = std::min(earliest, time);
      latest = std::max(latest, time);
    }
    for (const std::string& type : batch.events) {
      if (!type.empty()) ++event_rows[type];
    }
  }

  std::string Times() const {
    if (dated_rows == 0) return "none";
    return fmt::format(
        "{} to {} UTC{}", TimeText(earliest), TimeText(latest),
        dated_rows == rows ? "" : ", and " + Grouped(rows - dated_rows) + " undated");
  }

  // Returns the commonest types with their numbers of rows, in that order.
  std::vector<std::pair<std::string, size_t>> MainEvents(size_t most) const {
    std::vector<std::pair<std::string, size_t>> types(event_rows.begin(), event_rows.end());
    std::ranges::sort(types, [](const auto& a, const auto& b) {
      return a.second == b.second ? a.first < b.first : a.second > b.second;
    });
    types.resize(std::min(types.size(), most));
    return types;
  }

  std::string Events() const {
    constexpr size_t kShown = 8;
    std::string text;
    for (const auto& [type, count] : MainEvents(kShown))
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", Grouped(count), Quoted(type));
    if (event_rows.size() > kShown)
      text += " and " + Counted(event_rows.size() - kShown, "more type");
    return text.empty() ? "none" : text;
  }

  std::string EventsAsJson() const {
    std::string text;
    for (const auto& [type, count] : MainEvents(100))
      text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", proto::JsonString(type), count);
    return "{" + text + "}";
  }

  std::string Labels() const {
    return fmt::format("{} to {} with mean {:.4f}", lowest, highest, LabelMean());
  }

  double LabelMean() const { return label_sum / static_cast<double>(rows); }

  size_t rows = 0;
  std::string first_row;
  DistinctIds users;
  DistinctIds items;
  DistinctIds features;
  double label_sum = 0;
  float lowest = std::numeric_limits<float>::max();
  float highest = std::numeric_limits<float>::lowest();
  size_t dated_rows = 0;
  double earliest = std::numeric_limits<double>::max();
  double latest = std::numeric_limits<double>::lowest();
  absl::flat_hash_map<std::string, size_t> event_rows;  // By type.
};

const char* NameOf(FileFormat format) {
  constexpr std::array kNames = {"table", "jsonl", "libsvm", "parquet"};
  return kNames[static_cast<size_t>(format)];
}

TextTable DescribeFormat(const FileFacts& facts) {
  constexpr std::array kTitles = {"", "JSON Lines", "libsvm", "Parquet"};
  TextTable table;
  if (facts.parts > 1) table.push_back({"parts", Grouped(facts.parts)});
  if (facts.format != FileFormat::kParquet) {
    table.push_back(
        {"encoding",
         facts.encoding + (facts.compression.empty() ? "" : ", in " + facts.compression)});
  }
  if (facts.format == FileFormat::kTable) {
    table.push_back({"separator", NameOfSeparator(facts.separator)});
    table.push_back({"header", facts.preview.header.empty() ? "no" : "yes"});
  } else {
    table.push_back({"format", kTitles[static_cast<size_t>(facts.format)]});
  }
  return table;
}

void PrintAsJson(const RowReader& reader, const Summary& summary) {
  const tabular::EventColumns& columns = reader.columns();
  const auto json_if = [](bool present, auto value) {
    return present ? fmt::format("{}", value) : "null";
  };
  const bool table = !reader.is_libsvm();
  const bool labelled = reader.has_labels();
  const RecordReader& records = reader.records();
  const Fields& header = records.preview().header;
  const FileFacts& facts = records.facts();
  const bool separated = facts.format == FileFormat::kTable;
  const std::string& text = facts.separator;
  const std::string separator = IsUtf8(text) ? text : Printable(text);
  PrintJsonObject(
      {{"rows", std::to_string(summary.rows)},
       {"users", std::to_string(summary.users.size())},
       {"items", std::to_string(summary.items.size())},
       {"label_mean", json_if(labelled, summary.LabelMean())},
       {"label_min", json_if(labelled, summary.lowest)},
       {"label_max", json_if(labelled, summary.highest)},
       {"features", std::to_string(summary.features.size())},
       {"bad_rows", std::to_string(records.bad_rows())},
       {"rows_without_user", std::to_string(records.rows_left_out(kNoUser))},
       {"rows_without_item", std::to_string(records.rows_left_out(kNoItem))},
       {"rows_of_totals", std::to_string(records.rows_left_out(kTotals))},
       {"format", proto::JsonString(NameOf(facts.format))},
       {"parts", std::to_string(facts.parts)},
       {"encoding", json_if(!facts.encoding.empty(), proto::JsonString(Printable(facts.encoding)))},
       {"compression", json_if(!facts.compression.empty(), proto::JsonString(facts.compression))},
       {"separator", json_if(separated, proto::JsonString(separator))},
       {"header", separated && !header.empty() ? "true" : "false"},
       {"user_column", json_if(table, columns.user + 1)},
       {"item_column", json_if(table, columns.item + 1)},
       {"label_column", json_if(columns.label.has_value(), columns.label.value_or(0) + 1)},
       {"time_column", columns.time.empty() ? "null" : std::to_string(columns.time[0] + 1)},
       {"dated_rows", std::to_string(summary.dated_rows)},
       {"time_min", json_if(summary.dated_rows > 0, summary.earliest)},
       {"time_max", json_if(summary.dated_rows > 0, summary.latest)},
       {"event_column", json_if(columns.event.has_value(), columns.event.value_or(0) + 1)},
       {"events", summary.EventsAsJson()}});
}

void PrintAsTable(const RowReader& reader, const Summary& summary) {
  const RecordReader& records = reader.records();
  const tabular::EventColumns& columns = reader.columns();
  const Fields& header = records.preview().header;
  const auto place = [&](size_t column) {
    return fmt::format(", in column {}{}", column + 1,
                       header.empty() ? "" : " (" + header[column] + ")");
  };
  TextTable table = DescribeFormat(records.facts());
  table.push_back({"first row", summary.first_row});
  table.push_back({"rows", Grouped(summary.rows)});
  if (records.options().skip_bad_rows) table.push_back({"bad rows", Grouped(records.bad_rows())});
  if (reader.is_libsvm()) {
    table.push_back({"features", Grouped(summary.features.size())});
    table.push_back({"labels", summary.Labels()});
    return PrintTable(table);
  }
  table.push_back({"users", Grouped(summary.users.size()) + place(columns.user)});
  table.push_back({"items", Grouped(summary.items.size()) + place(columns.item)});
  table.push_back({"labels", columns.label ? summary.Labels() + place(*columns.label) : "none"});
  if (!columns.time.empty()) table.push_back({"times", summary.Times() + place(columns.time[0])});
  if (columns.time.size() > 1) table.push_back({"times of day", "yes" + place(columns.time[1])});
  if (columns.event) table.push_back({"events", summary.Events() + place(*columns.event)});
  PrintTable(table);
  if (summary.features.empty()) return;
  fmt::print("An fm finds {} features in it, taking {}.\n", Grouped(summary.features.size()),
             reader.DescribeFeatures());
}

absl::Status Inspect(const ReadOptions& file, bool json) {
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(file));
  if (reader.chooses_features()) RETURN_IF_ERROR(reader.UseFeatures());
  reader.UseEvents();
  Summary summary;
  RETURN_IF_ERROR(reader.ForEachBatch(4096, [&](const Batch& batch) {
    summary.Add(batch);
    return absl::OkStatus();
  }));
  (json ? PrintAsJson : PrintAsTable)(reader, summary);
  return absl::OkStatus();
}

}  // namespace

void AddInspect(Command& program) {
  Command& command = program.AddSubcommand("inspect", "Show how a file is read; needs no server");
  auto& file = command.NewOptions<ReadOptions>();
  auto& json = command.NewOptions(false);
  AddRowFile(command.app(), file).required();
  AddJsonFlag(command.app(), json);
  command.OnRun(
      [&] { return file.label.empty() ? Inspect(file, json) : InspectTable(file, json); });
}

}  // namespace factord::cli
