#include "engine/catalog/describe.h"

#include <optional>

#include "engine/data/spec.h"
#include "engine/eval/quality.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

v1::ModelState StateOf(const absl::Status& read, const absl::Status& disk) {
  if (read.ok()) return disk.ok() ? v1::MODEL_STATE_READY : v1::MODEL_STATE_READ_ONLY;
  return absl::IsUnavailable(read) ? v1::MODEL_STATE_LOADING : v1::MODEL_STATE_DAMAGED;
}

void DescribePlans(const Learner& learner, const kvstore::ReadView& view, v1::Model& described) {
  for (auto& [key, plan] : learner.buckets()->DescribePlans()) {
    (key.empty() ? *described.mutable_plan() : (*described.mutable_bucket_plans())[key]) =
        std::move(plan);
  }
  described.mutable_plan()->set_fused(learner.IsFused(view));
}

absl::Status DescribeLearning(const LiveModel& model, const Learner& learner,
                              const kvstore::ReadView& view, v1::Model& described) {
  ASSIGN_OR_RETURN(const Statistics statistics, ReadStatistics(view));
  *described.mutable_labels() = statistics.labels();
  if (statistics.has_validation()) *described.mutable_validation() = statistics.validation();
  described.set_fit_time(statistics.fit_time());
  if (statistics.has_als()) *described.mutable_als() = statistics.als();
  if (statistics.quality().events() > 0) {
    *described.mutable_quality() = DescribeQuality(learner.spec(), statistics.quality());
    described.mutable_quality()->set_baseline_name(learner.baseline_name());
  }
  for (v1::Signal& signal : learner.DescribeSignals(statistics, view.sizes().described_items > 0))
    *described.add_signals() = std::move(signal);
  if (std::optional<v1::Refits> plan = learner.PlanRefits(statistics))
    *described.mutable_refits() =
        model.refits().Describe(*std::move(plan), learner.RefitIsDue(statistics));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Model> Describe(const Catalog& catalog, const LiveModel& model,
                                   bool with_plans) {
  v1::Model described;
  described.set_name(model.name());
  for (const std::string& alias : catalog.ledger().AliasesOf(model.name())) {
    described.add_aliases(alias);
  }
  const absl::StatusOr<kvstore::ReadView> readable = model.store().Read();
  if (absl::IsNotFound(readable.status())) return readable.status();
  const absl::Status trouble = readable.ok() ? model.store().disk_failure() : readable.status();
  described.set_state(StateOf(readable.status(), trouble));
  described.set_state_reason(MessageOf(trouble));
  if (!readable.ok()) return described;

  const kvstore::ReadView& view = *readable;
  ASSIGN_OR_RETURN(const auto learner, model.LearnerAt(view));
  described.set_version(view.version());
  described.set_durability(catalog.DurabilityOf(learner->spec()));
  const kvstore::Sizes sizes = view.sizes();
  described.set_memory_bytes(sizes.bytes);
  *described.mutable_spec() = learner->spec();
  *described.mutable_row_form() = learner->row_form();
  for (const v1::Table* table : view.Tables()) *described.add_tables() = *table;
  if (HasGraph(learner->spec())) {
    const absl::Status bound = learner->FindGraph().status();
    const std::optional<CpuFallback> fallback = learner->buckets()->cpu_fallback();
    if (trouble.ok()) {
      described.set_state_reason(bound.ok() && fallback ? fallback->message : MessageOf(bound));
    }
    if (bound.ok() && with_plans) DescribePlans(*learner, view, described);
    RETURN_IF_ERROR(DescribeLearning(model, *learner, view, described));
  }
  described.set_history_pairs(sizes.history_pairs);
  described.set_described_items(sizes.described_items);
  described.set_round(view.round());
  return described;
}

}  // namespace factord::engine
