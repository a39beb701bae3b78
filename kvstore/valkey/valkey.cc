#include "kvstore/valkey/valkey.h"

#include <algorithm>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "kvstore/valkey/confirmation.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {
namespace {

// A command that has yet to run.
struct PendingCommand {
  size_t index = 0;
  std::string importer;  // Set after an ASK.
};

// The commands for one server.
class Pipeline {
 public:
  void Add(PendingCommand command) { pending_.push_back(std::move(command)); }

  // With `need_a_replica`, the commands are writes that are to be confirmed.
  void Send(Servers& servers, const std::string& address, std::span<const Command> commands,
            const std::optional<SlotSet>& need_a_replica) {
    absl::StatusOr<Servers::PooledConnection> pooled = servers.Borrow(address);
    status_ = pooled.status();
    if (!pooled.ok()) return;
    connection_ = std::move(pooled->connection);
    for (const PendingCommand& command : pending_) {
      if (!command.importer.empty()) connection_->Queue(Command("ASKING"));
      connection_->Queue(commands[command.index]);
    }
    if (need_a_replica) {
      // By key, since a redirect can lead to a primary that no Survey has seen.
      const auto needs_one = [&](const PendingCommand& command) {
        return need_a_replica->test(commands[command.index].slot());
      };
      int replicas = std::max(pooled->live_replicas, servers.options().min_replicas);
      if (replicas == 0 && std::ranges::any_of(pending_, needs_one)) replicas = 1;
      confirmation_ = Confirmation(replicas, /*in_file=*/!servers.options().allow_no_aof);
      confirmation_.Request(*connection_);
    }
    status_ = connection_->Send();
  }

  // Adds to `again` what is to be sent once more.
  void Receive(Servers& servers, const std::string& address, std::span<const Command> commands,
               std::span<absl::StatusOr<Answer>> results, std::vector<PendingCommand>& again) {
    std::vector<Answer> answers;
    answers.reserve(pending_.size());
    for (const PendingCommand& command : pending_) {
      if (!command.importer.empty()) Next();
      answers.push_back(Next());
    }
    if (status_.ok()) status_ = confirmation_.Await(*connection_);
    const absl::Status failure = status_.ok() ? confirmation_.shortfall() : status_;
    if (connection_ != nullptr) servers.Return(address, std::move(connection_), status_);

    for (size_t i = 0; i < pending_.size(); ++i) {
      const size_t index = pending_[i].index;
      if (!answers[i].is_error()) {
        results[index] = std::move(answers[i]);
        if (!failure.ok()) results[index] = failure;
        continue;
      }
      const std::string_view error = answers[i].text();
      results[index] = StatusOfError(address, error);
      if (const auto redirect = Redirect::Parse(error, address)) {
        if (redirect->lasting) servers.Move(commands[index].slot(), redirect->address);
        again.push_back({index, redirect->lasting ? "" : redirect->address});
      } else if (error.starts_with("TRYAGAIN") || error.starts_with("NOSCRIPT")) {
        // Only some of its keys have moved yet, or the server has dropped its scripts.
        again.push_back({index});
      }
    }
  }

 private:
  Answer Next() {
    if (!status_.ok()) return {};
    absl::StatusOr<Answer> answer = connection_->Receive();
    status_ = answer.status();
    return answer.ok() ? *std::move(answer) : Answer();
  }

  std::vector<PendingCommand> pending_;
  std::unique_ptr<Connection> connection_;
  Confirmation confirmation_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Valkey>> Valkey::Connect(ValkeyOptions options) {
  std::unique_ptr<Valkey> valkey(new Valkey(std::move(options)));
  RETURN_IF_ERROR(valkey->servers_.Survey());
  RETURN_IF_ERROR(valkey->UpdateReplicatedSlots());
  return valkey;
}

absl::Status Valkey::Survey() {
  absl::Status status = servers_.Survey();
  status.Update(UpdateReplicatedSlots());
  return status;
}

absl::Status Valkey::UpdateReplicatedSlots() {
  const std::shared_ptr<const SlotMap> slots = servers_.slots();
  SlotSet with_replicas;
  for (const auto& [address, info] : servers_.Primaries()) {
    if (info.replicas > 0) with_replicas |= slots->SlotsOf(address);
  }
  return replicated_.Update(with_replicas, [this](const Command& command) { return Run(command); });
}

SlotSet Valkey::SlotsThatNeedAReplica() const {
  return servers_.options().allow_no_replica ? SlotSet() : replicated_.Get();
}

absl::Status Valkey::CheckWritable() const {
  const ValkeyOptions& options = servers_.options();
  for (const auto& [address, info] : servers_.Primaries()) {
    if (!info.append_only && !options.allow_no_aof) {
      return FailedPrecondition(
          "writes are refused: Valkey at {} has no append-only file, so its restart would lose "
          "them; set appendonly yes, or accept that with --store-allow-no-aof",
          Printable(address));
    }
    if (info.live_replicas < options.min_replicas) {
      return Unavailable(
          "writes are refused: Valkey at {} has {} of the {} live replicas that "
          "--store-min-replicas asks for",
          Printable(address), info.live_replicas, options.min_replicas);
    }
    if (info.live_replicas > 0) continue;
    const SlotSet needy = SlotsThatNeedAReplica();
    if (needy.any() && (needy & servers_.slots()->SlotsOf(address)).any()) {
      return Unavailable(
          "writes are refused: Valkey at {} has had replicas and has no live one, so a failover "
          "would lose them; start a replica, or accept that with --store-allow-no-replica. If the "
          "replicas are gone for good, send Valkey DEL {}",
          Printable(address), replicated_.key());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Answer>> Valkey::Read(std::vector<Command> commands, Confirm confirm) {
  if (confirm == Confirm::kNo) return RunAll(commands);
  // WAIT covers all that came before its own connection's last write, so there has to be one.
  static constexpr Script kTouchScript{
      "redis.call('SET', KEYS[1], '') redis.call('UNLINK', KEYS[1])"};
  const size_t reads = commands.size();
  for (const std::string& key : servers_.slots()->OneKeyOnEachServer(prefix() + ":touch:"))
    commands.push_back({kTouchScript, {key}, {}});
  ASSIGN_OR_RETURN(std::vector<Answer> answers, RunAll(commands, Confirm::kDurable));
  answers.resize(reads);
  return answers;
}

uint64_t Valkey::IdOfPrimaries() const {
  uint64_t sum = 0;
  for (const Servers::Primary& primary : servers_.Primaries()) sum += primary.info.id;
  return sum;
}

absl::Status Valkey::RewriteFileOf(const std::string& address, std::set<uint64_t>& asked) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, servers_.Open(address));
  const ServerInfo& server = connection->server();
  if (!server.append_only || asked.contains(server.id)) return absl::OkStatus();
  connection->Queue(Command("BGREWRITEAOF"));
  RETURN_IF_ERROR(connection->Send());
  ASSIGN_OR_RETURN(const Answer answer, connection->Receive());
  if (!answer.is_error()) {
    asked.insert(server.id);
    return absl::OkStatus();
  }
  const std::string_view error = answer.text();
  absl::Status refusal = StatusOfError(address, error);
  if (error.starts_with("NOPERM") || error.starts_with("ERR unknown command")) return refusal;
  return Unavailable("{}", MessageOf(refusal));  // Such as for a rewrite that began too early.
}

absl::Status Valkey::RewriteFiles(std::set<uint64_t>& asked) {
  absl::Status worst;
  for (const std::string& address : servers_.Addresses()) {
    const absl::Status status = RewriteFileOf(address, asked);
    if (worst.ok() || absl::IsUnavailable(status)) worst = status;
  }
  return worst;
}

absl::StatusOr<std::string> Valkey::FindLocalHost() {
  ASSIGN_OR_RETURN(const Servers::PooledConnection pooled,
                   servers_.Borrow(servers_.slots()->AddressOf(SlotOfKey(prefix()))));
  return pooled.connection->local_host();
}

std::vector<absl::StatusOr<Answer>> Valkey::TryAll(std::span<const Command> commands,
                                                   Confirm confirm) {
  constexpr int kMaxTries = 40;  // With pauses of 0.7 s in all.
  std::vector<absl::StatusOr<Answer>> results(commands.size());
  std::optional<SlotSet> need_a_replica;
  if (confirm == Confirm::kDurable) {
    if (const absl::Status writable = CheckWritable(); !writable.ok()) {
      for (absl::StatusOr<Answer>& result : results) result = writable;
      return results;
    }
    need_a_replica = SlotsThatNeedAReplica();
  }
  std::vector<PendingCommand> pending(commands.size());
  for (size_t i = 0; i < pending.size(); ++i) pending[i].index = i;
  for (int tries = 0; !pending.empty() && tries < kMaxTries; ++tries) {
    if (tries > 2) std::this_thread::sleep_for(std::chrono::milliseconds(tries - 2));
    std::map<std::string, Pipeline> pipelines;
    const std::shared_ptr<const SlotMap> slots = servers_.slots();
    for (const PendingCommand& command : std::exchange(pending, {})) {
      const std::string& owner = slots->AddressOf(commands[command.index].slot());
      pipelines[command.importer.empty() ? owner : command.importer].Add(command);
    }
    for (auto& [address, pipeline] : pipelines)
      pipeline.Send(servers_, address, commands, need_a_replica);
    for (auto& [address, pipeline] : pipelines) {
      pipeline.Receive(servers_, address, commands, results, pending);
    }
  }
  return results;
}

absl::StatusOr<std::vector<Answer>> Valkey::RunAll(std::span<const Command> commands,
                                                   Confirm confirm) {
  std::vector<Answer> answers;
  answers.reserve(commands.size());
  for (absl::StatusOr<Answer>& answer : TryAll(commands, confirm)) {
    RETURN_IF_ERROR(answer.status());
    answers.push_back(*std::move(answer));
  }
  return answers;
}

absl::StatusOr<Answer> Valkey::Run(const Command& command, Confirm confirm) {
  return std::move(TryAll({&command, 1}, confirm).front());
}

}  // namespace factord::kvstore
