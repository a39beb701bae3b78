#include "service/http/routes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <utility>

#include "proto/json.h"
#include "proto/weight.h"
#include "service/base/codes.h"
#include "service/http/kserve.h"
#include "service/http/status_page.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

using std::chrono::steady_clock;

constexpr const char* kText = "text/plain; charset=utf-8";

// Counts a refusal that the dispatcher does not see, and returns its response.
HttpResponse CountedRefusal(const Dispatcher& dispatcher, const absl::Status& status,
                            unsigned http_status = 0) {
  dispatcher.metrics().CountRefusal(status);
  return ErrorResponse(status, http_status);
}

// The Connect protocol, whose bodies are the messages as JSON.
class ConnectCodec final : public HttpCodec {
 public:
  absl::StatusOr<size_t> Decode(std::string body, Claim& claim, Message& request) override {
    if (body.empty()) return 0;
    ASSIGN_OR_RETURN(const proto::Weight weight, proto::WeighJson(body, *request.GetDescriptor()));
    RETURN_IF_ERROR(claim.ResizeForRequest(body.size() + weight.parsing));
    RETURN_IF_ERROR(proto::ParseJson(body, request));
    return weight.parsed;
  }

  HttpResponse Encode(const Message& response) const override {
    return {200, kJsonType, proto::ToJson(response)};
  }
};

class HttpExchange final : public Exchange {
 public:
  HttpExchange(const Dispatcher& dispatcher, HttpCall& call, std::string body,
               std::unique_ptr<HttpCaller> caller)
      : dispatcher_(dispatcher),
        method_(call.ticket.method()),
        deadline_(call.deadline),
        codec_(std::move(call.codec)),
        body_(std::move(body)),
        caller_(std::move(caller)) {}

  // The one HTTP thread is kept for probes, which are the calls that need no role.
  bool may_run_inline() const override { return method_.role == Role::kNone && body_.empty(); }
  size_t request_bytes() const override { return body_.size(); }

  absl::Status CheckWanted() const override {
    return WhyUnwanted(deadline_ && *deadline_ < steady_clock::now(), caller_->has_gone());
  }

  absl::Status Decode(Message& request) override {
    ASSIGN_OR_RETURN(const size_t bytes,
                     codec_->Decode(std::move(body_), caller_->claim(), request));
    return caller_->claim().ResizeForRequest(
        bytes + (method_.estimate_bytes ? method_.estimate_bytes(request) : 0));
  }

  void Reply(const absl::Status& status, const Message& response) override {
    if (!status.ok()) return caller_->Respond(ErrorResponse(status));
    HttpResponse reply = codec_->Encode(response);
    const absl::Status held =
        caller_->claim().ResizeForReply(reply.body.size(), method_.role == Role::kRead);
    caller_->Respond(held.ok() ? std::move(reply) : CountedRefusal(dispatcher_, held));
  }

 private:
  const Dispatcher& dispatcher_;
  const Method& method_;
  const std::optional<steady_clock::time_point> deadline_;
  const std::unique_ptr<HttpCodec> codec_;
  std::string body_;
  const std::unique_ptr<HttpCaller> caller_;
};

HttpResponse WrongMethod(const HttpHead& head, const char* allowed) {
  HttpResponse response =
      ErrorResponse(Unimplemented("{} does not take {}; it takes {}", Quoted(head.path),
                                  Quoted(head.method), allowed),
                    405);
  response.headers.emplace_back("Allow", allowed);
  return response;
}

const Method* MethodAt(std::string_view path) {
  const auto found = std::ranges::find(Methods(), path, &Method::path);
  return found == Methods().end() ? nullptr : &*found;
}

bool IsJson(std::string_view content_type) {
  std::string type(content_type.substr(0, content_type.find(';')));
  absl::StripAsciiWhitespace(&type);
  return absl::AsciiStrToLower(type) == kJsonType;
}

std::variant<HttpResponse, HttpCall> AdmitCall(Dispatcher& dispatcher, const Method& method,
                                               const HttpHead& head) {
  absl::StatusOr<Ticket> ticket =
      dispatcher.Authorize(method, head.credentials, [&] { return std::string(head.peer); });
  if (!ticket.ok()) return ErrorResponse(ticket.status());
  if (head.method != "POST") return WrongMethod(head, "POST");
  if (!method.handle) {
    return ErrorResponse(Unimplemented("{} is a stream, which only gRPC carries", method.path));
  }
  if (!IsJson(head.content_type)) {
    return CountedRefusal(
        dispatcher,
        InvalidArgument("Content-Type is {}; set it to {}", Quoted(head.content_type), kJsonType),
        415);
  }
  if (head.timeout.empty()) return HttpCall{*std::move(ticket), std::make_unique<ConnectCodec>()};
  uint64_t milliseconds = 0;
  if (head.timeout.size() > 10 || !absl::SimpleAtoi(std::string(head.timeout), &milliseconds)) {
    return CountedRefusal(
        dispatcher,
        InvalidArgument("Connect-Timeout-Ms is {}; give 1 to 10 digits", Quoted(head.timeout)));
  }
  return HttpCall{*std::move(ticket), std::make_unique<ConnectCodec>(),
                  steady_clock::now() + std::chrono::milliseconds(milliseconds)};
}

std::variant<HttpResponse, HttpCall> AdmitKServeCall(Dispatcher& dispatcher, const HttpHead& head) {
  absl::StatusOr<KServeRoute> route = FindKServeRoute(head);
  if (!route.ok()) return ErrorResponse(route.status());
  absl::StatusOr<Ticket> ticket = dispatcher.Authorize(*MethodAt(route->rpc), head.credentials,
                                                       [&] { return std::string(head.peer); });
  if (!ticket.ok()) return ErrorResponse(ticket.status());
  if (head.method != route->http_method) return WrongMethod(head, route->http_method);
  if (!head.content_encoding.empty() && head.content_encoding != "identity") {
    return CountedRefusal(dispatcher,
                          InvalidArgument("Content-Encoding is {}; send the body uncompressed",
                                          Quoted(head.content_encoding)),
                          415);
  }
  return HttpCall{*std::move(ticket), std::move(route->codec)};
}

bool IsProbe(std::string_view path) {
  return path == "/healthz" || path == "/readyz" || path.starts_with("/v2/health/");
}

HttpResponse Page(const Dispatcher& dispatcher, const HttpHead& head) {
  if (!IsProbe(head.path) && head.path != "/" && head.path != "/metrics") {
    return ErrorResponse(
        NotFound("there is nothing at {}; try /, /healthz, /readyz, /metrics, or POST "
                 "to an RPC such as /factord.v1.ModelService/ListModels",
                 Quoted(head.path)));
  }
  // The status page itself holds nothing of the server's. It makes calls as any client does.
  const Role needed = head.path == "/metrics" ? Role::kRead : Role::kNone;
  const auto caller = dispatcher.access().Admit(head.credentials, needed, head.path);
  if (!caller.ok()) return CountedRefusal(dispatcher, caller.status());
  if (head.method != "GET" && head.method != "HEAD") return WrongMethod(head, "GET, HEAD");

  if (head.path == "/") return StatusPage();
  if (head.path == "/metrics") {
    return {200, "text/plain; version=0.0.4; charset=utf-8",
            dispatcher.metrics().Render(dispatcher.context())};
  }
  if (const absl::Status ready = dispatcher.CheckReady(); head.path == "/readyz" && !ready.ok()) {
    return {503, kText, MessageOf(ready) + "\n"};
  }
  return {200, kText, "ok\n"};
}

}  // namespace

HttpResponse ErrorResponse(const absl::Status& status, unsigned http_status) {
  HttpResponse response{.status = http_status == 0 ? NamesOf(status.code()).http : http_status,
                        .content_type = kJsonType,
                        .error = status};
  if (absl::IsUnauthenticated(status)) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

std::string ErrorBody(std::string_view path, const absl::Status& error) {
  const std::string message = proto::JsonString(MessageOf(error));
  if (IsKServePath(path)) return fmt::format("{{\"error\":{}}}\n", message);
  return fmt::format("{{\"code\":\"{}\",\"message\":{}}}\n", NamesOf(error.code()).connect,
                     message);
}

std::variant<HttpResponse, HttpCall> Route(Dispatcher& dispatcher, const HttpHead& head) {
  // A probe has no certificate, and tells no secret.
  if (!head.connection.ok() && !IsProbe(head.path))
    return CountedRefusal(dispatcher, head.connection);
  if (IsKServePath(head.path)) return AdmitKServeCall(dispatcher, head);
  const Method* const method = head.path.starts_with("/factord.") ? MethodAt(head.path) : nullptr;
  if (method == nullptr) return Page(dispatcher, head);
  return AdmitCall(dispatcher, *method, head);
}

void MakeCall(Dispatcher& dispatcher, HttpCall call, std::string body,
              std::unique_ptr<HttpCaller> caller) {
  auto exchange =
      std::make_unique<HttpExchange>(dispatcher, call, std::move(body), std::move(caller));
  dispatcher.Dispatch(std::move(call.ticket), std::move(exchange));
}

}  // namespace factord::service
