#pragma once

#include <cstring>
#include <optional>

#include <weft/cpu/gemm/panels.hpp>
#include <weft/cpu/ops/products_impl.hpp>
#include <weft/cpu/packed/products.hpp>

namespace weft::detail::inline WEFT_ISA {

/// From this many rows on, packing contiguous rows of B at each run takes a small part of the time.
inline constexpr Index rows_to_repay_packing = 48;

inline bool has_few_positions(const ProductCall& call) {
  return element_count(call.in[1].shape) < Index{1} << 30;
}

/// Undoes a `pack` that only moves elements of four bytes and adds zeros. Packing the weights' positions in
/// place of their values shows where each went.
WEFT_SHARED inline void unpack_by_positions(void (*pack)(const ProductCall&, PackedWeights),
                                            const ProductCall& call, const PackedForm& form,
                                            const std::byte* packed) {
  constexpr std::size_t size = sizeof(std::uint32_t);
  std::byte* const weights = call.in[1].data;
  const auto count = static_cast<std::uint32_t>(element_count(call.in[1].shape));
  for (std::uint32_t position = 1; position <= count; ++position)
    std::memcpy(weights + (position - 1) * size, &position, size);
  Tensor positions(DType::uint8, {form.bytes});
  const std::span<std::byte> moved = positions.bytes();
  pack(call, {form.order, moved.data()});
  for (std::size_t at = 0; at < moved.size(); at += size) {
    std::uint32_t position = 0;
    std::memcpy(&position, &moved[at], size);
    if (position > 0) std::memcpy(weights + (position - 1) * size, packed + at, size);
  }
}

/// The weights of a product, and its sizes.
template <class T>
struct WeightMatrix {
  Matrix<T> b;
  Index depth, columns, rows;
  bool is_transposed;
};

/// None unless all of the result's rows are products with one matrix.
template <class Op, class T>
std::optional<WeightMatrix<T>> weight_matrix(const ProductCall& call) {
  const Strided& w = call.in[1];
  bool is_transposed = true;
  if constexpr (std::is_same_v<Op, MatMul>) {
    const auto options = decode<MatmulOptions>(call.attributes);
    if (w.shape.size() < 2 || (options.transpose_a && call.in[0].shape.size() != 2)) return {};
    is_transposed = options.transpose_b;
  }
  const Matrices<T> stored(w, true, true);
  const Matrices<T> b = is_transposed ? stored.transposed() : stored;
  if (b.rows * b.columns != element_count(w.shape) || element_count(w.shape) == 0) return {};
  return {{b.first, b.rows, b.columns, element_count(call.result.shape) / b.columns, is_transposed}};
}

template <class Op, class T>
PackedForm PackedMatrix<Op, T>::form(const ProductCall& call, bool is_second_copy) {
  constexpr Index least_depth = 16;
  const std::optional<WeightMatrix<T>> w = weight_matrix<Op, T>(call);
  if (!w || w->depth < least_depth || w->columns < width_of<T> || !fills_panels<T>(w->columns)) return {};
  const Index bytes = PanelLayout<FloatTerms<T>>{w->depth, w->columns}.size() * Index{sizeof(T)};
  // One row reads each weight once, and gets them from memory nearly as fast from where they lie.
  if (is_second_copy && w->rows == 1 && (w->b.column_step == 1 || w->b.row_step == 1)) return {};
  if (is_second_copy && w->b.column_step == 1 && w->rows >= rows_to_repay_packing) return {};
  return {PackedOrder::panels, bytes, w->is_transposed, has_few_positions(call)};
}

template <class Op, class T>
void PackedMatrix<Op, T>::pack(const ProductCall& call, PackedWeights to) {
  if (const std::optional<WeightMatrix<T>> w = weight_matrix<Op, T>(call))
    pack_layers(reinterpret_cast<T*>(to.data), {w->depth, w->columns}, w->b, 0, w->columns);
}

template <class Op, class T>
void PackedMatrix<Op, T>::unpack(const ProductCall& call, const PackedForm& form, const std::byte* packed) {
  unpack_by_positions(pack, call, form, packed);
}

template <class Op, class T>
void PackedMatrix<Op, T>::run(const ProductCall& call, PackedWeights weights, const Epilogue& done) {
  const Scratch scratch;
  const Index columns = call.result.shape.back();
  const Index rows = element_count(call.result.shape) / columns;
  const Index depth = element_count(call.in[1].shape) / columns;
  Strided x = call.in[0];
  if (std::is_same_v<Op, MatMul> && decode<MatmulOptions>(call.attributes).transpose_a) {
    std::swap(x.shape[0], x.shape[1]);
    std::swap(x.strides[0], x.strides[1]);
  }
  if (x.strides.back() != 1) x = contiguous(x, *scratch);
  gemm_by_panels<T>({rows,
                     columns,
                     depth,
                     as_matrix<T>(x, rows, depth, scratch),
                     {reinterpret_cast<T*>(weights.data)},
                     {call.result.as<T>(), columns},
                     {bias_among<T>(call.in, scratch)}},
                    done, 0);
}

template <class T>
Correlation<T> correlation_of(const ProductCall& call) {
  return correlation_of<T>(decode<ConvolutionOptions>(call.attributes),
                           {call.result, call.in[0], call.in[1]});
}

template <class T>
Index panels_per_group(const Filters<T>& w) {
  return PanelLayout<FloatTerms<T>>{w.depth(), w.count}.size();
}

// It follows `correlate` in its choice of a method.
template <class T>
PackedForm PackedFilters<T>::form(const ProductCall& call, bool is_second_copy) {
  constexpr Index size = sizeof(T);
  constexpr Index most_point_bytes = Index{4}
                                     << 20;  // points take 16/9 of the filters' room, and of the wait
  constexpr Index least_squares = 32;
  const auto options = decode<ConvolutionOptions>(call.attributes);
  Correlation<T> task = correlation_of<T>(call);
  const Filters<T> w = task.w;
  if (task.x.image_size() == 0 || w.depth() == 0 || suits_rows(task)) return {};
  const Index bytes = w.groups * w.count * w.depth() * size;
  const auto in_order = [&](PackedOrder order, Index room) {
    return PackedForm{order, room, 2 * w.groups + (options.layout == Layout::nhwc ? 1 : 0),
                      order != PackedOrder::winograd_points && has_few_positions(call)};
  };
  const bool has_filters_last = w.filter_step == 1 && tap_step(w, tap_order(w));
  const bool stays =
      is_second_copy && has_filters_last && task.y.count * task.y.pixels() >= rows_to_repay_packing;
  const PackedForm filters_last_form =
      has_filters_last ? PackedForm{} : in_order(PackedOrder::filters_last, bytes);
  task.w = filters_last(w.data, w);
  if (suits_winograd(task)) {
    const Index point_bytes = WinogradSquares<T>::points_size(w) * size;
    if (stays) return {};
    if (point_bytes <= most_point_bytes) return in_order(PackedOrder::winograd_points, point_bytes);
    // Transforming large filters at each run takes longer than it saves on a few squares.
    if (task.y.count * squares_per_image(task.y) >= least_squares) return filters_last_form;
  }
  if (suits_lanes(w)) return lies_side_by_side(w) ? PackedForm{} : in_order(PackedOrder::side_by_side, bytes);
  if (stays || !fills_panels<T>(w.count)) return filters_last_form;
  return in_order(PackedOrder::filter_panels, w.groups * panels_per_group(w) * size);
}

template <class T>
void PackedFilters<T>::pack(const ProductCall& call, PackedWeights to) {
  Correlation<T> task = correlation_of<T>(call);
  T* const data = reinterpret_cast<T*>(to.data);
  if (to.order == PackedOrder::side_by_side) return copy_filters(side_by_side(data, task.w), task.w);
  if (to.order == PackedOrder::filters_last) return void(copy_with_filters_last(data, task.w));
  // Not in scratch memory, which would stay this large.
  const auto room_for = [&](Index filters) {
    return allocate_aligned(static_cast<std::size_t>(filters * task.w.depth()) * sizeof(T));
  };
  if (to.order == PackedOrder::winograd_points) {
    const AlignedBytes room = room_for(task.w.count);
    task.w = copy_with_filters_last(reinterpret_cast<T*>(room.get()), task.w);
    return WinogradSquares<T>(task, nullptr).write_points(data);
  }
  const AlignedBytes room = room_for(patch_width<T>);
  const Filters<T>& w = task.w;
  for (Index group = 0; group < w.groups; ++group) {
    for (Index first = 0; first < w.count; first += patch_width<T>) {
      Filters<T> some = w;
      some.data += group * w.group_step + first * w.filter_step;
      some.groups = 1;
      some.count = lesser(patch_width<T>, w.count - first);
      some = copy_with_filters_last(reinterpret_cast<T*>(room.get()), some);
      pack_layers<T>(data + group * panels_per_group(w), {w.depth(), w.count}, {some.data, some.count}, first,
                     some.count);
    }
  }
}

template <class T>
void PackedFilters<T>::unpack(const ProductCall& call, const PackedForm& form, const std::byte* packed) {
  unpack_by_positions(pack, call, form, packed);
}

template <class T>
void PackedFilters<T>::run(const ProductCall& call, PackedWeights weights, const Epilogue& done) {
  const Scratch scratch;
  Correlation<T> task = correlation_of<T>(call);
  T* const data = reinterpret_cast<T*>(weights.data);
  T* const bias = bias_among<T>(call.in, scratch);
  if (weights.order == PackedOrder::winograd_points) return correlate_by_winograd<T>(task, bias, done, data);
  task.w =
      weights.order == PackedOrder::side_by_side ? side_by_side(data, task.w) : filters_last(data, task.w);
  if (weights.order != PackedOrder::filter_panels) return correlate(task, bias, done);
  task.w.group_step = panels_per_group(task.w);
  correlate_by_gemm(task, bias, done, gemm_by_panels<T>);
}

}  // namespace weft::detail::inline WEFT_ISA
