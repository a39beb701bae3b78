// Dataset, the training data of a Fit, and its implementation for user-item pairs.

#ifndef FACTORD_ENGINE_DATA_DATASET_H_
#define FACTORD_ENGINE_DATA_DATASET_H_

#include <span>
#include <vector>

#include "engine/graph/inputs.h"
#include "factord/v1/model.pb.h"
#include "kvstore/table/pair_table.h"

namespace factord::engine {

// One row of a dataset: its label, and where the dataset finds the rest.
struct Example {
  uint32_t first = 0;
  uint32_t second = 0;
  float label = 0;
};

// The rows that a Fit learns from.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual std::vector<Example> Examples() const = 0;

  // Returns all the examples' inputs except the labels. They borrow from the dataset.
  virtual Inputs InputsOf(std::span<const Example> examples) const = 0;

  // Returns a FitProgress that holds the numbers of rows and ids.
  virtual v1::FitProgress Counted() const = 0;
};

// A dataset of the inputs "users" and "items", over a borrowed PairTable. An example holds the
// indices of its user and its item in order of id. Slots would not do, since a checkpoint can
// change them.
class PairRows final : public Dataset {
 public:
  explicit PairRows(const kvstore::PairTable& links);

  std::span<const kvstore::Id> users() const { return users_.ids; }
  std::span<const kvstore::Id> items() const { return items_.ids; }

  // Returns the examples in order of user and item.
  std::vector<Example> Examples() const override;

  Inputs InputsOf(std::span<const Example> examples) const override;
  v1::FitProgress Counted() const override;

 private:
  struct Sorted {
    explicit Sorted(const kvstore::IdIndex& index);

    std::vector<kvstore::Id> ids;
    std::vector<kvstore::Slot> slots;
  };

  const kvstore::PairTable& links_;
  Sorted users_;
  Sorted items_;
};

std::vector<float> LabelsOf(std::span<const Example> examples);

// Clamps the outliers among the labels, and returns their number.
size_t ClampLabels(std::span<Example> examples);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_DATA_DATASET_H_
