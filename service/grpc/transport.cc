#include <grpcpp/grpcpp.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <map>
#include <memory>
#include <set>
#include <string>

#include "service/dispatch/transport.h"
#include "service/grpc/gate.h"
#include "service/grpc/health.h"
#include "service/grpc/reflection.h"
#include "service/grpc/service.h"
#include "status/errors.h"

namespace factord::service {
namespace {

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const Tls* tls) {
  if (tls == nullptr) return grpc::InsecureServerCredentials();
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          tls->identity_path(), tls->identity_path(), tls->is_mutual() ? tls->client_ca_path() : "",
          /*refresh_interval_sec=*/1));
  options.watch_identity_key_cert_pairs();
  if (tls->is_mutual()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

class GrpcTransport final : public Transport {
 public:
  GrpcTransport(Address address, const Tls* tls, Dispatcher& dispatcher)
      : address_(std::move(address)),
        tls_(tls),
        gate_(dispatcher.budget(), dispatcher.metrics(), tls != nullptr),
        parts_{dispatcher, gate_} {}

  ~GrpcTransport() override {  // NOLINT(bugprone-exception-escape): as for GrpcGate.
    gate_.Close();
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kStopGrace);
  }

  absl::Status Start() {
    grpc::ServerBuilder builder;
    const std::shared_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor =
        builder.experimental().AddExternalConnectionAcceptor(
            grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
            CredentialsOf(tls_));
    builder.SetResourceQuota(gate_.quota());
    // gRPC would check a message's size only once it has all of it, and decompress it without a
    // limit. GrpcCall does both.
    builder.SetMaxReceiveMessageSize(-1);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
    // Clients queue further calls themselves. Here each would take memory before it could be
    // refused.
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 2048);
    // Pings end the connection and the streams of a client that has vanished.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    // A worker that waits in a round may ping too.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
    RegisterServices(builder);

    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return Internal("gRPC did not start; set GRPC_VERBOSITY=ERROR");
    const auto hand_over = [acceptor](int listener, int descriptor) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
      connection.listener_fd = listener;
      connection.fd = descriptor;
      acceptor->HandleNewConnection(&connection);
    };
    ASSIGN_OR_RETURN(address_.port, gate_.Open(address_, hand_over));
    return absl::OkStatus();
  }

  const Address& address() const override { return address_; }
  void SetReady(bool ready) override { health_->SetReady(ready); }

 private:
  void RegisterServices(grpc::ServerBuilder& builder) {
    std::set<std::string> names;
    for (const Method& method : Methods()) {
      const std::string name(method.rpc->service()->full_name());
      AddApiMethod(method, parts_, streams_, services_[name]);
      names.insert(name);
    }
    for (auto& [name, service] : services_) builder.RegisterService(&service);
    health_ = std::make_unique<HealthService>(parts_, names);
    builder.RegisterService(health_.get());
    names.insert("grpc.health.v1.Health");
    reflection_ = std::make_unique<ReflectionService>(parts_, names);
    builder.RegisterService(reflection_.get());
  }

  Address address_;
  const Tls* const tls_;
  GrpcGate gate_;
  const GrpcServerParts parts_;
  OpenStreams streams_;
  std::map<std::string, GrpcService> services_;
  std::unique_ptr<HealthService> health_;
  std::unique_ptr<ReflectionService> reflection_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> ServeGrpc(const Address& address, const Tls* tls,
                                                     Dispatcher& dispatcher) {
  auto transport = std::make_unique<GrpcTransport>(address, tls, dispatcher);
  RETURN_IF_ERROR(transport->Start());
  return transport;
}

}  // namespace factord::service
