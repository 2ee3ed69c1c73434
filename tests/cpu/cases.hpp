#pragma once

// Random arrays at random strides, for running an op's kernel beside a scalar reference.

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <vector>

#include <catch2/catch_template_test_macros.hpp>

#include <weft/core/random.hpp>
#include <weft/cpu/kernel.hpp>

namespace cases {

using weft::Index;
using weft::Shape;
using weft::detail::Strided;

class Dice {
 public:
  explicit Dice(int seed) : random_(static_cast<std::uint64_t>(seed)) {}

  Index between(Index least, Index most) {
    return least + static_cast<Index>(random_.uniform(0, static_cast<double>(most - least + 1)));
  }
  bool flip() { return between(0, 1) == 1; }
  Index among(std::initializer_list<Index> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

 private:
  weft::Random random_;
};

template <class T>
struct Array {
  Shape shape;
  weft::Dims strides = weft::detail::row_major_strides(shape);
  std::vector<T> storage = std::vector<T>(static_cast<std::size_t>(weft::detail::element_count(shape)));
  Index origin = 0;

  Strided strided() {
    return {reinterpret_cast<std::byte*>(storage.data() + origin), weft::dtype_of<T>, shape, strides};
  }

  T& operator[](const weft::Dims& index) {
    Index at = origin;
    for (int axis = 0; axis < shape.size(); ++axis) at += index[axis] * strides[axis];
    return storage[static_cast<std::size_t>(at)];
  }
};

/// Small integers, whose sums are exact in any order. Half the time the axes are shuffled, spaced or
/// reversed.
template <class T>
Array<T> random_operand(Dice& dice, const Shape& shape) {
  Array<T> array{shape};
  if (!array.storage.empty() && dice.flip()) {
    weft::Dims order = shape;
    std::iota(order.begin(), order.end(), 0);
    for (int i = 0; i < order.size(); ++i) std::swap(order[i], order[static_cast<int>(dice.between(0, i))]);
    Index size = 1;
    for (const Index each : order) {
      const int axis = static_cast<int>(each);
      const Index factor = dice.among({1, 1, 1, 1, 2, -1});
      array.strides[axis] = size * factor;
      if (factor < 0) array.origin += size * (shape[axis] - 1);
      size *= shape[axis] * std::abs(factor);
    }
    array.storage.resize(static_cast<std::size_t>(size));
  }
  for (T& element : array.storage) element = static_cast<T>(dice.between(-4, 4));
  return array;
}

template <class Visit>
void for_each_index(const Shape& shape, Visit visit) {
  weft::Dims index = weft::Dims::filled(shape.size(), 0);
  for (Index left = weft::detail::element_count(shape); left > 0; --left) {
    visit(index);
    for (int axis = shape.size() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

template <class Op, class... Arrays>
Shape result_shape(const typename Op::Attributes& options, const Arrays&... operands) {
  const std::array shapes{operands.shape...};
  if constexpr (weft::detail::HasShapeRule<Op>) {
    return Op::shape(options, shapes);
  } else {
    return shapes[Op::shape_like];
  }
}

/// An op's result. If it takes an epilogue, checks that each element is reported once, when final, in grains.
template <class Op, class T, class... Rest>
std::vector<T> run(const typename Op::Attributes& options, Array<T>& first, Rest&... rest) {
  Array<T> result{result_shape<Op>(options, first, rest...)};
  std::ranges::fill(result.storage, std::numeric_limits<T>::quiet_NaN());
  const std::array operands{first.strided(), rest.strided()...};
  using Code = weft::detail::ArrayKernel<Op>;
  if constexpr (requires { Code::grain; }) {
    std::vector<T> reported(result.storage.size());
    const auto report = [&, grain = Code::grain(options, result.shape)](Index begin, Index end) {
      if (begin % grain != 0 || end % grain != 0) return;
      for (Index i = begin; i < end; ++i) reported.data()[i] += result.storage.data()[i];
    };
    const auto call = [](const void* context, Index begin, Index end) {
      (*static_cast<decltype(&report)>(context))(begin, end);
    };
    Code::template run<T>(options, operands, result.strided(), {call, &report});
    CHECK((reported == result.storage));
  } else {
    Code::template run<T>(options, operands, result.strided());
  }
  return result.storage;
}

/// Calls `compute` on 1, 2 and 7 threads.
template <class Compute>
void check_same_bits_on_any_threads([[maybe_unused]] Compute compute) {
#ifdef _OPENMP
  const int usual = omp_get_max_threads();
  omp_set_num_threads(1);
  const auto alone = compute();
  for (const int threads : {2, 7}) {
    omp_set_num_threads(threads);
    CHECK((compute() == alone));
  }
  omp_set_num_threads(usual);
#endif
}

/// An operand whose sums depend on their order.
template <class T>
Array<T> inexact_operand(Dice& dice, const Shape& shape) {
  Array<T> array{shape};
  for (T& element : array.storage) element = static_cast<T>(dice.between(-1000, 1000)) / 7;
  return array;
}

}  // namespace cases
