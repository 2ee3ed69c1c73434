#pragma once

#include <weft/ops/elementwise/piecewise.hpp>
#include <weft/ops/sources/filled.hpp>
#include <weft/ops/sources/positions.hpp>

// Random arrays. Each element is a function of a *key*, which is any 64-bit integer, and of its own position
// in row-major order. So it needs no state and no memory, and does not depend on threads.
namespace weft {
namespace detail {

/// The base of an op whose operands are 64 bits each.
struct DrawingOp : ElementwiseOp {
  static constexpr Types types = Types::all;
  static constexpr bool on_packs = true;
  static constexpr Role role(int /*operand*/) { return Role::index; }
  static constexpr DType operand_type(DType /*given*/) { return DType::int64; }
};

struct RandomBits : DrawingOp {
  static constexpr std::string_view name = "RandomBits";
  static constexpr int arity = 2;
  static constexpr int cost = 80;
  template <class V>
  WEFT_INLINE static V compute(const V& key, const V& position) {
    return Math<V>::random_bits(key, position);
  }
};

template <class T>
struct BitsToFraction : DrawingOp {
  static constexpr std::string_view name = "BitsToFraction";
  static constexpr int cost = 4;
  static constexpr int variant = static_cast<int>(dtype_of<T>);
  static constexpr DType result_type(DType /*operand*/) { return dtype_of<T>; }
  template <class V>
  WEFT_INLINE static auto compute(const V& bits) {
    return Math<V>::template bits_to_fraction<T>(bits);
  }
};

template <class T>
struct BitsToNormal : DrawingOp {
  static constexpr std::string_view name = "BitsToNormal";
  static constexpr int cost = 40;
  static constexpr int variant = static_cast<int>(dtype_of<T>);
  static constexpr DType result_type(DType /*operand*/) { return dtype_of<T>; }
  template <class V>
  WEFT_INLINE static auto compute(const V& bits) {
    return Math<V>::template bits_to_normal<T>(bits);
  }
};

/// The bound is taken as unsigned.
struct BitsBelow : DrawingOp {
  static constexpr std::string_view name = "BitsBelow";
  static constexpr int arity = 2;
  template <class V>
  WEFT_INLINE static V compute(const V& bits, const V& bound) {
    return Math<V>::bits_below(bits, bound);
  }
};

constexpr auto bits_like(auto key, auto like) { return weft::apply<RandomBits>(key, positions(like)); }

template <class Conversion>
struct Drawn {
  constexpr auto operator()(auto key, auto like) const {
    return weft::apply<Conversion>(bits_like(key, like));
  }
};

template <class T>
struct DrawnIntegers {
  constexpr auto operator()(auto key, auto like, auto low, auto high) const {
    using Wide = std::conditional_t<std::is_same_v<T, std::uint64_t>, T, Index>;
    const auto first = weft::cast<Wide>(low);
    const auto span = maximum(weft::cast<Wide>(high), first) - first;
    return weft::cast<T>(weft::cast<Wide>(weft::apply<BitsBelow>(bits_like(key, holding(like, span)), span)) +
                         first);
  }
};

// In double, so that a rare event keeps its rate.
struct DrawnEvents {
  constexpr auto operator()(auto key, auto like, auto probability) const {
    const auto fractions = Drawn<BitsToFraction<double>>{}(key, holding(like, probability));
    return fractions < weft::cast<double>(probability);
  }
};

}  // namespace detail

// A key is an integer, or an operand that holds one. Equal keys give equal numbers, so each array needs its
// own.

/// Another key for each number, which is as good as unrelated to `key`.
template <detail::Operand Key, detail::Operand Number>
constexpr auto fold_in(Key&& key, Number&& number) {
  return weft::apply<detail::RandomBits>(detail::whole_number(std::forward<Key>(key)),
                                         detail::whole_number(std::forward<Number>(number)));
}

/// In [0, 1).
template <std::floating_point T = float, detail::Operand Key, detail::ShapeArgument S>
constexpr auto random_uniform(Key&& key, const S& shape) {
  return detail::Composite<"random_uniform", detail::Drawn<detail::BitsToFraction<T>>>{}(
      detail::whole_number(std::forward<Key>(key)), detail::outline(shape));
}

template <std::floating_point T = float, detail::Operand Key, std::size_t N>
constexpr auto random_uniform(Key&& key, const detail::Integer (&shape)[N]) {
  return weft::random_uniform<T>(std::forward<Key>(key), detail::braced(shape));
}

/// With mean 0 and variance 1.
template <std::floating_point T = float, detail::Operand Key, detail::ShapeArgument S>
constexpr auto random_normal(Key&& key, const S& shape) {
  return detail::Composite<"random_normal", detail::Drawn<detail::BitsToNormal<T>>>{}(
      detail::whole_number(std::forward<Key>(key)), detail::outline(shape));
}

template <std::floating_point T = float, detail::Operand Key, std::size_t N>
constexpr auto random_normal(Key&& key, const detail::Integer (&shape)[N]) {
  return weft::random_normal<T>(std::forward<Key>(key), detail::braced(shape));
}

/// In [low, high). A value's chance is off by at most 2^-64.
template <std::integral T = Index, detail::Operand Key, detail::ShapeArgument S, detail::Operand Low,
          detail::Operand High>
constexpr auto random_integers(Key&& key, const S& shape, Low&& low, High&& high) {
  if constexpr (std::integral<std::remove_cvref_t<Low>> && std::integral<std::remove_cvref_t<High>>) {
    if (!std::cmp_less(+low, +high))
      detail::fail<ValueError>("random_integers: [", +low, ", ", +high, ") is empty");
    detail::convert_scalar<T>(low);
    detail::convert_scalar<T>(high - 1);
  }
  return detail::Composite<"random_integers", detail::DrawnIntegers<detail::Canonical<T>>>{}(
      detail::whole_number(std::forward<Key>(key)), detail::outline(shape),
      detail::whole_number(std::forward<Low>(low)), detail::whole_number(std::forward<High>(high)));
}

template <std::integral T = Index, detail::Operand Key, std::size_t N, detail::Operand Low,
          detail::Operand High>
constexpr auto random_integers(Key&& key, const detail::Integer (&shape)[N], Low&& low, High&& high) {
  return weft::random_integers<T>(std::forward<Key>(key), detail::braced(shape), std::forward<Low>(low),
                                  std::forward<High>(high));
}

/// Bools that are true with a probability, which may be an array.
template <detail::Operand Key, detail::ShapeArgument S, detail::Operand Probability>
constexpr auto random_bernoulli(Key&& key, const S& shape, Probability&& probability) {
  if constexpr (Element<std::remove_cvref_t<Probability>>) {
    if (!(probability >= 0 && probability <= 1))
      detail::fail<ValueError>("random_bernoulli: the probability ", probability, " is not in [0, 1]");
  }
  return detail::Composite<"random_bernoulli", detail::DrawnEvents>{}(
      detail::whole_number(std::forward<Key>(key)), detail::outline(shape),
      detail::scalar_as<double>(std::forward<Probability>(probability)));
}

template <detail::Operand Key, std::size_t N, detail::Operand Probability>
constexpr auto random_bernoulli(Key&& key, const detail::Integer (&shape)[N], Probability&& probability) {
  return weft::random_bernoulli(std::forward<Key>(key), detail::braced(shape),
                                std::forward<Probability>(probability));
}

}  // namespace weft
