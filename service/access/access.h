// Access control: the checks of a request's token, origin and host.

#ifndef FACTORD_SERVICE_ACCESS_ACCESS_H_
#define FACTORD_SERVICE_ACCESS_ACCESS_H_

#include <absl/status/statusor.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/access/tokens.h"

namespace factord::service {

struct AccessOptions {
  std::string tokens;  // A directory. Without one, anyone may do anything.
  bool allow_anonymous = false;
  std::vector<std::string> hosts;  // The server's own names, beside localhost.
};

// What a request's headers say about its sender.
struct Credentials {
  std::string_view authorization;
  std::optional<std::string_view> origin;  // Only a web page has one.
  std::string_view host;                   // Empty over gRPC, which no page may use.
  bool forwarded = false;                  // It claims to come from another node of a cluster.
};

// Decides who may do what, in the same way for every transport. Thread-safe.
class Access {
 public:
  explicit Access(AccessOptions options) : options_(std::move(options)) {}

  // Reads the tokens, or reloads them. After an error the valid tokens still apply or, if the
  // directory cannot be listed, the old ones do.
  absl::Status Load();

  // Checks that the caller has the `needed` role. Returns the name of the file that holds its
  // token, or "anonymous". An error calls the action `what`.
  absl::StatusOr<std::string> Admit(const Credentials& credentials, Role needed,
                                    std::string_view what) const;

 private:
  absl::Status CheckHost(const Credentials& credentials) const;
  std::shared_ptr<const Tokens> tokens() const;

  const AccessOptions options_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Tokens> tokens_ = std::make_shared<Tokens>();  // Guarded by mutex_.
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_ACCESS_ACCESS_H_
