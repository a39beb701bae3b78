// The command line's gRPC client.

#ifndef FACTORD_CLI_CLIENT_CLIENT_H_
#define FACTORD_CLI_CLIENT_CLIENT_H_

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>

#include "cli/client/credentials.h"
#include "factord/v1/model_service.pb.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace factord::cli {

using google::protobuf::Message;

std::string NewRequestId();

struct ClientOptions {
  std::string server = "127.0.0.1:7070";
  int retry_seconds = 20;  // How long a server that has gone away is waited for.
  Credentials credentials;
};

// Calls a server, and waits for its answers.
class Client {
 public:
  explicit Client(const ClientOptions& options);

  // Calls the unary RPC that takes this type of request, with retries. A write gets a request id.
  absl::Status Call(const Message& request, Message& response) const;

  template <typename Response>
  absl::StatusOr<Response> Call(const Message& request) const {
    Response response;
    if (absl::Status status = Call(request, response); !status.ok()) return status;
    return response;
  }

  // Calls a List RPC, and merges all its pages.
  template <typename Response, typename Request>
  absl::StatusOr<Response> CallForAllPages(Request request) const {
    Response all;
    do {
      const absl::StatusOr<Response> page = Call<Response>(request);
      if (!page.ok()) return page.status();
      all.MergeFrom(*page);
      request.set_page_token(page->next_page_token());
    } while (!request.page_token().empty());
    all.clear_next_page_token();
    return all;
  }

  // Sends `request` on a client stream, and again each time that `refill` has changed it and
  // returned true. If `refill` fails, the stream breaks off and has no effect.
  absl::Status Upload(const Message& request, Message& response,
                      const std::function<absl::StatusOr<bool>()>& refill) const;

  // Reads a server stream, and calls `take` each time that `response` holds the next message.
  absl::Status Download(const Message& request, Message& response,
                        const std::function<absl::Status()>& take) const;

  // Runs `attempt`, and again while it is UNAVAILABLE, if it is `repeatable`. A server
  // that has never answered is not waited for.
  absl::Status Retry(bool repeatable, const std::function<absl::Status()>& attempt) const;

 private:
  bool Connect() const;
  absl::Status ToStatus(const grpc::Status& status) const;

  ClientOptions options_;
  std::shared_ptr<grpc::Channel> channel_;
  mutable bool reached_ = false;
};

absl::StatusOr<v1::Model> GetModel(const Client& client, const std::string& name);

}  // namespace factord::cli

#endif  // FACTORD_CLI_CLIENT_CLIENT_H_
