#include "engine/gradient/epoch.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "engine/gradient/pass.h"
#include "kvstore/base/id_map.h"
#include "kvstore/base/parallel.h"
#include "kvstore/update/merger.h"
#include "kvstore/update/push.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::engine {
namespace {

using kvstore::RowUpdate;

// A batch whose rows have been read.
struct GatheredBatch {
  FitBatch batch;
  Pass pass;
};

// The places in a read of the rows that a step is about to change.
struct StaleRows {
  size_t read;
  RowUpdate* rows;
  std::vector<size_t> places;
};

bool IsOnOneDevice(const Graph& graph, const ReplicaPlan& plan, size_t read) {
  std::set<size_t> devices;
  for (const PlanStep& step : plan.steps) {
    if (!step.copy && std::ranges::count(graph.nodes[step.node].reads, read) > 0)
      devices.insert(step.device);
  }
  return devices.size() == 1;
}

class EpochTrainer {
 public:
  EpochTrainer(const BoundGraph& bound, const Epoch& epoch, kvstore::Contents& contents,
               Wanted wanted)
      : bound_(&bound),
        graph_(bound.graph),
        epoch_(epoch),
        contents_(contents),
        view_(contents),
        wanted_(std::move(wanted)) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(std::unique_ptr<GatheredBatch> present, Gather(0));
    bound_ = &present->pass.ChooseDevices(*bound_, Purpose::kFit);
    workspaces_ = TakeWorkspaces(*bound_);
    const std::optional<Scales> scales = present->batch.scales;
    RETURN_IF_ERROR(KeepDense(scales));
    for (size_t index = 0; index < epoch_.batches; ++index) {
      ASSIGN_OR_RETURN(present, Step(*present, index + 1));
      RETURN_IF_ERROR(epoch_.on_step(index));
    }
    return FetchDense(scales);
  }

 private:
  const v1::Table& InfoOf(const std::string& table) const {
    return contents_.tables().at(table)->info();
  }

  bool UsesGpu() const {
    return std::ranges::any_of(bound_->plan.replicas, [](const ReplicaPlan& plan) {
      return std::ranges::any_of(plan.devices, &DeviceId::gpu);
    });
  }

  // A row that the model lacks starts as its initial value, in the units of steps.
  void ToStepUnits(const std::optional<Scales>& scales, RowUpdate& rows) const {
    if (!scales || scales->are_one() || rows.records.empty()) return;
    const size_t width = InfoOf(rows.table).spec().width();
    const size_t stride = rows.records.size() / rows.ids.size();
    for (size_t i = 0; i < rows.ids.size(); ++i) {
      if (rows.slots[i] != kvstore::kNoSlot)
        scales->ToStepUnits(rows.table, rows.ids[i], {&rows.records[i * stride], width});
    }
  }

  // Returns null after the last batch.
  absl::StatusOr<std::unique_ptr<GatheredBatch>> Gather(size_t index) {
    if (index == epoch_.batches) return nullptr;
    auto gathered = std::make_unique<GatheredBatch>();
    auto& [batch, pass] = *gathered;
    ASSIGN_OR_RETURN(batch, epoch_.make_batch(index));
    ASSIGN_OR_RETURN(pass, Pass::Read(*bound_, view_, batch.inputs, batch.labels, wanted_));
    for (Pass::Share& share : pass.shares()) {
      for (RowUpdate& rows : share.feed.reads) ToStepUnits(batch.scales, rows);
    }
    return gathered;
  }

  // Leaves on their device the dense parameters whose gradients need no merging.
  absl::Status KeepDense(const std::optional<Scales>& scales) {
    if (bound_->plan.replicas.size() > 1) return absl::OkStatus();
    const ReplicaPlan& plan = bound_->plan.replicas[0];
    Feed feed{.reads = std::vector<RowUpdate>(graph_.reads.size())};
    for (size_t read = 0; read < graph_.reads.size(); ++read) {
      const Parameter& parameter = graph_.reads[read];
      if (parameter.rows == 0 || !IsOnOneDevice(graph_, plan, read) ||
          !kvstore::KeepsLoneGradient(InfoOf(parameter.table).spec().merger())) {
        continue;
      }
      ASSIGN_OR_RETURN(feed.reads[read],
                       view_.ReadRecords(parameter.table, IdsOfDense(parameter).ids));
      ToStepUnits(scales, feed.reads[read]);
      kept_.push_back(read);
    }
    Workspace& workspace = *workspaces_[0];
    RETURN_IF_ERROR(workspace.Open(plan));
    workspace.Keep(graph_, plan, feed);
    RETURN_IF_ERROR(workspace.Wait());
    workspace.Reset();
    return absl::OkStatus();
  }

  absl::Status FetchDense(const std::optional<Scales>& scales) {
    Workspace& workspace = *workspaces_[0];
    std::map<size_t, Matrix> fetched;
    for (const auto& [place, kept] : workspace.kept()) {
      if (std::ranges::count(kept_, place.first) > 0 &&
          wanted_.tables.contains(graph_.reads[place.first].table))
        fetched[place.first] = workspace.device(place.second).Download(kept);
    }
    RETURN_IF_ERROR(workspace.Wait());
    kvstore::WriteBatch write;
    for (const auto& [read, records] : fetched) {
      RowUpdate& rows = write.rows.emplace_back(IdsOfDense(graph_.reads[read]));
      rows.records.assign(records.values().begin(), records.values().end());
      rows.steps = InfoOf(rows.table).steps();
      for (size_t i = 0; scales && i < rows.ids.size(); ++i)
        scales->ToOwnUnits(rows.table, rows.ids[i],
                           {&rows.records[i * records.width], graph_.reads[read].width});
    }
    return contents_.Apply(write);
  }

  // Reads the dense parameters that are not kept.
  absl::Status ReadOtherDense(GatheredBatch& gathered) const {
    for (Pass::Share& share : gathered.pass.shares()) {
      for (size_t read = 0; read < graph_.reads.size(); ++read) {
        if (graph_.reads[read].rows == 0 || std::ranges::count(kept_, read) > 0) continue;
        RowUpdate& rows = share.feed.reads[read];
        ASSIGN_OR_RETURN(rows,
                         ReadParameter(graph_.reads[read], view_, wanted_, std::move(rows.ids)));
        ToStepUnits(gathered.batch.scales, rows);
      }
    }
    return absl::OkStatus();
  }

  // Returns the next step of each table that the batch has rows for.
  std::map<std::string, kvstore::Step> StepsFor(GatheredBatch& gathered) const {
    std::vector<const v1::Table*> tables;
    for (const Pass::Share& share : gathered.pass.shares()) {
      for (const RowUpdate& rows : share.feed.reads) {
        if (!rows.ids.empty() && wanted_.tables.contains(rows.table))
          tables.push_back(&InfoOf(rows.table));
      }
    }
    std::vector<kvstore::Step> next = kvstore::NextSteps(view_, tables);
    std::map<std::string, kvstore::Step> steps;
    for (size_t i = 0; i < tables.size(); ++i) {
      next[i].rescale *= gathered.batch.weight;
      next[i].rate *= gathered.batch.rate;
      steps[tables[i]->name()] = next[i];
    }
    return steps;
  }

  // Takes a step, and returns the batch `next_index`.
  absl::StatusOr<std::unique_ptr<GatheredBatch>> Step(GatheredBatch& present, size_t next_index) {
    RETURN_IF_ERROR(ReadOtherDense(present));
    const std::map<std::string, kvstore::Step> steps = StepsFor(present);
    std::map<size_t, kvstore::Step> kept_steps;
    for (const size_t read : kept_) {
      if (const auto step = steps.find(graph_.reads[read].table); step != steps.end())
        kept_steps[read] = step->second;
    }

    absl::StatusOr<std::unique_ptr<GatheredBatch>> next = nullptr;
    std::vector<StaleRows> stale;
    const auto gather_ahead = [&] {
      if (!UsesGpu()) return;
      next = Gather(next_index);
      if (next.ok() && *next != nullptr) stale = FindStale(present.pass, (*next)->pass);
    };
    RETURN_IF_ERROR(present.pass.Run(*bound_, workspaces_, &kept_steps, gather_ahead).status());
    RETURN_IF_ERROR(next.status());

    kvstore::Rejections unreported;
    ASSIGN_OR_RETURN(std::vector<TableGradient> gradients,
                     present.pass.TakeGradients(graph_, view_, unreported));
    constexpr size_t kTablesInBlock = 4;  // Each gradient is of another table.
    const auto step_table = [&](size_t i) {
      return StepInPlace(steps.at(gradients[i].rows.table), present.batch.scales, gradients[i]);
    };
    RETURN_IF_ERROR(kvstore::TryEach(gradients.size(), kTablesInBlock, step_table));
    for (const auto& [read, step] : kept_steps) {
      const std::string& table = graph_.reads[read].table;
      contents_.MutableTable(table).Write({.steps = InfoOf(table).steps() + 1}, kvstore::Now());
    }
    for (const Workspaces::Lease& workspace : workspaces_) workspace->Reset();

    if (*next == nullptr) return Gather(next_index);
    for (const StaleRows& rows : stale) RETURN_IF_ERROR(Refresh(rows, (*next)->batch.scales));
    return next;
  }

  absl::Status StepInPlace(const kvstore::Step& step, const std::optional<Scales>& scales,
                           TableGradient& gradient) {
    RowUpdate& rows = gradient.rows;
    kvstore::Table& table = contents_.MutableTable(rows.table);
    const size_t width = table.info().spec().width();
    for (size_t i = rows.slots.size(); i < rows.ids.size(); ++i)
      rows.slots.push_back(table.index().Find(rows.ids[i]));
    const bool scaled = scales && !scales->are_one();
    const bool redirected =
        graph_.parameters.at(rows.table).rows == 0 && epoch_.row_decay.Redirects(step);
    bool finite = true;
    table.Edit(rows.ids, rows.slots, table.info().steps() + 1,
               [&](std::span<float* const> records) {
                 for (size_t i = 0; scaled && i < records.size(); ++i) {
                   if (rows.slots[i] != kvstore::kNoSlot)
                     scales->ToStepUnits(rows.table, rows.ids[i], {records[i], width});
                 }
                 for (size_t i = 0; redirected && i < records.size(); ++i)
                   epoch_.row_decay.Prepare(step, {records[i], width});
                 finite = kvstore::ApplyStepAt(step, width, gradient.values, records);
                 for (size_t i = 0; scaled && i < records.size(); ++i) {
                   scales->ToOwnUnits(rows.table, rows.ids[i], {records[i], width});
                   finite = finite && kvstore::FindNonFinite({records[i], width}) == width;
                 }
               });
    if (finite) return absl::OkStatus();
    return InvalidArgument(
        "a row of table {} overflows; use smaller values, a lower learning_rate or clip_gradient",
        Quoted(rows.table));
  }

  std::vector<StaleRows> FindStale(Pass& present, Pass& next) const {
    std::map<std::string_view, kvstore::IdMap<bool>> changing;
    for (const Pass::Share& share : present.shares()) {
      for (const RowUpdate& rows : share.feed.reads) {
        if (!wanted_.tables.contains(rows.table)) continue;
        kvstore::IdMap<bool>& ids = changing[rows.table];
        for (const kvstore::Id id : rows.ids) ids[id] = true;
      }
    }
    std::vector<StaleRows> stale;
    for (Pass::Share& share : next.shares()) {
      for (size_t read = 0; read < graph_.reads.size(); ++read) {
        if (graph_.reads[read].rows > 0) continue;
        RowUpdate& rows = share.feed.reads[read];
        const kvstore::IdMap<bool>& ids = changing[rows.table];
        stale.push_back({read, &rows});
        for (size_t i = 0; i < rows.ids.size(); ++i) {
          if (ids.contains(rows.ids[i])) stale.back().places.push_back(i);
        }
      }
    }
    return stale;
  }

  absl::Status Refresh(const StaleRows& stale, const std::optional<Scales>& scales) const {
    RowUpdate& rows = *stale.rows;
    const Parameter& parameter = graph_.reads[stale.read];
    RowUpdate fresh;
    for (const size_t place : stale.places) {
      fresh.ids.push_back(rows.ids[place]);
      fresh.slots.push_back(rows.slots[place]);
    }
    ASSIGN_OR_RETURN(fresh, ReadParameter(parameter, view_, wanted_, std::move(fresh.ids),
                                          std::move(fresh.slots)));
    ToStepUnits(scales, fresh);
    for (size_t i = 0; i < stale.places.size(); ++i) {
      std::copy_n(&fresh.records[i * parameter.width], parameter.width,
                  &rows.records[stale.places[i] * parameter.width]);
      rows.slots[stale.places[i]] = fresh.slots[i];
    }
    return absl::OkStatus();
  }

  const BoundGraph* bound_;  // Once the first batch is read, on the devices that were chosen.
  const Graph& graph_;
  const Epoch& epoch_;
  kvstore::Contents& contents_;
  const kvstore::ReadView view_;
  const Wanted wanted_;
  std::vector<Workspaces::Lease> workspaces_;
  std::vector<size_t> kept_;  // The reads that stay on their device.
};

}  // namespace

absl::Status TrainEpoch(const v1::ModelSpec& spec, const BoundGraph& bound, const Epoch& epoch,
                        kvstore::Contents& contents) {
  if (epoch.batches == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(auto tables, TablesToLearn(spec, bound.graph, kvstore::ReadView(contents)));
  return EpochTrainer(bound, epoch, contents, {.tables = std::move(tables), .in_place = true})
      .Run();
}

}  // namespace factord::engine
