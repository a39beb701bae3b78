#include "engine/model/model.h"

#include <algorithm>

#include "engine/caches.h"
#include "engine/kinds/spec.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

// Whether it is an Assign or a Push to a table that ALS learns.
bool WritesForeignRows(const Binding& binding, const Intent& intent,
                       const kvstore::WriteBatch& batch) {
  return binding.spec.solver() == v1::SOLVER_ALS && intent.events == nullptr &&
         intent.erasure == nullptr &&
         std::ranges::any_of(batch.rows, [&](const kvstore::RowUpdate& rows) {
           return !rows.ids.empty() && binding.graph.parameters.contains(rows.table);
         });
}

}  // namespace

absl::Status Model::Await(uint64_t min_version) const {
  if (min_version == 0) return absl::OkStatus();
  return store_->ReadRows({min_version},
                          [](const kvstore::ReadView& /*view*/) { return absl::OkStatus(); });
}

absl::StatusOr<std::shared_ptr<const Binding>> Model::BindingAt(
    const kvstore::ReadView& view) const {
  const std::lock_guard lock(mutex_);
  if (binding_ == nullptr || bound_settings_ != view.settings()) {
    ASSIGN_OR_RETURN(const v1::ModelSpec spec, ParseSettings(view.settings()));
    ASSIGN_OR_RETURN(Binding binding, BindStored(spec));
    RETURN_IF_ERROR(CheckTables(binding, view));
    if (binding.caches != nullptr) binding.caches->ChargeTo(memory_);
    binding_ = std::make_shared<const Binding>(std::move(binding));
    bound_settings_ = view.settings();
  }
  return binding_;
}

absl::StatusOr<kvstore::WriteBatch> Model::PrepareInTurn(const Prepare& prepare,
                                                         const Intent& intent,
                                                         const kvstore::ReadView& view) const {
  const auto named = [this](const absl::Status& status) {
    return status.ok() ? status : Within("model " + Quoted(name_), status);
  };
  const std::vector<std::shared_ptr<Backlog>> fits = Fits();
  for (const auto& fit : fits) {
    if (intent.gathers) RETURN_IF_ERROR(named(fit->CheckNotRunning()));
  }
  ASSIGN_OR_RETURN(const auto binding, BindingAt(view));
  ASSIGN_OR_RETURN(kvstore::WriteBatch batch, prepare(*binding, view));
  if (batch.settings && restoring_) {
    return Aborted("model {} is being restored; send the change again afterwards", Quoted(name_));
  }
  if (WritesForeignRows(*binding, intent, batch)) RETURN_IF_ERROR(MarkForeignRows(view, batch));
  for (const auto& fit : fits) RETURN_IF_ERROR(named(fit->Admit(*binding, intent, batch)));
  return batch;
}

void Model::Write(kvstore::RequestKey key, Prepare prepare, const kvstore::Store::Done& done,
                  Intent intent) {
  store_->Write(std::move(key),
                std::bind_front(&Model::PrepareInTurn, shared_from_this(), std::move(prepare),
                                std::move(intent)),
                done);
}

bool Model::CheckpointsHaveSettled(std::chrono::steady_clock::time_point now) {
  const uint64_t version = store_->checkpoint_version();
  if (std::exchange(checkpoint_version_, version) != version)
    settled_at_ = now + std::chrono::seconds(2);
  if (!settled_at_ || now < *settled_at_) return false;
  settled_at_.reset();
  return true;
}

void Model::Watch(const std::shared_ptr<Backlog>& backlog) {
  const std::lock_guard lock(mutex_);
  std::erase_if(fits_, [&](const auto& fit) { return fit.expired() || fit.lock() == backlog; });
  fits_.push_back(backlog);
}

std::vector<std::shared_ptr<Backlog>> Model::Fits() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Backlog>> fits;
  for (const auto& fit : fits_) {
    if (std::shared_ptr<Backlog> backlog = fit.lock()) fits.push_back(std::move(backlog));
  }
  return fits;
}

}  // namespace factord::engine
