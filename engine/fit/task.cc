#include "engine/fit/task.h"

#include <algorithm>
#include <array>

#include "engine/data/dataset.h"
#include "engine/data/history.h"
#include "engine/data/labels.h"
#include "engine/data/spec.h"
#include "engine/fit/plan.h"
#include "engine/kinds/registry.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

absl::Status TooManyRows() { return ResourceExhausted("a Fit takes at most {} rows", kMaxFitRows); }

}  // namespace

absl::Status NothingToFit() {
  return InvalidArgument(
      "there is nothing to fit: no rows were sent, and there is no history, which only a model of "
      "users and items has");
}

absl::Status NoPositivePairs() {
  return InvalidArgument(
      "there is nothing to fit: to rank, a label is a strength of interest, and no pair has one "
      "above 0; to predict the labels, use the task rate");
}

absl::Status FitTask::CheckRows(const Learner& learner) const {
  if (size() == 0) return absl::OkStatus();
  if (learner.spec().task() != task)
    return Aborted("the model's task changed while the rows were sent; send them again");
  if ((upload != nullptr) == learner.encoder().fields().empty())
    return Aborted("the model's kind changed while the rows were sent; send them again");
  if (upload != nullptr) return absl::OkStatus();
  if (TakesPairs(learner.graph()) && named_rows.size() == 0) return absl::OkStatus();
  const std::array<Example, 1> first{};
  Inputs inputs = rows.size() > 0 ? PairRows(rows).InputsOf(first) : named_rows.InputsOf(first);
  inputs.Set(kLabels, inputs.Keep({0}));
  return Within("the first row does not suit the model",
                inputs.CheckForTraining(learner.graph()).status());
}

absl::Status FitTask::Add(const Inputs& chunk) {
  if (upload != nullptr) {
    RETURN_IF_ERROR(upload->Add(chunk));
    return size() > kMaxFitRows ? TooManyRows() : memory.RaiseTo(bytes());
  }
  if (!chunk.columns().empty()) {
    ASSIGN_OR_RETURN(const std::optional<Inputs> encoded,
                     planned->Encode(chunk, /*labelled=*/true));
    return Add(encoded.value_or(Inputs()));
  }
  if (LacksStrengths(task, chunk)) {
    has_labels = false;
    return Add(WithUnitStrengths(chunk));
  }
  const auto users = chunk.ids(kUsers);
  const auto items = chunk.ids(kItems);
  const auto labels = chunk.values(kLabels);
  RETURN_IF_ERROR(CheckLabels(labels));
  if (size() + labels.size() > kMaxFitRows) return TooManyRows();
  const bool pairs = std::ranges::all_of(chunk.all(), [](const auto& input) {
    const bool ids = std::holds_alternative<Inputs::Ids>(input.second);
    return input.first == kLabels || (ids && (input.first == kUsers || input.first == kItems));
  });
  if (pairs && users.empty() && items.empty() && labels.empty()) return absl::OkStatus();
  // With labels and one other input, the rows may be for a graph that takes just that.
  if (pairs && chunk.all().size() != 2 && named_rows.size() == 0) {
    if (users.size() != labels.size() || items.size() != labels.size()) {
      return InvalidArgument("there are {} users, {} items and {} labels; make them equal",
                             users.size(), items.size(), labels.size());
    }
    using Repeats = kvstore::PairTable::Repeats;
    const size_t if_all_new = rows.size() + labels.size();
    std::vector<kvstore::Link> links = EventsOf(chunk);
    if (task == v1::TASK_RANK) {
      zero_rows += std::erase_if(links, [](const auto& link) { return link.value == 0; });
      for (const UserEvent& event : UserEventsOf(chunk)) events.Add(event);
    }
    rows.Write(links, task == v1::TASK_RANK ? Repeats::kAdd : Repeats::kReplace);
    if (task == v1::TASK_RANK && rows.size() < if_all_new) has_labels = false;
  } else {
    if (rows.size() > 0) return InvalidArgument("its inputs differ from those of the first chunk");
    RETURN_IF_ERROR(named_rows.Add(chunk));
  }
  return memory.RaiseTo(bytes());
}

absl::Status FitTask::AddDetails(const Items& items) {
  if (items.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(Within("details", CheckItems(items)));
  details.MergeFrom(items);
  for (const v1::Item& item : items) details_bytes += 2 * item.SpaceUsedLong();  // And its blob.
  return memory.RaiseTo(bytes());
}

absl::Status FitTask::CopyDetailsOf(const Model& other) {
  ASSIGN_OR_RETURN(kvstore::BlobTable copy, DetailsOf(other));
  details_bytes += copy.bytes();
  copied_details = std::move(copy);
  return memory.RaiseTo(bytes());
}

absl::StatusOr<kvstore::BlobTable> FitTask::TakeDetails(const kvstore::BlobTable& old) {
  kvstore::BlobTable all;
  all.Add(copied_details ? *copied_details : old);
  ASSIGN_OR_RETURN(const std::vector<kvstore::Blob> changed, ChangedDetails(all, details));
  all.Write(changed);
  backlog->EraseFrom(all);
  copied_details.reset();
  Items().Swap(&details);
  return all;
}

absl::Status FitTask::CheckSettings(const Catalog& catalog) {
  const auto check = [&](const kvstore::ReadView& old) {
    ASSIGN_OR_RETURN(const v1::ModelSpec old_spec, ParseSettings(old.settings()));
    ASSIGN_OR_RETURN(const v1::ModelSpec spec, SpecAfterFit(old_spec, patch));
    if (size() == 0 && spec.has_schema() && FamilyOf(spec).builds_on_columns()) {
      InheritLabel(old_spec, patch);
      upload = std::make_unique<TableUpload>(old_spec, patch, replace);
    }
    if (upload != nullptr && !upload->is_settled())
      return absl::OkStatus();  // It has no graph yet.
    ASSIGN_OR_RETURN(const FitPlan plan, PlanFit(old, patch));
    if (size() == 0) {
      task = plan.learner->spec().task();
      planned = plan.learner;
    }
    return CheckRows(*plan.learner);
  };
  if (const auto found = catalog.Find(model); found.ok()) {
    ASSIGN_OR_RETURN(const kvstore::ReadView view, (*found)->store().Read());
    return check(view);
  }
  RETURN_IF_ERROR(catalog.CheckNewName(model));
  return check(kvstore::ReadView(kvstore::Contents()));
}

absl::Status FitTask::Check(const Catalog& catalog) {
  if (upload != nullptr) {
    if (size() == 0) return NothingToFit();
    RETURN_IF_ERROR(upload->Settle(patch));
    RETURN_IF_ERROR(memory.RaiseTo(bytes()));
  }
  RETURN_IF_ERROR(CheckSettings(catalog));
  size_t history = 0;
  if (const auto found = catalog.Find(model); found.ok() && !replace) {
    ASSIGN_OR_RETURN(const kvstore::ReadView view, (*found)->store().Read());
    history = view.sizes().history_pairs;
  }
  if (upload != nullptr && history > 0) {
    return FailedPrecondition(
        "the model has a history of {} pairs, which a model of a table does not keep; drop it with "
        "--replace, or fit under another name",
        history);
  }
  if (size() + history == 0) return zero_rows > 0 ? NoPositivePairs() : NothingToFit();
  return catalog.memory().CheckRoom((size() + history) * sizeof(Example));
}

void FitTask::WatchModel(const Catalog& catalog) {
  if (backlog == nullptr) backlog = std::make_shared<Backlog>(catalog.memory(), is_automatic());
  if (const auto found = catalog.Find(model); found.ok()) (*found)->Watch(backlog);
}

}  // namespace factord::engine
