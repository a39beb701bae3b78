#include "kvstore/valkey/servers.h"

#include <algorithm>
#include <utility>

#include "status/errors.h"
#include "status/text.h"

namespace factord::kvstore {

std::shared_ptr<const SlotMap> Servers::slots() const {
  const std::lock_guard lock(mutex_);
  return slots_;
}

void Servers::Move(uint16_t slot, const std::string& address) {
  const std::lock_guard lock(mutex_);
  const auto moved = std::make_shared<SlotMap>(*slots_);
  moved->Move(slot, address);
  slots_ = moved;
}

std::vector<Servers::Primary> Servers::Primaries() const {
  const std::lock_guard lock(mutex_);
  std::vector<Primary> primaries;
  for (const auto& [address, server] : servers_) {
    if (server.info && server.failure.ok() && slots_->primaries().contains(address))
      primaries.push_back({address, *server.info});
  }
  return primaries;
}

// Outside a cluster, only the URL names the replicas.
std::vector<std::string> Servers::Addresses() const {
  const std::vector<Primary> primaries = Primaries();
  return primaries.empty() || !primaries.front().info.clustered ? options_.seeds
                                                                : slots()->addresses();
}

absl::StatusOr<std::unique_ptr<Connection>> Servers::Dial(const std::string& address) {
  auto connection = Open(address);
  const std::lock_guard lock(mutex_);
  Server& server = servers_[address];
  server.dialed = std::chrono::steady_clock::now();
  if (!connection.ok()) return connection;
  const uint64_t id = (*connection)->server().id;
  if (std::exchange(server.id, id) != id) server.idle.clear();
  return connection;
}

void Servers::RedialIfDue(const std::string& address) {
  constexpr std::chrono::seconds kRedialTime{1};
  {
    const std::lock_guard lock(mutex_);
    if (std::chrono::steady_clock::now() - servers_[address].dialed < kRedialTime) return;
  }
  Dial(address).IgnoreError();  // The connections that are open may still work.
}

absl::StatusOr<std::unique_ptr<Connection>> Servers::Connect(const std::string& address) {
  std::unique_lock lock(mutex_);
  for (auto& idle = servers_[address].idle; !idle.empty(); idle.pop_back()) {
    if (!idle.back()->IsOpen()) continue;
    std::unique_ptr<Connection> connection = std::move(idle.back());
    idle.pop_back();
    return connection;
  }
  lock.unlock();
  auto connection = Dial(address);
  lock.lock();
  if (!connection.ok()) servers_[address].failure = connection.status();
  return connection;
}

void Servers::Return(const std::string& address, std::unique_ptr<Connection> connection,
                     const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  Server& server = servers_[address];
  if (connection->server().id != server.id) return;
  if (status.ok()) return server.idle.push_back(std::move(connection));
  server.failure = status;
  server.idle.clear();
}

absl::StatusOr<Servers::PooledConnection> Servers::Borrow(const std::string& address) {
  std::unique_lock lock(mutex_);
  const Server& server = servers_[address];
  const auto listed = slots_->primaries().find(address);
  if (listed != slots_->primaries().end() || server.info) RETURN_IF_ERROR(server.failure);
  // The cluster lists a replica until most primaries have given it up, but a new one only later
  // than its primary does.
  const int listed_replicas = listed == slots_->primaries().end() ? 0 : listed->second;
  std::optional<ServerInfo> info = server.info;
  lock.unlock();

  ASSIGN_OR_RETURN(auto connection, Connect(address));
  if (!info || info->id != connection->server().id) {
    ASSIGN_OR_RETURN(info, Probe(address));
  }
  if (info->id != connection->server().id)
    return Unavailable("another server has just taken Valkey's address {}", Printable(address));
  return PooledConnection{std::move(connection), std::max(info->live_replicas, listed_replicas)};
}

absl::StatusOr<Answer> Servers::Ask(const std::string& address, const Command& command) {
  ASSIGN_OR_RETURN(auto connection, Connect(address));
  absl::StatusOr<Answer> answer = connection->Ask(command);
  Return(address, std::move(connection), answer.status());
  if (answer.ok()) RedialIfDue(address);
  return answer;
}

absl::StatusOr<ServerInfo> Servers::AskPrimary(const std::string& address) {
  ASSIGN_OR_RETURN(const Answer answer, Ask(address, Command("INFO")));
  ServerInfo info = ServerInfo::Parse(answer.text());
  RETURN_IF_ERROR(info.CheckUsable(address));
  if (info.primary) return info;
  return Unavailable("Valkey at {} is a replica", Printable(address));
}

absl::StatusOr<ServerInfo> Servers::Probe(const std::string& address) {
  absl::StatusOr<ServerInfo> info = AskPrimary(address);
  const std::lock_guard lock(mutex_);
  Server& server = servers_[address];
  if (info.ok()) server.info = *info;
  server.failure = info.status();
  return info;
}

// Returns the servers to ask for the slots. They take turns at being first, so that one with an old
// view does no lasting harm.
std::vector<std::string> Servers::AddressesToAsk() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> addresses = options_.seeds;
  if (slots_) std::ranges::copy(slots_->addresses(), std::back_inserter(addresses));
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  std::erase_if(servers_, [&](const auto& server) {
    return std::ranges::count(addresses, server.first) == 0;
  });
  std::rotate(addresses.begin(), addresses.begin() + surveys_++ % addresses.size(),
              addresses.end());
  std::stable_partition(addresses.begin(), addresses.end(),
                        [&](const auto& one) { return servers_[one].failure.ok(); });
  return addresses;
}

// Fails unless exactly one seed is a primary. Outside a cluster, nothing else keeps writes from a
// primary that has been replaced.
absl::StatusOr<SlotMap> Servers::FindOnlyPrimary() {
  std::map<uint64_t, std::string> primaries;  // A server may have several addresses.
  absl::Status failure;
  for (const std::string& seed : options_.seeds) {
    const absl::StatusOr<ServerInfo> info = AskPrimary(seed);
    if (info.ok()) primaries.try_emplace(info->id, seed);
    failure.Update(info.status());
  }
  if (primaries.size() == 1) return SlotMap(primaries.begin()->second);
  if (!primaries.empty()) {
    failure = Unavailable(
        "Valkey at {} and at {} are both primaries, and in no cluster; make one a replica",
        Printable(primaries.begin()->second), Printable(primaries.rbegin()->second));
  }
  const std::lock_guard lock(mutex_);
  for (const std::string& seed : options_.seeds) servers_[seed].failure = failure;
  return failure;
}

absl::StatusOr<SlotMap> Servers::AskForSlots(const std::string& address) {
  ASSIGN_OR_RETURN(auto connection, Connect(address));
  const bool clustered = connection->server().clustered;
  Return(address, std::move(connection), absl::OkStatus());
  if (!clustered) return FindOnlyPrimary();
  ASSIGN_OR_RETURN(const Answer ranges, Ask(address, {"CLUSTER", "SLOTS"}));
  if (ranges.size() > 0) return SlotMap(ranges, address);
  return Unavailable("Valkey at {} is in no cluster yet", Printable(address));
}

absl::Status Servers::Survey() {
  absl::StatusOr<SlotMap> slots;
  for (const std::string& address : AddressesToAsk()) {
    slots = AskForSlots(address);
    if (slots.ok()) break;
  }
  RETURN_IF_ERROR(slots.status());
  {
    const std::lock_guard lock(mutex_);
    slots_ = std::make_shared<SlotMap>(*slots);
    // Any other is tried anew, should a redirect lead there.
    for (auto& [address, server] : servers_) {
      if (!slots->primaries().contains(address)) server.info.reset();
    }
  }
  absl::Status status;
  for (const auto& [address, replicas] : slots->primaries()) status.Update(Probe(address).status());
  return status;
}

}  // namespace factord::kvstore
