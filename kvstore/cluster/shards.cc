#include "kvstore/cluster/shards.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/compile.h>

#include <algorithm>
#include <map>

#include "kvstore/base/packing.h"
#include "status/errors.h"

namespace factord::kvstore::cluster {
namespace {

// No id is one of these fields, since ids are UTF-8.
constexpr char kMarkPrefix = '\xff';
constexpr std::string_view kDigestField = "\377d";
constexpr std::string_view kVersionField = "\377v";

// ARGV: the digests before and after, the version, the number of cells to write, their ids and
// values, and the ids to remove. Returns the shard's digest if it is any other. Where format 1 has
// left no digest, the version keeps a late update out. Lua unpacks at most 8,000 values.
constexpr Script kApplyScript{R"(
local mark = redis.call('HMGET', KEYS[1], '\255d', '\255v')
local digest = mark[1] or '0'
if digest ~= ARGV[1] and digest ~= ARGV[2] then return digest end
if digest == '0' and tonumber(mark[2] or 0) > tonumber(ARGV[3]) then return digest end
local stop = 4 + 2 * ARGV[4]
redis.call('HSET', KEYS[1], '\255d', ARGV[2], '\255v', ARGV[3], unpack(ARGV, 5, math.min(4004, stop)))
for i = 4005, stop, 4000 do redis.call('HSET', KEYS[1], unpack(ARGV, i, math.min(i + 3999, stop))) end
for i = stop + 1, #ARGV, 4000 do
  redis.call('HDEL', KEYS[1], unpack(ARGV, i, math.min(i + 3999, #ARGV)))
end)"};

// In a shard, a cell follows the version at which it was put there.
std::string_view CellIn(std::string_view stored) {
  TakeNumber<uint64_t>(stored);
  return stored;
}

void AddId(Id id, Command& command) {
  const fmt::format_int number(id.value());
  command.Add(id.is_text() ? id.text() : std::string_view(number.data(), number.size()));
}

Mark ParseMark(const Shard& shard, const Reply& reply) {
  return {shard, reply[0].number(), reply[1].number()};
}

// Reads the cells out of a reply to HSCAN.
void AddScanned(const Reply& fields, absl::FunctionRef<bool(std::string_view)> wanted,
                Cells& cells) {
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const std::string_view id = fields[i].text();
    if (!id.starts_with(kMarkPrefix) && wanted(id))
      AddCell({Id(id), CellIn(fields[i + 1].text())}, cells);
  }
}

struct ShardScan {
  // Takes in the next reply to HSCAN, and returns whether there is more to read.
  bool Advance(const Answer& answer, Cells& cells) {
    AddScanned(
        answer[1], [&](std::string_view id) { return seen.emplace(std::string(id)).second; },
        cells);
    // A cursor means nothing to another server, so a shard that has moved is begun again.
    const bool moved = std::exchange(server, answer.server()) != answer.server() && cursor != 0;
    cursor = moved ? 0 : answer[0].number();
    return moved || cursor != 0;
  }

  uint64_t cursor = 0;
  uint64_t server = 0;
  absl::flat_hash_set<std::string> seen;
};

}  // namespace

std::string Shards::KeyOf(const Shard& shard) const {
  return fmt::format(FMT_COMPILE("{}:{:016x}:{}"), prefix_, shard.place, shard.number);
}

absl::StatusOr<Shards::Fetched> Shards::Fetch(std::span<const Key> keys) const {
  struct Position {
    size_t command = 0;
    size_t field = 0;
  };
  Fetched fetched;
  std::vector<Command> commands;
  std::vector<Position> positions;
  commands.reserve(keys.size());
  positions.reserve(keys.size());
  absl::flat_hash_map<Shard, size_t> command_of(keys.size());
  for (const auto& [place, id] : keys) {
    const auto [entry, is_new] = command_of.try_emplace(Shard::Of(place, id), commands.size());
    if (is_new) {
      fetched.marks.push_back({entry->first});
      commands.emplace_back("HMGET", KeyOf(entry->first), kDigestField);
    }
    Command& command = commands[entry->second];
    positions.push_back({entry->second, command.words() - 2});
    AddId(id, command);
  }
  ASSIGN_OR_RETURN(fetched.answers, valkey_.RunAll(commands));
  for (size_t i = 0; i < commands.size(); ++i)
    fetched.marks[i].digest = fetched.answers[i][0].number();
  for (const auto& [command, field] : positions)
    fetched.cells.push_back(CellIn(fetched.answers[command][field].text()));
  return fetched;
}

Command Shards::MarkCommand(const Shard& shard) const {
  return {"HMGET", KeyOf(shard), kDigestField, kVersionField};
}

absl::StatusOr<std::vector<Mark>> Shards::ReadMarks(uint64_t place, size_t shards,
                                                    Confirm confirm) const {
  std::vector<Command> commands;
  commands.reserve(shards);
  for (size_t number = 0; number < shards; ++number)
    commands.push_back(MarkCommand({place, number}));
  ASSIGN_OR_RETURN(const std::vector<Answer> answers, valkey_.Read(std::move(commands), confirm));
  std::vector<Mark> marks(shards);
  for (size_t number = 0; number < shards; ++number)
    marks[number] = ParseMark({place, number}, answers[number]);
  return marks;
}

Command Shards::ApplyCommand(const ShardUpdate& update, uint64_t from, uint64_t version) const {
  const auto is_written = [](const Cell& cell) { return !cell.value.empty(); };
  Command command(
      kApplyScript, {KeyOf(update.shard)},
      {std::to_string(from), std::to_string(update.digests.back()), std::to_string(version),
       std::to_string(std::ranges::count_if(update.cells, is_written))});
  std::string prefix;
  AppendNumber(version, prefix);
  for (const Cell& cell : update.cells) {  // They lie all over the overlay.
    const std::string_view start = cell.value.substr(0, 5 * kCacheLine);
    for (size_t at = 0; at < start.size(); at += kCacheLine) __builtin_prefetch(&start[at]);
  }
  for (const Cell& cell : update.cells) {
    if (!is_written(cell)) continue;
    AddId(cell.id, command);
    command.Add(prefix, cell.value);
  }
  for (const Cell& cell : update.cells) {
    if (!is_written(cell)) AddId(cell.id, command);
  }
  return command;
}

absl::StatusOr<bool> Shards::ApplyAtOnce(std::span<const ShardUpdate> updates,
                                         uint64_t version) const {
  struct Try {
    const ShardUpdate* update;
    std::vector<uint64_t>::const_iterator from;  // In its digests.
  };
  std::vector<Try> tries;
  for (const ShardUpdate& update : updates) tries.push_back({&update, update.digests.begin()});
  bool all_taken = true;
  while (!tries.empty()) {
    std::vector<Command> commands;
    commands.reserve(tries.size());
    for (const auto& [update, from] : tries)
      commands.push_back(ApplyCommand(*update, *from, version));
    ASSIGN_OR_RETURN(const std::vector<Answer> answers,
                     valkey_.RunAll(commands, Confirm::kDurable));
    auto answer = answers.begin();
    for (auto [update, from] : std::exchange(tries, {})) {
      const Answer& other_digest = *answer++;
      if (other_digest.text().empty()) continue;
      // Another node may have brought the shard a part of the way.
      from = std::find(from + 1, update->digests.end(), other_digest.number());
      if (from == update->digests.end()) {
        all_taken = false;
      } else {
        tries.push_back({update, from});
      }
    }
  }
  return all_taken;
}

absl::StatusOr<bool> Shards::Apply(std::span<const ShardUpdate> updates, uint64_t version) const {
  constexpr size_t kBytesAtOnce = 4 << 20;
  constexpr size_t kBytesBesideCell = 64;
  bool all_taken = true;
  while (!updates.empty()) {
    size_t count = 0;
    for (size_t bytes = 0; count < updates.size() && bytes < kBytesAtOnce; ++count) {
      for (const Cell& cell : updates[count].cells) bytes += kBytesBesideCell + cell.value.size();
    }
    ASSIGN_OR_RETURN(const bool taken, ApplyAtOnce(updates.first(count), version));
    all_taken = all_taken && taken;
    updates = updates.subspan(count);
  }
  return all_taken;
}

Command Shards::ScanCommand(const Shard& shard, uint64_t cursor, size_t count) const {
  return {"HSCAN", KeyOf(shard), std::to_string(cursor), "COUNT", std::to_string(count)};
}

absl::StatusOr<std::vector<Mark>> Shards::Scan(uint64_t place, size_t shards,
                                               const Take& take) const {
  // So many shards are scanned at a time that together they hold about this much.
  constexpr size_t kWindowBytes = 8 << 20;
  std::vector<Mark> marks;
  for (size_t next = 0, window = 1; next < shards;) {
    std::map<size_t, ShardScan> scans;
    while (scans.size() < window && next < shards) scans[next++];
    size_t bytes = 1;
    while (!scans.empty()) {
      std::vector<Command> commands;
      for (const auto& [number, scan] : scans) {
        commands.push_back(MarkCommand({place, number}));
        commands.push_back(ScanCommand({place, number}, scan.cursor, 512));
      }
      ASSIGN_OR_RETURN(const std::vector<Answer> answers, valkey_.RunAll(commands));
      Cells cells;
      cells.set_place(place);
      auto answer = answers.begin();
      for (auto scan = scans.begin(); scan != scans.end(); answer += 2) {
        if (scan->second.cursor == 0) marks.push_back(ParseMark({place, scan->first}, answer[0]));
        scan = scan->second.Advance(answer[1], cells) ? std::next(scan) : scans.erase(scan);
      }
      bytes += cells.packed().size();
      if (!cells.packed().empty()) RETURN_IF_ERROR(take(cells));
    }
    window = std::clamp<size_t>(window * kWindowBytes / bytes, 1, 8 * window);
  }
  ASSIGN_OR_RETURN(const std::vector<Mark> after, ReadMarks(place, shards));
  marks.insert(marks.end(), after.begin(), after.end());
  return marks;
}

absl::StatusOr<Cells> Shards::ScanSome(const Part& part, uint64_t& cursor) const {
  constexpr size_t kStretch = 4096;
  size_t number = cursor % kShards;
  const size_t window = std::max<size_t>(kStretch * kShards / (2 * part.count() + 1), 1);
  std::vector<Command> commands;
  for (size_t i = 0; i < window && number + i < kShards; ++i) {
    commands.push_back(
        ScanCommand({part.place(), number + i}, i == 0 ? cursor / kShards : 0, kStretch));
  }
  ASSIGN_OR_RETURN(const std::vector<Answer> answers, valkey_.RunAll(commands));
  Cells cells;
  for (const Answer& answer : answers) {
    AddScanned(
        answer[1], [](std::string_view /*id*/) { return true; }, cells);
    const uint64_t within = answer[0].number();
    cursor = within == 0 ? ++number % kShards : within * kShards + number;
    if (within != 0) break;
  }
  return cells;
}

absl::Status Shards::Remove(uint64_t place) const {
  std::vector<Command> commands;
  commands.reserve(kShards);
  for (size_t number = 0; number < kShards; ++number)
    commands.emplace_back("UNLINK", KeyOf({place, number}));
  return valkey_.RunAll(commands, Confirm::kDurable).status();
}

}  // namespace factord::kvstore::cluster
