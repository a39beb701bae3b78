#include "cli/client/client.h"
#include "cli/client/rows.h"
#include "cli/commands/commands.h"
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

// A file that can be read twice is checked whole first, so a bad row changes nothing.
absl::Status CheckIfRegular(const ReadOptions& file, const v1::ModelSpec& spec, size_t batch_size) {
  if (!CanReadTwice(file.path)) return absl::OkStatus();
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(file));
  RETURN_IF_ERROR(ReadForLearning(spec, reader));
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

}  // namespace

absl::Status Train(const Target& target, const ReadOptions& file, size_t batch_size) {
  ReadOptions live = file;
  live.live = true;
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(live));
  const Client client(target);
  ASSIGN_OR_RETURN(const v1::Model model, GetModel(client, target.model));
  RETURN_IF_ERROR(ReadForLearning(model.spec(), reader));
  RETURN_IF_ERROR(CheckIfRegular(file, model.spec(), batch_size));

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

}  // namespace factord::cli
