#include "service/http/routes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <utility>

#include "proto/json.h"
#include "proto/weight.h"
#include "service/base/codes.h"
#include "service/http/status_page.h"
#include "status/errors.h"
#include "status/text.h"

namespace factord::service {
namespace {

using std::chrono::steady_clock;

constexpr const char* kJson = "application/json";
constexpr const char* kText = "text/plain; charset=utf-8";

// Counts a refusal that the dispatcher does not see, and returns its response.
HttpResponse CountedRefusal(const Dispatcher& dispatcher, const absl::Status& status,
                            unsigned http_status = 0) {
  dispatcher.metrics().CountRefusal(status);
  return ErrorResponse(status, http_status);
}

class JsonExchange final : public Exchange {
 public:
  JsonExchange(const Dispatcher& dispatcher, const HttpCall& call, std::string body,
               std::unique_ptr<HttpCaller> caller)
      : dispatcher_(dispatcher),
        method_(call.ticket.method()),
        deadline_(call.deadline),
        body_(std::move(body)),
        caller_(std::move(caller)) {}

  bool may_run_inline() const override { return false; }  // Probes need the one HTTP thread.
  size_t request_bytes() const override { return body_.size(); }

  absl::Status CheckWanted() const override {
    return WhyUnwanted(deadline_ && *deadline_ < steady_clock::now(), caller_->has_gone());
  }

  absl::Status Decode(Message& request) override {
    const std::string body = std::move(body_);
    if (body.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const proto::Weight weight, proto::WeighJson(body, *request.GetDescriptor()));
    RETURN_IF_ERROR(caller_->claim().ResizeForRequest(body.size() + weight.parsing));
    RETURN_IF_ERROR(proto::ParseJson(body, request));
    return caller_->claim().ResizeForRequest(
        weight.parsed + (method_.estimate_bytes ? method_.estimate_bytes(request) : 0));
  }

  void Reply(const absl::Status& status, const Message& response) override {
    if (!status.ok()) return caller_->Respond(ErrorResponse(status));
    std::string json = proto::ToJson(response);
    const absl::Status held =
        caller_->claim().ResizeForReply(json.size(), method_.role == Role::kRead);
    caller_->Respond(held.ok() ? HttpResponse{200, kJson, std::move(json)}
                               : CountedRefusal(dispatcher_, held));
  }

 private:
  const Dispatcher& dispatcher_;
  const Method& method_;
  const std::optional<steady_clock::time_point> deadline_;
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

// Finds the RPC at `path`. KServe's are left out, since its HTTP protocol differs from this one.
const Method* MethodAt(std::string_view path) {
  const auto found = std::ranges::find(Methods(), path, &Method::path);
  return found == Methods().end() || !path.starts_with("/factord.") ? nullptr : &*found;
}

bool IsJson(std::string_view content_type) {
  std::string type(content_type.substr(0, content_type.find(';')));
  absl::StripAsciiWhitespace(&type);
  return absl::AsciiStrToLower(type) == kJson;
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
        InvalidArgument("Content-Type is {}; set it to {}", Quoted(head.content_type), kJson), 415);
  }
  if (head.timeout.empty()) return HttpCall{*std::move(ticket)};
  uint64_t milliseconds = 0;
  if (head.timeout.size() > 10 || !absl::SimpleAtoi(std::string(head.timeout), &milliseconds)) {
    return CountedRefusal(
        dispatcher,
        InvalidArgument("Connect-Timeout-Ms is {}; give 1 to 10 digits", Quoted(head.timeout)));
  }
  return HttpCall{*std::move(ticket),
                  steady_clock::now() + std::chrono::milliseconds(milliseconds)};
}

bool IsProbe(std::string_view path) { return path == "/healthz" || path == "/readyz"; }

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
  const CodeNames& names = NamesOf(status.code());
  HttpResponse response{http_status == 0 ? names.http : http_status, kJson,
                        fmt::format("{{\"code\":\"{}\",\"message\":{}}}\n", names.connect,
                                    proto::JsonString(MessageOf(status)))};
  if (absl::IsUnauthenticated(status)) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

std::variant<HttpResponse, HttpCall> Route(Dispatcher& dispatcher, const HttpHead& head) {
  // A probe has no certificate, and tells no secret.
  if (!head.connection.ok() && !IsProbe(head.path))
    return CountedRefusal(dispatcher, head.connection);
  const Method* const method = MethodAt(head.path);
  if (method == nullptr) return Page(dispatcher, head);
  return AdmitCall(dispatcher, *method, head);
}

void MakeCall(Dispatcher& dispatcher, HttpCall call, std::string body,
              std::unique_ptr<HttpCaller> caller) {
  auto exchange =
      std::make_unique<JsonExchange>(dispatcher, call, std::move(body), std::move(caller));
  dispatcher.Dispatch(std::move(call.ticket), std::move(exchange));
}

}  // namespace factord::service
