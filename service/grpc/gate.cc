#include "service/grpc/gate.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <utility>

#include "status/errors.h"

namespace factord::service {
namespace {

using std::chrono::milliseconds;

// Formats an address as gRPC does: an IPv4 address is not mapped into IPv6, and a zone is a number.
std::string PeerOf(const boost::asio::ip::tcp::endpoint& endpoint) {
  namespace ip = boost::asio::ip;
  if (endpoint.address().is_v4()) {
    return Address{endpoint.address().to_string(), endpoint.port()}.ToString();
  }
  const ip::address_v6 address = endpoint.address().to_v6();
  std::string host = address.is_v4_mapped()
                         ? ip::make_address_v4(ip::v4_mapped, address).to_string()
                         : ip::address_v6(address.to_bytes()).to_string();
  if (address.scope_id() != 0) host += "%" + std::to_string(address.scope_id());
  return Address{host, endpoint.port()}.ToString();
}

size_t QuotaFor(const RequestBudget& budget) { return budget.capacity() / 2 * 3; }

}  // namespace

std::string PeerFromUri(const std::string& uri) {
  std::string peer = uri.substr(uri.find(':') + 1);
  if (!peer.starts_with('%')) return peer;
  return absl::StrReplaceAll(peer, {{"%5B", "["}, {"%5D", "]"}, {"%25", "%"}});
}

GrpcGate::GrpcGate(RequestBudget& budget, Metrics& metrics, bool tls)
    : budget_(budget),
      metrics_(metrics),
      limit_(budget,
             {.max_connections = 4096, .bytes_each = size_t{tls ? 128U : 32U} << 10, .part = 0.5}) {
  quota_.Resize(QuotaFor(budget_));
}

absl::StatusOr<uint16_t> GrpcGate::Open(const Address& address, HandOver hand_over) {
  hand_over_ = std::move(hand_over);
  ASSIGN_OR_RETURN(const uint16_t port, listener_.Listen("gRPC", address));
  thread_ = std::thread([this] {
    Sweep();
    io_.run();
  });
  return port;
}

void GrpcGate::Close() {
  io_.stop();
  if (thread_.joinable()) thread_.join();
  listener_.Close();
}

std::shared_ptr<GrpcConnection> GrpcGate::BeginCall(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const auto found = by_peer_.find(peer);
  auto connection =
      found != by_peer_.end() ? found->second : std::make_shared<GrpcConnection>(-1, budget_);
  if (connection->BeginCall()) with_calls_.push_back(connection);
  return connection;
}

void GrpcGate::Admit(Listener::Socket socket) {
  boost::system::error_code error;
  const auto endpoint = socket.remote_endpoint(error);
  if (!error) socket.native_non_blocking(true, error);
  if (error) return;
  const int descriptor = socket.native_handle();
  Forget(descriptor);
  const auto excess = [&] { return limit_.Excess(by_descriptor_.size(), descriptor); };
  if (excess() > 0 && Clock::now() - pruned_ > milliseconds(100)) ForgetClosed();
  CloseIdle(excess());
  if (excess() > limit_.grace()) return metrics_.CountRefusal(Refusal::kConnections);

  const Entry entry{PeerOf(endpoint), std::make_shared<GrpcConnection>(descriptor, budget_)};
  by_descriptor_[descriptor] = entry;
  limit_.Count(by_descriptor_.size());
  {
    const std::lock_guard lock(mutex_);
    by_peer_[entry.peer] = entry.connection;
  }
  hand_over_(listener_.descriptor(), socket.release());
}

void GrpcGate::Forget(int descriptor) {
  const auto node = by_descriptor_.extract(descriptor);
  if (node.empty()) return;
  limit_.Count(by_descriptor_.size());
  const std::lock_guard lock(mutex_);
  const auto found = by_peer_.find(node.mapped().peer);
  if (found != by_peer_.end() && found->second == node.mapped().connection) by_peer_.erase(found);
}

void GrpcGate::ForgetClosed() {
  for (auto next = by_descriptor_.begin(); next != by_descriptor_.end();) {
    const auto& [descriptor, entry] = *next++;
    if (!entry.connection->is_open()) Forget(descriptor);
  }
  pruned_ = Clock::now();
}

void GrpcGate::CloseIdle(size_t count) {
  if (count == 0) return;
  std::vector<int> descriptors;
  std::vector<ConnectionState> states;
  for (const auto& [descriptor, entry] : by_descriptor_) {
    descriptors.push_back(descriptor);
    states.push_back(entry.connection->state());
  }
  for (const size_t chosen : limit_.ChooseToClose(states, count)) {
    metrics_.CountRefusal(Refusal::kConnections);
    by_descriptor_.at(descriptors[chosen]).connection->Close();
    Forget(descriptors[chosen]);
  }
}

void GrpcGate::Sweep() {
  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<GrpcConnection>> connections = std::exchange(with_calls_, {});
  lock.unlock();
  // A few megabytes can arrive in this pause. It grows with the connections, so that sweeps take
  // about a tenth of a core at most.
  timer_.expires_after(milliseconds(connections.empty() ? 10 : 4 + connections.size() / 64));
  timer_.async_wait([this](boost::system::error_code /*error*/) { Sweep(); });
  std::erase_if(connections, [](const auto& connection) { return !connection->Sweep(); });
  lock.lock();
  with_calls_.insert(with_calls_.end(), connections.begin(), connections.end());
  lock.unlock();

  // The limits shrink as the models grow.
  quota_.Resize(QuotaFor(budget_));
  if (Clock::now() - pruned_ < std::chrono::seconds(1)) return;
  ForgetClosed();
  CloseIdle(by_descriptor_.size() - std::min(by_descriptor_.size(), limit_.limit()));
}

}  // namespace factord::service
