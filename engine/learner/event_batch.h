// What goes into a Train, and what comes out.

#ifndef FACTORD_ENGINE_LEARNER_EVENT_BATCH_H_
#define FACTORD_ENGINE_LEARNER_EVENT_BATCH_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/data/history.h"
#include "engine/data/statistics.h"
#include "engine/graph/inputs.h"
#include "kvstore/table/write_batch.h"
#include "kvstore/update/merge.h"

namespace factord::engine {

// The events of one Train, once they are checked. It borrows them.
struct EventBatch {
  // Returns those that the model is judged on and learns from.
  const Inputs& events() const { return interested ? *interested : all; }

  // Returns a link for each event that changes its pair, which includes those that subtract.
  std::vector<kvstore::Link> Changes() const {
    std::vector<kvstore::Link> changes = EventsOf(all);
    if (interested) std::erase_if(changes, [](const auto& event) { return event.value == 0; });
    return changes;
  }

  const Inputs& all;
  const std::set<std::string>& input_gradients;  // The matrices whose gradients the caller wants.
  const Graph& graph;                            // That of its bucket.
  std::optional<Inputs> interested;  // To rank, the events of positive strength, unless all are.
  size_t examples = 0;               // The number of events().
  kvstore::Floats labels;            // Theirs, as the loss takes them, with outliers clamped.
  size_t clamped_labels = 0;
  Statistics statistics;  // The model's. What a learner changes here is written with the batch.
};

// The write that a batch leads to, and what its caller is told.
struct Learned {
  kvstore::WriteBatch batch;
  double loss = 0;  // The mean, before the step.
  std::map<std::string, kvstore::Floats> input_gradients;
  kvstore::Rejections rejections;
  size_t examples = 0;  // As the caller gave them. Only Train counts.
  size_t clamped_labels = 0;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_LEARNER_EVENT_BATCH_H_
