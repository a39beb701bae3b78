#include "kvstore/embedded/doctor.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <set>

#include "kvstore/embedded/recovery.h"
#include "kvstore/file/checkpoint.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

absl::StatusOr<Recovery> RecoverModel(const DataDirectory& directory, const std::string& model) {
  ASSIGN_OR_RETURN(const ModelDirectory own, directory.Model(model));
  ASSIGN_OR_RETURN(const storage::v1::Manifest manifest, own.ReadManifest());
  return Recover(own, manifest);
}

std::string LastWrite(const Recovery& recovery) {
  constexpr int64_t kYear9999 = 253'370'764'800;
  const std::time_t time = std::clamp<int64_t>(recovery.last_write.time(), 0, kYear9999);
  return fmt::format("version {} of {:%FT%TZ}", recovery.last_write.version(), fmt::gmtime(time));
}

std::string Loss(const Recovery& recovery) {
  return fmt::format("every write after {}: those in the damaged part, and {} intact after it",
                     LastWrite(recovery), recovery.later_writes);
}

Finding ExamineModel(const DataDirectory& directory, const std::string& model) {
  const std::string subject = "model " + model;
  const absl::StatusOr<Recovery> recovery = RecoverModel(directory, model);
  if (!recovery.ok()) {
    const char* const advice =
        IsDamage(recovery.status())
            ? "; start the server and restore a whole checkpoint, which loses every later write"
            : "";
    return {subject, false, MessageOf(recovery.status()) + advice};
  }
  if (!recovery->log_damage.ok()) {
    return {subject, false,
            fmt::format("{}; restore a checkpoint, or use --cut-log {}, which loses {}",
                        MessageOf(recovery->log_damage), model, Loss(*recovery))};
  }
  std::string text = "whole up to " + LastWrite(*recovery);
  if (recovery->torn_bytes > 0) {
    text += fmt::format("; a crash left {} unsynced and incomplete, which the server will drop",
                        SizeText(recovery->torn_bytes));
  }
  return {subject, true, text};
}

absl::StatusOr<std::string> VerifyCheckpoint(const DataDirectory& directory,
                                             const std::string& model, const std::string& name) {
  ASSIGN_OR_RETURN(const Path path, directory.CheckpointPath(model, name));
  ASSIGN_OR_RETURN(const auto file, directory.files().Open(path, FileSystem::Mode::kRead));
  ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(*file));
  RETURN_IF_ERROR(reader.Verify().status());
  return fmt::format("version {}, {}", reader.header().version(), SizeText(reader.size()));
}

Finding ExamineCheckpoint(const DataDirectory& directory, const std::string& model,
                          const std::string& name) {
  const std::string subject = fmt::format("checkpoint {} {}", model, name);
  const absl::StatusOr<std::string> text = VerifyCheckpoint(directory, model, name);
  if (text.ok()) return {subject, true, *text};
  const std::string advice = fmt::format(
      "; once the model is served, remove it with `factord checkpoint delete {} {}`", model, name);
  return {subject, false, MessageOf(text.status()) + (IsDamage(text.status()) ? advice : "")};
}

}  // namespace

absl::Status Examine(const DataDirectory& directory,
                     const std::function<void(const Finding&)>& report) {
  const absl::StatusOr<storage::v1::Ledger> ledger = directory.ReadLedger();
  if (absl::IsFailedPrecondition(ledger.status())) return ledger.status();
  report({"ledger", ledger.ok(),
          ledger.ok() ? fmt::format("aliases: {}", ledger->aliases_size())
                      : MessageOf(ledger.status())});

  ASSIGN_OR_RETURN(const std::vector<std::string> live, directory.ListModels());
  ASSIGN_OR_RETURN(const std::vector<std::string> saved, directory.ListModelsWithCheckpoints());
  std::set<std::string> models(live.begin(), live.end());
  models.insert(saved.begin(), saved.end());
  for (const std::string& model : models) {
    if (std::ranges::binary_search(live, model)) report(ExamineModel(directory, model));
    ASSIGN_OR_RETURN(const std::vector<std::string> names, directory.ListCheckpoints(model));
    for (const std::string& name : names) report(ExamineCheckpoint(directory, model, name));
  }
  return absl::OkStatus();
}

absl::StatusOr<Finding> CutLog(const DataDirectory& directory, const std::string& model) {
  ASSIGN_OR_RETURN(const ModelDirectory own, directory.Model(model));
  ASSIGN_OR_RETURN(const std::vector<std::string> models, directory.ListModels());
  if (!std::ranges::binary_search(models, model)) {
    return NotFound("there is no model {}; the directory has {}", Quoted(model),
                    QuotedList(models));
  }
  ASSIGN_OR_RETURN(Recovery recovery, Within("no cut can mend it; restore a checkpoint",
                                             RecoverModel(directory, model)));
  if (recovery.log_damage.ok()) {
    return FailedPrecondition("the log of model {} is whole; nothing was cut", Quoted(model));
  }
  recovery.manifest.set_restart_version(recovery.manifest.restart_version() + 1);
  RETURN_IF_ERROR(own.PublishManifest(recovery.manifest));
  return Finding{"model " + model, true, "cut the log, and lost " + Loss(recovery)};
}

}  // namespace factord::kvstore
