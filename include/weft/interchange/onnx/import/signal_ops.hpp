#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include <weft/interchange/onnx/import/shape_ops.hpp>

// Fourier transforms, in float64, and their windows. A complex number is a last axis of two.
namespace weft::detail::inline WEFT_ISA::from_onnx {

template <class V>
struct Complex {
  V real;
  V imaginary;

  Complex each(const auto& change) const { return {change(real), change(imaginary)}; }

  /// The product, where `times` is that of real numbers or of real matrices.
  Complex by(const Complex& other, const auto& times) const {
    return {times(real, other.real) - times(imaginary, other.imaginary),
            times(real, other.imaginary) + times(imaginary, other.real)};
  }
};

/// `exp(sign * 2 pi i * row * column / length)`.
template <class V>
Complex<V> roots_of_unity(const NodeUse& op, const Shape& shape, Index length, int sign) {
  const auto angle = [&](Index at) {
    return sign * 2 * std::numbers::pi * static_cast<double>(at / shape[1] * (at % shape[1]) % length) /
           static_cast<double>(length);
  };
  return {op.table(DType::float64, shape, [&](Index at) { return std::cos(angle(at)); }),
          op.table(DType::float64, shape, [&](Index at) { return std::sin(angle(at)); })};
}

/// Of each row of a matrix. A long one is split by two factors of its length, as Cooley and Tukey did.
template <class V>
Complex<V> transformed_rows(const NodeUse& op, const Complex<V>& x, int sign) {
  constexpr Index longest_unsplit = 32;
  const Index rows = op.shape_of(x.real)[0];
  const Index length = op.shape_of(x.real)[1];
  auto outer = static_cast<Index>(std::sqrt(length));
  while (length % outer != 0) --outer;
  if (length <= longest_unsplit || outer == 1)
    return x.by(roots_of_unity<V>(op, {length, length}, length, sign), [](V a, V b) { return matmul(a, b); });
  const Index inner = length / outer;
  const auto swapped = [&](const Complex<V>& given, Index first, Index second, const Shape& shape) {
    return given.each([&](V part) {
      return reshape(transpose(reshape(part, Shape{rows, first, second}), Dims{0, 2, 1}), shape);
    });
  };
  const Complex<V> along_outer = transformed_rows(op, swapped(x, outer, inner, {rows * inner, outer}), sign);
  const Complex<V> turned =
      along_outer.each([&](V part) { return reshape(part, Shape{rows, inner, outer}); })
          .by(roots_of_unity<V>(op, {inner, outer}, length, sign), [](V a, V b) { return a * b; });
  return swapped(transformed_rows(op, swapped(turned, inner, outer, {rows * outer, inner}), sign), outer,
                 inner, {rows, length});
}

/// Along the last axis.
template <class V>
Complex<V> transformed_lines(const NodeUse& op, const Complex<V>& x, int sign) {
  const Shape shape = op.shape_of(x.real);
  const Shape rows{extent_product(shape, 0, shape.size() - 1), shape.back()};
  return transformed_rows(op, x.each([&](V part) { return reshape(part, rows); }), sign).each([&](V part) {
    return reshape(part, shape);
  });
}

template <class V>
Complex<V> parts_of(const NodeUse& op, V x) {
  const Shape shape = op.shape_of(x);
  op.expect(shape.size() >= 2 && (shape.back() == 1 || shape.back() == 2), "shape ", shape,
            " must end in 1 or 2");
  const V wide = as_type(x, DType::float64);
  const V real = sliced_along(wide, shape.size() - 1, 0);
  return {real, shape.back() == 2 ? sliced_along(wide, shape.size() - 1, 1)
                                  : spread(op, V(op.number(DType::float64, 0)), op.shape_of(real))};
}

/// The inverse of a one-sided transform is that of the whole spectrum, whose other side is the conjugate.
auto fourier_transform(const auto& op) {
  using V = decltype(op[0]);
  const int last = op.rank() - 2;
  const int axis = resolve_axis(
      op.node.op, op.has(2) ? op.scalar(2) : op.integer("axis", op.node.opset < 20 ? 1 : -2), op.rank());
  op.expect(axis <= last, "the last axis holds the parts of complex numbers");
  const bool is_inverse = op.flag("inverse");
  const bool is_one_sided = op.flag("onesided");
  const bool gives_reals = is_inverse && is_one_sided;
  const Index given = op.extent(0, axis);
  const Index length = op.has(1) ? op.bounded(op.scalar(1)) : gives_reals ? 2 * (given - 1) : given;
  op.expect(length > 0, "the length is ", length);
  PadOptions fitted{Dims::filled(last + 1, 0), Dims::filled(last + 1, 0)};
  fitted.after[last] = (gives_reals ? length / 2 + 1 : length) - given;
  Complex<V> x = parts_of(op, op[0]).each(
      [&](V part) { return padded_or_cropped(transpose(part, order_moving(last + 1, axis, last)), fitted); });
  if (gives_reals) {
    const V mirrored = op.table(DType::int64, {length}, [&](Index at) { return lesser(at, length - at); });
    x = x.each([&](V part) { return gather(part, mirrored, axes(last)); });
    x.imaginary =
        x.imaginary * op.table(DType::float64, {length}, [&](Index at) { return 2 * at > length ? -1 : 1; });
  }
  const Complex<V> y = transformed_lines(op, x, is_inverse ? 1 : -1).each([&](V part) {
    if (is_one_sided && !is_inverse) part = sliced_along(part, last, range(0, length / 2 + 1));
    return transpose(is_inverse ? part / length : part, order_moving(last + 1, last, axis));
  });
  return stack(axes(last + 1), gives_reals ? std::vector{y.real} : std::vector{y.real, y.imaginary});
}

auto short_time_transform(const auto& op) {
  using V = decltype(op[0]);
  const V signal = op.rank() == 2 ? expand_dims(op[0], axes(Dims{2})) : op.of_rank(0, 3);
  const Index step = op.bounded(op.scalar(1));
  const Index length = op.has(3) ? op.scalar(3) : op.has(2) ? op.extent(2, 0) : op.extent(0, 1);
  op.expect(step > 0 && length > 0 && length <= op.extent(0, 1), "frames of ", length, ", ", step,
            " apart, do not suit a signal of ", op.extent(0, 1));
  const V places = op.table(DType::int64, {(op.extent(0, 1) - length) / step + 1, length},
                            [&](Index at) { return at / length * step + at % length; });
  const Complex<V> frames = parts_of(op, signal).each([&](V part) {
    const V framed = gather(part, places, axes(1));
    return op.has(2) ? framed * as_type(op[2], DType::float64) : framed;
  });
  const Complex<V> y = transformed_lines(op, frames, -1);
  const V both = stack(axes(3), std::vector{y.real, y.imaginary});
  return op.flag("onesided", true) ? sliced_along(both, 2, range(0, length / 2 + 1)) : both;
}

/// `first - second * cos(angle) + third * cos(2 * angle)`.
inline Value cosine_window(const NodeUse& op, double first, double second, double third) {
  op.attributes.pass_over("output_datatype");
  const Index size = op.bounded(op.scalar(0));
  op.expect(size >= 0, "the size is ", size);
  const auto period = static_cast<double>(op.flag("periodic", true) ? size : size - 1);
  return op.table(DType::float64, {size}, [&](Index at) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(at) / period;
    return first - second * std::cos(angle) + third * std::cos(2 * angle);
  });
}

/// A triangle for each band, with its corners on whole bins.
inline Value mel_weights(const NodeUse& op) {
  op.attributes.pass_over("output_datatype");
  const Index bands = op.bounded(op.scalar(0));
  const Index length = op.bounded(op.scalar(1));
  const auto rate = op.scalar<double>(2);
  op.expect(bands >= 0 && length > 0 && rate > 0, "its sizes and its rate must be positive");
  const auto to_mel = [&](int input) { return 2595 * std::log10(1 + op.scalar<double>(input) / 700); };
  const double lowest = to_mel(3);
  const double step = (to_mel(4) - lowest) / static_cast<double>(bands + 2);
  const auto corner = [&](Index number) {
    const double hertz = 700 * (std::pow(10, (lowest + step * static_cast<double>(number)) / 2595) - 1);
    return std::floor(static_cast<double>(length + 1) * hertz / rate);
  };
  return op.table(DType::float64, {length / 2 + 1, bands}, [&](Index at) {
    const Index row = at / bands;
    const auto bin = static_cast<double>(row);
    const double peak = corner(at % bands + 1);
    const double foot = corner(at % bands + (bin < peak ? 0 : 2));
    return bin == peak ? 1 : foot == peak ? 0 : (std::max)((bin - foot) / (peak - foot), 0.0);
  });
}

WEFT_SHARED inline void add_signal_ops(Converters& table) {
  add<"DFT">(table, [](auto& op) { return fourier_transform(op); });
  add<"STFT">(table, [](auto& op) { return short_time_transform(op); });
  add<"HannWindow">(table, [](auto& op) { return cosine_window(op, 0.5, 0.5, 0); });
  add<"HammingWindow">(table, [](auto& op) { return cosine_window(op, 25.0 / 46, 21.0 / 46, 0); });
  add<"BlackmanWindow">(table, [](auto& op) { return cosine_window(op, 0.42, 0.5, 0.08); });
  add<"MelWeightMatrix">(table, [](auto& op) { return mel_weights(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
