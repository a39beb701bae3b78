#include "cli/read/time_column.h"

#include <utility>

#include "status/errors.h"
#include "tabular/events.h"

namespace factord::cli {

TimeColumn::TimeColumn(const RecordReader& records, std::vector<size_t> columns)
    : columns_(std::move(columns)),
      format_(records.preview().ValuesOf(columns_[0]), records.options().date_order) {
  if (format_.lacks_order() && records.options().can_read_twice()) LookForOrder(records.options());
}

void TimeColumn::LookForOrder(ReadOptions options) {
  options.skip_bad_rows = true;
  absl::StatusOr<RecordReader> ahead = RecordReader::Open(options, {tabular::NamesUserAndItem});
  while (ahead.ok() && format_.lacks_order() &&
         ahead->Next(/*holding_rows=*/false).value_or(false)) {
    if (columns_[0] < ahead->fields().size()) format_.Learn(ahead->fields()[columns_[0]]);
  }
}

absl::StatusOr<double> TimeColumn::Read(FieldViews fields) {
  if (const std::string_view text = fields[columns_[0]]; text != last_text_) {
    format_.Learn(text);
    ASSIGN_OR_RETURN(last_time_, format_.Parse(text));
    last_text_ = text;
  }
  if (columns_.size() == 1) return last_time_;
  ASSIGN_OR_RETURN(const double since_midnight, tabular::ParseTimeOfDay(fields[columns_[1]]));
  return last_time_ + since_midnight;
}

}  // namespace factord::cli
