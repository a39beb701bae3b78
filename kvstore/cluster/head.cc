#include "kvstore/cluster/head.h"

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {
namespace {

constexpr std::string_view kRefused = "refused";

// Writing something makes the WAIT that follows cover all that the script has seen.
constexpr std::string_view kReadScript = R"(
local head = redis.call('HMGET', KEYS[1], 'version', 'stamp', 'previous', 'generation', 'pending', 'damaged', 'state', 'before')
if head[5] and ARGV[1] == 'finish' then
  redis.call('HSET', KEYS[1], 'pending', 1)
  head[9] = redis.call('XRANGE', KEYS[2], head[1], head[1])
end
return head)";

constexpr std::string_view kTakeScript = R"(
local held = redis.call('GET', KEYS[1])
if held and held:match(' .*') ~= ARGV[1]:match(' .*') then return held end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return ARGV[1])";

constexpr std::string_view kRenewScript = R"(
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2]))";

constexpr std::string_view kFence = R"(
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 'refused' end
redis.call('SET', KEYS[1], ARGV[1], 'KEEPTTL'))";

// KEYS: the lease, the head, the stream and the requests.
constexpr std::string_view kCommitScript = R"(
local previous, stamp, version, generation, state, requests, window = unpack(ARGV, 2, 8)
local old = redis.call('HMGET', KEYS[2], 'stamp', 'state')
if (old[1] or '0') ~= previous then return 'refused' end
redis.call('HSET', KEYS[2], 'previous', previous, 'stamp', stamp, 'version', version,
           'generation', generation, 'state', state, 'pending', 1, 'before', old[2] or '')
if requests ~= '' then
  redis.call('XADD', KEYS[4], 'MINID', '~', (redis.call('TIME')[1] - window) .. '000', '*', 'r', requests)
  redis.call('EXPIRE', KEYS[4], window)
end)";

constexpr std::string_view kAppendScript = R"(
redis.call('XADD', KEYS[3], 'MINID', ARGV[10], version .. '-0', 'e', ARGV[9])
redis.call('PERSIST', KEYS[3]))";

// The fifth key is the garbage. A place with a minus leaves it.
constexpr std::string_view kReplaceScript = R"(
redis.call('HDEL', KEYS[2], 'damaged')
redis.call('UNLINK', KEYS[3])
if version == '0' then redis.call('UNLINK', KEYS[4]) end
for i = 9, #ARGV do
  redis.call(ARGV[i]:sub(1, 1) == '-' and 'SREM' or 'SADD', KEYS[5], ARGV[i]:sub(2))
end)";

// With nothing pending, the stream of a model that falls idle may go.
constexpr std::string_view kSettleScript = R"(
local head = redis.call('HMGET', KEYS[1], 'stamp', 'generation', 'version')
if head[2] == ARGV[2] and tonumber(ARGV[3]) > tonumber(head[3]) then
  redis.call('HSET', KEYS[1], 'damaged', 1)
end
if head[1] == ARGV[1] then
  redis.call('HDEL', KEYS[1], 'pending', 'before')
  redis.call('EXPIRE', KEYS[2], ARGV[4])
end)";

constexpr std::string_view kRemoveScript = R"(
if (redis.call('HGET', KEYS[2], 'version') or '0') ~= '0' or redis.call('EXISTS', KEYS[3]) == 1 then return 0 end
return redis.call('UNLINK', KEYS[1], KEYS[2]))";

std::vector<std::string> CommitArguments(uint64_t previous, const State& state,
                                         const storage::v1::Requests& requests) {
  return {std::to_string(previous),
          std::to_string(state.stamp()),
          std::to_string(state.version()),
          std::to_string(state.generation()),
          state.SerializeAsString(),
          requests.SerializeAsString(),
          std::to_string(RecentRequests::kWindowSeconds)};
}

template <typename Message>
absl::StatusOr<Message> ParseStored(const Reply& reply, const std::string& model) {
  Message message;
  if (message.ParseFromArray(reply.text().data(), static_cast<int>(reply.text().size())))
    return message;
  return DataLoss("what Valkey has of model {} is malformed", Quoted(model));
}

// Returns the value of a stream's entry, which has one field.
Reply ValueOf(const Reply& entry) { return entry[1][1]; }

}  // namespace

Lease Lease::For(const std::string& address) {
  return {fmt::format("{:016x} {}", NewStamp(), address)};
}

Head::Head(Valkey& valkey, std::string model) : valkey_(valkey), model_(std::move(model)) {}

std::string Head::Key(std::string_view name) const {
  return fmt::format("{}:model:{{{}}}:{}", valkey_.prefix(), model_, name);
}

Command Head::SummaryCommand() const {
  return {
      {"HMGET", Key("head"), "version", "stamp", "previous", "generation", "pending", "damaged"}};
}

Head::Summary Head::ParseSummary(const Reply& reply) {
  return {reply[0].number(), reply[1].number(),      reply[2].number(),
          reply[3].number(), reply[4].number() != 0, reply[5].number() != 0};
}

absl::StatusOr<Head::Summary> Head::ReadSummary() const {
  ASSIGN_OR_RETURN(const Answer answer, valkey_.Run(SummaryCommand()));
  return ParseSummary(answer);
}

absl::StatusOr<Head::Latest> Head::Read(bool to_finish) const {
  ASSIGN_OR_RETURN(const Answer answer,
                   valkey_.Run(Command::Script(kReadScript, {Key("head"), Key("stream")},
                                               {to_finish ? "finish" : ""}),
                               to_finish ? Confirm::kDurable : Confirm::kNo));
  Latest latest{ParseSummary(answer)};
  ASSIGN_OR_RETURN(latest.state, ParseStored<State>(answer[6], model_));
  if (latest.state.format() > kClusterFormat) {
    return FailedPrecondition(
        "model {} has format version {}, and this factord reads up to {}; upgrade", Quoted(model_),
        latest.state.format(), kClusterFormat);
  }
  if (latest.summary.pending) {
    ASSIGN_OR_RETURN(State before, ParseStored<State>(answer[7], model_));
    if (before.stamp() == latest.summary.previous) latest.before = std::move(before);
  }
  if (answer[8].size() > 0) {
    ASSIGN_OR_RETURN(latest.pending, ParseStored<Entry>(ValueOf(answer[8][0]), model_));
  }
  return latest;
}

absl::StatusOr<std::vector<Entry>> Head::ReadEntries(uint64_t first, uint64_t last) const {
  ASSIGN_OR_RETURN(const Answer answer,
                   valkey_.Run({{"XRANGE", Key("stream"), std::to_string(first),
                                 std::to_string(last), "COUNT", "16"}}));
  std::vector<Entry> entries(answer.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    ASSIGN_OR_RETURN(entries[i], ParseStored<Entry>(ValueOf(answer[i]), model_));
  }
  return entries;
}

absl::StatusOr<RecentRequests> Head::ReadRequests() const {
  RecentRequests requests;
  for (std::string start = "-";;) {
    ASSIGN_OR_RETURN(const Answer answer,
                     valkey_.Run({{"XRANGE", Key("requests"), start, "+", "COUNT", "10000"}}));
    if (answer.size() == 0) return requests;
    for (size_t i = 0; i < answer.size(); ++i) {
      ASSIGN_OR_RETURN(const auto some,
                       ParseStored<storage::v1::Requests>(ValueOf(answer[i]), model_));
      requests.AddAll(some);
    }
    start = fmt::format("({}", answer[answer.size() - 1][0].text());
  }
}

absl::StatusOr<Lease> Head::Take(const Lease& lease, std::chrono::milliseconds time) const {
  ASSIGN_OR_RETURN(const Answer held,
                   valkey_.Run(Command::Script(kTakeScript, {Key("lease")},
                                               {lease.text, std::to_string(time.count())}),
                               Confirm::kDurable));
  return Lease{std::string(held.text())};
}

absl::StatusOr<bool> Head::Renew(const Lease& lease, std::chrono::milliseconds time) const {
  ASSIGN_OR_RETURN(const Answer held,
                   valkey_.Run(Command::Script(kRenewScript, {Key("lease")},
                                               {lease.text, std::to_string(time.count())})));
  return held.number() != 0;
}

absl::StatusOr<Answer> Head::RunLeased(const Lease& lease, std::string_view lua,
                                       std::vector<std::string> keys,
                                       std::vector<std::string> arguments, bool grows) const {
  for (std::string& key : keys) key = Key(key);
  keys.insert(keys.begin(), Key("lease"));
  arguments.insert(arguments.begin(), lease.text);
  const Command script = Command::Script(fmt::format("{}\n{}", kFence, lua), std::move(keys),
                                         std::move(arguments), grows);
  ASSIGN_OR_RETURN(Answer answer, valkey_.Run(script, Confirm::kDurable));
  if (answer.text() != kRefused) return answer;
  return Unavailable("this node has lost its lease to write model {}", Quoted(model_));
}

absl::Status Head::Append(const Lease& lease, const Entry& entry,
                          const storage::v1::Requests& requests, uint64_t oldest_kept,
                          bool grows) const {
  std::vector<std::string> arguments = CommitArguments(entry.previous(), entry.state(), requests);
  arguments.push_back(entry.SerializeAsString());
  arguments.push_back(std::to_string(oldest_kept));
  return RunLeased(lease, fmt::format("{}{}", kCommitScript, kAppendScript),
                   {"head", "stream", "requests"}, std::move(arguments), grows)
      .status();
}

absl::Status Head::Replace(const Lease& lease, const State& old, const State& next,
                           const storage::v1::Requests& requests) const {
  std::vector<std::string> arguments = CommitArguments(old.stamp(), next, requests);
  for (const auto& [name, part] : old.parts())
    arguments.push_back(fmt::format("+{}", part.place()));
  for (const auto& [name, part] : next.parts())
    arguments.push_back(fmt::format("-{}", part.place()));
  return RunLeased(lease, fmt::format("{}{}", kCommitScript, kReplaceScript),
                   {"head", "stream", "requests", "garbage"}, std::move(arguments))
      .status();
}

absl::Status Head::Settle(const State& state, uint64_t newest) const {
  return valkey_
      .Run(Command::Script(kSettleScript, {Key("head"), Key("stream")},
                           {std::to_string(state.stamp()), std::to_string(state.generation()),
                            std::to_string(newest), std::to_string(kStreamTime.count())}))
      .status();
}

absl::Status Head::AddGarbage(const Lease& lease, uint64_t place) const {
  return RunLeased(lease, "redis.call('SADD', KEYS[2], ARGV[2])", {"garbage"},
                   {std::to_string(place)})
      .status();
}

absl::StatusOr<std::vector<uint64_t>> Head::ListGarbage(const Lease& lease) const {
  ASSIGN_OR_RETURN(const Answer answer,
                   RunLeased(lease, "return redis.call('SMEMBERS', KEYS[2])", {"garbage"}, {}));
  std::vector<uint64_t> places(answer.size());
  for (size_t i = 0; i < places.size(); ++i) places[i] = answer[i].number();
  return places;
}

absl::Status Head::DropGarbage(uint64_t place) const {
  return valkey_.Run({{"SREM", Key("garbage"), std::to_string(place)}}).status();
}

absl::StatusOr<bool> Head::RemoveIfUnused(const Lease& lease) const {
  ASSIGN_OR_RETURN(const Answer removed, RunLeased(lease, kRemoveScript, {"head", "garbage"}, {}));
  return removed.number() > 0;
}

}  // namespace factord::kvstore::cluster
