#include "kvstore/cluster/shards.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

#include "status/errors.h"

namespace factord::kvstore::cluster {
namespace {

// No id is one of these fields, since ids are UTF-8.
constexpr char kMetaField = '\xff';
constexpr const char* kAppliedField = "\xffv";
constexpr const char* kRemovalField = "\xffr";  // The last version that removed a cell.

constexpr size_t kCellsInCommand = 1000;  // Lua unpacks at most 8,000 values.

// ARGV: the version, the number of cells to write, their ids and values, and the ids to remove.
constexpr std::string_view kApplyScript = R"(
local last = redis.call('HGET', KEYS[1], '\255v')
if last and tonumber(last) > tonumber(ARGV[1]) then return last end
local stop = 2 + 2 * ARGV[2]
redis.call('HSET', KEYS[1], '\255v', ARGV[1], unpack(ARGV, 3, stop))
if #ARGV > stop then
  redis.call('HSET', KEYS[1], '\255r', ARGV[1])
  redis.call('HDEL', KEYS[1], unpack(ARGV, stop + 1))
end)";

std::string WithVersion(uint64_t version, const std::string& cell) {
  std::string stored;
  AppendNumber(version, stored);
  return stored.append(cell);
}

// Groups the positions of `count` ids by shard, and calls `visit` with each shard and some of its
// positions until all have been visited.
template <typename IdAt, typename Visit>
void ForEachShard(size_t count, const IdAt& id_at, const Visit& visit) {
  std::vector<std::pair<size_t, int>> order(count);
  for (size_t i = 0; i < count; ++i) order[i] = {ShardOf(id_at(i)), i};
  std::ranges::sort(order);
  std::vector<int> positions;
  for (size_t i = 0; i < count; ++i) {
    positions.push_back(order[i].second);
    if (i + 1 < count && order[i + 1].first == order[i].first && positions.size() < kCellsInCommand)
      continue;
    visit(order[i].first, positions);
    positions.clear();
  }
}

// Calls `visit` with each place and shard, the ids and values to write, and the ids to remove.
template <typename Visit>
void ForEachChange(const Entry& entry, uint64_t version, const Visit& visit) {
  for (const Cells& cells : entry.cells()) {
    const auto id_at = [&](size_t i) { return Id(cells.ids(static_cast<int>(i))); };
    ForEachShard(cells.ids_size(), id_at, [&](size_t shard, std::span<const int> positions) {
      std::vector<std::string> written;
      std::vector<std::string> removed;
      for (const int i : positions) {
        (cells.values(i).empty() ? removed : written).push_back(cells.ids(i));
        if (!cells.values(i).empty()) written.push_back(WithVersion(version, cells.values(i)));
      }
      visit(cells.place(), shard, written, removed);
    });
  }
}

Command& Extend(Command& command, std::vector<std::string>& words) {
  std::ranges::move(words, std::back_inserter(command.words));
  return command;
}

// Reads the cells out of a reply to HSCAN, and returns the highest version in it.
template <typename Wanted>
uint64_t AddScanned(const Reply& fields, const Wanted& wanted, Cells& cells) {
  uint64_t newest = 0;
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const std::string_view id = fields[i].text();
    if (id == kAppliedField) newest = std::max(newest, fields[i + 1].number());
    if (id.starts_with(kMetaField) || !wanted(id)) continue;
    std::string_view value = fields[i + 1].text();
    newest = std::max(newest, TakeNumber<uint64_t>(value));
    cells.add_ids(id.data(), id.size());
    cells.add_values(value.data(), value.size());
  }
  return newest;
}

struct ShardScan {
  uint64_t cursor = 0;
  uint64_t server = 0;
  absl::flat_hash_set<std::string> seen;
};

}  // namespace

std::string Shards::KeyOf(uint64_t place, size_t shard) const {
  return fmt::format("{}:{:016x}:{}", prefix_, place, shard);
}

absl::StatusOr<Shards::Fetched> Shards::Fetch(uint64_t place, std::span<const Id> ids) const {
  Fetched fetched{.versions = std::vector<uint64_t>(ids.size())};
  for (const Id id : ids) {
    fetched.cells.add_ids(id.ToString());
    fetched.cells.add_values();
  }
  std::vector<Command> commands;
  std::vector<int> order;
  ForEachShard(
      ids.size(), [&](size_t i) { return ids[i]; },
      [&](size_t shard, std::span<const int> positions) {
        Command& command =
            commands.emplace_back(Command{{"HMGET", KeyOf(place, shard), kRemovalField}});
        for (const int i : positions) command.words.push_back(fetched.cells.ids(i));
        order.insert(order.end(), positions.begin(), positions.end());
      });
  ASSIGN_OR_RETURN(const std::vector<Answer> answers, valkey_.RunAll(commands));
  auto position = order.begin();
  for (size_t i = 0; i < commands.size(); ++i) {
    for (size_t field = 1; field + 2 < commands[i].words.size(); ++field, ++position) {
      std::string_view value = answers[i][field].text();
      fetched.versions[*position] =
          value.empty() ? answers[i][0].number() : TakeNumber<uint64_t>(value);
      *fetched.cells.mutable_values(*position) = value;
    }
  }
  return fetched;
}

absl::StatusOr<uint64_t> Shards::Apply(const Entry& entry) const {
  uint64_t newest = entry.state().version();
  const std::string version = std::to_string(newest);
  std::vector<Command> commands;
  ForEachChange(entry, newest, [&](uint64_t place, size_t shard, auto& written, auto& removed) {
    commands.push_back(Command::Script(kApplyScript, {KeyOf(place, shard)},
                                       {version, std::to_string(written.size() / 2)}));
    Extend(Extend(commands.back(), written), removed);
  });
  ASSIGN_OR_RETURN(const auto answers, valkey_.RunAll(commands, Confirm::kDurable));
  for (const Answer& answer : answers) newest = std::max(newest, answer.number());
  return newest;
}

absl::Status Shards::Stage(const Entry& entry) const {
  std::vector<Command> commands;
  const auto add = [&](const char* verb, std::string key, std::vector<std::string>& words) {
    if (!words.empty()) Extend(commands.emplace_back(Command{{verb, std::move(key)}}), words);
  };
  ForEachChange(entry, 0, [&](uint64_t place, size_t shard, auto& written, auto& removed) {
    add("HSET", KeyOf(place, shard), written);
    add("HDEL", KeyOf(place, shard), removed);
  });
  return valkey_.RunAll(commands, Confirm::kDurable).status();
}

Command Shards::ScanCommand(uint64_t place, size_t shard, uint64_t cursor, size_t count) const {
  return {{"HSCAN", KeyOf(place, shard), std::to_string(cursor), "COUNT", std::to_string(count)}};
}

absl::StatusOr<uint64_t> Shards::Scan(uint64_t place, size_t shards, const Take& take) const {
  // So many shards are scanned at a time that together they hold about this much.
  constexpr size_t kWindowBytes = 8 << 20;
  uint64_t newest = 0;
  for (size_t next = 0, window = 1; next < shards;) {
    std::map<size_t, ShardScan> scans;
    while (scans.size() < window && next < shards) scans[next++];
    size_t bytes = 1;
    while (!scans.empty()) {
      std::vector<Command> commands;
      commands.reserve(scans.size());
      for (const auto& [shard, scan] : scans)
        commands.push_back(ScanCommand(place, shard, scan.cursor, 512));
      ASSIGN_OR_RETURN(const std::vector<Answer> answers, valkey_.RunAll(commands));
      Cells cells;
      cells.set_place(place);
      auto entry = scans.begin();
      for (const Answer& answer : answers) {
        ShardScan& scan = entry->second;
        const auto is_new = [&](std::string_view id) {
          return scan.seen.emplace(std::string(id)).second;
        };
        newest = std::max(newest, AddScanned(answer[1], is_new, cells));
        // A cursor means nothing to another server, so a shard that has moved is begun again.
        const bool moved =
            std::exchange(scan.server, answer.server()) != answer.server() && scan.cursor != 0;
        scan.cursor = moved ? 0 : answer[0].number();
        entry = moved || scan.cursor != 0 ? std::next(entry) : scans.erase(entry);
      }
      bytes += cells.ByteSizeLong();
      if (cells.ids_size() > 0) RETURN_IF_ERROR(take(cells));
    }
    window = std::clamp<size_t>(window * kWindowBytes / bytes, 1, 8 * window);
  }
  return newest;
}

absl::StatusOr<uint64_t> Shards::NewestVersion(uint64_t place, size_t shards) const {
  std::vector<Command> commands;
  commands.reserve(shards);
  for (size_t shard = 0; shard < shards; ++shard)
    commands.push_back({{"HGET", KeyOf(place, shard), kAppliedField}});
  ASSIGN_OR_RETURN(const std::vector<Answer> answers, valkey_.RunAll(commands));
  uint64_t newest = 0;
  for (const Answer& answer : answers) newest = std::max(newest, answer.number());
  return newest;
}

absl::StatusOr<Cells> Shards::ScanSome(const Part& part, uint64_t& cursor) const {
  constexpr size_t kStretch = 4096;
  size_t shard = cursor % kShards;
  const size_t window = std::max<size_t>(kStretch * kShards / (2 * part.count() + 1), 1);
  std::vector<Command> commands;
  for (size_t i = 0; i < window && shard + i < kShards; ++i) {
    commands.push_back(
        ScanCommand(part.place(), shard + i, i == 0 ? cursor / kShards : 0, kStretch));
  }
  ASSIGN_OR_RETURN(const std::vector<Answer> answers, valkey_.RunAll(commands));
  Cells cells;
  for (const Answer& answer : answers) {
    AddScanned(
        answer[1], [](std::string_view /*id*/) { return true; }, cells);
    const uint64_t within = answer[0].number();
    cursor = within == 0 ? ++shard % kShards : within * kShards + shard;
    if (within != 0) break;
  }
  return cells;
}

absl::Status Shards::Remove(uint64_t place) const {
  std::vector<Command> commands;
  for (size_t shard = 0; shard < kShards; ++shard)
    commands.push_back({{"UNLINK", KeyOf(place, shard)}});
  return valkey_.RunAll(commands, Confirm::kDurable).status();
}

}  // namespace factord::kvstore::cluster
