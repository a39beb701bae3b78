// Shortcuts to tables and their rows, for tests.

#ifndef FACTORD_TESTS_SUPPORT_CONTENTS_H_
#define FACTORD_TESTS_SUPPORT_CONTENTS_H_

#include <algorithm>
#include <string>
#include <vector>

#include "kvstore/update/assign.h"
#include "kvstore/update/push.h"
#include "kvstore/update/table_spec.h"
#include "status/errors.h"
#include "tests/support/testing.h"

namespace factord::kvstore {

inline v1::TableSpec TableSpec(const std::string& json) {
  return Must(ResolveTableSpec(FromJson<v1::TableSpec>(json)));
}

inline void SetTable(Contents& contents, const std::string& name, const std::string& json) {
  Must(contents.Apply({.tables = {{name, TableSpec(json)}}}));
}

inline void Assign(Contents& contents, const std::string& table, const std::vector<Id>& ids,
                   const Values& values) {
  const TableRows rows{table, ids, values};
  Must(contents.Apply(Must(PrepareAssign(ReadView(contents), {&rows, 1}))));
}

inline absl::StatusOr<WriteBatch> PreparePlainPush(const ReadView& view,
                                                   std::span<const TableRows> entries) {
  Rejections rejections;
  return PreparePush(view, EntriesOf(entries), rejections);
}

inline absl::Status Push(Contents& contents, const std::string& table, const std::vector<Id>& ids,
                         const Values& values) {
  const TableRows rows{table, ids, values};
  ASSIGN_OR_RETURN(const WriteBatch batch, PreparePlainPush(ReadView(contents), {&rows, 1}));
  return contents.Apply(batch);
}

inline Values Pull(const ReadView& view, const std::string& table, const std::vector<Id>& ids) {
  Values values(ids.size() * Must(view.FindTable(table))->spec().width());
  Must(view.ReadWeights(table, ids, values));
  return values;
}

inline Values Pull(const Contents& contents, const std::string& table, const std::vector<Id>& ids) {
  return Pull(ReadView(contents), table, ids);
}

// Returns every link as "source>target=value", sorted.
inline std::vector<std::string> Listed(const PairTable& links) {
  std::vector<std::string> listed;
  for (Slot source = 0; source < links.sources().size(); ++source) {
    for (const auto& [target, value] : links.EdgesFrom(source)) {
      listed.push_back(fmt::format("{}>{}={}", links.sources().IdAt(source).ToString(),
                                   links.targets().IdAt(target).ToString(), value));
    }
  }
  std::ranges::sort(listed);
  return listed;
}

// Returns each row as "id=record", in order of slot.
inline std::vector<std::string> Listed(const Table& table) {
  std::vector<std::string> listed;
  for (Slot slot = 0; slot < table.index().size(); ++slot) {
    if (table.index().IsFree(slot)) continue;
    Values record(table.record_width());
    table.ReadAt(slot, record);
    listed.push_back(table.index().IdAt(slot).ToString() + "=" + std::string(AsBytes(record)));
  }
  return listed;
}

inline void RunAtOnce(const std::function<void()>& work) { work(); }

}  // namespace factord::kvstore

#endif  // FACTORD_TESTS_SUPPORT_CONTENTS_H_
