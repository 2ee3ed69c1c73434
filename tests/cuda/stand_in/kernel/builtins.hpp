#pragma once

#include "interface.hpp"

// CUDA's built-ins for the host compiler. Every module is compiled with this header forced in.

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static

// These are inlined because the stand-in tells one barrier or shuffle from another by its return address.
#define STAND_IN_INLINE __attribute__((always_inline)) inline

STAND_IN_INLINE void __syncthreads() { stand_in_barrier(0); }
STAND_IN_INLINE int __syncthreads_or(int vote) { return stand_in_barrier(vote); }
STAND_IN_INLINE void __syncwarp(unsigned members = 0xffffffff) { stand_in_shuffle(members, 0, 0); }

#define STAND_IN_SHUFFLE(T, Bits)                                                                          \
  STAND_IN_INLINE T __shfl_xor_sync(unsigned members, T value, int lane_xor) {                             \
    return __builtin_bit_cast(T,                                                                           \
                              Bits(stand_in_shuffle(members, __builtin_bit_cast(Bits, value), lane_xor))); \
  }
STAND_IN_SHUFFLE(int, unsigned)
STAND_IN_SHUFFLE(unsigned, unsigned)
STAND_IN_SHUFFLE(float, unsigned)
STAND_IN_SHUFFLE(long long, stand_in::Word)
STAND_IN_SHUFFLE(unsigned long long, stand_in::Word)
STAND_IN_SHUFFLE(double, stand_in::Word)

// One thread runs at a time.
inline unsigned atomicAdd(unsigned* total, unsigned value) { return (*total += value) - value; }
inline stand_in::Word atomicAdd(stand_in::Word* total, stand_in::Word value) {
  return (*total += value) - value;
}
inline stand_in::Word atomicMax(stand_in::Word* most, stand_in::Word value) {
  const stand_in::Word old = *most;
  if (value > old) *most = value;
  return old;
}

inline stand_in::Word __umul64hi(stand_in::Word a, stand_in::Word b) { return __uint128_t{a} * b >> 64; }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

// Declares `name` for both types and `name##f`. `prefix` is empty for libm's functions.
#define STAND_IN_MATH(prefix, name, Signature)     \
  Signature<double> name __asm__(prefix #name);    \
  Signature<float> name __asm__(prefix #name "f"); \
  Signature<float> name##f __asm__(prefix #name "f");

namespace stand_in {
template <class T>
using Unary = T(T);
template <class T>
using Binary = T(T, T);
template <class T>
using Ternary = T(T, T, T);
template <class T>
using Split = T(T, int*);
template <class T>
using Scale = T(T, int);
template <class T>
using Exponent = int(T);
}  // namespace stand_in

STAND_IN_MATH("", exp, stand_in::Unary)
STAND_IN_MATH("", exp2, stand_in::Unary)
STAND_IN_MATH("", expm1, stand_in::Unary)
STAND_IN_MATH("", log, stand_in::Unary)
STAND_IN_MATH("", log2, stand_in::Unary)
STAND_IN_MATH("", log10, stand_in::Unary)
STAND_IN_MATH("", log1p, stand_in::Unary)
STAND_IN_MATH("", sqrt, stand_in::Unary)
STAND_IN_MATH("", cbrt, stand_in::Unary)
STAND_IN_MATH("", sin, stand_in::Unary)
STAND_IN_MATH("", cos, stand_in::Unary)
STAND_IN_MATH("", tan, stand_in::Unary)
STAND_IN_MATH("", asin, stand_in::Unary)
STAND_IN_MATH("", acos, stand_in::Unary)
STAND_IN_MATH("", atan, stand_in::Unary)
STAND_IN_MATH("", sinh, stand_in::Unary)
STAND_IN_MATH("", cosh, stand_in::Unary)
STAND_IN_MATH("", tanh, stand_in::Unary)
STAND_IN_MATH("", asinh, stand_in::Unary)
STAND_IN_MATH("", acosh, stand_in::Unary)
STAND_IN_MATH("", atanh, stand_in::Unary)
STAND_IN_MATH("", erf, stand_in::Unary)
STAND_IN_MATH("", erfc, stand_in::Unary)
STAND_IN_MATH("", lgamma, stand_in::Unary)
STAND_IN_MATH("", floor, stand_in::Unary)
STAND_IN_MATH("", ceil, stand_in::Unary)
STAND_IN_MATH("", trunc, stand_in::Unary)
STAND_IN_MATH("", rint, stand_in::Unary)
STAND_IN_MATH("", fabs, stand_in::Unary)
STAND_IN_MATH("", pow, stand_in::Binary)
STAND_IN_MATH("", hypot, stand_in::Binary)
STAND_IN_MATH("", atan2, stand_in::Binary)
STAND_IN_MATH("", fmod, stand_in::Binary)
STAND_IN_MATH("", copysign, stand_in::Binary)
STAND_IN_MATH("", nextafter, stand_in::Binary)
STAND_IN_MATH("", fma, stand_in::Ternary)
STAND_IN_MATH("", frexp, stand_in::Split)
STAND_IN_MATH("", ldexp, stand_in::Scale)
STAND_IN_MATH("", ilogb, stand_in::Exponent)
STAND_IN_MATH("stand_in_", rsqrt, stand_in::Unary)
STAND_IN_MATH("stand_in_", erfcx, stand_in::Unary)
STAND_IN_MATH("stand_in_", erfinv, stand_in::Unary)
STAND_IN_MATH("stand_in_", normcdf, stand_in::Unary)
STAND_IN_MATH("stand_in_", normcdfinv, stand_in::Unary)
STAND_IN_MATH("stand_in_", sinpi, stand_in::Unary)
STAND_IN_MATH("stand_in_", cospi, stand_in::Unary)
STAND_IN_MATH("stand_in_", fmax, stand_in::Binary)
STAND_IN_MATH("stand_in_", fmin, stand_in::Binary)

namespace stand_in {

/// Follows each `__shared__` variable, so that a block finds 0xFF there, and not what the last block left.
inline bool spoil_once_per_block(void* variable, Word size, Word& last_block) {
  if (last_block != stand_in_block_serial) __builtin_memset(variable, 0xFF, size);
  last_block = stand_in_block_serial;
  return true;
}

template <class T>
constexpr int parameter_size = sizeof(T);
template <class T>
constexpr int parameter_size<T*> = pointer_parameter;

template <class T, T... Positions>
struct Sequence {};

#ifdef __clang__
template <int Count>
using SequenceOf = __make_integer_seq<Sequence, int, Count>;
#else
template <int Count>
using SequenceOf = Sequence<int, __integer_pack(Count)...>;
#endif

template <class Signature>
struct Trampoline;

template <class... Parameters>
struct Trampoline<void(Parameters...)> {
  static constexpr int parameter_sizes[] = {parameter_size<Parameters>..., 0};

  template <int... Positions>
  __attribute__((no_sanitize("address", "undefined"))) static void unpack(void (*function)(),
                                                                          const Word* arguments,
                                                                          Sequence<int, Positions...>) {
    reinterpret_cast<void (*)(Parameters...)>(function)(
        *reinterpret_cast<const Parameters*>(arguments + Positions)...);
  }

  static void call(void (*function)(), const Word* arguments) {
    unpack(function, arguments, SequenceOf<sizeof...(Parameters)>());
  }
};

}  // namespace stand_in

/// An element of a module's list of `Kernel`s.
#define STAND_IN_KERNEL(name, max_threads)                                                             \
  {#name, max_threads, reinterpret_cast<void (*)()>(name), stand_in::Trampoline<decltype(name)>::call, \
   stand_in::Trampoline<decltype(name)>::parameter_sizes}
