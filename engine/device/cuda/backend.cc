// The GPU back end for NVIDIA's GPUs, built on cuBLAS and cuSPARSE.

#include <algorithm>
#include <vector>

#include "engine/device/cuda/arena.h"
#include "engine/device/cuda/calls.h"
#include "engine/device/cuda/kernels.h"
#include "engine/device/gpu_backend.h"

namespace factord::engine::cuda {
namespace {

constexpr float kUnit = 1;

using DenseDescriptor = Owned<cusparseDnMatDescr_t, cusparseDestroyDnMat>;
using SparseDescriptor = Owned<cusparseSpMatDescr_t, cusparseDestroySpMat>;

int Count(size_t count) { return static_cast<int>(count); }

absl::StatusOr<DenseDescriptor> Describe(Matrix matrix) {
  cusparseDnMatDescr_t descriptor = nullptr;
  RETURN_IF_ERROR(FACTORD_CUDA(cusparseCreateDnMat, &descriptor, Count(matrix.rows),
                               Count(matrix.width), Count(matrix.stride), matrix.data, CUDA_R_32F,
                               CUSPARSE_ORDER_ROW));
  return DenseDescriptor(descriptor);
}

absl::StatusOr<SparseDescriptor> Describe(SparseMatrix matrix) {
  cusparseSpMatDescr_t descriptor = nullptr;
  RETURN_IF_ERROR(FACTORD_CUDA(cusparseCreateCsr, &descriptor, Count(matrix.rows),
                               Count(matrix.width), Count(matrix.entries), matrix.offsets,
                               matrix.columns, matrix.weights, CUSPARSE_INDEX_32I,
                               CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  return SparseDescriptor(descriptor);
}

class CudaStream final : public Stream {
 public:
  explicit CudaStream(int index) : index_(index) {}

  // Work that a failure left in the queue must not outlive its memory.
  ~CudaStream() override {
    if (Select().ok() && stream_ != nullptr)
      static_cast<void>(cudaStreamSynchronize(stream_.get()));
  }

  absl::Status Start() {
    RETURN_IF_ERROR(Select());
    cudaStream_t stream = nullptr;
    RETURN_IF_ERROR(FACTORD_CUDA(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking));
    stream_.reset(stream);
    cublasHandle_t blas = nullptr;
    RETURN_IF_ERROR(FACTORD_CUDA(cublasCreate, &blas));
    blas_.reset(blas);
    cusparseHandle_t sparse = nullptr;
    RETURN_IF_ERROR(FACTORD_CUDA(cusparseCreate, &sparse));
    sparse_.reset(sparse);
    RETURN_IF_ERROR(FACTORD_CUDA(cublasSetStream, blas, stream));
    return FACTORD_CUDA(cusparseSetStream, sparse, stream);
  }

  absl::StatusOr<void*> Allocate(size_t bytes) override {
    RETURN_IF_ERROR(Select());
    ASSIGN_OR_RETURN(std::byte* const memory, memory_.Allocate(bytes));
    ends_.push_back(memory_.mark());
    return memory;
  }

  // Scratch memory that lies above the last allocation kept goes too.
  void Release(size_t kept) override {
    ends_.resize(kept);
    memory_.Rewind(ends_.empty() ? Arena::Mark() : ends_.back());
  }

  absl::Status Clear(void* memory, size_t bytes) override {
    RETURN_IF_ERROR(Select());
    return FACTORD_CUDA(cudaMemsetAsync, memory, 0, bytes, stream_.get());
  }

  absl::Status CopyIn(std::span<const std::byte> from, void* to) override {
    RETURN_IF_ERROR(Select());
    ASSIGN_OR_RETURN(std::byte* const staged, staging_.Allocate(from.size()));
    std::ranges::copy(from, staged);
    return FACTORD_CUDA(cudaMemcpyAsync, to, staged, from.size(), cudaMemcpyHostToDevice,
                        stream_.get());
  }

  absl::Status CopyOut(const void* from, std::span<std::byte> to) override {
    RETURN_IF_ERROR(Select());
    ASSIGN_OR_RETURN(std::byte* const staged, staging_.Allocate(to.size()));
    arriving_.push_back({staged, to});
    return FACTORD_CUDA(cudaMemcpyAsync, staged, from, to.size(), cudaMemcpyDeviceToHost,
                        stream_.get());
  }

  absl::Status Wait() override {
    RETURN_IF_ERROR(Select());
    RETURN_IF_ERROR(FACTORD_CUDA(cudaStreamSynchronize, stream_.get()));
    for (const auto& [staged, to] : arriving_) std::copy_n(staged, to.size(), to.begin());
    arriving_.clear();
    staging_.Rewind({});
    return absl::OkStatus();
  }

  absl::Status AddMapped(const ElementWise& work) override {
    RETURN_IF_ERROR(Select());
    return FACTORD_CUDA(LaunchElementWise, work, stream_.get());
  }

  // Sums are products with ones, which leaves every reduction to cuBLAS.
  absl::Status AddRowSum(Matrix from, Matrix to) override {
    ASSIGN_OR_RETURN(const Matrix ones, Ones(from.rows));
    return AddProduct(ones, from, Transpose::kLeft, to);
  }

  absl::Status AddRowDots(Matrix a, Matrix b, Matrix to) override {
    ASSIGN_OR_RETURN(const Matrix products, Scratch(a.rows, a.width));
    RETURN_IF_ERROR(AddMapped(MappedOver(Map::kProduct, a, b, products)));
    ASSIGN_OR_RETURN(const Matrix ones, Ones(a.width));
    return AddProduct(products, ones, Transpose::kNeither, to);
  }

  absl::Status AddRowDots(PickedRows a, PickedRows b, Matrix to) override {
    ASSIGN_OR_RETURN(const Matrix left, Pick(a));
    ASSIGN_OR_RETURN(const Matrix right, Pick(b));
    return AddRowDots(left, right, to);
  }

  absl::Status AddScaledRows(Matrix scales, PickedRows from, PickedRows to) override {
    ASSIGN_OR_RETURN(const Matrix rows, Pick(from));
    to.picks.weights = scales.data;
    return AddProduct(to.picks, rows, Transpose::kLeft, to.rows);
  }

  // cuBLAS is column-major, and so sees each matrix transposed: (A·B)ᵀ = Bᵀ·Aᵀ.
  absl::Status AddProduct(Matrix left, Matrix right, Transpose transpose, Matrix to) override {
    RETURN_IF_ERROR(Select());
    const auto flag = [&](Transpose side) { return transpose == side ? CUBLAS_OP_T : CUBLAS_OP_N; };
    const size_t inner = transpose == Transpose::kLeft ? left.rows : left.width;
    return FACTORD_CUDA(cublasSgemm, blas_.get(), flag(Transpose::kRight), flag(Transpose::kLeft),
                        Count(to.width), Count(to.rows), Count(inner), &kUnit, right.data,
                        Count(right.stride), left.data, Count(left.stride), &kUnit, to.data,
                        Count(to.stride));
  }

  absl::Status AddProduct(SparseMatrix left, Matrix right, Transpose transpose,
                          Matrix to) override {
    RETURN_IF_ERROR(Select());
    ASSIGN_OR_RETURN(const SparseDescriptor a, Describe(left));
    ASSIGN_OR_RETURN(const DenseDescriptor b, Describe(right));
    ASSIGN_OR_RETURN(const DenseDescriptor c, Describe(to));
    const cusparseOperation_t as_is = CUSPARSE_OPERATION_NON_TRANSPOSE;
    const auto operation = transpose == Transpose::kLeft ? CUSPARSE_OPERATION_TRANSPOSE : as_is;
    size_t bytes = 0;
    RETURN_IF_ERROR(FACTORD_CUDA(cusparseSpMM_bufferSize, sparse_.get(), operation, as_is, &kUnit,
                                 a.get(), b.get(), &kUnit, c.get(), CUDA_R_32F,
                                 CUSPARSE_SPMM_ALG_DEFAULT, &bytes));
    ASSIGN_OR_RETURN(std::byte* const buffer, memory_.Allocate(std::max<size_t>(bytes, 1)));
    return FACTORD_CUDA(cusparseSpMM, sparse_.get(), operation, as_is, &kUnit, a.get(), b.get(),
                        &kUnit, c.get(), CUDA_R_32F, CUSPARSE_SPMM_ALG_DEFAULT, buffer);
  }

 private:
  struct Arrival {
    const std::byte* staged;
    std::span<std::byte> to;
  };

  // Makes this stream's GPU the current one. That is per thread, and a thread uses several GPUs.
  absl::Status Select() const { return FACTORD_CUDA(cudaSetDevice, index_); }

  // Allocates a matrix of zeros, which lasts until the next Release.
  absl::StatusOr<Matrix> Scratch(size_t rows, size_t width) {
    RETURN_IF_ERROR(Select());
    const size_t bytes = rows * width * sizeof(float);
    ASSIGN_OR_RETURN(std::byte* const memory, memory_.Allocate(bytes));
    RETURN_IF_ERROR(Clear(memory, bytes));
    return Matrix{reinterpret_cast<float*>(memory), rows, width, width, this};
  }

  absl::StatusOr<Matrix> Pick(PickedRows picked) {
    ASSIGN_OR_RETURN(const Matrix rows, Scratch(picked.picks.rows, picked.rows.width));
    RETURN_IF_ERROR(AddProduct(picked.picks, picked.rows, Transpose::kNeither, rows));
    return rows;
  }

  absl::StatusOr<Matrix> Ones(size_t rows) {
    ASSIGN_OR_RETURN(const Matrix ones, Scratch(rows, 1));
    RETURN_IF_ERROR(AddMapped(MappedOver(Map::kOne, ones, ones, ones)));
    return ones;
  }

  const int index_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
  Owned<cusparseHandle_t, cusparseDestroy> sparse_;
  Arena memory_{Arena::Kind::kDevice};
  std::vector<Arena::Mark> ends_;  // Of each allocation.

  // Only copies from and to pinned memory are asynchronous. Each has its own until the next Wait.
  Arena staging_{Arena::Kind::kPinned};
  std::vector<Arrival> arriving_;
};

class CudaBackend final : public GpuBackend {
 public:
  absl::StatusOr<std::vector<Gpu>> List() const override {
    int count = 0;
    const cudaError_t counted = cudaGetDeviceCount(&count);
    if (counted == cudaErrorNoDevice) return std::vector<Gpu>();
    RETURN_IF_ERROR(Check("cudaGetDeviceCount", counted));
    std::vector<Gpu> gpus;
    for (int index = 0; index < count; ++index) {
      cudaDeviceProp properties{};
      RETURN_IF_ERROR(FACTORD_CUDA(cudaGetDeviceProperties, &properties, index));
      gpus.push_back({properties.name, properties.totalGlobalMem});
    }
    return gpus;
  }

  absl::StatusOr<std::unique_ptr<Stream>> Open(int index) const override {
    auto stream = std::make_unique<CudaStream>(index);
    RETURN_IF_ERROR(stream->Start());
    return stream;
  }

  // After a sticky error, such as an illegal address, all further work returns that error until the
  // process is relaunched. cuBLAS and cuSPARSE report it under codes of their own, so it is known
  // by its coming back from a call that has no other cause to fail.
  absl::Status CheckAlive(int index) const override {
    cudaError_t error = cudaSetDevice(index);
    if (error == cudaSuccess) error = cudaDeviceSynchronize();
    // These two errors clear once another process lets go of the GPU.
    if (error == cudaErrorMemoryAllocation || error == cudaErrorDevicesUnavailable) {
      return absl::OkStatus();
    }
    return error == cudaSuccess ? absl::OkStatus() : Internal("{}", cudaGetErrorString(error));
  }
};

}  // namespace
}  // namespace factord::engine::cuda

const factord::engine::GpuBackend* factord::engine::FactordGpuBackend2() {
  static const cuda::CudaBackend backend;
  return &backend;
}
