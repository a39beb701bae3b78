#include <algorithm>
#include <cstdio>

#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/command.h"
#include "cli/commands/file_flags.h"
#include "cli/commands/table_output.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "cli/read/parts.h"
#include "cli/read/table_reader.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

constexpr size_t kRowsToScore = 4096;

struct PredictOptions {
  ReadOptions file;
  TableOutput output;
  uint64_t min_version = 0;
};

// Holds a batch's rows until their scores come, and writes both.
class ScoredRows {
 public:
  ScoredRows(const Client& client, const PredictOptions& options, std::FILE* file)
      : client_(client), options_(options), file_(file) {}

  // A column that is called "score" already is renamed, so that the last one is the model's.
  void SetColumns(const FileFacts& facts) {
    const Fields names =
        facts.format == FileFormat::kLibsvm ? Fields{"row"} : facts.preview.Names();
    std::string old_score = "score_in_file";
    for (int n = 2; std::ranges::count(names, old_score) > 0; ++n)
      old_score = fmt::format("score_in_file_{}", n);
    for (size_t i = 0; i < names.size(); ++i) {
      columns_.push_back({names[i] == "score" ? old_score : names[i],
                          i < facts.types.size() ? facts.types[i] : nullptr});
    }
  }

  // A row that is not `sent` gets an empty score.
  void Add(const RecordReader& records, bool sent) {
    const FieldViews fields = records.fields().first(columns_.size());
    const std::span<const Original> originals =
        records.originals().first(std::min(records.originals().size(), fields.size()));
    rows_.push_back({{fields.begin(), fields.end()}, {originals.begin(), originals.end()}, sent});
    sent_ += sent ? 1 : 0;
  }

  // Writes a long run of rows that wait for no score.
  absl::Status FlushUnsent() {
    return sent_ == 0 && rows_.size() >= kRowsToScore ? Flush({}) : absl::OkStatus();
  }

  // Scores the rows that were sent, which the request has, and writes all.
  absl::Status Flush(const v1::ScoreRequest& request) {
    const int sent = std::exchange(sent_, 0);
    v1::ScoreResponse response;
    if (sent > 0) RETURN_IF_ERROR(client_.Call(request, response));
    // The scores of a graph that gives several for a row share the field.
    const int width = sent == 0 ? 0 : response.scores_size() / sent;
    if (writer_ == nullptr) RETURN_IF_ERROR(OpenWriter(width));
    int next = 0;
    for (const Held& row : std::exchange(rows_, {})) {
      std::string scores;
      for (int i = 0; row.sent && i < width; ++i)
        scores += fmt::format("{}{}", i == 0 ? "" : "|", response.scores(next++));
      std::vector<std::string_view> fields(row.fields.begin(), row.fields.end());
      for (size_t i = 0; i < row.originals.size(); ++i) {
        if (!row.originals[i].json.empty()) fields[i] = row.originals[i].json;
      }
      fields.emplace_back(scores);
      RETURN_IF_ERROR(writer_->Add(fields, row.originals));
    }
    return writer_->Flush();
  }

  // Call Flush first.
  absl::Status Close() { return writer_->Close(); }

 private:
  struct Held {
    Fields fields;
    std::vector<Original> originals;
    bool sent = false;
  };

  absl::Status OpenWriter(int scores_in_a_row) {
    std::vector<ParquetColumn> columns = columns_;
    columns.push_back({"score"});
    if (scores_in_a_row <= 1) columns.back().holds = ParquetColumn::Holds::kFloat32;
    ASSIGN_OR_RETURN(writer_, options_.output.OpenWriter(file_, columns, options_.file.exact_ids));
    return absl::OkStatus();
  }

  const Client& client_;
  const PredictOptions& options_;
  std::FILE* const file_;
  std::vector<ParquetColumn> columns_;  // Those of the input.
  std::vector<Held> rows_;
  int sent_ = 0;  // Of those.
  std::unique_ptr<RowWriter> writer_;
};

// The output's columns are fixed before all the keys of JSON Lines are known.
void MentionLateKeys(const RecordReader& records) {
  const Fields& keys = records.header();
  const size_t known = records.preview().width;
  if (keys.size() <= known || !records.options().notify) return;
  records.options().notify(fmt::format("the output lacks {}, which the first {} lines do not have",
                                       QuotedList(Fields(keys.begin() + known, keys.end())),
                                       kPreviewRows));
}

absl::Status PredictTable(const v1::Model& model, const ReadOptions& file,
                          v1::ScoreRequest& request, ScoredRows& rows) {
  ASSIGN_OR_RETURN(TableReader reader,
                   TableReader::Open(file, model.spec().schema(), TableReader::Purpose::kScore));
  rows.SetColumns(reader.records().facts());
  const auto add = [&] { rows.Add(reader.records(), /*sent=*/true); };
  while (true) {
    ASSIGN_OR_RETURN(const size_t count, reader.Next(kTableRows, *request.mutable_inputs(), add));
    if (count == 0) break;
    RETURN_IF_ERROR(rows.Flush(request));
  }
  MentionLateKeys(reader.records());
  return absl::OkStatus();
}

absl::Status PredictPairs(const v1::Model& model, const ReadOptions& file,
                          v1::ScoreRequest& request, ScoredRows& rows) {
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(file));
  v1::RowForm form = model.row_form();
  form.set_needs_labels(false);
  form.set_uses_events(false);
  RETURN_IF_ERROR(ReadFor(model.spec(), form, reader));
  rows.SetColumns(reader.records().facts());
  reader.ReadToScore([&](bool sent) {
    rows.Add(reader.records(), sent);
    return rows.FlushUnsent();
  });
  RETURN_IF_ERROR(reader.ForEachBatch(kRowsToScore, [&](const Batch& batch) {
    FillInputs(batch, request);
    return rows.Flush(request);
  }));
  MentionLateKeys(reader.records());
  return rows.Flush(request);
}

absl::Status Predict(const Target& target, const PredictOptions& options) {
  if (target.json) return InvalidArgument("predict writes CSV or Parquet; leave out --json");
  if (options.output.Format() == "jsonl")
    return InvalidArgument("predict writes CSV or Parquet; give --output another ending");
  if (options.output.path != "-" && WouldBePart(options.output.path, options.file.paths))
    return InvalidArgument("--output lies in a folder that is read, and would become a part of it");
  const Client client(target);
  ASSIGN_OR_RETURN(const v1::Model model, GetModel(client, target.model));
  v1::ScoreRequest request;
  request.set_model(model.name());  // An alias may move meanwhile.
  request.set_min_version(options.min_version);
  const auto predict = model.row_form().takes_columns() ? PredictTable : PredictPairs;
  return WriteAtomically(options.output.path, [&](std::FILE* file) {
    ScoredRows rows(client, options, file);
    RETURN_IF_ERROR(predict(model, options.file, request, rows));
    return rows.Close();
  });
}

}  // namespace

void AddPredict(Command& program) {
  Command& command =
      program.AddSubcommand("predict", "Write a file's rows again, each with its score");
  const Target& target = AddModelFlags(command);
  auto& options = command.NewOptions<PredictOptions>();
  options.file.live = true;
  options.file.keeps_originals = true;
  AddRowFile(command.app(), options.file).required();
  options.output.AddFlags(command.app(), {"csv", "parquet"});
  AddMinVersion(command.app(), options.min_version);
  command.OnRun([&] { return Predict(target, options); });
}

}  // namespace factord::cli
