#pragma once

#include <string_view>

// Device code: the arithmetic that ops are spelt in. Each function gives what its namesake in cpu/simd does,
// to within rounding.
namespace weft::detail::gpu {

inline constexpr std::string_view device_arithmetic = R"cuda(
using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, float> || is_same<T, double>;
template <class T> constexpr bool is_signed = T(-1) < T(1) && !is_same<T, bool>;
template <bool First, class A, class B> struct Either { using type = A; };
template <class A, class B> struct Either<false, A, B> { using type = B; };
template <class T> using Bits = typename Either<sizeof(T) == 8, uint64, uint32>::type;
// Integers wrap around.
template <class T> using Wrapping = typename Either<is_float<T>, T, Bits<T>>::type;
// For long sums that one thread adds up.
template <class T> using Total = typename Either<is_float<T>, double, Bits<T>>::type;

inline float infinity() { return __int_as_float(0x7f800000); }
inline float not_a_number() { return __int_as_float(0x7fc00000); }
inline uint32 to_bits(float x) { return uint32(__float_as_int(x)); }
inline uint64 to_bits(double x) { return uint64(__double_as_longlong(x)); }

#define UNARY(name, builtin) \
  inline float name(float x) { return ::builtin##f(x); } \
  inline double name(double x) { return ::builtin(x); }
#define BINARY(name) \
  inline float name(float a, float b) { return ::name##f(a, b); } \
  inline double name(double a, double b) { return ::name(a, b); }
#define BUILTIN(name) UNARY(name, name)
#define ROUNDING(name, builtin) UNARY(name, builtin) template <class T> T name(T x) { return x; }
BUILTIN(exp) BUILTIN(exp2) BUILTIN(expm1) BUILTIN(log) BUILTIN(log2) BUILTIN(log10) BUILTIN(log1p)
BUILTIN(sqrt) BUILTIN(rsqrt) BUILTIN(cbrt) BUILTIN(sin) BUILTIN(cos) BUILTIN(tan) BUILTIN(asin) BUILTIN(acos)
BUILTIN(atan) BUILTIN(sinh) BUILTIN(cosh) BUILTIN(tanh) BUILTIN(asinh) BUILTIN(acosh) BUILTIN(atanh)
BUILTIN(erf) BUILTIN(erfc) BUILTIN(erfinv) BUILTIN(lgamma) UNARY(ndtr, normcdf) UNARY(ndtri, normcdfinv)
UNARY(abs, fabs) BINARY(atan2) BINARY(copysign) BINARY(fmod) BINARY(nextafter) BINARY(pow)
ROUNDING(floor, floor) ROUNDING(ceil, ceil) ROUNDING(trunc, trunc) ROUNDING(round, rint)
inline float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return ::fma(a, b, c); }

template <class T> T add(T a, T b) { return T(Wrapping<T>(a) + Wrapping<T>(b)); }
template <class T> T sub(T a, T b) { return T(Wrapping<T>(a) - Wrapping<T>(b)); }
template <class T> T mul(T a, T b) { return T(Wrapping<T>(a) * Wrapping<T>(b)); }
template <class T> T negate(T x) { if constexpr (is_float<T>) return -x; else return sub(T(0), x); }
template <class T> T fma(T a, T b, T c) { return add(mul(a, b), c); }
template <class T> T fms(T a, T b, T c) { return fma(a, b, negate(c)); }
template <class T> T fnma(T a, T b, T c) { return fma(negate(a), b, c); }
template <class T> T divide(T a, T b) {
  if constexpr (is_float<T>) return a / b;
  else return b == T(0) ? T(0) : is_signed<T> && b == T(-1) ? negate(a) : T(a / b);
}
template <class T> T reciprocal(T x) { return divide(T(1), x); }

template <class T> bool equal(T a, T b) { return a == b; }
template <class T> bool not_equal(T a, T b) { return a != b; }
template <class T> bool less(T a, T b) { return a < b; }
template <class T> bool less_equal(T a, T b) { return a <= b; }
template <class T> bool greater(T a, T b) { return a > b; }
template <class T> bool greater_equal(T a, T b) { return a >= b; }
template <class T> T select(bool condition, T a, T b) { return condition ? a : b; }
template <class T> T bitwise_and(T a, T b) { return T(a & b); }
template <class T> T bitwise_or(T a, T b) { return T(a | b); }
template <class T> T bitwise_xor(T a, T b) { return T(a ^ b); }
template <class T> T invert(T x) { return T(~x); }
inline bool invert(bool x) { return !x; }
template <class T> T left_shift(T x, T by) { return uint64(by) < 8 * sizeof(T) ? T(Bits<T>(x) << by) : T(0); }
template <class T> T right_shift(T x, T by) { return uint64(by) < 8 * sizeof(T) ? T(x >> by) : T(-int(less(x, T(0)))); }

template <class T> T abs(T x) { return less(x, T(0)) ? negate(x) : x; }
template <class T> bool is_nan(T x) { return not_equal(x, x); }
template <class T> bool is_inf(T x) { if constexpr (is_float<T>) return abs(x) == T(infinity()); else return false; }
template <class T> bool is_finite(T x) { return !is_nan(x) && !is_inf(x); }
template <class T> bool has_sign_bit(T x) {
  if constexpr (is_float<T>) return to_bits(x) >> (8 * sizeof(T) - 1) != 0; else return less(x, T(0));
}
template <class T> T minimum(T a, T b) { return b < a || is_nan(b) ? b : a; }
template <class T> T maximum(T a, T b) { return b > a || is_nan(b) ? b : a; }
template <class T> T clip(T x, T low, T high) { return minimum(maximum(x, low), high); }
template <class T> T positive_part(T x) { return maximum(x, T(0)); }
template <class T> T sign(T x) { return is_nan(x) ? x : T(int(x > T(0)) - int(less(x, T(0)))); }
// CUDA's own overflows at the greatest number.
template <class T> T hypot(T a, T b) {
  const T larger = maximum(abs(a), abs(b));
  if (larger > T(0x1p30) * minimum(abs(a), abs(b))) return larger;
  if constexpr (is_same<T, float>) return ::hypotf(a, b); else return ::hypot(a, b);
}
template <class T> T round_half_away(T x) { return abs(x - trunc(x)) == T(0.5) ? trunc(x) + sign(x) : round(x); }

template <class T> T power(T base, T exponent) {
  if constexpr (is_float<T>) {
    return exponent == T(2) ? base * base : exponent == T(3) ? base * base * base : pow(base, exponent);
  } else {
    if (less(exponent, T(0))) return abs(base) != T(1) ? T(0) : (exponent & 1) != 0 ? base : T(1);
    T result = 1;
    for (; exponent != 0; exponent >>= 1, base = mul(base, base)) {
      if ((exponent & 1) != 0) result = mul(result, base);
    }
    return result;
  }
}

// A float that does not fit gives what x86 does: the lowest signed integer, or the highest unsigned one.
template <class To, class From> To convert(From x) {
  if constexpr (!is_float<From> || is_float<To> || is_same<To, bool>) {
    return To(x);
  } else if constexpr (sizeof(To) < 4) {
    return To(convert<int32>(x));
  } else {
    constexpr Bits<To> top = Bits<To>(1) << (8 * sizeof(To) - 1);
    constexpr From end = From(top) * (is_signed<To> ? 1 : 2);
    return x > (is_signed<To> ? -end : From(-1)) && x < end ? To(x) : is_signed<To> ? To(top) : ~To(0);
  }
}
)cuda";

inline constexpr std::string_view device_special_functions = R"cuda(
constexpr double pi = 3.141592653589793;
constexpr double root_half = 0.7071067811865476;

template <class T> T sigmoid(T x) {
  const T tail = exp(-abs(x));
  return (x < 0 ? tail : T(1)) / (1 + tail);
}
template <class T> T softplus(T x) { return positive_part(x) + log1p(exp(-abs(x))); }
template <class T> T gelu(T x) { return maximum(x, T(-40)) * ndtr(x); }
// Far to the left the sigmoid is subnormal before the product is.
template <class T> T silu(T x) { return x < -80 ? maximum(x, T(-2000)) * exp(x / 2) * exp(x / 2) : x * sigmoid(x); }
template <class T> T tanh_slope(T x) {
  const T tail = exp(-2 * abs(x));
  return 4 * tail / fma(tail, tail + 2, T(1));
}

// The rest are worked out in double.
template <class T> T log_ndtr(T given) {
  const double x = given;
  return T(x < 0 ? log(::erfcx(-x * root_half) / 2) - x / 2 * x : log1p(-ndtr(-x)));
}
template <class T> T log_ndtr_slope(T given) {
  constexpr double peak = 0.3989422804014327;
  const double x = minimum(double(given), 40.0), square = x * x;
  return T(x < 0 ? 2 * peak / ::erfcx(-x * root_half) : peak * exp(-square / 2) * (1 - fms(x, x, square) / 2) / ndtr(x));
}

// A derivative of lgamma, less one in order. The argument is raised to 12, where Stirling's series holds.
template <int Order> double polygamma(double x) {
  const double bernoulli[]{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510};
  double y = x < 0 ? 1 - x : x, passed = 0, series = 0;
  for (; y < 12; y += 1) passed += Order == 0 ? 1 / y : Order == 1 ? 1 / (y * y) : 2 / (y * y * y);
  const double r = 1 / y;
#pragma unroll
  for (int k = 7; k >= 0; --k)
    series = (series + bernoulli[k] * (Order == 0 ? 0.5 / (k + 1) : Order == 1 ? 1 : 2 * k + 3)) * r * r;
  const double direct = Order == 0 ? log(y) - r / 2 - series - passed
                        : Order == 1 ? (1 + r / 2 + series) * r + passed : -((1 + r + series) * r * r + passed);
  if (!(x < 0)) return direct;
  const double rest = x - round(x), cotangent = pi * ::cospi(rest) / ::sinpi(rest), pole = pi * pi + cotangent * cotangent;
  if (Order == 0) return rest == 0 ? not_a_number() : direct - cotangent;
  return Order == 1 ? pole - direct : direct - 2 * cotangent * pole;
}
template <class T> T digamma(T x) { return T(polygamma<0>(x)); }
template <class T> T trigamma(T x) { return T(polygamma<1>(x)); }
template <class T> T tetragamma(T x) { return T(polygamma<2>(x)); }
)cuda";

/// cpu/simd/random.hpp describes the methods.
inline constexpr std::string_view device_random_numbers = R"cuda(
inline int64 random_bits(int64 key, int64 position) {
  const uint32 first = uint32(uint64(key) >> 32), second = uint32(key);
  const uint32 schedule[]{first, second, first ^ second ^ 0x1BD11BDAU};
  const int turns[]{13, 15, 26, 6, 17, 29, 16, 24};
  uint32 high = uint32(uint64(position) >> 32) + first, low = uint32(position) + second;
#pragma unroll
  for (int i = 0; i < 20; ++i) {
    high += low;
    low = (low << turns[i % 8] | low >> (32 - turns[i % 8])) ^ high;
    if (i % 4 != 3) continue;
    high += schedule[(i / 4 + 1) % 3];
    low += schedule[(i / 4 + 2) % 3] + uint32(i / 4 + 1);
  }
  return int64(uint64(high) << 32 | low);
}
inline float as_fraction(uint32 bits) { return __int_as_float(int(bits >> 9 | 0x3f800000U)) - 1; }
inline double as_fraction(uint64 bits) { return __longlong_as_double(int64(bits >> 12 | 0x3ffULL << 52)) - 1; }
inline int64 bits_below(int64 bits, int64 bound) { return int64(__umul64hi(uint64(bits), uint64(bound))); }

template <class T> T bits_to_fraction(int64 bits) {
  return as_fraction(Bits<T>(sizeof(T) == 4 ? uint64(bits) >> 32 ^ uint64(bits) : uint64(bits)));
}
template <class T> T bits_to_normal(int64 given) {
  const uint64 bits = uint64(given);
  const T tail = sizeof(T) == 4 ? T(fma(float(uint32(bits >> 32)), 0x1p-32f, 0x1p-33f)) : T(as_fraction(bits >> 24 << 24) + 0x1p-41);
  const Bits<T> angle = Bits<T>(sizeof(T) == 4 ? bits : bits << 40 | 1ULL << 39);
  const T quadrant = as_fraction(Bits<T>(angle << 1)) / 2;
  const T size = sqrt(-2 * log(tail)) * (sizeof(T) == 4 ? T(::cospif(float(quadrant))) : T(::cospi(double(quadrant))));
  return angle >> (8 * sizeof(T) - 1) != 0 ? -size : size;
}
)cuda";

}  // namespace weft::detail::gpu
