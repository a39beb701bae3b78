#include <utility>

#include "cli/commands/client_flags.h"
#include "cli/commands/models.h"
#include "cli/commands/spec_flags.h"
#include "cli/commands/transfer_flags.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "cli/tensors/import_plan.h"
#include "cli/tensors/params.h"
#include "cli/tensors/safetensors.h"
#include "factord/v1/checkpoint_service.pb.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::cli {
namespace {

constexpr size_t kHeadBytes = 16;
constexpr size_t kUploadBytes = 1 << 20;

struct ImportOptions : ModelFile {
  SpecOptions spec;
  std::map<std::string, std::string> tables;  // By tensor.
  bool with_forgotten = false;
  bool with_details = false;
};

absl::StatusOr<Format> FormatByContent(std::string_view head) {
  if (head.starts_with("PK\3\4")) {
    return InvalidArgument(
        "it is a zip archive, as torch.save and numpy.savez write; save the model as safetensors");
  }
  if (LooksLikeParams(head)) return Format::kParams;
  return LooksLikeSafetensors(head) ? Format::kSafetensors : Format::kCheckpoint;
}

class Importer {
 public:
  Importer(const Target& target, const ImportOptions& options)
      : options_(options), client_(target) {
    header_.set_model(target.model);
    header_.set_request_id(NewRequestId());
    header_.set_with_details(options.with_details);
    header_.set_with_forgotten(options.with_forgotten);
    if (options.spec.flags.has_placement()) {
      *header_.mutable_placement() = options.spec.flags.placement();
    }
  }

  const Client& client() const { return client_; }
  const v1::UploadCheckpointResponse& response() const { return response_; }
  bool sent_tensors() const { return header_.has_description(); }

  absl::Status Run() {
    RETURN_IF_ERROR(Open());
    ASSIGN_OR_RETURN(const Format format,
                     options_.format ? *options_.format : InFile(FormatByContent(head_)));
    if (format != Format::kCheckpoint) return SendTensors(format);
    if (GivesSpec() || !options_.tables.empty()) {
      return InvalidArgument(
          "a checkpoint is imported whole; leave out --task, --spec and --table");
    }
    return client_.Retry(CanReadTwice(options_.path), [this] { return SendCheckpoint(); });
  }

 private:
  template <typename Result>
  Result InFile(Result result) const {
    return Within(Printable(options_.path), std::move(result));
  }

  absl::Status Open() {
    ASSIGN_OR_RETURN(file_, OpenToRead(options_.path));
    ASSIGN_OR_RETURN(head_, ReadBytes(file_.get(), kHeadBytes, options_.path));
    return absl::OkStatus();
  }

  absl::Status Upload(
      const std::function<absl::StatusOr<bool>(v1::UploadCheckpointRequest&)>& next) {
    v1::UploadCheckpointRequest request;
    *request.mutable_header() = header_;
    return client_.Upload(request, response_, [&] { return next(request); });
  }

  absl::Status SendCheckpoint() {
    if (file_ == nullptr) RETURN_IF_ERROR(Open());
    const File file = std::move(file_);
    return Upload([&](v1::UploadCheckpointRequest& request) -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(file.get(), kUploadBytes, options_.path));
      request.set_chunk(std::exchange(head_, {}) + bytes);
      return !request.chunk().empty();
    });
  }

  bool GivesSpec() const { return !options_.spec.path.empty() || options_.spec.flags.has_task(); }

  absl::StatusOr<ImportPlan::Hints> GatherHints() const {
    ImportPlan::Hints hints{options_.tables};
    if (GivesSpec()) {
      SpecOptions spec = options_.spec;
      spec.flags.clear_placement();  // The header has it.
      ASSIGN_OR_RETURN(hints.spec, spec.Read());
    }
    const absl::StatusOr<v1::Model> present = GetModel(client_, header_.model());
    if (!absl::IsNotFound(present.status())) {
      ASSIGN_OR_RETURN(hints.present, present);
    }
    return hints;
  }

  absl::Status SendTensors(Format format) {
    ASSIGN_OR_RETURN(const MappedFile mapped, MappedFile::Map(file_.get(), head_, options_.path));
    const auto parse = format == Format::kParams ? ParseParams : ParseSafetensors;
    ASSIGN_OR_RETURN(const TensorFile file, InFile(parse(mapped.bytes())));
    ASSIGN_OR_RETURN(const ImportPlan::Hints hints, GatherHints());
    const auto ask_server = [this](const v1::PlanModelRequest& request) {
      return client_.Call<v1::PlanModelResponse>(request);
    };
    ASSIGN_OR_RETURN(const ImportPlan plan, InFile(ImportPlan::Make(file, hints, ask_server)));
    *header_.mutable_description() = plan.description();
    return client_.Retry(/*repeatable=*/true, [&] {
      ImportPlan rest = plan;
      return Upload([&](v1::UploadCheckpointRequest& request) {
        return InFile(rest.Next(*request.mutable_rows()));
      });
    });
  }

  const ImportOptions& options_;
  const Client client_;
  v1::UploadHeader header_;
  v1::UploadCheckpointResponse response_;
  File file_;
  std::string head_;  // What has been read of it, and not yet sent.
};

absl::Status Import(const Target& target, const ImportOptions& options) {
  Importer importer(target, options);
  RETURN_IF_ERROR(importer.Run());
  if (target.json) return PrintJson(importer.response());
  fmt::print("imported {} as version {} of {}\n", Printable(options.path),
             importer.response().version(), target.model);
  if (!importer.sent_tensors()) return absl::OkStatus();

  // What was made of the file may be a guess, so it is shown.
  ASSIGN_OR_RETURN(const v1::Model model, GetModel(importer.client(), target.model));
  PrintTable({{"kind", KindOf(model.spec())}});
  PrintTablesOf(model);
  return absl::OkStatus();
}

}  // namespace

void AddImport(Command& program) {
  Command& command = program.AddSubcommand("import", "Create or replace a model from a file");
  const Target& target = AddModelFlags(command);
  auto& options = command.NewOptions<ImportOptions>();
  CLI::App& app = command.app();
  AddModelFile(app, options);
  AddWithForgotten(app, options.with_forgotten);
  AddWithDetails(app, options.with_details);
  AddTaskFlag(app, options.spec.flags);
  AddPlaceFlag(app, options.spec.flags);
  AddSpecFileFlag(app, options.spec.path);
  const auto name_tables = [&](const std::vector<std::string>& assignments) {
    for (const std::string& assignment : assignments) {
      const size_t sign = assignment.rfind('=');
      if (sign == std::string::npos) throw CLI::ValidationError("--table", "give TENSOR=TABLE");
      options.tables[assignment.substr(0, sign)] = assignment.substr(sign + 1);
    }
  };
  app.add_option_function<std::vector<std::string>>(
         "--table", name_tables, "Name a tensor's table; with no TABLE, leave the tensor out")
      ->type_name("TENSOR=TABLE")
      ->allow_extra_args(false);
  command.OnRun([&] { return Import(target, options); });
}

}  // namespace factord::cli
