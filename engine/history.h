#ifndef FACTORD_ENGINE_HISTORY_H_
#define FACTORD_ENGINE_HISTORY_H_

#include <vector>

#include "engine/binding.h"
#include "engine/graph/inputs.h"
#include "engine/statistics.h"
#include "factord/v1/model.pb.h"
#include "kvstore/links.h"

namespace factord::engine {

// To rank, labels may be left out, and each is then 1.
bool LacksStrengths(v1::Task task, const Inputs& inputs);
Inputs WithUnitStrengths(Inputs inputs);

// Whether a model's inputs are just the ids "users" and "items", so that it can learn from a
// history.
bool TakesPairs(const Graph& graph);

// Whether each value in a model's history is a label as it was given, and so can serve as a rating.
bool HistoryHasLabels(const Binding& binding, const Statistics& statistics, size_t pairs);

// A link for each example. Nothing, unless each has a user, an item and one label.
std::vector<kvstore::Link> EventsOf(const Inputs& inputs);

// The inputs of such examples, which borrow their ids.
Inputs InputsOf(std::span<const kvstore::Link> events);

// One link for each pair of the events, in order of user and item, with the sum of its strengths
// here and in `history`.
std::vector<kvstore::Link> SumStrengths(std::vector<kvstore::Link> events,
                                        const kvstore::Links& history);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_HISTORY_H_
