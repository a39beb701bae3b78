#include <chrono>
#include <csignal>
#include <thread>

#include "cli/client/client.h"
#include "cli/client/rows.h"
#include "cli/commands/commands.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

constexpr size_t kChunkRows = 32768;

volatile std::sig_atomic_t interrupted = 0;

// A second Ctrl-C ends the program.
void OnInterrupt(int signal) {
  interrupted = 1;
  std::signal(signal, SIG_DFL);
}

bool RanksOrRates(v1::Kind kind) { return kind == v1::KIND_MF || kind == v1::KIND_NEURAL_MF; }

// The spec, as far as it decides how the file is read. A libsvm file makes a new model an fm,
// and the model keeps the choice of columns.
absl::StatusOr<v1::ModelSpec> SettleSpec(const Client& client, const RowReader& reader,
                                         const ReadOptions& file, v1::FitHeader& header) {
  const absl::StatusOr<v1::Model> model = GetModel(client, header.model());
  if (!absl::IsNotFound(model.status())) RETURN_IF_ERROR(model.status());
  const v1::ModelSpec present = model.value_or(v1::Model()).spec();
  v1::ModelSpec& patch = *header.mutable_spec();
  if (reader.is_libsvm() && !patch.has_kind() && !present.has_graph() &&
      present.kind() == v1::KIND_UNSPECIFIED) {
    patch.set_kind(v1::KIND_FM);
  }
  if (reader.chooses_features()) {
    v1::FeatureColumns& columns = *patch.mutable_feature_columns();
    columns.mutable_categories()->Assign(file.categories.begin(), file.categories.end());
    columns.mutable_quantities()->Assign(file.quantities.begin(), file.quantities.end());
  }
  if (patch.has_graph()) return patch;
  v1::ModelSpec settled;
  if (patch.has_kind()) settled.set_kind(patch.kind());
  if (!patch.has_kind() || patch.kind() == present.kind()) settled = present;
  // Between mf and neural_mf the task stays.
  if (RanksOrRates(patch.kind()) && RanksOrRates(present.kind())) settled.set_task(present.task());
  if (patch.has_task()) settled.set_task(patch.task());
  return settled;
}

// `taken` gets the file's columns.
absl::StatusOr<v1::Job> Upload(const Client& client, v1::FitHeader& header, const ReadOptions& file,
                               std::string& taken) {
  std::optional<RowReader> reader;
  if (!file.path.empty()) {
    ASSIGN_OR_RETURN(reader, RowReader::Open(file));
    ASSIGN_OR_RETURN(const v1::ModelSpec spec, SettleSpec(client, *reader, file, header));
    RETURN_IF_ERROR(ReadForLearning(spec, *reader));
    taken = reader->DescribeColumns();
    if (const std::string columns = reader->DescribeFeatures(); !columns.empty()) {
      fmt::print(stderr, "factord: taking {}; --categories and --quantities choose otherwise\n",
                 columns);
    }
  }
  v1::FitRequest request;
  *request.mutable_header() = header;
  v1::FitResponse response;
  RETURN_IF_ERROR(client.Upload(request, response, [&]() -> absl::StatusOr<bool> {
    if (!reader) return false;
    ASSIGN_OR_RETURN(const Batch batch, reader->Next(kChunkRows));
    FillRows(batch, *request.mutable_chunk());
    return batch.size() > 0;
  }));
  return response.job();
}

struct HeldOut {
  const char* name;
  double value;
  double baseline;
  const char* baseline_name = "mean baseline";
};

HeldOut HeldOutOf(const v1::Validation& validation) {
  if (validation.has_ndcg())
    return {"held-out nDCG@10", validation.ndcg(), validation.baseline_ndcg(),
            "popularity baseline"};
  if (!validation.has_log_loss())
    return {"held-out RMSE", validation.rmse(), validation.baseline_rmse()};
  return {"held-out log loss", validation.log_loss(), validation.baseline_log_loss()};
}

std::string Activity(const v1::Job& job) {
  const v1::FitProgress& progress = job.progress();
  if (job.state() == v1::JOB_STATE_QUEUED) return "waiting for its turn";
  if (progress.epochs() > 0)
    return fmt::format("training on all rows, to epoch {}", progress.epochs());
  if (!progress.has_validation()) return "starting";
  const HeldOut error = HeldOutOf(progress.validation());
  return fmt::format("choosing the {}; {} {:.4f}", progress.has_als() ? "settings" : "epochs",
                     error.name, error.value);
}

// Shows the job's progress until it has ended. Ctrl-C cancels it.
absl::StatusOr<v1::Job> Follow(const Client& client, v1::Job job) {
  std::signal(SIGINT, OnInterrupt);
  ProgressBar bar;
  while (job.state() == v1::JOB_STATE_QUEUED || job.state() == v1::JOB_STATE_RUNNING) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (interrupted != 0) {
      v1::CancelJobRequest cancel;
      cancel.set_id(job.id());
      RETURN_IF_ERROR(client.Call<v1::CancelJobResponse>(cancel).status());
    }
    v1::GetJobRequest request;
    request.set_id(job.id());
    const auto response = client.Call<v1::GetJobResponse>(request);
    if (absl::IsNotFound(response.status())) {
      return Aborted(
          "the server restarted during the fit; `factord models` shows whether it ended");
    }
    RETURN_IF_ERROR(response.status());
    job = response->job();
    if (job.state() == v1::JOB_STATE_FAILED) return Aborted("{}", Printable(job.error()));
    if (job.state() == v1::JOB_STATE_CANCELLED) return Cancelled("the fit was cancelled");
    bar.Show(job.progress().fraction(), Activity(job));
  }
  return job;
}

void PrintSummary(const v1::Job& job, const std::string& taken) {
  const v1::FitProgress& progress = job.progress();
  const std::string ids = progress.users() == 0
                              ? fmt::format("with {} features", Grouped(progress.features()))
                              : fmt::format("from {} users and {} items", Grouped(progress.users()),
                                            Grouped(progress.items()));
  TextTable table = {{"model", fmt::format("{}, version {}", job.model(), job.version())},
                     {progress.users() == 0 ? "rows" : "pairs",
                      fmt::format("{}, {}", Grouped(progress.rows()), ids)},
                     {"epochs", std::to_string(progress.epochs())}};
  if (!taken.empty()) table.insert(table.begin() + 1, {"columns", taken});
  if (progress.zero_rows() > 0)
    table.push_back({"left out", Counted(progress.zero_rows(), "row") + " with the label 0"});
  if (progress.cancelled_pairs() > 0) {
    table.push_back({"left out", Counted(progress.cancelled_pairs(), "pair") +
                                     " whose labels sum to 0 or less"});
  }
  if (progress.clamped_labels() > 0) table.push_back(OutliersLine(progress.clamped_labels()));
  if (progress.has_als()) {
    const std::string choice =
        progress.trials() > 0 ? fmt::format("; the best of {} tried", progress.trials()) : "";
    table.push_back({"settings", SettingsOf(progress.als()) + choice});
  }
  if (progress.has_validation()) {
    const v1::Validation& validation = progress.validation();
    const HeldOut error = HeldOutOf(validation);
    table.push_back(
        {error.name, fmt::format("{:.4f}, on {} rows", error.value, Grouped(validation.rows()))});
    table.push_back({error.baseline_name, fmt::format("{:.4f}", error.baseline)});
  } else {
    table.push_back({"held-out error", "none: the rows are few, or --epochs is set (0 unsets it)"});
  }
  PrintTable(table);
}

}  // namespace

absl::Status Fit(const Target& target, const ReadOptions& file, const SpecOptions& spec,
                 const FitOptions& options) {
  v1::FitHeader header;
  header.set_model(target.model);
  ASSIGN_OR_RETURN(*header.mutable_spec(), ReadSpec(spec.path, spec.flags));
  header.set_replace(options.replace);
  header.set_force(options.force);
  header.set_request_id(NewRequestId());

  const Client client(target);
  v1::Job started;
  std::string taken;
  RETURN_IF_ERROR(client.Retry(file.path.empty() || CanReadTwice(file.path), [&] {
    ASSIGN_OR_RETURN(started, Upload(client, header, file, taken));
    return absl::OkStatus();
  }));
  if (!taken.empty() && (target.json || options.detach))
    fmt::print(stderr, "factord: took {}\n", taken);
  if (options.detach) {
    if (target.json) return PrintJson(started);
    fmt::print("job {} is fitting {}\n", started.id(), started.model());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const v1::Job job, Follow(client, started));
  if (target.json) return PrintJson(job);
  PrintSummary(job, taken);
  return absl::OkStatus();
}

}  // namespace factord::cli
