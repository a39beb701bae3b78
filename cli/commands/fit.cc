#include <chrono>
#include <csignal>
#include <thread>

#include "cli/client/details.h"
#include "cli/client/rows.h"
#include "cli/commands/client_flags.h"
#include "cli/commands/file_flags.h"
#include "cli/commands/fit_report.h"
#include "cli/commands/spec_flags.h"
#include "cli/io/output.h"
#include "cli/read/table_reader.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

constexpr size_t kChunkRows = 32768;

struct FitOptions {
  ReadOptions file;  // With no path, the model is refitted from its history.
  SpecOptions spec;
  std::vector<std::string> items;  // Files of details.
  std::string items_from;          // A model.
  bool replace = false;
  bool force = false;
  bool detach = false;
  bool wait_for_towers = false;
};

volatile std::sig_atomic_t interrupted = 0;

// A second Ctrl-C ends the program.
void OnInterrupt(int signal) {
  interrupted = 1;
  std::signal(signal, SIG_DFL);
}

// Asks the server what rows the fitted model will take, and has `reader` give those. Adds to the
// header's spec what the file decides: the kind for a libsvm file, and the columns of features.
absl::Status PrepareReader(const Client& client, const ReadOptions& file, RowReader& reader,
                           v1::FitHeader& header) {
  v1::PlanModelRequest request;
  request.set_model(header.model());
  *request.mutable_spec() = header.spec();
  request.set_features(reader.is_libsvm());
  ASSIGN_OR_RETURN(const auto plan, client.Call<v1::PlanModelResponse>(request));
  // A new graph does not take the old one's columns.
  const v1::ModelSpec& spec = header.spec().has_graph() ? header.spec() : plan.spec();
  RETURN_IF_ERROR(ReadForLearning(spec, plan.row_form(), reader));

  v1::ModelSpec& patch = *header.mutable_spec();
  if (reader.is_libsvm() && plan.spec().kind() != v1::KIND_UNSPECIFIED) {
    patch.set_kind(plan.spec().kind());
  }
  if (reader.chooses_features()) {
    v1::FeatureColumns& columns = *patch.mutable_feature_columns();
    columns.mutable_categories()->Assign(file.categories.begin(), file.categories.end());
    columns.mutable_quantities()->Assign(file.quantities.begin(), file.quantities.end());
  }
  return absl::OkStatus();
}

// A Fit's header and its items' details.
struct FitStream {
  // Sends the header, each chunk that `fill` makes until it returns false, and then the details.
  absl::StatusOr<v1::Job> Send(
      const Client& client, const std::function<absl::StatusOr<bool>(v1::FitChunk&)>& fill) const {
    v1::FitRequest request;
    *request.mutable_header() = header;
    v1::FitResponse response;
    bool has_rows = true;
    auto part = details.begin();
    RETURN_IF_ERROR(client.Upload(request, response, [&]() -> absl::StatusOr<bool> {
      v1::FitChunk& chunk = *request.mutable_chunk();
      if (has_rows) {
        ASSIGN_OR_RETURN(has_rows, fill(chunk));
      }
      if (has_rows || part == details.end()) return has_rows;
      chunk.Clear();
      *chunk.mutable_details() = *part++;
      return true;
    }));
    return response.job();
  }

  v1::FitHeader header;
  std::span<const ItemList> details;
};

absl::StatusOr<v1::Job> StartTableFit(const Client& client, FitStream stream,
                                      const ReadOptions& file, const v1::Schema& planned) {
  ASSIGN_OR_RETURN(TableReader reader,
                   TableReader::Open(file, planned, TableReader::Purpose::kFit));
  if (reader.asked().ByteSizeLong() > 0)
    stream.header.mutable_spec()->mutable_schema()->MergeFrom(reader.asked());
  return stream.Send(client, [&](v1::FitChunk& chunk) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const size_t rows, reader.Next(kChunkRows, *chunk.mutable_inputs()));
    return rows > 0;
  });
}

// Returns the schema that the fitted model will begin with, if it is to take a table.
absl::StatusOr<std::optional<v1::Schema>> PlanTable(const Client& client,
                                                    const v1::FitHeader& header,
                                                    const ReadOptions& file) {
  v1::PlanModelRequest request;
  request.set_model(header.model());
  *request.mutable_spec() = header.spec();
  if (!file.label.empty()) request.mutable_spec()->mutable_schema()->set_label(file.label);
  const auto plan = client.Call<v1::PlanModelResponse>(request);
  // What is wrong with a file of events comes first, and its kind may depend on the file.
  if (!plan.ok() && file.label.empty() && !header.spec().has_kind()) {
    const absl::StatusOr<v1::Model> model = GetModel(client, header.model());
    if (!model.ok() || !model->row_form().takes_columns()) return std::nullopt;
  }
  RETURN_IF_ERROR(plan.status());
  return plan->row_form().takes_columns() ? std::optional(plan->spec().schema()) : std::nullopt;
}

// Sends the Fit, and sets `columns` to a description of the file's columns.
absl::StatusOr<v1::Job> StartFit(const Client& client, FitStream& stream, const ReadOptions& file,
                                 std::string& columns) {
  std::optional<RowReader> reader;
  if (!file.paths.empty()) {
    ASSIGN_OR_RETURN(const std::optional<v1::Schema> table, PlanTable(client, stream.header, file));
    if (table) return StartTableFit(client, stream, file, *table);
    ASSIGN_OR_RETURN(reader, RowReader::Open(file));
    RETURN_IF_ERROR(PrepareReader(client, file, *reader, stream.header));
    columns = reader->DescribeColumns();
    if (const std::string features = reader->DescribeFeatures(); !features.empty()) {
      fmt::print(stderr, "factord: taking {}; --categories and --quantities choose otherwise\n",
                 features);
    }
  }
  return stream.Send(client, [&](v1::FitChunk& chunk) -> absl::StatusOr<bool> {
    if (!reader) return false;
    ASSIGN_OR_RETURN(const Batch batch, reader->Next(kChunkRows));
    FillRows(batch, chunk);
    return batch.size() > 0;
  });
}

// The file of items shares only those flags that say nothing of one file's layout.
absl::StatusOr<Catalogue> ReadItems(const FitOptions& options) {
  if (options.items.empty()) return Catalogue();
  const ReadOptions& rows = options.file;
  if (options.items[0] == "-" && options.items == rows.paths)
    return InvalidArgument("FILE and --items cannot both be standard input");
  return Within("--items", ReadCatalogue({.paths = options.items,
                                          .encoding = rows.encoding,
                                          .skip_bad_rows = rows.skip_bad_rows,
                                          .exact_ids = rows.exact_ids,
                                          .notify = rows.notify}));
}

// Shows the job's progress until it has ended. Ctrl-C cancels it.
absl::StatusOr<v1::Job> WaitForJob(const Client& client, v1::Job job) {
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
    bar.Show(job.progress().fraction(), ActivityOf(job));
  }
  return job;
}

// Returns the job whose model is serving in the end. The fit stands whatever becomes of its towers.
v1::Job WaitForTowers(const Client& client, v1::Job fit) {
  if (fit.next_job().empty()) return fit;
  v1::Job queued;
  queued.set_id(fit.next_job());
  queued.set_state(v1::JOB_STATE_QUEUED);
  const absl::StatusOr<v1::Job> towers = WaitForJob(client, queued);
  if (towers.ok() && towers->notice().empty()) return *towers;
  fmt::print(stderr, "factord: the model serves without towers, as their job says: {}\n",
             towers.ok() ? towers->notice() : std::string(MessageOf(towers.status())));
  fit.clear_next_job();
  return fit;
}

absl::Status Fit(const Target& target, const FitOptions& options) {
  const ReadOptions& file = options.file;
  if (file.paths.empty() && !file.label.empty())
    return InvalidArgument("--label names a column of a file; give the file");
  ASSIGN_OR_RETURN(Catalogue catalogue, ReadItems(options));
  ASSIGN_OR_RETURN(const std::vector<ItemList> details, TakeItems(catalogue));
  FitStream stream{.details = details};
  v1::FitHeader& header = stream.header;
  header.set_details_from(options.items_from);
  header.set_model(target.model);
  ASSIGN_OR_RETURN(*header.mutable_spec(), options.spec.Read());
  header.set_replace(options.replace);
  header.set_force(options.force);
  header.set_request_id(NewRequestId());

  const Client client(target);
  v1::Job started;
  std::string columns;
  RETURN_IF_ERROR(client.Retry(file.can_read_twice(), [&] {
    ASSIGN_OR_RETURN(started, StartFit(client, stream, file, columns));
    return absl::OkStatus();
  }));
  if (!columns.empty() && (target.json || options.detach))
    fmt::print(stderr, "factord: took {}\n", columns);
  if (options.detach) {
    if (target.json) return PrintJson(started);
    fmt::print("job {} is fitting {}\n", started.id(), started.model());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(v1::Job job, WaitForJob(client, started));
  if (options.wait_for_towers) job = WaitForTowers(client, std::move(job));
  if (target.json) return PrintJson(job);
  PrintFitReport(job, columns, catalogue.columns);
  return absl::OkStatus();
}

}  // namespace

void AddFit(Command& program) {
  Command& command = program.AddSubcommand("fit", "Train a model afresh on its history and a file");
  const Target& target = AddModelFlags(command);
  auto& options = command.NewOptions<FitOptions>();
  CLI::App& app = command.app();
  AddRowFile(app, options.file);
  v1::ModelSpec& spec = options.spec.flags;
  AddTaskFlag(app, spec);
  AddEnumFlag(app, spec, "kind",
              "The model's graph; a new model's is blend, mf to rate, or dcn with --label");
  AddEnumFlag(app, spec, "solver", "How it learns; by default als for blend and mf");
  AddEnumFlag(app, spec, "precision", "That of the embeddings; bfloat16 halves their memory");
  AddEnumFlag(app, spec, "loss", "What it lowers; for a new fm or dcn the labels decide");
  app.add_option_function<int>(
      "--factors", [&](int n) { spec.set_factors(n); }, "The width of the embeddings");
  app.add_option_function<int>(
      "--epochs", [&](int n) { spec.set_epochs(n); }, "Passes over the rows; 0 chooses them");
  app.add_option_function<uint64_t>(
         "--seed", [&](uint64_t n) { spec.set_seed(n); }, "Decides every random choice")
      ->check(CheckUnsigned);
  app.add_option_function<std::string>(
         "--goal", [&](const std::string& type) { spec.mutable_blend()->set_goal(type); },
         "The type of event that a blend is to predict; only it makes an item seen")
      ->type_name("EVENT");
  AddRepeatableFlag(app, "--items", "FILE", options.items,
                    "The items' details, as `factord items` reads them");
  app.add_option("--items-from", options.items_from, "Take the items' details of this model")
      ->type_name("MODEL");
  app.add_option_function<uint32_t>(
         "--tower-steps", [&](uint32_t n) { spec.mutable_blend()->set_tower_steps(n); },
         "The most steps that a blend's towers may take; 0 does without them")
      ->check(CheckUnsigned);
  AddPlaceFlag(app, spec);
  AddSpecFileFlag(app, options.spec.path);
  app.add_flag("--replace", options.replace,
               "Drop the model's history first, or choose its columns anew");
  app.add_flag("--force", options.force, "Publish it even if it is worse than the present model");
  app.add_flag("--detach", options.detach, "Print the job once it has begun, and leave it running");
  app.add_flag("--wait-for-towers", options.wait_for_towers,
               "Also wait for the job that follows a blend's fit")
      ->excludes("--detach");
  command.OnRun([&] { return Fit(target, options); });
}

}  // namespace factord::cli
