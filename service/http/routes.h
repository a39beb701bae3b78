// The HTTP server's routes. They know nothing of sockets.

#ifndef FACTORD_SERVICE_HTTP_ROUTES_H_
#define FACTORD_SERVICE_HTTP_ROUTES_H_

#include <absl/status/status.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "service/dispatch/dispatcher.h"
#include "service/http/messages.h"

namespace factord::service {

// An RPC that has been authorized, and whose body is yet to be read.
struct HttpCall {
  Ticket ticket;
  std::unique_ptr<HttpCodec> codec;
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

// The connection that receives an RPC's answer. Its methods may be called on any thread.
class HttpCaller {
 public:
  virtual ~HttpCaller() = default;

  virtual bool has_gone() const = 0;

  // Returns the claim that covers the request's body at first, and later the reply.
  virtual Claim& claim() = 0;

  // Sends the answer. It is called once, and no other method is called after it.
  virtual void Respond(HttpResponse response) = 0;
};

// A nonzero `http_status` overrides the code's own.
HttpResponse ErrorResponse(const absl::Status& status, unsigned http_status = 0);

// Formats an error as the protocol at `path` does: KServe's, or else Connect.
std::string ErrorBody(std::string_view path, const absl::Status& error);

// Returns the response if the headers alone decide it, and otherwise the RPC whose body to read. So
// the body of an unauthorized request is never read.
std::variant<HttpResponse, HttpCall> Route(Dispatcher& dispatcher, const HttpHead& head);

// Dispatches an RPC that Route has returned, and sends its answer to `caller`.
void MakeCall(Dispatcher& dispatcher, HttpCall call, std::string body,
              std::unique_ptr<HttpCaller> caller);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_ROUTES_H_
