#include "kvstore/update/table_spec.h"

#include "kvstore/base/bounds.h"
#include "kvstore/optim/initializer.h"
#include "kvstore/optim/optimizer.h"
#include "kvstore/update/merger.h"

namespace factord::kvstore {

absl::StatusOr<v1::TableSpec> ResolveTableSpec(v1::TableSpec spec, uint64_t default_seed) {
  if (!spec.has_lr_mult()) spec.set_lr_mult(1);
  if (!spec.has_wd_mult()) spec.set_wd_mult(1);
  spec.set_expire_seconds(spec.expire_seconds());
  if (spec.precision() == v1::PRECISION_UNSPECIFIED) spec.set_precision(v1::PRECISION_FLOAT32);
  RETURN_IF_ERROR(CheckEnum("precision", *v1::Precision_descriptor(), spec.precision()));
  RETURN_IF_ERROR(CheckBetween("width", spec.width(), 1, kMaxWidth));
  RETURN_IF_ERROR(CheckBetween("lr_mult", spec.lr_mult(), 0));
  RETURN_IF_ERROR(CheckBetween("wd_mult", spec.wd_mult(), 0));
  ASSIGN_OR_RETURN(*spec.mutable_initializer(),
                   ResolveInitializer(spec.initializer(), default_seed));
  ASSIGN_OR_RETURN(*spec.mutable_merger(), ResolveMerger(spec.merger()));
  if (spec.has_optimizer()) {
    ASSIGN_OR_RETURN(*spec.mutable_optimizer(), ResolveOptimizer(spec.optimizer()));
  }
  return spec;
}

absl::StatusOr<v1::TableSpec> PatchTableSpec(v1::TableSpec resolved, const v1::TableSpec& patch) {
  if (patch.has_lr_mult()) resolved.set_lr_mult(patch.lr_mult());
  if (patch.has_wd_mult()) resolved.set_wd_mult(patch.wd_mult());
  if (patch.has_expire_seconds()) resolved.set_expire_seconds(patch.expire_seconds());
  if (patch.has_merger()) *resolved.mutable_merger() = patch.merger();
  if (patch.has_optimizer()) {
    *resolved.mutable_optimizer() = PatchOptimizer(resolved.optimizer(), patch.optimizer());
  }
  return ResolveTableSpec(std::move(resolved));
}

}  // namespace factord::kvstore
