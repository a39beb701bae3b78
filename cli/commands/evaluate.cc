#include <fmt/format.h>

#include <optional>

#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/evaluate_report.h"
#include "cli/commands/file_flags.h"
#include "cli/io/files.h"
#include "cli/read/table_reader.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

constexpr size_t kBatchRows = 8192;

struct EvaluateOptions {
  ReadOptions file;
  std::vector<std::string> others;  // Further models.
  bool include_seen = false;
  bool replay = false;
};

absl::Status UploadRows(const Client& client, const Target& target, const EvaluateOptions& options,
                        v1::EvaluateResponse& result) {
  ASSIGN_OR_RETURN(const v1::Model model, GetModel(client, target.model));
  v1::EvaluateRequest request;
  request.mutable_header()->set_model(model.name());
  request.mutable_header()->set_include_seen(options.include_seen);
  request.mutable_header()->set_replay(options.replay);
  request.mutable_header()->mutable_others()->Assign(options.others.begin(), options.others.end());
  if (model.row_form().takes_columns()) {
    ASSIGN_OR_RETURN(TableReader table, TableReader::Open(options.file, model.spec().schema(),
                                                          TableReader::Purpose::kLearn));
    return client.Upload(request, result, [&]() -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(const size_t rows,
                       table.Next(kTableRows, *request.mutable_chunk()->mutable_inputs()));
      return rows > 0;
    });
  }
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(options.file));
  v1::RowForm form = model.row_form();
  if (options.replay) form.set_uses_events(true);  // The times order the replay of any model.
  for (const std::string& name : options.others) {
    ASSIGN_OR_RETURN(const v1::Model other, GetModel(client, name));
    if (other.row_form().uses_events()) form.set_uses_events(true);
  }
  RETURN_IF_ERROR(ReadFor(model.spec(), form, reader));
  return client.Upload(request, result, [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Batch batch, reader.Next(kBatchRows));
    FillRows(batch, *request.mutable_chunk());
    return batch.size() > 0;
  });
}

// Of the arguments MODEL... FILE..., moves the models from the paths. A name that is both is the
// model's, unless it comes last.
void TakeOtherModels(const Client& client, EvaluateOptions& options) {
  std::vector<std::string>& paths = options.file.paths;
  while (paths.size() > 1 && (!CanReadTwice(paths[0]) || GetModel(client, paths[0]).ok())) {
    options.others.push_back(paths[0]);
    paths.erase(paths.begin());
  }
}

absl::Status Evaluate(const Target& target, EvaluateOptions options) {
  const Client client(target);
  TakeOtherModels(client, options);
  v1::EvaluateResponse result;
  RETURN_IF_ERROR(client.Retry(options.file.can_read_twice(),
                               [&] { return UploadRows(client, target, options, result); }));
  if (target.json) {
    PrintEvaluationAsJson(result);
  } else {
    PrintEvaluation(target.model, options.replay, result);
  }
  return absl::OkStatus();
}

}  // namespace

void AddEvaluate(Command& program) {
  Command& command = program.AddSubcommand(
      "evaluate", "Measure one or more models on a file, beside a naive baseline");
  const Target& target = AddModelFlags(command);
  auto& options = command.NewOptions<EvaluateOptions>();
  CLI::App& app = command.app();
  AddRowFile(app, options.file)
      .required()
      ->description("Files or folders of rows. To compare models, name the others before them");
  app.add_flag("--include-seen", options.include_seen,
               "Measure with repeats: list and count seen items");
  app.add_flag("--replay", options.replay,
               "Go through the rows in order of time, and have a copy of the model learn each");
  command.OnRun([&] { return Evaluate(target, options); });
}

}  // namespace factord::cli
