#include "cli/read/row_reader.h"

#include <utility>

#include "cli/read/libsvm.h"
#include "status/errors.h"
#include "status/text.h"
#include "tabular/numbers.h"
#include "tabular/words.h"

namespace factord::cli {
namespace {

absl::Status WithAdvice(const absl::Status& guess) {
  if (guess.ok()) return guess;
  return InvalidArgument("{}; name the columns with --columns USER,ITEM[,LABEL]", MessageOf(guess));
}

}  // namespace

absl::StatusOr<RowReader> RowReader::Open(const ReadOptions& options) {
  if (!options.label.empty() || !options.positive.empty() || !options.lists.empty() ||
      !options.ignored.empty()) {
    return InvalidArgument(
        "--label, --positive, --lists and --ignore are for a model that takes a table; name "
        "this one's columns with --columns USER,ITEM[,LABEL]");
  }
  ASSIGN_OR_RETURN(RecordReader records, RecordReader::Open(options, {tabular::NamesUserAndItem,
                                                                      /*may_be_libsvm=*/true}));
  RowReader reader(std::move(records));
  if (reader.is_libsvm()) return reader;
  RETURN_IF_ERROR(reader.records_.AtRow(reader.ChooseColumns()));
  for (const size_t column : {reader.columns_.user, reader.columns_.item})
    RETURN_IF_ERROR(reader.records_.Require(column));
  if (options.min_label) RETURN_IF_ERROR(Within("--min-label", reader.RequireLabels()));
  return reader;
}

absl::StatusOr<tabular::GivenColumns> RowReader::FindGivenColumns() const {
  const tabular::Preview& table = records_.preview();
  tabular::GivenColumns given{.no_time = options().no_time, .no_event = options().no_event};
  ASSIGN_OR_RETURN(const std::vector<std::optional<size_t>> entries, records_.GivenColumns());
  for (const std::optional<size_t> entry : entries)
    given.ids.push_back(entry.value_or(table.width));
  if (!options().time.empty()) {
    ASSIGN_OR_RETURN(given.time, table.Find("--time", options().time));
  }
  if (!options().event.empty()) {
    ASSIGN_OR_RETURN(given.event, table.Find("--event", options().event));
  }
  return given;
}

absl::Status RowReader::ChooseColumns() {
  const tabular::Preview& table = records_.preview();
  ASSIGN_OR_RETURN(const tabular::GivenColumns given, FindGivenColumns());
  const absl::StatusOr<tabular::EventColumns> chosen = tabular::ChooseEventColumns(table, given);
  RETURN_IF_ERROR(WithAdvice(chosen.status()));
  columns_ = *chosen;
  if (columns_.label) mark_ = records_.MarkOf(*columns_.label);
  if (columns_.guessed || columns_.no_label) {
    records_.Note(fmt::format("guessing at {}, and taking {}{}; --columns chooses others", name(),
                              DescribeColumns(), WhyNoLabel()));
  }
  if (!columns_.user_by_place) return absl::OkStatus();
  tabular::UserGuess guess(table, columns_.user);
  if (!options().live || options().can_read_twice()) {
    user_guess_ = std::move(guess);
    return absl::OkStatus();
  }
  // A pipe's rows are learned as they come, so its first ones have to do.
  for (const Fields& row : table.rows) guess.Add(row[columns_.user]);
  return WithAdvice(guess.Check(/*more=*/true));
}

std::string RowReader::DescribeColumns() const {
  if (is_libsvm()) return "a label and features, as libsvm";
  const tabular::Preview& table = records_.preview();
  std::string text = fmt::format(
      "user {}, item {} and {}", table.NameOf(columns_.user), table.NameOf(columns_.item),
      columns_.label ? "label " + table.NameOf(*columns_.label) : "no label");
  const bool dated = latest_ratings_ || times_;
  if (dated) text += ", with times from " + table.NameOf(columns_.time[0]);
  if (dated && columns_.time.size() > 1) text += " and " + table.NameOf(columns_.time[1]);
  if (event_column_)
    text += fmt::format(", {} event types from {}", dated ? "and" : "with",
                        table.NameOf(*event_column_));
  return text;
}

void RowReader::NoteRefusedTime() {
  if (!columns_.no_time) return;
  records_.Note(fmt::format(
      "taking no times from {} of {}, since it does not seem to date the events; --time takes it",
      records_.preview().NameOf(*columns_.no_time), name()));
}

void RowReader::KeepLatestRatings() {
  NoteRefusedTime();
  if (!columns_.time.empty()) latest_ratings_.emplace(records_, columns_.time);
}

void RowReader::UseEvents() {
  NoteRefusedTime();
  if (!columns_.time.empty()) times_.emplace(records_, columns_.time);
  event_column_ = columns_.event;
}

absl::Status RowReader::RequireLabels() {
  if (columns_.event_may_be_label && columns_.event) {
    mark_ = records_.MarkOf(*columns_.event);
    columns_.label = std::exchange(columns_.event, std::nullopt);
  }
  if (has_labels()) return absl::OkStatus();
  return InvalidArgument("{} has no label column{}; if it has one, use --columns USER,ITEM,LABEL",
                         name(), WhyNoLabel());
}

std::string RowReader::WhyNoLabel() const {
  if (!columns_.no_label) return "";
  return fmt::format(", since {} has gaps or holds something else",
                     records_.preview().NameOf(*columns_.no_label));
}

absl::Status RowReader::UseFeatures(const Fields& categories, const Fields& quantities) {
  const bool chosen = chooses_features();
  if (is_libsvm()) {
    if (!chosen) return absl::OkStatus();
    return InvalidArgument("{} is a libsvm file, which has no columns to choose", name());
  }
  ASSIGN_OR_RETURN(
      feature_columns_,
      Within(name(),
             FeatureColumns::Choose(records_, columns_, chosen ? options().categories : categories,
                                    chosen ? options().quantities : quantities)));
  return absl::OkStatus();
}

// An error stops the file, unless it is a bad row that is to be skipped.
absl::Status RowReader::AddRow(FieldViews fields, Batch& batch) {
  // Beside a user and an item, the first field may be a brand called Total.
  const bool totals =
      tabular::IsTotal(fields[columns_.user]) ||
      (tabular::IsTotal(fields[0]) &&
       (columns_.item == 0 || records_.LacksId(columns_.user) || records_.LacksId(columns_.item)));
  if (totals && !options().exact_ids) {
    records_.LeaveOut(kTotals);
  } else if (records_.LacksId(columns_.user)) {
    records_.LeaveOut(kNoUser);
  } else if (records_.LacksId(columns_.item)) {
    records_.LeaveOut(kNoItem);
  } else if (const absl::StatusOr<double> time = times_ ? times_->Read(fields) : 0.0; !time.ok()) {
    // A date that may mean two days is no bad row to skip.
    if (times_->IsAmbiguous(fields)) return records_.AtRow(time.status());
    return records_.Reject(
        InvalidArgument("{}; --no-time reads no times", MessageOf(time.status())));
  } else if (const absl::Status status = AddEvent(fields, *time, batch); !status.ok()) {
    // Such as clicks below purchases that have a value, which are not to be skipped.
    const bool gap = columns_.label && tabular::IsMissing(fields[*columns_.label]);
    if (!gap) return records_.Reject(status);
    return records_.Reject(InvalidArgument("{}; --columns {},{} reads every row, with no label",
                                           MessageOf(status), columns_.user + 1,
                                           columns_.item + 1));
  }
  return absl::OkStatus();
}

absl::Status RowReader::AddEvent(FieldViews fields, double time, Batch& batch) {
  ASSIGN_OR_RETURN(const kvstore::Id user, records_.IdIn(columns_.user, "the user"));
  ASSIGN_OR_RETURN(const kvstore::Id item, records_.IdIn(columns_.item, "the item"));
  float label = 0;
  if (columns_.label) {
    ASSIGN_OR_RETURN(label, tabular::ParseFinite("the label", fields[*columns_.label], mark_));
  }
  std::string type;
  if (event_column_) {
    ASSIGN_OR_RETURN(type, EventType(fields[*event_column_]));
  }
  if (user_guess_) {
    user_guess_->Add(fields[columns_.user]);
    if (user_guess_->is_confirmed()) user_guess_.reset();
  }
  if (latest_ratings_) {
    ASSIGN_OR_RETURN(const bool replaced, latest_ratings_->IsReplaced(user, item, fields));
    if (replaced) {
      records_.LeaveOut("rated again at a later time");
      return absl::OkStatus();
    }
  }
  if (!Keeps(label)) return absl::OkStatus();
  if (feature_columns_) {
    ASSIGN_OR_RETURN(const Features features, feature_columns_->FeaturesOf(user, item, fields));
    batch.features.AddRow(features);
  }
  if (columns_.label) batch.labels.push_back(label);
  if (times_) batch.times.push_back(time);
  if (event_column_) batch.events.push_back(std::move(type));
  batch.users.Add(user);
  batch.items.Add(item);
  return absl::OkStatus();
}

absl::StatusOr<std::string> RowReader::EventType(std::string_view text) const {
  constexpr size_t kMaxTypeBytes = 64;
  if (tabular::IsMissing(text)) return "";
  if (text.size() > kMaxTypeBytes) {
    return InvalidArgument("the event's type {} is over {} bytes; --no-event reads no types",
                           Quoted(text), kMaxTypeBytes);
  }
  ASSIGN_OR_RETURN(const kvstore::Id type,
                   Within("the event's type", ParseId(text, options().exact_ids)));
  return type.ToString();
}

absl::Status RowReader::AddLibsvmRow(std::string_view line, Batch& batch) {
  ASSIGN_OR_RETURN(const LibsvmRow row, ParseLibsvm(line));
  if (!Keeps(row.label)) return absl::OkStatus();
  batch.labels.push_back(row.label);
  batch.features.AddRow(row.features);
  return absl::OkStatus();
}

bool RowReader::Keeps(float label) {
  if (label >= options().min_label.value_or(label)) return true;
  records_.LeaveOut("below --min-label");
  return false;
}

absl::Status RowReader::Fill(Batch& batch, size_t most) {
  // However many features its rows have, a batch has to fit a message and the widest fm.
  constexpr size_t kMaxFeatures = 20'000;
  while (batch.size() < most && batch.features.ids.size() < kMaxFeatures) {
    ASSIGN_OR_RETURN(const bool more, records_.Next(/*holding_rows=*/batch.size() > 0));
    if (!more) break;
    const size_t rows = batch.size();
    const size_t bad_rows = records_.bad_rows();
    if (!is_libsvm()) {
      RETURN_IF_ERROR(AddRow(records_.fields(), batch));
    } else if (const absl::Status status = AddLibsvmRow(records_.fields()[0], batch);
               !status.ok()) {
      RETURN_IF_ERROR(records_.Reject(status));
    }
    if (on_row_ && records_.bad_rows() == bad_rows) RETURN_IF_ERROR(on_row_(batch.size() > rows));
  }
  return absl::OkStatus();
}

absl::Status RowReader::RequireColumnsInUse() const {
  std::vector<size_t> columns = times_ || latest_ratings_ ? columns_.time : std::vector<size_t>();
  if (columns_.label) columns.push_back(*columns_.label);
  if (event_column_) columns.push_back(*event_column_);
  for (const size_t column : columns) RETURN_IF_ERROR(records_.Require(column));
  return absl::OkStatus();
}

absl::StatusOr<Batch> RowReader::Next(size_t most) {
  if (!any_rows_) RETURN_IF_ERROR(RequireColumnsInUse());
  Batch batch;
  if (fault_.ok()) fault_ = Fill(batch, most);
  const bool at_end = batch.size() == 0;
  any_rows_ = any_rows_ || !at_end;
  if (at_end) RETURN_IF_ERROR(fault_);
  if (!any_rows_) return records_.NoRows();
  if (at_end && user_guess_) RETURN_IF_ERROR(Within(name(), WithAdvice(user_guess_->Check())));
  // A file that is about to be refused gets only its error.
  if (fault_.ok() && (at_end || !user_guess_)) records_.Mention(at_end);
  return batch;
}

absl::Status RowReader::ForEachBatch(size_t most,
                                     const std::function<absl::Status(const Batch&)>& visit) {
  while (true) {
    ASSIGN_OR_RETURN(const Batch batch, Next(most));
    if (batch.size() == 0) return absl::OkStatus();
    RETURN_IF_ERROR(visit(batch));
  }
}

}  // namespace factord::cli
