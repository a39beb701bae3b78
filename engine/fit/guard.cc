#include "engine/fit/guard.h"

#include "engine/data/id_tables.h"
#include "engine/kinds/registry.h"
#include "status/errors.h"

namespace factord::engine {
namespace {

struct Figures {
  const char* measure;
  double value;
  double baseline;
  double lead;
};

Figures FiguresOf(const v1::Validation& result) {
  if (result.has_ndcg())
    return {"nDCG@10", result.ndcg(), result.baseline_ndcg(),
            result.ndcg() - result.baseline_ndcg()};
  if (result.has_log_loss()) {
    return {"log loss", result.log_loss(), result.baseline_log_loss(),
            result.baseline_log_loss() - result.log_loss()};
  }
  return {"RMSE", result.rmse(), result.baseline_rmse(), result.baseline_rmse() - result.rmse()};
}

std::string TextOf(const v1::Validation& result) {
  const Figures figures = FiguresOf(result);
  return fmt::format("{} {:.4f} beside the baseline's {:.4f}", figures.measure, figures.value,
                     figures.baseline);
}

absl::Status Withheld(std::string_view cause) {
  return FailedPrecondition(
      "the fit was not published, as {}; check its rows, or publish it all the same with --force",
      cause);
}

struct ItemCounts {
  size_t items = 0;
  size_t kept = 0;
};

absl::StatusOr<ItemCounts> CountByRows(kvstore::Store& store, const IdTable& before,
                                       std::span<const IdTable> after,
                                       const kvstore::Contents& fitted) {
  ItemCounts counts;
  RETURN_IF_ERROR(kvstore::ScanTables(store, {before.name}, [&](const kvstore::RowUpdate& rows) {
    kvstore::IdKeeper keeper;
    for (const kvstore::Id old_row : rows.ids) {
      const std::optional<kvstore::Id> item = before.OwnerOf(old_row);
      if (!item) continue;
      ++counts.items;
      const auto row = after.empty() ? std::nullopt : after.front().RowOf(*item, keeper);
      if (row && fitted.tables().at(after.front().name)->index().Find(*row) != kvstore::kNoSlot)
        ++counts.kept;
    }
    return absl::OkStatus();
  }));
  return counts;
}

// Where details are enough for a row, it is the history that shows what a model has learned from.
absl::StatusOr<ItemCounts> CountByHistory(kvstore::Store& store, const kvstore::Contents& fitted) {
  ItemCounts counts;
  RETURN_IF_ERROR(store.ReadRows({}, [&](const kvstore::ReadView& view) {
    ASSIGN_OR_RETURN(const kvstore::PairTable* old, view.BorrowPopularity());
    counts = {};
    for (kvstore::Slot slot = 0; slot < old->counts_by_target().size(); ++slot) {
      if (old->counts_by_target()[slot] == 0) continue;
      ++counts.items;
      if (fitted.links().CountTo(old->targets().IdAt(slot)) > 0) ++counts.kept;
    }
    return absl::OkStatus();
  }));
  return counts;
}

}  // namespace

bool BeatsBaseline(const v1::Validation& result) {
  return FiguresOf(result).lead > 2 * result.standard_error();
}

absl::Status CheckResult(const Statistics& old, const Statistics& fitted) {
  if (!BeatsBaseline(old.validation()) || BeatsBaseline(fitted.validation()))
    return absl::OkStatus();
  // A rush on a few items makes the latest events easy for the baseline too.
  const v1::Validation& result = fitted.validation();
  if (result.has_from_time() && old.validation().has_ndcg() &&
      result.ndcg() >= old.validation().ndcg())
    return absl::OkStatus();
  if (!fitted.has_validation()) {
    return Withheld(fmt::format("its {} rows are too few to test it on, where the model had {}",
                                fitted.fitted_pairs(), TextOf(old.validation())));
  }
  return Withheld(fmt::format(
      "it does not beat its baseline beyond noise: it has {}, with a standard error of {:.4f}, "
      "where the model had {}",
      TextOf(fitted.validation()), fitted.validation().standard_error(), TextOf(old.validation())));
}

absl::Status CheckItemsKept(kvstore::Store& store, const v1::ModelSpec& old_spec,
                            const v1::ModelSpec& spec, const kvstore::Contents& fitted) {
  const std::vector<IdTable> before = IdTablesOf(old_spec, kItems);
  const std::vector<IdTable> after = IdTablesOf(spec, kItems);
  if (before.empty() || !spec.schema().columns().empty()) return absl::OkStatus();
  const bool by_history = fitted.blobs().size() > 0 && fitted.links().size() > 0 &&
                          (FamilyOf(old_spec).learns_details() || FamilyOf(spec).learns_details());
  ASSIGN_OR_RETURN(const ItemCounts counts,
                   by_history ? CountByHistory(store, fitted)
                              : CountByRows(store, before.front(), after, fitted));
  const auto [items, kept] = counts;
  if (2 * kept >= items) return absl::OkStatus();
  return Withheld(fmt::format("it would keep only {} of the model's {} items", kept, items));
}

}  // namespace factord::engine
