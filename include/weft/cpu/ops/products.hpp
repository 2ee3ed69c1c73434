#pragma once

#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/linalg/matmul.hpp>
#include <weft/ops/nn/convolution.hpp>
#include <weft/ops/nn/fully_connected.hpp>

// The kernels of matrix products and convolutions, and of their gradients.
namespace weft::detail::inline WEFT_ISA {

/// Computes one factor of a bilinear op from the other two (see ops/linalg/bilinear.hpp). With `adds`, it
/// adds to what that factor holds. `bias` may be null.
template <class T, Factor Wanted>
struct Products {
  static void compute(const MatmulOptions& options, Factors<Strided> arrays, bool adds,
                      const Epilogue& done = {});
  static void compute(const FullyConnectedOptions& options, Factors<Strided> arrays, bool adds,
                      T* bias = nullptr, const Epilogue& done = {});
  static void convolve(const ConvolutionOptions& options, Factors<Strided> arrays, T* bias = nullptr,
                       const Epilogue& done = {});
};

/// `T` is unsigned, so that it wraps around, and serves for the signed type of its size too.
template <class T>
void multiply_integers(const MatmulOptions& options, Factors<Strided> arrays);

/// The elements of the third operand, side by side, or null if there is none.
template <class T>
T* bias_among(Operands in, const Scratch& scratch) {
  return in.size() < 3 ? nullptr : contiguous(in[2], *scratch).as<T>();
}

template <>
struct ArrayKernel<MatMul> {
  static Index grain(const MatmulOptions& /*options*/, const Shape& result) {
    return result.empty() ? 1 : result.back();
  }
  template <class T>
  static void run(const MatmulOptions& options, Operands in, const Strided& result, const Epilogue& done) {
    if constexpr (std::is_integral_v<T>) {
      multiply_integers<std::make_unsigned_t<T>>(options, {result, in[0], in[1]});
    } else if (in[1].shape.size() > 1) {
      return Products<T, Factor::y>::compute(options, {result, in[0], in[1]}, false, done);
    } else {  // with a vector on the right, the product's rows are single elements: less than the grain
      Products<T, Factor::y>::compute(options, {result, in[0], in[1]}, false);
    }
    done(0, element_count(result.shape));
  }
};

template <>
struct ArrayKernel<FullyConnected> {
  static Index grain(const FullyConnectedOptions& /*options*/, const Shape& result) { return result.back(); }
  template <class T>
  static void run(const FullyConnectedOptions& options, Operands in, const Strided& result,
                  const Epilogue& done) {
    const Scratch scratch;
    Products<T, Factor::y>::compute(options, {result, in[0], in[1]}, false, bias_among<T>(in, scratch), done);
  }
};

template <>
struct ArrayKernel<Convolution> {
  static Index grain(const ConvolutionOptions& options, const Shape& result) {
    if (options.layout == Layout::nhwc) return result.back();
    return result[1] == 1 ? 1 : extent_product(result, 1, result.size());
  }
  template <class T>
  static void run(const ConvolutionOptions& options, Operands in, const Strided& result,
                  const Epilogue& done) {
    const Scratch scratch;
    if (element_count(result.shape) > 0)
      Products<T, Factor::y>::convolve(options, {result, in[0], in[1]}, bias_among<T>(in, scratch), done);
  }
};

template <>
struct ArrayKernel<Deconvolution> {
  template <class T>
  static void run(const ConvolutionOptions& options, Operands in, const Strided& result) {
    const Scratch scratch;
    if (element_count(result.shape) > 0)
      Products<T, Factor::x>::convolve(options, {in[0], result, in[1]}, bias_among<T>(in, scratch));
  }
};

template <class Op, Factor Wanted>
struct ArrayKernel<Partial<Op, Wanted>> {
  using Options = typename Op::Attributes;

  template <class T>
  static void run(const Options& options, Operands in, const Strided& result, bool adds = false) {
    if (element_count(result.shape) == 0) return;
    const Factors<Strided> arrays = Partial<Op, Wanted>::factors(in[0], in[1], result);
    if constexpr (!std::is_same_v<Op, ConvolvingOp>) {
      Products<T, Wanted>::compute(options, arrays, adds);
    } else if (!adds) {
      Products<T, Wanted>::convolve(options, arrays);
    } else {
      const Scratch scratch;
      const Strided term = scratch_array(*scratch, result.dtype, result.shape);
      run<T>(options, in, term);
      add_elements<T>(result.as<T>(), term.as<T>(), element_count(result.shape));
    }
  }
  template <class T>
  static void add_to(const Options& options, Operands in, const Strided& total) {
    run<T>(options, in, total, true);
  }
};

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/ops/products_impl.hpp>
#endif
