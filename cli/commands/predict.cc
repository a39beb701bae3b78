#include <algorithm>
#include <cstdio>

#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/command.h"
#include "cli/commands/file_flags.h"
#include "cli/commands/table_output.h"
#include "cli/io/files.h"
#include "cli/read/parts.h"
#include "cli/read/table_reader.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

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
    const bool is_libsvm = facts.format == FileFormat::kLibsvm;
    for (const std::string& name : is_libsvm ? Fields{"row"} : facts.preview.Names()) {
      const size_t place = columns_.size();
      columns_.push_back({name == "score" ? "score_in_file" : name,
                          place < facts.types.size() ? facts.types[place] : nullptr});
    }
  }

  // A row that is not `sent` gets an empty score.
  void Add(const RecordReader& records, bool sent) {
    const FieldViews fields = records.fields().first(columns_.size());
    const std::span<const Original> originals =
        records.originals().first(std::min(records.originals().size(), fields.size()));
    rows_.push_back({{fields.begin(), fields.end()}, {originals.begin(), originals.end()}, sent});
  }

  // Scores the rows that were sent, which the request has, and writes all.
  absl::Status Flush(const v1::ScoreRequest& request) {
    const auto sent = std::ranges::count(rows_, true, &Held::sent);
    v1::ScoreResponse response;
    if (sent > 0) RETURN_IF_ERROR(client_.Call(request, response));
    // The scores of a graph that gives several for a row share the field.
    const int width = sent == 0 ? 0 : response.scores_size() / static_cast<int>(sent);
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
    if (scores_in_a_row == 1) columns.back().plain = ParquetColumn::Plain::kFloat32;
    ASSIGN_OR_RETURN(writer_, options_.output.OpenWriter(file_, columns, options_.file.exact_ids));
    return absl::OkStatus();
  }

  const Client& client_;
  const PredictOptions& options_;
  std::FILE* const file_;
  std::vector<ParquetColumn> columns_;  // Those of the input.
  std::vector<Held> rows_;
  std::unique_ptr<RowWriter> writer_;
};

absl::Status PredictTable(const v1::Model& model, const ReadOptions& file,
                          v1::ScoreRequest& request, ScoredRows& rows) {
  ASSIGN_OR_RETURN(TableReader reader,
                   TableReader::Open(file, model.spec().schema(), TableReader::Purpose::kScore));
  rows.SetColumns(reader.records().facts());
  const auto add = [&] { rows.Add(reader.records(), /*sent=*/true); };
  while (true) {
    ASSIGN_OR_RETURN(const size_t count, reader.Next(kTableRows, *request.mutable_inputs(), add));
    if (count == 0) return absl::OkStatus();
    RETURN_IF_ERROR(rows.Flush(request));
  }
}

absl::Status PredictPairs(const v1::Model& model, const ReadOptions& file,
                          v1::ScoreRequest& request, ScoredRows& rows) {
  constexpr size_t kRows = 4096;
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(file));
  v1::RowForm form = model.row_form();
  form.set_needs_labels(false);
  form.set_uses_events(false);
  RETURN_IF_ERROR(ReadFor(model.spec(), form, reader));
  rows.SetColumns(reader.records().facts());
  reader.ReadToScore([&](bool sent) { rows.Add(reader.records(), sent); });
  RETURN_IF_ERROR(reader.ForEachBatch(kRows, [&](const Batch& batch) {
    FillInputs(batch, request);
    return rows.Flush(request);
  }));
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
