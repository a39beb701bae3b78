// The units of quantities: the weights in bags and the columns of matrices. See units.h.

#ifndef FACTORD_ENGINE_GRADIENT_QUANTITIES_H_
#define FACTORD_ENGINE_GRADIENT_QUANTITIES_H_

#include <absl/status/statusor.h>

#include <map>
#include <string>

#include "engine/gradient/units.h"
#include "engine/graph/inputs.h"
#include "kvstore/base/id_map.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// Units by input, and then by the id in a bag or the number of a column. One that is absent is 1.
using QuantityUnits = std::map<std::string, kvstore::IdMap<float>, std::less<>>;

// Returns the name of the table that holds an input's units. The table exists only if some unit is
// not 1. A row holds the unit, and then 1 if the unit was derived from more than one value.
std::string UnitsTable(const std::string& input);

// Says whether a table holds units. A user's own table of such a name does not.
bool IsUnitsTable(const Graph& graph, const v1::Table& table);

// Divides the quantities in a batch by their units, and returns those units. An outlier is clamped.
//
// With `changes`, the batch is live. A quantity that is new to the model then takes its unit from
// the smaller of its first two values, and each outlier doubles the unit; `changes` records that.
absl::StatusOr<QuantityUnits> ScaleQuantities(const Graph& graph, const Dimensions& dimensions,
                                              const kvstore::ReadView& view, Inputs& inputs,
                                              kvstore::WriteBatch* changes);

// Chooses the units for all the rows of a Fit. It borrows their ids.
class QuantitySurvey {
 public:
  explicit QuantitySurvey(const Graph& graph) : graph_(graph), dimensions_(DimensionsOf(graph)) {}

  bool has_inputs() const { return !dimensions_.scaled_inputs.empty(); }

  void Add(const Inputs& batch, size_t examples);

  // Returns the write that gives a new model the units.
  absl::StatusOr<kvstore::WriteBatch> Units() const;

 private:
  // The moments of the binary logarithms of a quantity's sizes, which one wild value hardly moves.
  struct Moments {
    double count = 0;
    double sum = 0;
    double squares = 0;
    double highest = -1000;
  };

  const Graph& graph_;
  const Dimensions dimensions_;
  size_t examples_ = 0;
  std::map<std::string, kvstore::IdMap<Moments>> moments_;
};

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_GRADIENT_QUANTITIES_H_
