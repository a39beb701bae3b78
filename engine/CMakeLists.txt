add_library(factord_engine STATIC
  activity.cc
  als/algebra.cc
  als/fit_als.cc
  als/fold_in.cc
  als/gram_cache.cc
  als/row_folder.cc
  als/search.cc
  als/solver.cc
  assembly.cc
  binding.cc
  blas.cc
  catalog.cc
  checkpoints.cc
  delete_model.cc
  describe.cc
  device/cpu.cc
  device/device.cc
  device/device_id.cc
  device/fallback.cc
  device/gpu.cc
  device/self_test.cc
  dot_model.cc
  erasure.cc
  evaluate_lists.cc
  evaluation.cc
  event_steps.cc
  expiry.cc
  fit/backlog.cc
  fit/blueprint.cc
  fit/dataset.cc
  fit/fit.cc
  fit/gradient.cc
  fit/guard.cc
  fit/job_board.cc
  fit/jobs.cc
  fit/named_rows.cc
  fit/old_rows.cc
  fit/rank_validator.cc
  fit/refits.cc
  fit/split.cc
  fit/task.cc
  forget.cc
  forgotten.cc
  fused_mf.cc
  gathering.cc
  graph/buckets.cc
  graph/executor.cc
  graph/feed.cc
  graph/graph.cc
  graph/inputs.cc
  graph/loss.cc
  graph/ops.cc
  graph/placement.cc
  graph/plan.cc
  graph/presets.cc
  graph/table_ops.cc
  graph/workspace.cc
  history.cc
  id_tables.cc
  items.cc
  kernels/contenders.cc
  kernels/plain.cc
  kernels/row_solver.cc
  kernels/simd.cc
  labels.cc
  ledger.cc
  model.cc
  negatives.cc
  outliers.cc
  quality.cc
  restore.cc
  retrieve/candidates.cc
  retrieve/filter.cc
  retrieve/finder.cc
  retrieve/item_cache.cc
  retrieve/lists.cc
  retrieve/recommend.cc
  rounds.cc
  scaling/quantities.cc
  scaling/scaled_tables.cc
  scaling/units.cc
  score.cc
  seeded_state.cc
  settings.cc
  spec.cc
  step.cc
  train.cc)
target_link_libraries(factord_engine
  PUBLIC factord_kvstore
  PRIVATE absl::cleanup absl::strings OpenSSL::Crypto PkgConfig::lapacke PkgConfig::openblas
          ${CMAKE_DL_LIBS})

# Its element-wise loops are left to the compiler, which vectorizes them only at -O3.
set_source_files_properties(device/cpu.cc PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")

if(CUDAToolkit_FOUND)
  add_subdirectory(device/cuda)
endif()

# Highway includes these files once for each instruction set.
set_source_files_properties(kernels/contenders.cc kernels/row_solver.cc kernels/simd.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
