#include "engine/admin/forget.h"

#include <algorithm>
#include <future>

#include "engine/catalog/checkpoints.h"
#include "engine/catalog/forgotten.h"
#include "kvstore/file/checkpoint.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

absl::StatusOr<bool> HoldsErased(const Catalog& catalog, const std::string& model,
                                 const std::string& checkpoint, const Erasure& erasure) {
  ASSIGN_OR_RETURN(const auto file, OpenCheckpoint(catalog, model, checkpoint));
  ASSIGN_OR_RETURN(const auto reader, kvstore::CheckpointReader::Open(*file));
  v1::ModelSpec spec;
  return reader.AnyBatch([&](const kvstore::WriteBatch& batch) {
    if (batch.settings && !spec.ParseFromString(*batch.settings)) return true;
    return erasure.IsIn(spec, batch);
  });
}

absl::StatusOr<uint64_t> CountDeletedRows(const kvstore::ReadView& view,
                                          const kvstore::WriteBatch& batch) {
  uint64_t count = 0;
  for (const auto& [table, ids] : batch.deletions) {
    ASSIGN_OR_RETURN(const kvstore::RowUpdate rows, view.ReadRecords(table, ids));
    count += ids.size() - std::ranges::count(rows.slots, kvstore::kNoSlot);
  }
  return count;
}

absl::StatusOr<v1::ForgetResponse> EraseLive(LiveModel& model,
                                             const std::shared_ptr<const Erasure>& erasure,
                                             const kvstore::RequestKey& key) {
  v1::ForgetResponse response;
  const auto prepare = [&](const Learner& learner,
                           const kvstore::ReadView& view) -> absl::StatusOr<kvstore::WriteBatch> {
    RETURN_IF_ERROR(erasure->CheckFor(learner, view));
    ASSIGN_OR_RETURN(kvstore::WriteBatch batch, erasure->Prepare(learner, view));
    ASSIGN_OR_RETURN(const uint64_t rows, CountDeletedRows(view, batch));
    response.set_rows(rows);
    response.set_pairs(batch.links.size());
    return batch;
  };
  const auto written = std::make_shared<std::promise<absl::StatusOr<uint64_t>>>();
  auto result = written->get_future();
  model.Write(
      key, prepare,
      [written](absl::StatusOr<uint64_t> version) { written->set_value(std::move(version)); },
      {.erasure = erasure});
  ASSIGN_OR_RETURN(const uint64_t version, result.get());
  response.set_version(version);
  return response;
}

absl::StatusOr<v1::ForgetResponse> EraseForGood(Catalog& catalog, LiveModel& model,
                                                const std::shared_ptr<const Erasure>& erasure,
                                                const kvstore::RequestKey& key) {
  const NameLocks::Lock no_restore = catalog.Lock(ForgottenLock(model.name()));
  const Forgotten forgotten(catalog.directory(), model.name());
  // A request that comes again must not reach the checkpoints that were taken since.
  ASSIGN_OR_RETURN(const std::optional<uint64_t> earlier, model.store().FindRequest(key));
  ASSIGN_OR_RETURN(Moment moment, forgotten.AfterCheckpoints(earlier));
  ASSIGN_OR_RETURN(v1::ForgetResponse response, EraseLive(model, erasure, key));
  if (!earlier) moment = std::max(moment, Moment(kvstore::Now(), response.version()));

  { const std::lock_guard saved(model.saving()); }  // Waits for a save that may predate this.
  absl::Status status = DeleteBeforeFit(catalog, model.name(), response.version());
  status.Update(forgotten.Add(*erasure, moment));
  RETURN_IF_ERROR(Within("it is erased, but a restore could bring it back; send it again", status));
  return response;
}

}  // namespace

absl::StatusOr<v1::ForgetResponse> Forget(Catalog& catalog, const std::string& name,
                                          const std::shared_ptr<const Erasure>& erasure,
                                          const kvstore::RequestKey& key) {
  ASSIGN_OR_RETURN(const Catalog::WriteTarget target, catalog.ResolveForWrite(name, key));
  const std::string& model = target.model->name();
  ASSIGN_OR_RETURN(v1::ForgetResponse response, EraseForGood(catalog, *target.model, erasure, key));
  response.set_model(model);
  PruneForgotten(catalog, model);

  ASSIGN_OR_RETURN(const auto names, catalog.directory().ListCheckpoints(model));
  for (const std::string& checkpoint : names) {
    if (kvstore::AutomaticVersion(checkpoint)) continue;
    const absl::StatusOr<bool> holds = HoldsErased(catalog, model, checkpoint, *erasure);
    if (holds.value_or(!absl::IsNotFound(holds.status()))) response.add_checkpoints(checkpoint);
  }
  return response;
}

}  // namespace factord::engine
