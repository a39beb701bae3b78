#include "engine/fit/fit.h"

#include <optional>

#include "engine/catalog/checkpoints.h"
#include "engine/data/dataset.h"
#include "engine/data/history.h"
#include "engine/data/labels.h"
#include "engine/data/outliers.h"
#include "engine/data/spec.h"
#include "engine/fit/events.h"
#include "engine/fit/guard.h"
#include "engine/fit/old_rows.h"
#include "engine/fit/plan.h"
#include "engine/kinds/registry.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::Contents;
using kvstore::ReadView;

// What a fit takes from the model that it will replace.
struct Start {
  FitPlan plan;
  Contents frozen_tables;
  bool learns_history = false;
  kvstore::PairTable old_history;  // Kept unchanged if the model no longer adds to it.
  kvstore::PairTable goals;
  kvstore::BlobTable item_details;
  v1::ModelSpec old_spec;
  Statistics old_statistics;
  std::optional<OldRows> old_rows;  // If the fit learns from the history.
  bool history_has_events = false;  // It has every event so far, and the fit learns them.
  bool history_has_labels = false;  // Describes the history after the fit.
  size_t cancelled_pairs = 0;
};

// Copies the frozen tables, since the old model takes writes again as soon as the fit is asked to
// stop.
absl::Status CopyFrozenTables(const Contents& old, Start& start, kvstore::MemoryCharge& memory) {
  for (const std::string& name : start.plan.frozen_tables) {
    ASSIGN_OR_RETURN(const kvstore::Table* table, old.FindTable(name));
    RETURN_IF_ERROR(memory.RaiseTo(memory.bytes() + table->bytes()));
    start.frozen_tables.CopyTable(old, name);
  }
  return absl::OkStatus();
}

// Reserves memory for the learner, and for copies of the old model's history and details.
absl::Status ReserveMemory(const Contents& old, const Start& start, FitTask& task) {
  const Learner& learner = *start.plan.learner;
  size_t bytes = task.bytes() + task.events.bytes() + old.blobs().bytes();
  size_t pairs = task.rows.size();
  size_t users = task.rows.sources().size();
  size_t items = task.rows.targets().size();
  if (!task.replace) {
    bytes += old.links().bytes() * (TakesPairs(learner.graph()) && !start.learns_history ? 2 : 1);
    bytes += 3 * old.blobs(kvstore::BlobSet::kEventPages).bytes();  // As rows, and as new pages.
    pairs += old.links().size();
    users += old.links().sources().size();
    items += old.links().targets().size();
  }
  return task.memory.RaiseTo(bytes + learner.BytesToFit(pairs, users + items));
}

// Makes an automatic refit give up before it would crowd out the events that arrive meanwhile.
absl::Status CheckHeadroom(const FitTask& task, const kvstore::MemoryBudget& memory) {
  if (!task.is_automatic()) return absl::OkStatus();
  return Within("a refit leaves a sixteenth of the memory free",
                memory.CheckRoom(memory.limit() / 16));
}

// Merges the history with the task's rows, which take precedence.
absl::Status AddHistory(const Contents& old, Start& start, FitTask& task) {
  start.history_has_labels = task.has_labels;
  if (task.replace) return absl::OkStatus();
  if (!start.learns_history) start.old_history.AddMissing(old.links());
  ASSIGN_OR_RETURN(const auto before, BindStored(start.old_spec));
  const bool has_labels =
      HistoryHasLabels(before->spec(), before->graph(), start.old_statistics, old.links().size());
  const Learner& learner = *start.plan.learner;
  if (!start.learns_history) start.history_has_labels = has_labels;
  if (!TakesPairs(learner.graph())) return absl::OkStatus();

  const size_t sent = task.rows.size();
  start.old_rows.emplace(task.rows);
  task.rows.AddMissing(old.links());
  start.history_has_events = before->spec().keep_history() &&
                             before->graph().inputs.contains(kUsers) &&
                             before->graph().inputs.contains(kItems);
  if (has_labels || task.rows.size() == sent) return absl::OkStatus();
  start.history_has_labels = false;
  if (learner.spec().task() == v1::TASK_RANK) return absl::OkStatus();
  return FailedPrecondition(
      "the model's history has strengths, which add up and are no ratings, for {} pairs; to rate, "
      "send the ratings with --replace",
      task.rows.size() - sent);
}

absl::StatusOr<Start> StartFrom(const Contents& old, FitTask& task) {
  Start start;
  ASSIGN_OR_RETURN(start.old_spec, ParseSettings(old.settings()));
  ASSIGN_OR_RETURN(start.old_statistics, ReadStatistics(ReadView(old)));
  ASSIGN_OR_RETURN(start.plan, PlanFit(ReadView(old), task.patch, task.HasTwoClasses()));
  const Learner& learner = *start.plan.learner;
  RETURN_IF_ERROR(task.CheckRows(learner));
  if (task.is_automatic()) {
    const bool is_due = task.occasion == Occasion::kRefit ? learner.RefitIsDue(start.old_statistics)
                                                          : WantsFollowUp(start.old_statistics);
    if (!is_due) return Cancelled("the refit is no longer due");
    start.plan.first_write.round = old.round();
    task.force = start.old_statistics.counts_forgotten();  // Only this refit finishes a Forget.
  }
  start.learns_history = TakesPairs(learner.graph()) && learner.spec().keep_history();
  RETURN_IF_ERROR(ReserveMemory(old, start, task));

  task.backlog->EraseFrom(task.rows);
  if (learner.keeps_events()) {
    const Contents none;
    ASSIGN_OR_RETURN(start.goals, MergeEvents(task.replace ? none : old, learner.spec(), task));
  }
  RETURN_IF_ERROR(AddHistory(old, start, task));
  if (learner.spec().task() == v1::TASK_RANK) start.cancelled_pairs = RemoveCancelled(task.rows);
  if (start.cancelled_pairs + task.zero_rows > 0) {
    start.history_has_labels = false;  // As ratings, it would lack the lowest.
    if (task.size() == 0) return NoPositivePairs();
  }
  if (task.size() == 0) return NothingToFit();
  ASSIGN_OR_RETURN(start.item_details, task.TakeDetails(old.blobs()));
  RETURN_IF_ERROR(CopyFrozenTables(old, start, task.memory));
  return start;
}

absl::StatusOr<Contents> UntrainedModel(const Start& start, std::span<const float> labels) {
  Contents contents;
  RETURN_IF_ERROR(contents.Apply(start.plan.first_write));
  for (const std::string& name : start.plan.frozen_tables) {
    contents.ShareTable(start.frozen_tables, name);
  }
  ASSIGN_OR_RETURN(Statistics statistics, ReadStatistics(ReadView(contents)));
  kvstore::WriteBatch batch;
  RETURN_IF_ERROR(
      start.plan.learner->CountLabels(ReadView(contents), labels, statistics, batch).status());
  if (start.plan.learner->clamps_outliers()) RecordTails(labels, statistics);
  statistics.set_fitted_pairs(labels.size());
  statistics.set_history_has_labels(start.history_has_labels);
  batch.statistics = statistics.SerializeAsString();
  RETURN_IF_ERROR(contents.Apply(batch));
  return contents;
}

// Trains the new model, which has its events, but still lacks its pairs and its items' details.
absl::StatusOr<Contents> Learn(const Start& start, FitTask& task, const FitObserver& observer) {
  const auto untrained = [&](std::span<const float> labels) {
    return UntrainedModel(start, labels);
  };
  const Learner& learner = *start.plan.learner;
  const auto pairs = task.rows.size() == 0 ? nullptr : std::make_unique<const PairRows>(task.rows);
  std::unique_ptr<const ColumnRows> columns;
  if (task.upload)
    columns = std::make_unique<ColumnRows>(task.upload->table(), learner.spec().schema());
  const Dataset* rows = &task.named_rows;
  if (pairs != nullptr) rows = pairs.get();
  if (columns != nullptr) rows = columns.get();
  const size_t future_rows = task.events.future_rows();
  std::unique_ptr<const Timeline> events;
  if (pairs != nullptr && learner.keeps_events())
    events = std::make_unique<Timeline>(std::exchange(task.events, {}).Order(task.rows, *pairs));

  const auto has_details = [&](kvstore::Id item) { return !start.item_details.Find(item).empty(); };
  const size_t described_items =
      pairs == nullptr ? 0 : std::ranges::count_if(pairs->items(), has_details);

  v1::FitProgress last;
  const FitObserver remember = [&](const v1::FitProgress& progress) {
    last = progress;
    last.set_zero_rows(task.zero_rows);
    last.set_cancelled_pairs(start.cancelled_pairs);
    last.set_future_rows(future_rows);
    last.set_described_items(described_items);
    last.set_dated_events(events == nullptr ? 0 : events->dated().size());
    return observer(last);
  };
  const bool validates = BeatsBaseline(start.old_statistics.validation()) && !task.force;
  ASSIGN_OR_RETURN(Contents contents,
                   learner.Fit({*rows, pairs.get(), events.get(), start.goals, untrained, remember,
                                task.memory, validates, columns.get(), start.item_details,
                                start.old_statistics, task.occasion}));
  if (events != nullptr) contents.set_blobs(events->Pages(*pairs), kvstore::BlobSet::kEventPages);
  ASSIGN_OR_RETURN(Statistics statistics, ReadStatistics(ReadView(contents)));
  if (last.has_validation()) *statistics.mutable_validation() = last.validation();
  statistics.set_fit_time(kvstore::Now());
  if (!task.force) RETURN_IF_ERROR(CheckResult(start.old_statistics, statistics));
  RETURN_IF_ERROR(contents.Apply({.statistics = statistics.SerializeAsString()}));
  return contents;
}

// Adds the history and the details to the new model, and frees what only the solver needed.
void Complete(Start& start, FitTask& task, Contents& contents) {
  contents.set_links(std::move(start.learns_history ? task.rows : start.old_history));
  contents.set_links(std::move(start.goals), kvstore::LinkSet::kGoals);
  contents.set_blobs(std::move(start.item_details));
  task.events = {};
  task.rows = {};
  task.named_rows = {};
  task.upload.reset();
  kvstore::ReturnFreeMemory();
  task.memory.Set(contents.bytes());
}

// Replays the backlog while writes go on, so that little is left when they must pause.
absl::Status CatchUp(const Catalog& catalog, FitTask& task, const Learner& learner,
                     Contents& contents) {
  constexpr int kMaxPasses = 8;
  const auto apply = [&](const kvstore::WriteBatch& batch) {
    RETURN_IF_ERROR(contents.Apply(batch));
    RETURN_IF_ERROR(task.memory.RaiseTo(contents.bytes()));
    return CheckHeadroom(task, catalog.memory());
  };
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    ASSIGN_OR_RETURN(const size_t writes, task.backlog->Replay(learner, ReadView(contents), apply));
    if (writes == 0) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> VersionOf(const LiveModel& model) {
  ASSIGN_OR_RETURN(const ReadView view, model.store().Read());
  return view.version();
}

absl::StatusOr<Start> Begin(LiveModel& model, FitTask& task, const std::stop_token& stop) {
  const auto frozen_tables = [&](const ReadView& old) -> absl::StatusOr<std::vector<std::string>> {
    ASSIGN_OR_RETURN(FitPlan plan, PlanFit(old, task.patch, task.HasTwoClasses()));
    return std::move(plan.frozen_tables);
  };
  Start start;
  const kvstore::Store::Needs needs{
      .history = !task.replace, .details = true, .tables = frozen_tables};
  RETURN_IF_ERROR(model.store().Inspect(needs, [&](const Contents& old) {
    ASSIGN_OR_RETURN(start, StartFrom(old, task));
    return task.backlog->Begin(start.plan.learner, start.history_has_events, stop);
  }));
  return start;
}

// Brings the new model up to date with the old one, and checks that it can take its place.
absl::Status Reconcile(const Catalog& catalog, LiveModel& model, Start& start, FitTask& task,
                       Contents& contents) {
  const Learner& learner = *start.plan.learner;
  if (start.old_rows) {
    RETURN_IF_ERROR(start.old_rows->CarryOver(model.store(), start.old_spec, learner.spec(),
                                              task.rows, contents));
  }
  Complete(start, task, contents);
  RETURN_IF_ERROR(CatchUp(catalog, task, learner, contents));
  if (task.force) return absl::OkStatus();
  return CheckItemsKept(model.store(), start.old_spec, learner.spec(), contents);
}

absl::StatusOr<uint64_t> Refit(Catalog& catalog, LiveModel& model, FitTask& task,
                               const std::stop_token& stop, const FitObserver& observer) {
  ASSIGN_OR_RETURN(const uint64_t first_seen, VersionOf(model));
  ASSIGN_OR_RETURN(Start start, Begin(model, task, stop));
  const Learner& learner = *start.plan.learner;
  ASSIGN_OR_RETURN(Contents contents, Learn(start, task, observer));
  const absl::Status reconciled = Reconcile(catalog, model, start, task, contents);

  const NameLocks::Lock name = catalog.Lock(model.name());
  if (const auto view = model.store().Read(); !view.ok() || !view->Continues(first_seen)) {
    return Cancelled("the model was restored or deleted during the fit");
  }
  RETURN_IF_ERROR(reconciled);
  RETURN_IF_ERROR(task.backlog->CheckWanted());
  if (!task.is_automatic()) {
    RETURN_IF_ERROR(Within("the checkpoint before-fit", SaveBeforeFit(catalog, model)));
    RETURN_IF_ERROR(CatchUp(catalog, task, learner, contents));
  }
  const auto finish = [&](const ReadView& view, const kvstore::Handover::Apply& apply) {
    RETURN_IF_ERROR(task.backlog->CheckWanted());
    const auto charged = [&](const kvstore::WriteBatch& batch) {
      RETURN_IF_ERROR(apply(batch));
      return task.memory.RaiseTo(view.sizes().bytes);
    };
    return task.backlog->Replay(learner, view, charged).status();
  };
  return model.store().Replace(task.key, std::move(contents), {finish, start.plan.kept_tables});
}

}  // namespace

absl::StatusOr<uint64_t> Fit(Catalog& catalog, FitTask task, const std::stop_token& stop,
                             const std::function<void(const v1::FitProgress&)>& report) {
  const auto model = catalog.Find(task.model);
  task.WatchModel(catalog);
  const FitObserver observer = [&](const v1::FitProgress& progress) {
    report(progress);
    RETURN_IF_ERROR(task.backlog->CheckWanted());
    return CheckHeadroom(task, catalog.memory());
  };
  if (model.ok()) return Refit(catalog, **model, task, stop, observer);
  if (task.is_automatic()) return Cancelled("the model was deleted");

  ASSIGN_OR_RETURN(Start start, StartFrom(Contents(), task));
  RETURN_IF_ERROR(task.backlog->Begin(start.plan.learner, /*in_history=*/true, stop));
  ASSIGN_OR_RETURN(Contents contents, Learn(start, task, observer));
  Complete(start, task, contents);
  const NameLocks::Lock name = catalog.Lock(task.model);
  RETURN_IF_ERROR(task.backlog->CheckWanted());
  RETURN_IF_ERROR(catalog.Add(name, std::move(contents), kFirstVersion, task.key));
  return kFirstVersion;
}

}  // namespace factord::engine
