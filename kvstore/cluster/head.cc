#include "kvstore/cluster/head.h"

#include <array>

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore::cluster {
namespace {

// The first are those of a Summary, in its order.
constexpr std::array kFields = {"version", "stamp",   "previous", "generation", "pending",
                                "damaged", "applied", "erased",   "state",      "before"};
constexpr size_t kSummaryFields = 8;

// How long a job's node may stall, and still learn that the job has ended.
constexpr std::chrono::seconds kEndOfJobTime = std::chrono::days(7);

// Writing something makes the WAIT that follows cover all that the script has seen.
constexpr Script kConfirmedReadScript{R"(
redis.call('HSET', KEYS[1], 'touched', 1)
redis.call('HDEL', KEYS[1], 'touched')
return redis.call('HMGET', KEYS[1], unpack(ARGV)))"};

constexpr Script kTakeScript{R"(
local held = redis.call('GET', KEYS[1])
if held and held:match(' .*') ~= ARGV[1]:match(' .*') then return held end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return ARGV[1])"};

constexpr Script kRenewScript{R"(
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2]))"};

constexpr Script kFence{R"(
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 'refused' end
redis.call('SET', KEYS[1], ARGV[1], 'KEEPTTL'))"};

// KEYS: the lease, the head, the stream and the requests.
constexpr Script kCommitPrologue{R"(
local previous, stamp, version, generation, state, requests, window = unpack(ARGV, 2, 8)
local old = redis.call('HMGET', KEYS[2], 'stamp', 'state', 'applied', 'version')
if (old[1] or '0') ~= previous then return 'refused' end
local function commit(applied)
  redis.call('HSET', KEYS[2], 'previous', previous, 'stamp', stamp, 'version', version, 'state', state,
             'generation', generation, 'pending', 1, 'before', old[2] or '', 'applied', applied)
  if requests == '' then return end
  redis.call('XADD', KEYS[4], 'MINID', '~', (redis.call('TIME')[1] - window) .. '000', '*', 'r', requests)
  redis.call('EXPIRE', KEYS[4], window)
end)",
                                 &kFence};

constexpr Script kAppendScript{R"(
local entry, oldest_kept, erases = unpack(ARGV, 9)
local applied = old[3] or old[4]
redis.call('XADD', KEYS[3], 'MINID', string.format('%d', math.min(oldest_kept, applied + 1)),
           version .. '-0', 'e', entry)
redis.call('PERSIST', KEYS[3])
if erases ~= '' then redis.call('HSET', KEYS[2], 'erased', version) end
commit(applied))",
                               &kCommitPrologue};
constexpr Script kGrowingAppendScript{"", &kAppendScript, /*grows=*/true};

// The fifth key is the garbage, which a place with a minus leaves. A sixth is a receipt, which
// must not exist yet.
constexpr Script kReplaceScript{R"(
local digests, receipt, receipt_time = unpack(ARGV, 9, 11)
if KEYS[6] and not redis.call('SET', KEYS[6], receipt, 'NX', 'EX', receipt_time) then return 'ended' end
commit(version)
redis.call('HSET', KEYS[2], 'digests', digests)
redis.call('HDEL', KEYS[2], 'damaged')
redis.call('PERSIST', KEYS[2])
redis.call('UNLINK', KEYS[3])
if version == '0' then redis.call('UNLINK', KEYS[4]) end
for i = 12, #ARGV do
  redis.call(ARGV[i]:sub(1, 1) == '-' and 'SREM' or 'SADD', KEYS[5], ARGV[i]:sub(2))
end)",
                                &kCommitPrologue};

constexpr Script kConfirmedScript{R"(
if redis.call('HGET', KEYS[1], 'stamp') ~= ARGV[1] then return end
redis.call('HSET', KEYS[1], 'pending', 1)
redis.call('HDEL', KEYS[1], 'pending', 'before'))"};

// With all applied, the stream of a model that falls idle may go.
constexpr Script kAppliedScript{R"(
local stamp, generation, version, digests, stream_time = unpack(ARGV)
local head = redis.call('HMGET', KEYS[1], 'stamp', 'generation', 'version', 'applied')
if head[2] ~= generation then return 'replaced' end
if version - (head[4] or head[3]) <= 0 or (head[1] ~= stamp and version - head[3] >= 0) then return end
redis.call('HSET', KEYS[1], 'applied', version, 'digests', digests)
if head[1] ~= stamp then return end
redis.call('HDEL', KEYS[1], 'pending', 'before')
redis.call('EXPIRE', KEYS[2], stream_time))"};

constexpr Script kDamagedScript{R"(
local seen, stamp, version, generation, state = unpack(ARGV)
if (redis.call('HGET', KEYS[1], 'generation') or '0') ~= seen then return end
redis.call('HSET', KEYS[1], 'stamp', stamp, 'version', version, 'generation', generation,
           'state', state, 'applied', version, 'damaged', 1)
redis.call('HDEL', KEYS[1], 'pending', 'before')
redis.call('PERSIST', KEYS[1])
redis.call('UNLINK', KEYS[2]))"};

constexpr Script kScrubbedScript{R"(
if redis.call('HGET', KEYS[1], 'erased') == ARGV[1] then redis.call('HDEL', KEYS[1], 'erased') end)"};

constexpr Script kTrimScript{R"(
local applied = redis.call('HGET', KEYS[1], 'applied') or 0
return redis.call('XTRIM', KEYS[2], 'MINID', string.format('%d', applied + 1)))"};

constexpr Script kEndJobScript{R"(
local version = redis.call('GET', KEYS[1]) or '0'
redis.call('SET', KEYS[1], version, 'EX', ARGV[1])
return version)"};

constexpr Script kAddGarbageScript{"for i = 2, #ARGV do redis.call('SADD', KEYS[2], ARGV[i]) end",
                                   &kFence, /*grows=*/true};
constexpr Script kListGarbageScript{"return redis.call('SMEMBERS', KEYS[2])", &kFence};

// KEYS: the lease, the head and the garbage.
constexpr Script kExpireScript{R"(
local head = redis.call('HMGET', KEYS[2], 'version', 'erased')
if (head[1] or '0') ~= '0' or head[2] or redis.call('EXISTS', KEYS[3]) == 1 then return 0 end
redis.call('EXPIRE', KEYS[2], ARGV[2])
return redis.call('UNLINK', KEYS[1]))",
                               &kFence};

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

std::string JobKeyName(const std::string& job) { return "job:" + job; }
std::string DeleteKeyName(uint64_t id) { return fmt::format("delete:{:016x}", id); }

}  // namespace

Lease Lease::For(const std::string& address) {
  return {fmt::format("{:016x} {}", NewStamp(), address)};
}

Head::Head(Valkey& valkey, std::string model) : valkey_(valkey), model_(std::move(model)) {}

std::string Head::Key(std::string_view name) const {
  return fmt::format("{}:model:{{{}}}:{}", valkey_.prefix(), model_, name);
}

absl::StatusOr<Answer> Head::Run(const Script& script, std::vector<std::string> keys,
                                 const std::vector<std::string>& arguments, Confirm confirm) const {
  for (std::string& key : keys) key = Key(key);
  return valkey_.Run(Command(script, keys, arguments), confirm);
}

absl::StatusOr<Answer> Head::RunLeased(const Lease& lease, const Script& script,
                                       std::vector<std::string> keys,
                                       std::vector<std::string> arguments) const {
  keys.insert(keys.begin(), "lease");
  arguments.insert(arguments.begin(), lease.text);
  ASSIGN_OR_RETURN(Answer answer, Run(script, std::move(keys), arguments, Confirm::kDurable));
  if (answer.text() != "refused") return answer;
  return Unavailable("this node has lost its lease to write model {}", Quoted(model_));
}

Command Head::SummaryCommand() const {
  Command command("HMGET", Key("head"));
  for (size_t i = 0; i < kSummaryFields; ++i) command.Add(kFields[i]);
  return command;
}

Head::Summary Head::ParseSummary(const Reply& reply) {
  Summary summary{reply[0].number(), reply[1].number(),      reply[2].number(),
                  reply[3].number(), reply[4].number() != 0, reply[5].number() != 0,
                  reply[6].number(), reply[7].number()};
  // In format 1, a write is pending until it is applied.
  if (reply[6].text().empty() && summary.version > 0)
    summary.applied = summary.version - summary.pending;
  return summary;
}

absl::StatusOr<Head::Summary> Head::ReadSummary() const {
  ASSIGN_OR_RETURN(const Answer answer, valkey_.Run(SummaryCommand()));
  return ParseSummary(answer);
}

absl::StatusOr<Head::Latest> Head::Read(Confirm confirm) const {
  Command plain = SummaryCommand();
  for (size_t i = kSummaryFields; i < kFields.size(); ++i) plain.Add(kFields[i]);
  ASSIGN_OR_RETURN(const Answer answer, confirm == Confirm::kNo
                                            ? valkey_.Run(plain)
                                            : Run(kConfirmedReadScript, {"head"},
                                                  {kFields.begin(), kFields.end()}, confirm));
  Latest latest{ParseSummary(answer)};
  ASSIGN_OR_RETURN(latest.state, ParseStored<State>(answer[kSummaryFields], model_));
  if (latest.state.format() > kClusterFormat) {
    return FailedPrecondition(
        "model {} has format version {}, and this factord reads up to {}; upgrade", Quoted(model_),
        latest.state.format(), kClusterFormat);
  }
  if (latest.summary.pending) {
    ASSIGN_OR_RETURN(State before, ParseStored<State>(answer[kSummaryFields + 1], model_));
    if (before.stamp() == latest.summary.previous) latest.before = std::move(before);
  }
  return latest;
}

absl::StatusOr<Head::Base> Head::ReadBase() const {
  ASSIGN_OR_RETURN(const Answer answer, valkey_.Run(SummaryCommand().Add("digests")));
  ASSIGN_OR_RETURN(auto digests, ParseStored<storage::v1::Digests>(answer[kSummaryFields], model_));
  return Base{ParseSummary(answer), std::move(digests)};
}

absl::StatusOr<std::vector<Entry>> Head::ReadEntries(uint64_t first, uint64_t last) const {
  ASSIGN_OR_RETURN(const Answer answer,
                   valkey_.Run({"XRANGE", Key("stream"), std::to_string(first),
                                std::to_string(last), "COUNT", std::to_string(kEntriesAtOnce)}));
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
                     valkey_.Run({"XRANGE", Key("requests"), start, "+", "COUNT", "10000"}));
    if (answer.size() == 0) return requests;
    for (size_t i = 0; i < answer.size(); ++i) {
      ASSIGN_OR_RETURN(const auto some,
                       ParseStored<storage::v1::Requests>(ValueOf(answer[i]), model_));
      requests.AddAll(some);
    }
    start = fmt::format("({}", answer[answer.size() - 1][0].text());
  }
}

absl::StatusOr<std::optional<storage::v1::Request>> Head::FindDelete(uint64_t id) const {
  ASSIGN_OR_RETURN(const Answer receipt, valkey_.Run({"GET", Key(DeleteKeyName(id))}));
  if (receipt.text().empty()) return std::nullopt;
  ASSIGN_OR_RETURN(auto request, ParseStored<storage::v1::Request>(receipt, model_));
  return request;
}

absl::StatusOr<Lease> Head::Take(const Lease& lease, std::chrono::milliseconds time) const {
  ASSIGN_OR_RETURN(
      const Answer held,
      Run(kTakeScript, {"lease"}, {lease.text, std::to_string(time.count())}, Confirm::kDurable));
  return Lease{std::string(held.text())};
}

absl::StatusOr<bool> Head::Renew(const Lease& lease, std::chrono::milliseconds time) const {
  ASSIGN_OR_RETURN(const Answer held,
                   Run(kRenewScript, {"lease"}, {lease.text, std::to_string(time.count())}));
  return held.number() != 0;
}

absl::Status Head::Append(const Lease& lease, const Entry& entry,
                          const storage::v1::Requests& requests,
                          const AppendOptions& options) const {
  std::vector<std::string> arguments = CommitArguments(entry.previous(), entry.state(), requests);
  arguments.push_back(entry.SerializeAsString());
  arguments.push_back(std::to_string(options.oldest_kept));
  arguments.emplace_back(options.erases ? "erases" : "");
  return RunLeased(lease, options.grows ? kGrowingAppendScript : kAppendScript,
                   {"head", "stream", "requests"}, std::move(arguments))
      .status();
}

absl::Status Head::Replace(const Lease& lease, const State& old, const State& next,
                           const storage::v1::Digests& digests, const RequestKey& key) const {
  std::vector<std::string> keys = {"head", "stream", "requests", "garbage"};
  storage::v1::Requests requests;
  std::string receipt = std::to_string(next.version());
  std::chrono::seconds receipt_time = kEndOfJobTime;
  if (!key.job.empty()) keys.push_back(JobKeyName(key.job));
  if (!key.id.empty() && next.version() > 0) {
    *requests.add_requests() = Applied(key, next.version());
  } else if (!key.id.empty()) {
    const storage::v1::Request request = Applied(key, old.version());
    keys.push_back(DeleteKeyName(request.id()));
    receipt = request.SerializeAsString();
    receipt_time = kTombstoneTime;
  }

  std::vector<std::string> arguments = CommitArguments(old.stamp(), next, requests);
  arguments.insert(arguments.end(),
                   {digests.SerializeAsString(), receipt, std::to_string(receipt_time.count())});
  for (const auto& [name, part] : old.parts())
    arguments.push_back(fmt::format("+{}", part.place()));
  for (const auto& [name, part] : next.parts())
    arguments.push_back(fmt::format("-{}", part.place()));
  ASSIGN_OR_RETURN(const Answer answer,
                   RunLeased(lease, kReplaceScript, std::move(keys), std::move(arguments)));
  if (answer.text() != "ended") return absl::OkStatus();
  return Aborted("it had been given up while its node was silent");
}

absl::Status Head::MarkConfirmed(const State& state) const {
  return Run(kConfirmedScript, {"head"}, {std::to_string(state.stamp())}, Confirm::kDurable)
      .status();
}

absl::StatusOr<bool> Head::MarkApplied(const State& state,
                                       const storage::v1::Digests& digests) const {
  ASSIGN_OR_RETURN(const Answer answer,
                   Run(kAppliedScript, {"head", "stream"},
                       {std::to_string(state.stamp()), std::to_string(state.generation()),
                        std::to_string(state.version()), digests.SerializeAsString(),
                        std::to_string(kStreamTime.count())}));
  return answer.text() != "replaced";
}

absl::Status Head::MarkDamaged(uint64_t generation, const State& state) const {
  return Run(kDamagedScript, {"head", "stream"},
             {std::to_string(generation), std::to_string(state.stamp()),
              std::to_string(state.version()), std::to_string(state.generation()),
              state.SerializeAsString()},
             Confirm::kDurable)
      .status();
}

absl::Status Head::MarkScrubbed(uint64_t erased) const {
  return Run(kScrubbedScript, {"head"}, {std::to_string(erased)}).status();
}

absl::StatusOr<bool> Head::Trim() const {
  ASSIGN_OR_RETURN(const Answer dropped, Run(kTrimScript, {"head", "stream"}, {}));
  return dropped.number() > 0;
}

absl::StatusOr<std::optional<uint64_t>> Head::FindEndOfJob(const std::string& job) const {
  ASSIGN_OR_RETURN(const Answer version, valkey_.Run({"GET", Key(JobKeyName(job))}));
  return version.text().empty() ? std::nullopt : std::optional(version.number());
}

absl::StatusOr<uint64_t> Head::EndJob(const std::string& job) const {
  ASSIGN_OR_RETURN(const Answer version,
                   Run(kEndJobScript, {JobKeyName(job)}, {std::to_string(kEndOfJobTime.count())},
                       Confirm::kDurable));
  return version.number();
}

absl::Status Head::AddGarbage(const Lease& lease, const std::set<uint64_t>& places) const {
  std::vector<std::string> arguments;
  arguments.reserve(places.size());
  for (const uint64_t place : places) arguments.push_back(std::to_string(place));
  return RunLeased(lease, kAddGarbageScript, {"garbage"}, std::move(arguments)).status();
}

absl::StatusOr<std::vector<uint64_t>> Head::ListGarbage(const Lease& lease) const {
  ASSIGN_OR_RETURN(const Answer answer, RunLeased(lease, kListGarbageScript, {"garbage"}, {}));
  std::vector<uint64_t> places(answer.size());
  for (size_t i = 0; i < places.size(); ++i) places[i] = answer[i].number();
  return places;
}

absl::Status Head::DropGarbage(uint64_t place) const {
  return valkey_.Run({"SREM", Key("garbage"), std::to_string(place)}).status();
}

absl::StatusOr<bool> Head::ExpireIfUnused(const Lease& lease) const {
  ASSIGN_OR_RETURN(const Answer expires, RunLeased(lease, kExpireScript, {"head", "garbage"},
                                                   {std::to_string(kTombstoneTime.count())}));
  return expires.number() > 0;
}

}  // namespace factord::kvstore::cluster
