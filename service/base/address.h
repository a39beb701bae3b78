#ifndef FACTORD_SERVICE_BASE_ADDRESS_H_
#define FACTORD_SERVICE_BASE_ADDRESS_H_

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace factord::service {

// Where to listen. Port 0 asks for any free one.
struct Address {
  // Takes HOST:PORT, with an IPv6 host in brackets.
  static absl::StatusOr<Address> Parse(std::string_view text);
  std::string ToString() const;

  std::string host;
  uint16_t port = 0;
};

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_ADDRESS_H_
