#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

struct Totals {
  size_t rows = 0;
  size_t steps = 0;
  size_t clamped_labels = 0;
  double loss_sum = 0;
  uint64_t version = 0;
};

// Checks every row of a file that can be read twice, so that a bad row changes nothing.
absl::Status ValidateFile(const ReadOptions& file, const v1::Model& model, size_t batch_size) {
  if (!CanReadTwice(file.path)) return absl::OkStatus();
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(file));
  RETURN_IF_ERROR(ReadForLearning(model.spec(), model.row_form(), reader));
  return reader.ForEachBatch(batch_size, [](const Batch& /*batch*/) { return absl::OkStatus(); });
}

absl::Status Send(const Client& client, const std::string& model, const Batch& batch,
                  Totals& totals) {
  v1::TrainRequest request;
  request.set_model(model);
  FillRows(batch, request);
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::TrainResponse>(request));
  totals.rows += batch.size();
  ++totals.steps;
  totals.clamped_labels += response.clamped_labels();
  totals.loss_sum += response.loss() * static_cast<double>(batch.size());
  totals.version = response.version();
  return absl::OkStatus();
}

absl::Status Train(const Target& target, const ReadOptions& file, size_t batch_size) {
  ReadOptions live = file;
  live.live = true;
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(live));
  const Client client(target);
  ASSIGN_OR_RETURN(const v1::Model model, GetModel(client, target.model));
  RETURN_IF_ERROR(ReadForLearning(model.spec(), model.row_form(), reader));
  RETURN_IF_ERROR(ValidateFile(file, model, batch_size));

  Totals totals;
  absl::Status status = reader.ForEachBatch(
      batch_size, [&](const Batch& batch) { return Send(client, target.model, batch, totals); });
  if (!status.ok()) {
    if (totals.rows == 0) return status;
    return Within(fmt::format("stopped after {} rows were learned", Grouped(totals.rows)), status);
  }

  const double loss = totals.loss_sum / static_cast<double>(totals.rows);
  if (target.json) {
    PrintJsonObject({{"rows", std::to_string(totals.rows)},
                     {"steps", std::to_string(totals.steps)},
                     {"loss", fmt::format("{}", loss)},
                     {"version", fmt::format("\"{}\"", totals.version)}});
  } else {
    TextTable table = {{"model", fmt::format("{}, version {}", target.model, totals.version)},
                       {"rows", Grouped(totals.rows)},
                       {"steps", Grouped(totals.steps)},
                       {"loss", fmt::format("{:.4f}", loss)}};
    if (totals.clamped_labels > 0) table.push_back(OutliersLine(totals.clamped_labels));
    PrintTable(table);
  }
  return absl::OkStatus();
}

}  // namespace

void AddTrain(Command& program) {
  Command& command = program.AddSubcommand("train", "Send a file's rows as live events");
  const Target& target = AddModelFlags(command);
  auto& file = command.NewOptions<ReadOptions>();
  auto& batch_size = command.NewOptions<size_t>(256);
  AddRowFile(command.app(), file).required();
  command.app()
      .add_option("--batch-size", batch_size, "The most rows in one step")
      ->check(CLI::Range(1, 65536))
      ->capture_default_str();
  command.OnRun([&] { return Train(target, file, batch_size); });
}

}  // namespace factord::cli
