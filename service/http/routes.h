// The HTTP server's routes. They know nothing of sockets.

#ifndef FACTORD_SERVICE_HTTP_ROUTES_H_
#define FACTORD_SERVICE_HTTP_ROUTES_H_

#include <absl/status/status.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "service/dispatch/dispatcher.h"

namespace factord::service {

// The parts of a request that come before its body.
struct HttpHead {
  std::string_view method;
  std::string_view path;
  std::string_view content_type;
  std::string_view timeout;  // The Connect protocol's, in milliseconds.
  Credentials credentials;
  std::string_view peer;
  absl::Status connection;  // An error if it lacks the TLS or the certificate that is asked for.
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type;
  std::string body;
  std::vector<std::pair<const char*, std::string>> headers;
};

// An RPC that has been authorized, and whose body is yet to be read.
struct HttpCall {
  Ticket ticket;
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

// Formats an error as the Connect protocol does. A nonzero `http_status` overrides the code's own.
HttpResponse ErrorResponse(const absl::Status& status, unsigned http_status = 0);

// Returns the response if the headers alone decide it, and otherwise the RPC whose body to read. So
// the body of an unauthorized request is never read.
std::variant<HttpResponse, HttpCall> Route(Dispatcher& dispatcher, const HttpHead& head);

// Dispatches an RPC that Route has returned, and sends its answer to `caller`.
void MakeCall(Dispatcher& dispatcher, HttpCall call, std::string body,
              std::unique_ptr<HttpCaller> caller);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_ROUTES_H_
