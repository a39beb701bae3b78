// What the parts of the CUDA test double share.

#ifndef FACTORD_TESTS_CUDA_DOUBLE_MACHINE_H_
#define FACTORD_TESTS_CUDA_DOUBLE_MACHINE_H_

#include <cuda_runtime_api.h>

#include <functional>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "tests/cuda_double/double.h"

struct CUstream_st {  // NOLINT(readability-identifier-naming): CUDA's header names it.
  int device;
  std::vector<std::function<void()>> queue;
  bool has_product = false;
};

namespace factord::cuda_double {

// Every call holds one. It `fails` if it was told to, or after a sticky error.
struct Call {
  explicit Call(bool may_fail = true);

  // What a call of the runtime returns if it fails.
  static cudaError_t Error(cudaError_t usual) {
    return controls().has_sticky_error ? cudaErrorIllegalAddress : usual;
  }

  std::lock_guard<std::mutex> lock;
  bool fails;
};

int CurrentDevice();

// False for the default stream, which would stall all others.
bool IsUsable(cudaStream_t stream);

void QueueProduct(cudaStream_t stream, std::function<void()> work);

// For queued work: where `bytes` of the running stream's device memory really are. It throws
// std::out_of_range, which the stream reports as an illegal address.
void* Reach(const void* device_memory, size_t bytes);

template <typename T>
T* Reach(const T* device_memory, size_t count) {
  return static_cast<T*>(Reach(static_cast<const void*>(device_memory), count * sizeof(T)));
}

// Streams and the libraries' handles.
template <typename T>
T* NewObject(T object) {
  ++controls().allocations;
  ++controls().live_objects;
  return new T(std::move(object));
}

template <typename T>
void DeleteObject(const T* object) {
  const Call call(/*may_fail=*/false);
  --controls().live_objects;
  delete object;
}

}  // namespace factord::cuda_double

#endif  // FACTORD_TESTS_CUDA_DOUBLE_MACHINE_H_
