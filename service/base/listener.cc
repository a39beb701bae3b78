#include "service/base/listener.h"

#include <boost/asio/ip/v6_only.hpp>

#include <algorithm>
#include <set>

#include "status/errors.h"
#include "status/text.h"

namespace factord::service {

using boost::asio::ip::tcp;
using boost::system::error_code;

namespace {

std::set<boost::asio::ip::address> HostsOf(const Address& address, error_code& error) {
  boost::asio::io_context io;
  std::set<boost::asio::ip::address> hosts;
  for (const auto& found : tcp::resolver(io).resolve(address.host, "0", error)) {
    hosts.insert(found.endpoint().address());
  }
  return hosts;
}

// "::" takes IPv4 too, whatever the system's default is, and only IPv4 where there is no IPv6.
tcp::acceptor Bind(boost::asio::io_context& io, const tcp::endpoint& endpoint) {
  if (endpoint.address() != boost::asio::ip::address_v6::any()) return {io, endpoint};
  tcp::acceptor acceptor(io);
  error_code error;
  acceptor.open(tcp::v6(), error);
  if (error) return {io, {tcp::v4(), endpoint.port()}};
  acceptor.set_option(boost::asio::ip::v6_only(false));
  acceptor.set_option(tcp::acceptor::reuse_address(true));
  acceptor.bind(endpoint);
  acceptor.listen();
  return acceptor;
}

}  // namespace

absl::StatusOr<bool> IsLoopback(const Address& address) {
  error_code error;
  const std::set<boost::asio::ip::address> hosts = HostsOf(address, error);
  if (hosts.empty()) {
    return Unavailable("cannot listen on {}: {}", Printable(address.ToString()), error.message());
  }
  return std::ranges::all_of(hosts, &boost::asio::ip::address::is_loopback);
}

absl::StatusOr<uint16_t> Listener::Listen(std::string_view protocol, const Address& address) {
  error_code error;
  const std::set<boost::asio::ip::address> hosts = HostsOf(address, error);
  uint16_t number = address.port;
  // "localhost" may have an IPv6 address on a machine without IPv6, so one is enough.
  for (const boost::asio::ip::address& host : hosts) {
    try {
      ports_.push_back({Bind(io_, {host, number}), boost::asio::steady_timer(io_)});
      number = ports_.back().acceptor.local_endpoint().port();
    } catch (const boost::system::system_error& failure) {
      error = failure.code();
      if (error == boost::asio::error::address_in_use) break;
    }
  }
  if (ports_.empty() || error == boost::asio::error::address_in_use) {
    return Unavailable("cannot listen for {} on {}: {}", protocol, Printable(address.ToString()),
                       error.message());
  }
  for (Port& port : ports_) Accept(port);
  return number;
}

void Listener::Accept(Port& port) {
  if (!port.acceptor.is_open()) return;
  port.acceptor.async_accept([this, &port](error_code error, Socket socket) {
    if (!port.acceptor.is_open()) return;
    if (error) {  // Out of descriptors, most likely. Trying at once would only spin.
      port.pause.expires_after(std::chrono::milliseconds(100));
      port.pause.async_wait([this, &port](error_code /*error*/) { Accept(port); });
      return;
    }
    socket.set_option(tcp::no_delay(true), error);
    take_(std::move(socket));
    Accept(port);
  });
}

void Listener::Close() {
  for (Port& port : ports_) port.acceptor.close();
}

}  // namespace factord::service
