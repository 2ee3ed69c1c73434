// cuBLAS's functions.

#include <algorithm>
#include <cstdint>
#include <span>

#include "devices.hpp"
#include "memory.hpp"

namespace stand_in::cublas {
namespace {

constexpr int not_initialized = 1;
constexpr int invalid_value = 7;

struct Handle : LibraryHandle {};

using Extent = std::int64_t;

/// A batch of column-major matrices, whose extents are given after any transposition.
template <class T>
class Matrices {
 public:
  Matrices(const T* pointer, int operation, Extent rows, Extent columns, Extent leading, Extent stride,
           Extent count)
      : transposed_(operation != 0),
        height_(transposed_ ? columns : rows),
        width_(transposed_ ? rows : columns),
        leading_(leading),
        stride_(stride),
        count_(count) {
    require(operation >= 0 && operation <= 2, invalid_value, "there is no such operation");
    require(rows >= 0 && columns >= 0 && count >= 0, invalid_value, "an extent is negative");
    require(leading >= std::max<Extent>(1, height_), invalid_value, "a leading dimension is too small");
    require(stride >= 0 || count <= 1, invalid_value, "a batch's stride is negative");
    if (rows == 0 || columns == 0 || count == 0) return;
    const Extent reach = (count - 1) * stride + (width_ - 1) * leading + height_;
    elements_ = elements_at<T>(pointer, static_cast<std::size_t>(reach), invalid_value);
  }

  T& operator()(Extent batch, Extent row, Extent column) const {
    return elements_
        .data()[batch * stride_ + (transposed_ ? row * leading_ + column : column * leading_ + row)];
  }

  /// From the first to the last, with any gaps.
  std::span<T> elements() const { return elements_; }

  /// Matrices may interleave without sharing an element.
  bool overlaps_itself() const {
    for (Extent apart = 1; apart < count_ && !elements_.empty(); ++apart) {
      const Extent columns = apart * stride_ / leading_;
      const Extent rows = apart * stride_ % leading_;
      if ((columns < width_ && rows < height_) || (columns + 1 < width_ && leading_ - rows < height_))
        return true;
    }
    return false;
  }

 private:
  bool transposed_;
  Extent height_, width_, leading_, stride_, count_;
  std::span<T> elements_;
};

template <class T>
int multiply(const char* function, void* handle, int a_operation, int b_operation, Extent m, Extent n,
             Extent k, const T* alpha, const T* a_pointer, Extent lda, Extent a_stride, const T* b_pointer,
             Extent ldb, Extent b_stride, const T* beta, T* c_pointer, Extent ldc, Extent c_stride,
             Extent count) {
  return locked_status_of(function, [&] {
    object_of<Handle>(handle, not_initialized).require_usable(invalid_value);
    require(is_on_host(alpha) && is_on_host(beta), invalid_value, "alpha or beta is not on the host");
    const Matrices<T> a(a_pointer, a_operation, m, k, lda, a_stride, count);
    const Matrices<T> b(b_pointer, b_operation, k, n, ldb, b_stride, count);
    const Matrices<T> c(c_pointer, 0, m, n, ldc, c_stride, count);
    require(!c.overlaps_itself(), invalid_value, "the results overlap each other");
    require(!overlap(c.elements(), a.elements()) && !overlap(c.elements(), b.elements()), invalid_value,
            "the result overlaps an operand");
    ++counts.library_calls;
    for (Extent batch = 0; batch < count; ++batch) {
      for (Extent column = 0; column < n; ++column) {
        for (Extent row = 0; row < m; ++row) {
          double sum = 0;
          for (Extent inner = 0; inner < k; ++inner)
            sum += double{a(batch, row, inner)} * b(batch, inner, column);
          T& result = c(batch, row, column);
          result = static_cast<T>(*alpha * sum + (*beta == 0 ? 0 : *beta * result));
        }
      }
    }
  });
}

}  // namespace

extern "C" {

const char* cublasGetStatusString(int status) {
  switch (status) {
    case 0: return "success";
    case not_initialized: return "not initialized";
    case invalid_value: return "invalid value";
    default: return "an unknown status";
  }
}

int cublasCreate_v2(void** handle) {
  return locked_status_of(
      __func__, [&] { create_handle(handle, Handle{{current_device(not_initialized)}}, invalid_value); });
}

int cublasDestroy_v2(void* handle) {
  return locked_status_of(__func__, [&] { destroy_handle<Handle>(handle, not_initialized); });
}

int cublasSetStream_v2(void* handle, void* stream) {
  return locked_status_of(
      __func__, [&] { object_of<Handle>(handle, not_initialized).set_stream(stream, invalid_value); });
}

#define STAND_IN_GEMM(name, T)                                                                              \
  int name(void* handle, int a_operation, int b_operation, Extent m, Extent n, Extent k, const T* alpha,    \
           const T* a, Extent lda, Extent a_stride, const T* b, Extent ldb, Extent b_stride, const T* beta, \
           T* c, Extent ldc, Extent c_stride, Extent count) {                                               \
    return multiply(__func__, handle, a_operation, b_operation, m, n, k, alpha, a, lda, a_stride, b, ldb,   \
                    b_stride, beta, c, ldc, c_stride, count);                                               \
  }
STAND_IN_GEMM(cublasSgemmStridedBatched_64, float)
STAND_IN_GEMM(cublasDgemmStridedBatched_64, double)
}

}  // namespace stand_in::cublas
