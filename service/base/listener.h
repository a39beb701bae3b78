#ifndef FACTORD_SERVICE_BASE_LISTENER_H_
#define FACTORD_SERVICE_BASE_LISTENER_H_

#include <absl/status/statusor.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include <functional>
#include <list>
#include <string_view>

#include "service/base/address.h"

namespace factord::service {

// Accepts TCP connections, and resumes after the process has run out of descriptors. Only the
// thread that runs its io_context may use it.
class Listener {
 public:
  using Socket = boost::asio::ip::tcp::socket;

  // `take` gets each new socket, which closes when it is destroyed.
  Listener(boost::asio::io_context& io, std::function<void(Socket)> take)
      : io_(io), take_(std::move(take)) {}

  // Listens on each IP address of the host. Returns the port that was bound.
  absl::StatusOr<uint16_t> Listen(std::string_view protocol, const Address& address);
  void Close();

  // Returns the descriptor of a socket that listens. Call it only between Listen and Close.
  int descriptor() { return ports_.front().acceptor.native_handle(); }

 private:
  struct Port {
    boost::asio::ip::tcp::acceptor acceptor;
    boost::asio::steady_timer pause;
  };

  void Accept(Port& port);

  boost::asio::io_context& io_;
  const std::function<void(Socket)> take_;
  std::list<Port> ports_;
};

// Returns true if no other machine can reach `address`.
absl::StatusOr<bool> IsLoopback(const Address& address);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_LISTENER_H_
