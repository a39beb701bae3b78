#ifndef FACTORD_SERVICE_BASE_ROLE_H_
#define FACTORD_SERVICE_BASE_ROLE_H_

#include <array>
#include <cstddef>

namespace factord::service {

// A caller's level of access. Each role includes those before it, and every caller has kNone.
enum class Role { kNone, kRead, kWrite, kAdmin };

inline const char* NameOf(Role role) {
  return std::array{"none", "read", "write", "admin"}.at(static_cast<size_t>(role));
}

}  // namespace factord::service

#endif  // FACTORD_SERVICE_BASE_ROLE_H_
