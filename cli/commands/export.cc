#include "cli/commands/client_flags.h"
#include "cli/commands/transfer_flags.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "cli/tensors/safetensors.h"
#include "factord/v1/checkpoint_service.pb.h"
#include "factord/v1/kv_store_service.pb.h"
#include "status/errors.h"

namespace factord::cli {
namespace {

struct ExportOptions : ModelFile {
  std::string checkpoint;  // By default, the live model.
};

// What was written, in the form of a download's first message.
using Exported = v1::DownloadCheckpointResponse;

absl::Status WriteCheckpoint(const Client& client, const Target& target,
                             const ExportOptions& options, std::FILE* file, Exported& exported) {
  v1::DownloadCheckpointRequest request;
  request.set_model(target.model);
  request.set_name(options.checkpoint);
  v1::DownloadCheckpointResponse response;
  return client.Download(request, response, [&] {
    if (response.has_header()) exported = response;
    return WriteBytes(file, response.chunk(), options.path);
  });
}

absl::Status WriteSafetensors(const Client& client, const Target& target,
                              const ExportOptions& options, std::FILE* file, Exported& exported) {
  v1::PullAllRequest request;
  request.set_model(target.model);
  request.set_raw(true);
  v1::PullAllResponse response;
  absl::StatusOr<SafetensorsWriter> writer = Internal("the server did not describe the model");
  RETURN_IF_ERROR(client.Download(request, response, [&] {
    if (response.has_description()) {
      exported.set_model(response.description().name());
      exported.mutable_header()->set_version(response.version());
      writer = SafetensorsWriter::Begin(response.description());
    }
    RETURN_IF_ERROR(writer.status());
    for (const v1::Rows& rows : response.rows()) RETURN_IF_ERROR(writer->Add(rows));
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(writer.status());
  ASSIGN_OR_RETURN(const uint64_t bytes, writer->Finish(file, options.path));
  exported.mutable_header()->set_bytes(bytes);
  return absl::OkStatus();
}

Format FormatByName(std::string_view path) {
  if (path.ends_with(".params")) return Format::kParams;
  return path.ends_with(".safetensors") ? Format::kSafetensors : Format::kCheckpoint;
}

absl::Status Export(const Target& target, const ExportOptions& options) {
  const Format format = options.format.value_or(FormatByName(options.path));
  if (format == Format::kParams) {
    return InvalidArgument(".params files are only imported; export safetensors or a checkpoint");
  }
  if (format == Format::kSafetensors && !options.checkpoint.empty()) {
    return InvalidArgument(
        "safetensors come from a live model; restore the checkpoint --into a new one first");
  }
  const auto write = format == Format::kSafetensors ? WriteSafetensors : WriteCheckpoint;
  const bool to_stream = IsStream(options.path);
  const Client client(target);
  Exported exported;
  RETURN_IF_ERROR(client.Retry(!to_stream, [&] {
    return WriteAtomically(options.path, [&](std::FILE* file) {
      return write(client, target, options, file, exported);
    });
  }));
  if (target.json && !to_stream) return PrintJson(exported.header());
  fmt::print(to_stream ? stderr : stdout, "exported version {} of {} ({} bytes)\n",
             exported.header().version(), exported.model(), Grouped(exported.header().bytes()));
  return absl::OkStatus();
}

}  // namespace

void AddExport(Command& program) {
  Command& command = program.AddSubcommand("export", "Copy a model from the server to a file");
  const Target& target = AddModelFlags(command);
  auto& options = command.NewOptions<ExportOptions>();
  AddModelFile(command.app(), options);
  command.app().add_option("--checkpoint", options.checkpoint,
                           "Copy this checkpoint instead of the live model");
  command.OnRun([&] { return Export(target, options); });
}

}  // namespace factord::cli
