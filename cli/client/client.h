#ifndef FACTORD_CLI_CLIENT_CLIENT_H_
#define FACTORD_CLI_CLIENT_CLIENT_H_

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "factord/v1/model_service.pb.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace factord::cli {

using google::protobuf::Message;

std::string NewRequestId();

// Calls a server, and waits for its answers.
class Client {
 public:
  explicit Client(const Target& target);

  // The unary RPC that takes this type of request. It gives a write a request id, and
  // retries.
  absl::Status Call(const Message& request, Message& response) const;

  template <typename Response>
  absl::StatusOr<Response> Call(const Message& request) const {
    Response response;
    if (absl::Status status = Call(request, response); !status.ok()) return status;
    return response;
  }

  // A List RPC, with all its pages merged.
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

  // A client stream. Sends `request`, and sends it again each time that `refill` has
  // changed it and said true. If that fails, the stream breaks off and has no effect.
  absl::Status Upload(const Message& request, Message& response,
                      const std::function<absl::StatusOr<bool>()>& refill) const;

  // A server stream. Calls `take` each time that `response` holds the next message.
  absl::Status Download(const Message& request, Message& response,
                        const std::function<absl::Status()>& take) const;

  // Runs `attempt`, and again while it is UNAVAILABLE, if it is `repeatable`. A server
  // that has never answered is not waited for.
  absl::Status Retry(bool repeatable, const std::function<absl::Status()>& attempt) const;

 private:
  bool Connect() const;
  absl::Status Explain(const grpc::Status& status) const;

  Target target_;
  std::shared_ptr<grpc::Channel> channel_;
  mutable bool reached_ = false;
};

absl::StatusOr<v1::Model> GetModel(const Client& client, const std::string& name);

}  // namespace factord::cli

#endif  // FACTORD_CLI_CLIENT_CLIENT_H_
