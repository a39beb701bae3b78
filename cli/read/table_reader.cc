#include "cli/read/table_reader.h"

#include <algorithm>
#include <utility>

#include "cli/read/row_reader.h"
#include "status/errors.h"
#include "status/text.h"
#include "tabular/words.h"

namespace factord::cli {

TableReader::TableReader(RecordReader records)
    : records_(std::move(records)), names_(records_.preview().Names()) {}

absl::StatusOr<TableReader> TableReader::Open(const ReadOptions& options, const v1::Schema& schema,
                                              Purpose purpose) {
  if (!options.columns.empty() || options.min_label)
    return InvalidArgument("the model takes a table, so leave out --columns and --min-label");
  const auto is_header = [&](const Fields& row) {
    const auto is_there = [&](const std::string& name) {
      return !tabular::IsNumber(name) &&
             tabular::FindName(row, name).value_or(std::optional<size_t>(0)).has_value();
    };
    const auto found = std::ranges::count_if(schema.columns(), is_there, &v1::Column::name);
    return is_there(schema.label()) || 2 * found > schema.columns_size();
  };
  ASSIGN_OR_RETURN(RecordReader records, RecordReader::Open(options, {is_header}));
  TableReader reader(std::move(records));
  reader.takes_every_key_ = purpose == Purpose::kFit && schema.columns().empty();
  RETURN_IF_ERROR(reader.records_.AtRow(reader.ReadFlags()));
  RETURN_IF_ERROR(reader.records_.AtRow(reader.ChooseColumns(schema, purpose)));
  return reader;
}

absl::Status TableReader::ReadFlags() {
  const ReadOptions& options = records_.options();
  const auto find = [&](const char* flag,
                        const std::string& wanted) -> absl::StatusOr<std::string> {
    absl::StatusOr<size_t> place = Within(flag, tabular::RequireName(names_, wanted));
    if (const auto other = records_.preview().Find(flag, wanted); !place.ok() && other.ok())
      place = other;
    RETURN_IF_ERROR(place.status());
    return names_[*place];
  };
  if (!options.label.empty()) {
    ASSIGN_OR_RETURN(*asked_.mutable_label(), find("--label", options.label));
  }
  const Fields time = options.time.empty() ? Fields() : Fields{options.time};
  for (const auto& [flag, list, type] :
       {std::tuple("--categories", &options.categories, v1::DATATYPE_CATEGORY),
        std::tuple("--quantities", &options.quantities, v1::DATATYPE_NUMBER),
        std::tuple("--lists", &options.lists, v1::DATATYPE_LIST),
        std::tuple("--ignore", &options.ignored, v1::DATATYPE_IGNORED),
        std::tuple("--time", &time, v1::DATATYPE_TIME)}) {
    for (const std::string& wanted : *list) {
      ASSIGN_OR_RETURN(const std::string name, find(flag, wanted));
      if (std::ranges::count(asked_.columns(), name, &v1::Column::name) > 0)
        return InvalidArgument("{} is given a type twice", tabular::ColumnText(name));
      v1::Column& column = *asked_.add_columns();
      column.set_name(name);
      column.set_type(type);
      if (type == v1::DATATYPE_TIME) asked_.set_time(name);
    }
  }
  asked_.set_positive(options.positive);
  if (options.no_time) asked_.set_time("");
  if (options.decimal_mark)
    asked_.set_decimal_comma(options.decimal_mark == tabular::DecimalMark::kComma);
  if (options.date_order != tabular::DateOrder::kUnknown)
    asked_.set_day_first(options.date_order == tabular::DateOrder::kDayFirst);
  return absl::OkStatus();
}

absl::Status TableReader::ChooseColumns(const v1::Schema& schema, Purpose purpose) {
  if (purpose != Purpose::kFit && (!asked_.columns().empty() || !asked_.positive().empty()))
    return InvalidArgument(
        "only a fit takes --positive and the types of columns, and the model has its own");
  std::optional<size_t> label;
  const std::string own_label = schema.label().empty() ? "labels" : schema.label();
  if (purpose != Purpose::kScore) {
    ASSIGN_OR_RETURN(
        label,
        Within("the label, which --label names",
               tabular::RequireName(names_, asked_.label().empty() ? own_label : asked_.label())));
    RETURN_IF_ERROR(records_.Require(*label));
    v1::Column column;
    column.set_name(purpose == Purpose::kFit ? names_[*label] : own_label);
    sent_.push_back({*label, std::move(column), /*is_label=*/true});
    if (purpose != Purpose::kFit || tabular::SameName(schema.label(), names_[*label]))
      spelling_ = schema;
    spelling_.MergeFrom(asked_);
  }

  if (purpose != Purpose::kFit && !schema.columns().empty()) {
    for (const v1::Column& column : schema.columns()) {
      if (column.type() == v1::DATATYPE_IGNORED) continue;
      ASSIGN_OR_RETURN(const size_t place, tabular::RequireName(names_, column.name()));
      sent_.push_back({place, column});
    }
    return absl::OkStatus();
  }
  for (size_t place = 0; place < names_.size(); ++place) {
    if (place == label || (label && names_[place] == sent_[0].column.name())) continue;
    v1::Column column;
    column.set_name(names_[place]);
    // Either decimal mark passes here, since only the server sees enough to tell which it is.
    const auto given = std::ranges::find(asked_.columns(), names_[place], &v1::Column::name);
    if (given != asked_.columns().end() && given->type() == v1::DATATYPE_NUMBER) {
      column.set_type(v1::DATATYPE_NUMBER);
      column.set_decimal_comma(false);
    }
    sent_.push_back({place, std::move(column)});
  }
  return absl::OkStatus();
}

absl::Status TableReader::CheckRow(FieldViews fields) const {
  for (const Sent& sent : sent_) {
    const std::string_view text = fields[sent.place];
    const bool is_parsed = sent.is_label || sent.column.type() == v1::DATATYPE_NUMBER ||
                           sent.column.type() == v1::DATATYPE_TIME;
    if (!is_parsed || sent.entries.contains(absl::string_view(text.data(), text.size()))) continue;
    RETURN_IF_ERROR(sent.is_label
                        ? tabular::ParseLabel(names_[sent.place], text, spelling_).status()
                        : tabular::FieldParser(sent.column).Check(text));
  }
  return absl::OkStatus();
}

absl::Status TableReader::AddRow(FieldViews fields, ColumnInputs& columns,
                                 const std::function<void()>& on_row) {
  if (const absl::Status status = CheckRow(fields); !status.ok()) return records_.Reject(status);
  for (size_t i = 0; i < sent_.size(); ++i) {
    const absl::string_view text(fields[sent_[i].place].data(), fields[sent_[i].place].size());
    v1::Values& values = *columns[static_cast<int>(i)].mutable_values();
    const auto [entry, added] = sent_[i].entries.try_emplace(text, values.texts_size());
    if (added) values.add_texts(entry->first);
    values.add_positions(entry->second);
    batch_bytes_ += added ? text.size() + 8 : 3;
  }
  ++batch_rows_;
  if (on_row) on_row();
  return absl::OkStatus();
}

absl::Status TableReader::Fill(size_t most, ColumnInputs& columns,
                               const std::function<void()>& on_row) {
  constexpr size_t kMaxBatchBytes = 2 << 20;
  while (batch_rows_ < most && batch_bytes_ < kMaxBatchBytes) {
    ASSIGN_OR_RETURN(const bool more, records_.Next(/*holding_rows=*/batch_rows_ > 0));
    if (!more) break;
    if (const std::optional<Fields> row = std::exchange(totals_, std::nullopt)) {
      RETURN_IF_ERROR(
          AddRow(std::vector<std::string_view>(row->begin(), row->end()), columns, on_row));
    }
    const FieldViews fields = records_.fields().first(names_.size());
    if (!on_row && !records_.options().exact_ids && tabular::IsTotal(fields[0])) {
      totals_.emplace(fields.begin(), fields.end());
    } else {
      RETURN_IF_ERROR(AddRow(fields, columns, on_row));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> TableReader::Next(size_t most, ColumnInputs& columns,
                                         const std::function<void()>& on_row) {
  columns.Clear();
  for (Sent& sent : sent_) {
    columns.Add()->set_name(sent.column.name());
    sent.entries.erase(sent.entries.begin(), sent.entries.end());  // That keeps their memory.
  }
  batch_rows_ = batch_bytes_ = 0;
  if (fault_.ok()) fault_ = Fill(most, columns, on_row);
  const bool at_end = batch_rows_ == 0;
  any_rows_ = any_rows_ || !at_end;
  if (at_end) RETURN_IF_ERROR(fault_);
  if (at_end && std::exchange(totals_, std::nullopt)) records_.LeaveOut(kTotals);
  // A column that a fit takes must be there from the first row on.
  if (at_end && takes_every_key_ && records_.header().size() > names_.size()) {
    return InvalidArgument(
        "the key {} is in none of the first lines of {}, which settle its columns; give it in the "
        "first line, as null",
        Quoted(records_.header()[names_.size()]), records_.name());
  }
  if (!any_rows_) return records_.NoRows();
  if (fault_.ok()) records_.Mention(at_end);
  return batch_rows_;
}

}  // namespace factord::cli
