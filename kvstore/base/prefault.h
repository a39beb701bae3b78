#ifndef FACTORD_KVSTORE_BASE_PREFAULT_H_
#define FACTORD_KVSTORE_BASE_PREFAULT_H_

#include <cstddef>
#include <future>

namespace factord::kvstore {

// For a thread that fills slabs as fast as it can, and would spend much of its time waiting for the
// system to clear new pages. While this lives, another thread asks for them ahead of it.
class Prefault {
 public:
  static constexpr size_t kLeastBytes = size_t{128} << 20;

  Prefault();
  ~Prefault();
  Prefault(const Prefault&) = delete;
  Prefault& operator=(const Prefault&) = delete;

  // Does nothing unless this thread has a Prefault, nor with the first kLeastBytes: the last chunk
  // may stay mostly unused, which only a large model can afford. The memory may be written or freed
  // meanwhile.
  static void Offer(void* pages, size_t bytes);

 private:
  Prefault* const outer_;
  size_t offered_ = 0;
  std::future<void> work_;
};

}  // namespace factord::kvstore

#endif  // FACTORD_KVSTORE_BASE_PREFAULT_H_
