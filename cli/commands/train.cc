#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/io/output.h"
#include "cli/read/table_reader.h"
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

// The server dates an undated event by its own clock, which is later than a file's times.
double TimeOfArrival(double time) { return std::isinf(time) ? -time : time; }

// Checks every row of a file that can be read twice, so that a bad row changes nothing. Returns
// whether the rows need sorting by time.
absl::StatusOr<bool> ValidateFile(const ReadOptions& file, const v1::Model& model) {
  if (!file.can_read_twice()) return false;
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(file));
  RETURN_IF_ERROR(ReadForLearning(model.spec(), model.row_form(), reader));
  bool unsorted = false;
  double last = std::numeric_limits<double>::lowest();
  RETURN_IF_ERROR(reader.ForEachBatch(4096, [&](const Batch& batch) {
    for (const double time : batch.times) {
      unsorted = unsorted || TimeOfArrival(time) < last;
      last = TimeOfArrival(time);
    }
    return absl::OkStatus();
  }));
  return unsorted;
}

// Visits the reader's rows in order of time, in batches of up to `most`. To bound the memory, it
// sorts a long file in parts.
absl::Status ForEachBatchByTime(RowReader& reader, size_t most,
                                const std::function<absl::Status(const Batch&)>& visit) {
  constexpr size_t kSortedRows = 10'000'000;
  return reader.ForEachBatch(kSortedRows, [&](const Batch& part) {
    std::vector<size_t> order(part.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t row) { return TimeOfArrival(part.times[row]); });
    for (size_t first = 0; first < order.size(); first += most) {
      const size_t count = std::min(most, order.size() - first);
      RETURN_IF_ERROR(visit(part.Select(std::span(order).subspan(first, count))));
    }
    return absl::OkStatus();
  });
}

absl::Status Send(const Client& client, const v1::TrainRequest& request, size_t rows,
                  Totals& totals) {
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::TrainResponse>(request));
  totals.rows += rows;
  ++totals.steps;
  totals.clamped_labels += response.clamped_labels();
  totals.loss_sum += response.loss() * static_cast<double>(rows);
  totals.version = response.version();
  return absl::OkStatus();
}

ReadOptions Live(ReadOptions file) {
  file.live = true;
  return file;
}

absl::Status TrainOnEvents(const Client& client, const v1::Model& model, v1::TrainRequest request,
                           const ReadOptions& file, size_t batch_size, Totals& totals) {
  ASSIGN_OR_RETURN(RowReader reader, RowReader::Open(Live(file)));
  RETURN_IF_ERROR(ReadForLearning(model.spec(), model.row_form(), reader));
  ASSIGN_OR_RETURN(const bool unsorted, ValidateFile(file, model));
  const auto send = [&](const Batch& batch) {
    FillRows(batch, request);
    return Send(client, request, batch.size(), totals);
  };
  return unsorted ? ForEachBatchByTime(reader, batch_size, send)
                  : reader.ForEachBatch(batch_size, send);
}

// A file that can be read twice goes through dry runs first, so that a bad row changes nothing.
absl::Status TrainOnTable(const Client& client, const v1::Model& model, v1::TrainRequest request,
                          const ReadOptions& file, size_t batch_size, Totals& totals) {
  Totals tried;
  for (const bool dry_run : {true, false}) {
    if (dry_run && !file.can_read_twice()) continue;
    ASSIGN_OR_RETURN(TableReader reader,
                     TableReader::Open(dry_run ? file : Live(file), model.spec().schema(),
                                       TableReader::Purpose::kLearn));
    request.set_dry_run(dry_run);
    while (true) {
      ASSIGN_OR_RETURN(const size_t rows, reader.Next(batch_size, *request.mutable_inputs()));
      if (rows == 0) break;
      RETURN_IF_ERROR(Send(client, request, rows, dry_run ? tried : totals));
    }
  }
  return absl::OkStatus();
}

absl::Status Train(const Target& target, const ReadOptions& file, size_t batch_size) {
  const Client client(target);
  ASSIGN_OR_RETURN(const v1::Model model, GetModel(client, target.model));
  v1::TrainRequest request;
  request.set_model(target.model);
  Totals totals;
  const auto train = model.row_form().takes_columns() ? TrainOnTable : TrainOnEvents;
  absl::Status status = train(client, model, std::move(request), file, batch_size, totals);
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
