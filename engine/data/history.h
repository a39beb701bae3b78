// Conversions between a batch's events and the user-item pairs of a model's history.

#ifndef FACTORD_ENGINE_DATA_HISTORY_H_
#define FACTORD_ENGINE_DATA_HISTORY_H_

#include <vector>

#include "engine/data/statistics.h"
#include "engine/graph/inputs.h"
#include "factord/v1/model.pb.h"
#include "kvstore/table/pair_table.h"

namespace factord::engine {

// Says whether these are inputs for ranking that have no labels. Each label is then 1.
bool LacksStrengths(v1::Task task, const Inputs& inputs);
Inputs WithUnitStrengths(Inputs inputs);

// Says whether a model's inputs are just the ids "users" and "items", so that it can learn from a
// history.
bool TakesPairs(const Graph& graph);

// Says whether each value in a model's history is a label as it was given, and so can serve as a
// rating.
bool HistoryHasLabels(const v1::ModelSpec& spec, const Graph& graph, const Statistics& statistics,
                      size_t pairs);

// Returns a link for each example, or none unless each has a user, an item and one label.
std::vector<kvstore::Link> EventsOf(const Inputs& inputs);

// Converts events back to inputs, which borrow their ids.
Inputs InputsOf(std::span<const kvstore::Link> events);

// Returns a ranking model's pair after one more event. It is a removal if no strength is left.
kvstore::Link WithStrength(float before, kvstore::Link event);

// Returns one link for each pair that the events change, in order of user and item. Each event adds
// to the pair's strength in `history`, in turn.
std::vector<kvstore::Link> SumStrengths(std::vector<kvstore::Link> events,
                                        const kvstore::PairTable& history);

// Removes the pairs whose strength is 0 or less, and returns their number.
size_t RemoveCancelled(kvstore::PairTable& pairs);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_HISTORY_H_
