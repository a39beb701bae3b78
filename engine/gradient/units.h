// The units in which STEP_PER_EVENT takes its steps. The default optimizers suit values near 1, so
// labels are divided by their spread, and each quantity by its usual size. Tables still hold their
// rows in the user's own units, so Score, Pull and exports are unaffected. Units are powers of two,
// which makes the conversion exact.

#ifndef FACTORD_ENGINE_GRADIENT_UNITS_H_
#define FACTORD_ENGINE_GRADIENT_UNITS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/data/statistics.h"
#include "engine/graph/graph.h"

namespace factord::engine {

// How the units of a graph's tables follow from those of its labels and its inputs.
struct Dimensions {
  // Some columns of a dense layer's weights, which multiply one matrix input.
  struct Columns {
    std::string input;
    size_t first = 0;
  };

  struct Table {
    double label_power = 0;        // Its unit has this power of the labels' unit.
    std::string bags;              // Each row is also per unit of its id's weight in this input.
    std::vector<Columns> columns;  // These are also per unit of the input's columns.
    std::string wider;  // The widest table with rows of the same ids, if that is another.
  };

  // False if the tables cannot scale the output, as when a sigmoid bounds it.
  bool scales_labels = false;
  std::set<std::string> scaled_inputs;
  std::map<std::string, Table, std::less<>> tables;
};

Dimensions DimensionsOf(const Graph& graph);

// Returns the unit of the labels that the statistics have counted. It is 1 for ratings such as 1 to
// 5. A model that is not `centred` has to reach their mean by steps, so the unit covers that too.
float LabelUnit(const v1::ModelSpec& spec, const Statistics& statistics, bool centred);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRADIENT_UNITS_H_
