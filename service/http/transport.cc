#include <thread>

#include "service/base/listener.h"
#include "service/dispatch/transport.h"
#include "service/http/connection.h"
#include "status/errors.h"

namespace factord::service {
namespace {

class HttpTransport final : public Transport {
 public:
  HttpTransport(Address address, const Tls* tls, Dispatcher& dispatcher)
      : address_(std::move(address)), server_(dispatcher, tls) {}

  ~HttpTransport() override {
    if (!thread_.joinable()) return;
    io_.stop();
    thread_.join();
  }

  absl::Status Start() {
    ASSIGN_OR_RETURN(address_.port, listener_.Listen("HTTP", address_));
    thread_ = std::thread([this] {
      io_.run();
      WindDown();
    });
    return absl::OkStatus();
  }

  const Address& address() const override { return address_; }

 private:
  // Lets the replies that are on their way arrive, for a while.
  void WindDown() {
    listener_.Close();
    for (const bool even_if_answering : {false, true}) {
      server_.Stop(even_if_answering);
      io_.restart();
      io_.run_for(kStopGrace);
    }
  }

  Address address_;
  HttpServerState server_;
  boost::asio::io_context io_{1};
  Listener listener_{io_, std::bind_front(&HttpServerState::Admit, &server_)};
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> ServeHttp(const Address& address, const Tls* tls,
                                                     Dispatcher& dispatcher) {
  auto transport = std::make_unique<HttpTransport>(address, tls, dispatcher);
  RETURN_IF_ERROR(transport->Start());
  return transport;
}

}  // namespace factord::service
