// What the HTTP server answers, apart from how bytes reach it.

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

// A request up to its body.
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

// An RPC that has been let in, and whose body is yet to be read.
struct HttpCall {
  Ticket ticket;
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

// Where an RPC's answer goes. Its methods run on any thread.
class HttpCaller {
 public:
  virtual ~HttpCaller() = default;

  virtual bool has_gone() const = 0;

  // Holds the body at first, and the reply in the end.
  virtual Claim& claim() = 0;

  // Called once, last.
  virtual void Respond(HttpResponse response) = 0;
};

// The Connect protocol's form of an error, with its HTTP status unless one is given.
HttpResponse ErrorResponse(const absl::Status& status, unsigned http_status = 0);

// Answers all that needs no body. So a stranger's is never read.
std::variant<HttpResponse, HttpCall> Route(Dispatcher& dispatcher, const HttpHead& head);

void MakeCall(Dispatcher& dispatcher, HttpCall call, std::string body,
              std::unique_ptr<HttpCaller> caller);

}  // namespace factord::service

#endif  // FACTORD_SERVICE_HTTP_ROUTES_H_
