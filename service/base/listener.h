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

// Accepts connections, and outlasts a shortage of descriptors. It belongs to the one
// thread that runs its io_context.
class Listener {
 public:
  using Socket = boost::asio::ip::tcp::socket;

  // `take` gets each connection, and closes it by letting it go.
  Listener(boost::asio::io_context& io, std::function<void(Socket)> take)
      : io_(io), take_(std::move(take)) {}

  // On each address that the host has. Returns the port that was bound.
  absl::StatusOr<uint16_t> Listen(std::string_view protocol, const Address& address);
  void Close();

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

// Whether no other machine can reach it.
absl::StatusOr<bool> IsLoopback(const Address& address);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_LISTENER_H_
