#include "engine/gradient/step.h"

#include <limits>

#include "engine/data/spec.h"
#include "engine/exec/executor.h"
#include "engine/graph/loss.h"
#include "kvstore/update/push.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

using kvstore::ReadView;

// Refuses a loss so large that it gives finite weights whose products overflow.
absl::Status CheckLoss(double loss) {
  if (loss <= std::numeric_limits<float>::max()) return absl::OkStatus();
  return InvalidArgument(
      "the batch's loss is {:g}, so none of it was applied; use smaller labels, or a lower "
      "learning_rate from a fresh start",
      loss);
}

// One batch's pass through the replicas that share it.
class Pass {
 public:
  explicit Pass(std::set<std::string> input_gradients)
      : wanted_{.inputs = std::move(input_gradients)} {}

  absl::Status Read(const GradientLearner& learner, const ReadView& view, const Inputs& inputs,
                    std::span<const float> labels) {
    ASSIGN_OR_RETURN(const BoundGraph* bound, learner.FindGraph(inputs.bucket()));
    graph_ = &bound->graph;
    labels_ = labels;
    for (const auto& [name, parameter] : graph_->parameters) {
      ASSIGN_OR_RETURN(const v1::Table* table, view.FindTable(name));
      if (table->spec().has_optimizer() && !IsFrozen(learner.spec(), name))
        wanted_.tables.insert(name);
    }
    const size_t examples = labels.size() / graph_->label_width();
    RETURN_IF_ERROR(CheckValueCopies(*graph_, bound->plan, examples));
    const std::vector<Slice> slices = SplitBatch(bound->plan, examples);
    for (size_t i = 0; i < slices.size(); ++i) {
      if (slices[i].size == 0) continue;
      ASSIGN_OR_RETURN(Executor replica,
                       Executor::Read(*bound, i, view, inputs, slices[i], wanted_));
      replicas_.push_back(std::move(replica));
      senders_.push_back({static_cast<uint32_t>(i)});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Learned> Run() {
    RETURN_IF_ERROR(Executor::Forward(replicas_));
    const size_t width = graph_->label_width();
    const auto count = static_cast<double>(labels_.size());
    Learned learned;
    for (Executor& replica : replicas_) {
      const auto labels =
          labels_.subspan(replica.slice().begin * width, replica.slice().size * width);
      learned.loss +=
          OutputToGradient(*graph_, replica.output(), labels, static_cast<float>(1 / count));
    }
    learned.loss /= count;
    RETURN_IF_ERROR(CheckLoss(learned.loss));

    RETURN_IF_ERROR(Executor::Backward(replicas_));
    for (Executor& replica : replicas_) {
      for (const auto& [name, part] : replica.gradients().inputs) {
        RETURN_IF_ERROR(CheckFinite("the gradient of " + name, part));
        kvstore::Floats& whole = learned.input_gradients[name];
        whole.insert(whole.end(), part.begin(), part.end());
      }
    }
    return learned;
  }

  // Pushes the gradients. Each replica is one contribution to a table's merger.
  absl::StatusOr<kvstore::WriteBatch> PushGradients(const ReadView& view,
                                                    kvstore::Rejections& rejections) {
    for (size_t i = 0; i < replicas_.size(); ++i) {
      std::vector<kvstore::Entry> entries;
      for (const auto& [name, rows] : replicas_[i].gradients().tables) {
        entries.emplace_back(kvstore::TableRows{name, rows.ids, rows.values});
      }
      ASSIGN_OR_RETURN(senders_[i].gradients, kvstore::SumEntries(view, std::move(entries)));
    }
    ASSIGN_OR_RETURN(
        kvstore::Gradients merged,
        kvstore::MergeSenders(view, kvstore::Senders::kReplicas, std::move(senders_), rejections));
    return kvstore::PrepareSteps(view, std::move(merged));
  }

 private:
  const Graph* graph_ = nullptr;
  std::span<const float> labels_;
  Wanted wanted_;
  std::vector<Executor> replicas_;
  std::vector<kvstore::Sender> senders_;  // For each of them.
};

}  // namespace

absl::StatusOr<Learned> PrepareStep(const GradientLearner& learner, const ReadView& view,
                                    const Inputs& inputs, std::span<const float> labels,
                                    const std::set<std::string>& input_gradients) {
  if (learner.IsFused(view)) {
    ASSIGN_OR_RETURN(Learned learned, learner.StepFused(view, inputs, labels));
    RETURN_IF_ERROR(CheckLoss(learned.loss));
    return learned;
  }
  Pass pass(input_gradients);
  RETURN_IF_ERROR(pass.Read(learner, view, inputs, labels));
  ASSIGN_OR_RETURN(Learned learned, pass.Run());
  ASSIGN_OR_RETURN(learned.batch,
                   Within("the batch's gradient", pass.PushGradients(view, learned.rejections)));
  return learned;
}

absl::StatusOr<Learned> Differentiate(const GradientLearner& learner, ReadView view,
                                      const Inputs& inputs, std::span<const float> labels,
                                      const std::set<std::string>& input_gradients) {
  Pass pass(input_gradients);
  // The temporary takes the view's lock with it.
  RETURN_IF_ERROR(pass.Read(learner, ReadView(std::move(view)), inputs, labels));
  return pass.Run();
}

}  // namespace factord::engine
