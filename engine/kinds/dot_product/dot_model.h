#ifndef FACTORD_ENGINE_KINDS_DOT_PRODUCT_DOT_MODEL_H_
#define FACTORD_ENGINE_KINDS_DOT_PRODUCT_DOT_MODEL_H_

#include <absl/status/statusor.h>

#include <span>
#include <vector>

#include "factord/v1/model.pb.h"
#include "kvstore/table/read_view.h"

namespace factord::engine {

// All that a user brings to a score.
struct Query {
  std::vector<float> vector;
  float offset = 0;
  bool known = false;  // The user has an embedding.
};

// An mf or a neural_mf, seen as: score = offset + item's bias + query · item's features.
//
// The features of neural_mf are an embedding after its ReLU, and the query has both dense layers in
// it. So a step of training changes the features of only the items that it names. It computes on
// the host, and borrows from the view.
class DotModel {
 public:
  static absl::StatusOr<DotModel> Read(const v1::ModelSpec& spec, const kvstore::ReadView& view);

  size_t width() const { return width_; }
  const kvstore::Table& items() const { return *item_weights_; }
  const kvstore::Table* item_biases() const { return item_biases_; }  // Null for neural_mf.

  absl::StatusOr<std::vector<Query>> QueriesOf(std::span<const kvstore::Id> users) const;
  Query QueryOfStranger() const { return Finish({std::vector<float>(width_), mean_}); }

  // Takes the rows of a dense layer that its table lacks so far. It ignores any others.
  void UpdateLayer(const kvstore::RowUpdate& rows);

  // For rows that the tables lack so far. Each is the weights and then the bias.
  Query QueryOfRow(std::span<const float> user) const;
  float ScoreOfRow(const Query& query, std::span<const float> item, std::vector<float>& room) const;

  // The slot is one of items(). The result lies in `room`.
  std::span<const float> FeaturesAt(kvstore::Slot slot, std::vector<float>& room) const;
  float BiasAt(kvstore::Slot slot) const;

  // For a fused mf this is what Score gives, bit for bit. An unknown item has kNoSlot.
  float ScoreAt(const Query& query, kvstore::Slot slot, std::vector<float>& room) const;

 private:
  struct Side {
    absl::Status Read(const kvstore::ReadView& view, const char* dense_weight,
                      const char* dense_bias, size_t width);

    std::vector<float> layer;  // A row for each unit.
    std::vector<float> layer_bias;
  };

  bool is_neural() const { return item_biases_ == nullptr; }

  // From a query that holds the user's rows.
  Query Finish(Query query) const;

  const kvstore::ReadView* view_ = nullptr;
  const kvstore::Table* item_weights_ = nullptr;
  const kvstore::Table* item_biases_ = nullptr;
  size_t width_ = 0;
  float mean_ = 0;
  Side users_;
  Side items_;
};

// ReLU, in place.
void Rectify(std::span<float> values);

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_KINDS_DOT_PRODUCT_DOT_MODEL_H_
