#include "service/http/connection.h"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/detect_ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "service/dispatch/transport.h"
#include "service/http/growing_body.h"
#include "service/http/kserve.h"
#include "service/http/routes.h"
#include "status/errors.h"
#include "status/refusal.h"

namespace factord::service {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

// Reads requests and writes their replies, in turn. It lives as long as an
// operation on it is pending.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(HttpServerState& server, Listener::Socket socket)
      : server_(server), stream_(std::move(socket)) {
    error_code error;
    const auto peer = stream_.socket().remote_endpoint(error);
    peer_ = Address{peer.address().to_string(), peer.port()}.ToString();
    server_.connections.insert(this);
    server_.limit.Count(server_.connections.size());
  }
  ~HttpConnection() {
    server_.connections.erase(this);
    server_.limit.Count(server_.connections.size());
  }
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;

  void Start() {
    if (server_.tls == nullptr) return ReadRequest();
    stream_.expires_after(kHandshakeTimeout);
    boost::beast::async_detect_ssl(stream_, buffer_,
                                   [self = shared_from_this()](error_code error, bool is_tls) {
                                     if (!error) is_tls ? self->Handshake() : self->ReadRequest();
                                   });
  }

  ConnectionState state() const { return {busy_, trusted_, progress_.since()}; }

  void Close(bool even_if_answering) {
    if (even_if_answering || !answering_) stream_.close();
  }

 private:
  static constexpr std::chrono::seconds kHandshakeTimeout{10};
  static constexpr std::chrono::seconds kClientTimeout{60};  // To send a request, or take a reply.
  static constexpr size_t kReadBytes = 64 << 10;

  class Caller final : public HttpCaller {
   public:
    explicit Caller(std::shared_ptr<HttpConnection> connection)
        : connection_(std::move(connection)),
          descriptor_(connection_->stream_.socket().native_handle()) {}

    bool has_gone() const override {
      pollfd watched{descriptor_, POLLRDHUP, 0};
      return poll(&watched, 1, /*timeout=*/0) > 0;
    }

    Claim& claim() override { return connection_->claim_; }

    // The connection moves into the handler, so that it dies on its own thread.
    void Respond(HttpResponse reply) override {
      const auto executor = connection_->stream_.get_executor();
      asio::post(executor, [self = std::move(connection_), reply = std::move(reply)]() mutable {
        self->busy_ = false;
        --self->server_.calls;
        self->Write(std::move(reply), self->parser_->keep_alive());
      });
    }

   private:
    std::shared_ptr<HttpConnection> connection_;
    const int descriptor_;
  };

  // Returns a completion handler that keeps the connection alive, and calls `next`.
  std::function<void(error_code, size_t)> Then(void (HttpConnection::*next)(error_code)) {
    return [self = shared_from_this(), next](error_code error, size_t bytes) {
      self->progress_.Add(bytes);
      (*self.*next)(error);
    };
  }

  template <typename Operation>
  void OnStream(const Operation& operation) {
    secure_ ? operation(*secure_) : operation(stream_);
  }

  void Handshake() {
    SSL* const session = SSL_new(server_.tls->context().get());
    if (session == nullptr) return;
    secure_.emplace(stream_, session);
    secure_->async_handshake(asio::ssl::stream_base::server, buffer_.data(),
                             [self = shared_from_this()](error_code error, size_t used) {
                               self->buffer_.consume(used);
                               if (!error) return self->ReadRequest();
                               spdlog::debug("TLS with {} failed: {}", self->peer_,
                                             error.message());
                             });
  }

  absl::Status CheckSecure() {
    if (server_.tls == nullptr) return absl::OkStatus();
    if (!secure_) return InvalidArgument("the server uses TLS; write https:// before its address");
    // An untrusted certificate has already failed the handshake.
    if (!server_.tls->is_mutual() ||
        SSL_get0_peer_certificate(secure_->native_handle()) != nullptr) {
      return absl::OkStatus();
    }
    return Unauthenticated("the server asks for a client certificate, and there was none");
  }

  void ReadRequest() {
    answering_ = false;
    progress_.Restart();
    if (buffer_.capacity() >= kReadBytes) buffer_.shrink_to_fit();
    parser_.emplace().body_limit(proto::kMaxMessageBytes);
    stream_.expires_after(kClientTimeout);
    OnStream([this](auto& stream) {
      http::async_read_header(stream, buffer_, *parser_, Then(&HttpConnection::OnHeader));
    });
  }

  std::string_view Path() const {
    const std::string_view target = parser_->get().target();
    return target.substr(0, target.find('?'));
  }

  HttpHead Head() {
    const auto& request = parser_->get();
    HttpHead head{
        request.method_string(),
        Path(),
        request[http::field::content_type],
        request[http::field::content_encoding],
        request["Connect-Timeout-Ms"],
        request[kJsonBytesHeader],
        {.authorization = request[http::field::authorization], .host = request[http::field::host]},
        peer_,
        CheckSecure()};
    if (request.count(http::field::origin) > 0) {
      head.credentials.origin = std::string_view(request[http::field::origin]);
    }
    return head;
  }

  void OnHeader(error_code error) {
    if (error) return Refuse(error);
    std::variant<HttpResponse, HttpCall> routed = Route(server_.dispatcher, Head());
    if (auto* const reply = std::get_if<HttpResponse>(&routed)) {
      return Write(std::move(*reply), parser_->keep_alive() && parser_->is_done());
    }
    call_ = std::get<HttpCall>(std::move(routed));
    parser_->eager(true);
    AwaitClient();
    if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
      return ReadBody({});
    }
    response_ = {http::status::continue_, parser_->get().version()};
    Send(&HttpConnection::ReadBody);
  }

  // Lets the budget take back the body or the reply, if the client is slow with it.
  void AwaitClient() {
    progress_.Restart();
    claim_.AwaitClient(progress_, [weak = weak_from_this(), executor = stream_.get_executor()] {
      asio::post(executor, [weak] {
        if (const auto self = weak.lock()) self->GiveWay();
      });
    });
  }

  void GiveWay() {
    if (!claim_.evicted()) return;  // It has got further since.
    if (answering_) {
      server_.dispatcher.metrics().CountRefusal(Refusal::kOverloaded);
      return stream_.close();
    }
    DropBody();
    stream_.cancel();  // So ReadBody refuses the request.
  }

  void DropBody() { std::string().swap(parser_->get().body()); }

  // Claims what has come of the body, and reads on.
  void ReadBody(error_code error) {
    const size_t bytes = parser_->get().body().size();
    if (const absl::Status held = claim_.Resize(bytes); !held.ok()) return Refuse(held);
    if (error) return Refuse(error);
    if (parser_->is_done()) return OnRequest();
    if (bytes >= kReadBytes / 16) buffer_.reserve(kReadBytes);  // Beast reads as much as fits.
    OnStream([this](auto& stream) {
      http::async_read_some(stream, buffer_, *parser_, Then(&HttpConnection::ReadBody));
    });
  }

  void OnRequest() {
    // This leaves some connections that can be closed to admit a health probe.
    if (server_.calls >= server_.limit.limit()) {
      return Refuse(Because(Refusal::kOverloaded,
                            ResourceExhausted("the server is overloaded, with {} calls over HTTP; "
                                              "slow down, and send it again",
                                              server_.calls)));
    }
    claim_.StopWaiting();
    answering_ = busy_ = trusted_ = true;
    ++server_.calls;
    MakeCall(server_.dispatcher, *std::move(call_), std::move(parser_->get().body()),
             std::make_unique<Caller>(shared_from_this()));
  }

  // Answers a request that could not be read, if there is someone to answer.
  void Refuse(error_code error) {
    const bool in_http = error.category() == make_error_code(http::error::bad_method).category();
    if (!in_http || error == http::error::end_of_stream) return;
    if (error != http::error::body_limit) {
      return Refuse(InvalidArgument("the request is not HTTP/1: {}", error.message()));
    }
    Refuse(ResourceExhausted("the body is over the limit of {} bytes", proto::kMaxMessageBytes),
           413);
  }

  void Refuse(const absl::Status& status, unsigned http_status = 0) {
    DropBody();
    claim_.Release();
    server_.dispatcher.metrics().CountRefusal(status);
    Write(ErrorResponse(status, http_status), /*keep_alive=*/false);
  }

  void Write(HttpResponse reply, bool keep_alive) {
    answering_ = true;
    if (!reply.error.ok()) reply.body = ErrorBody(Path(), reply.error);
    claim_.ResizeForReply(reply.body.size(), /*may_refuse=*/false).IgnoreError();
    AwaitClient();
    response_ = {};
    response_.version(parser_->get().version() == 10 ? 10 : 11);
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    // These stop another page from loading a reply as a script or a picture.
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set("Cross-Origin-Resource-Policy", "same-origin");
    for (const auto& [name, value] : reply.headers) response_.set(name, value);
    response_.keep_alive(keep_alive && !server_.stopping);
    response_.content_length(reply.body.size());
    if (parser_->get().method() != http::verb::head) response_.body() = std::move(reply.body);
    stream_.expires_after(kClientTimeout);
    Send(&HttpConnection::OnWritten);
  }

  void Send(void (HttpConnection::*next)(error_code)) {
    after_send_ = next;
    serializer_.emplace(response_);
    SendSome({});
  }

  void SendSome(error_code error) {
    if (error || serializer_->is_done()) return (this->*after_send_)(error);
    OnStream([this](auto& stream) {
      http::async_write_some(stream, *serializer_, Then(&HttpConnection::SendSome));
    });
  }

  void OnWritten(error_code error) {
    std::string().swap(response_.body());
    claim_.Release();
    if (error || server_.stopping) return;
    if (response_.keep_alive()) return ReadRequest();
    answering_ = false;
    stream_.expires_after(kStopGrace);
    if (!secure_) return HangUp();
    secure_->async_shutdown([self = shared_from_this()](error_code /*error*/) { self->HangUp(); });
  }

  // Closing with bytes unread would reset the connection and lose the reply.
  void HangUp() {
    error_code error;
    stream_.socket().shutdown(Listener::Socket::shutdown_send, error);
    buffer_.clear();
    Discard(error);
  }

  void Discard(error_code error) {
    if (!error)
      stream_.async_read_some(buffer_.prepare(kReadBytes / 4), Then(&HttpConnection::Discard));
  }

  HttpServerState& server_;
  boost::beast::tcp_stream stream_;
  std::optional<asio::ssl::stream<boost::beast::tcp_stream&>> secure_;  // Over stream_.
  std::string peer_;
  boost::beast::flat_buffer buffer_{2 * kReadBytes};  // Limits the header of a chunk, too.
  std::optional<http::request_parser<GrowingBody>> parser_;
  std::optional<HttpCall> call_;
  http::response<http::string_body> response_;
  std::optional<http::response_serializer<http::string_body>> serializer_;
  void (HttpConnection::*after_send_)(error_code) = nullptr;
  Progress progress_;
  Claim claim_{server_.dispatcher.budget()};
  bool answering_ = false;  // From a whole request until its reply has left.
  bool busy_ = false;       // The same, but only until the reply is made.
  bool trusted_ = false;
};

HttpServerState::HttpServerState(Dispatcher& dispatcher, const Tls* tls)
    : dispatcher(dispatcher),
      tls(tls),
      limit(dispatcher.budget(), {.max_connections = 512,
                                  .bytes_each = size_t{tls != nullptr ? 128U : 32U} << 10,
                                  .part = 0.25}) {}

void HttpServerState::Admit(Listener::Socket socket) {
  if (const size_t excess = limit.Excess(connections.size(), socket.native_handle()); excess > 0) {
    const std::vector<HttpConnection*> open(connections.begin(), connections.end());
    std::vector<ConnectionState> states;
    states.reserve(open.size());
    for (const HttpConnection* connection : open) states.push_back(connection->state());
    for (const size_t chosen : limit.ChooseToClose(states, excess)) {
      dispatcher.metrics().CountRefusal(Refusal::kConnections);
      open[chosen]->Close(/*even_if_answering=*/true);
      connections.erase(open[chosen]);
    }
  }
  std::make_shared<HttpConnection>(*this, std::move(socket))->Start();
}

void HttpServerState::Stop(bool even_if_answering) {
  stopping = true;
  for (HttpConnection* connection : connections) connection->Close(even_if_answering);
}

}  // namespace factord::service
