#ifndef FACTORD_KVSTORE_BASE_PREFAULT_H_
#define FACTORD_KVSTORE_BASE_PREFAULT_H_

#include <cstddef>
#include <future>

namespace factord::kvstore {

// A scope in which a helper thread faults in the new slab pages of the current thread. It speeds up
// a bulk load, which would otherwise spend much of its time waiting for the system to clear pages.
class Prefault {
 public:
  static constexpr size_t kLeastBytes = size_t{128} << 20;

  Prefault();
  ~Prefault();
  Prefault(const Prefault&) = delete;
  Prefault& operator=(const Prefault&) = delete;

  // Has the helper thread fault in these pages, which the caller may write or free meanwhile. It
  // does nothing unless this thread has a Prefault. It also skips the first kLeastBytes, because
  // the last chunk may stay mostly unused, which only a large model can afford.
  static void Offer(void* pages, size_t bytes);

 private:
  Prefault* const outer_;
  size_t offered_ = 0;
  std::future<void> work_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_PREFAULT_H_
