#ifndef FACTORD_ENGINE_MATH_PRIORITY_H_
#define FACTORD_ENGINE_MATH_PRIORITY_H_

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace factord::engine {

// Permanently lowers the calling thread's priority. On Linux each thread has its own.
inline void LowerThreadPriority() {
  setpriority(PRIO_PROCESS, gettid(), std::min(getpriority(PRIO_PROCESS, getpid()) + 10, 19));
}

}  // namespace factord::engine

#endif  // FACTORD_ENGINE_MATH_PRIORITY_H_
