#pragma once

#include <algorithm>
#include <limits>

#include <weft/cpu/gemm/batched.hpp>
#include <weft/cpu/ops/attention.hpp>
#include <weft/cpu/simd/simd.hpp>

// Attention, a *block* of one head's queries at a time. The block's scores are made, turned into weights and
// multiplied by the values while they are in cache, so the whole matrix of scores never exists. The weights
// are not divided by their sum: the block's results are, which are fewer.
namespace weft::detail::inline WEFT_ISA {

/// The arrays of one head.
template <class T>
struct AttentionHead {
  Matrix<T> queries, keys, values, result, bias;
  Matrix<bool> condition;
};

/// An Attention's arrays and numbers.
template <class T>
class AttentionTask {
 public:
  const AttentionSteps& steps;
  T scale = 1;
  T fill = 0;

  AttentionTask(const AttentionSteps& given, Operands in, const Strided& result, Arena& arena)
      : steps(given),
        result_array_(with_heads_first(result, steps)),
        bias_array_(mask(in, steps.bias, arena)),
        condition_array_(mask(in, steps.condition, arena)),
        queries_(in[0], true, true),
        keys_(steps.transposes_keys ? Matrices<T>(in[1], true, true).transposed()
                                    : Matrices<T>(in[1], true, true)),
        values_(in[2], true, true),
        result_(result_array_, true, true),
        bias_(bias_array_, bias_array_.shape.size() > 1, true),
        condition_(condition_array_, condition_array_.shape.size() > 1, true) {
    const auto number = [&](Index position) { return *in.begin()[position].template as<T>(); };
    for (const Index factor : steps.factors) scale *= number(factor);
    for (const Index divisor : steps.divisors) scale /= number(divisor);
    if (steps.fill >= 0) fill = number(steps.fill);
  }

  AttentionTask(const AttentionTask&) = delete;
  AttentionTask& operator=(const AttentionTask&) = delete;
  ~AttentionTask() = default;

  Index heads() const { return element_count(result_array_.shape) / (queries() * value_depth()); }
  Index queries() const { return queries_.rows; }
  Index keys() const { return keys_.columns; }
  Index depth() const { return queries_.columns; }
  Index value_depth() const { return values_.columns; }

  AttentionHead<T> head(Index number) const {
    return {at(queries_, number), at(keys_, number), at(values_, number),
            at(result_, number),  at(bias_, number), at(condition_, number)};
  }

 private:
  static Strided with_heads_first(Strided result, const AttentionSteps& steps) {
    if (!steps.swaps_heads) return result;
    std::swap(result.shape[1], result.shape[2]);
    std::swap(result.strides[1], result.strides[2]);
    return result;
  }

  /// With contiguous rows. One that is missing has no address.
  static Strided mask(Operands in, int position, Arena& arena) {
    if (position < 0) return {nullptr, {}, {1}, {0}};
    const Strided& array = in.begin()[position];
    return array.strides.back() == 1 ? array : contiguous(array, arena);
  }

  template <class U>
  Matrix<U> at(const Matrices<U>& all, Index head) const {
    Matrix<U> one = all.first;
    if (all.rows == 1) one.row_step = 0;
    for (int axis = 0; axis < result_.batch_rank; head /= result_.extent(axis++))
      one.data += head % result_.extent(axis) * all.step(axis);
    return one;
  }

  Strided result_array_, bias_array_, condition_array_;
  Matrices<T> queries_, keys_, values_, result_, bias_;
  Matrices<bool> condition_;
};

/// Computes blocks on this thread.
template <class T>
class AttentionBlocks {
 public:
  static Index rows_of(const AttentionTask<T>& task) {
    return even_part(task.queries(), task.keys() <= 256 ? 48 : 24, patch_height);
  }

  explicit AttentionBlocks(const AttentionTask<T>& task)
      : task_(task),
        rows_(rows_of(task)),
        padded_(round_up(task.keys(), width)),
        // Rows that are a power of two apart would share their sets in the cache.
        scores_{take_elements<T>(scratch_, rows_ * (padded_ + width)), padded_ + width} {
    if (task.queries() < least_rows_to_pack) return;
    keys_ = take_elements<T>(scratch_, round_up(task.keys(), patch_width<T>) * task.depth());
    values_ = take_elements<T>(scratch_, round_up(task.value_depth(), patch_width<T>) * task.keys());
    offsets_ = take_elements<Index>(scratch_, greater(task.keys(), task.depth()));
  }

  void run(Index head_number, Index block) {
    if (std::exchange(head_number_, head_number) != head_number) take_head();
    const Index first = block * rows_, rows = lesser(rows_, task_.queries() - first);
    const Matrix<T> result = head_.result.from(first, 0);
    multiply(scores_, head_.queries.from(first, 0), head_.keys, keys_, rows, task_.depth(),
             keys_ != nullptr ? padded_ : task_.keys());
    T totals[most_band_rows];
    for (Index i = 0; i < rows; ++i) totals[i] = mask_row(&scores_(i, 0), first + i);
    for (Index i = 0; i < rows; ++i) totals[i] = weigh_row(&scores_(i, 0), totals[i]);
    multiply(result, scores_, head_.values, values_, rows, task_.keys(), task_.value_depth());
    for (Index i = 0; i < rows; ++i) {
      const Batch share(1 / totals[i]);
      for_each_register<T>(0, task_.value_depth(), [&](Index j, auto lanes) WEFT_INLINE_LAMBDA {
        lanes.store(&result(i, j), simd::mul(lanes.load(&result(i, j)), share));
      });
    }
  }

 private:
  using Batch = simd::Batch<T>;
  static constexpr Index width = width_of<T>;
  static constexpr Index least_rows_to_pack = 4;
  static constexpr AllLanes<T> all_lanes{};

  void take_head() {
    head_ = task_.head(head_number_);
    if (keys_ == nullptr) return;
    pack_panels(keys_, head_.keys, task_.depth(), task_.keys());
    pack_panels(values_, head_.values, task_.keys(), task_.value_depth());
  }

  /// `c = a b`, from the panels of B if it has any.
  void multiply(Matrix<T> c, Matrix<T> a, Matrix<T> b, const T* panels, Index rows, Index depth,
                Index columns) const {
    if (panels == nullptr) return gemm<T>({rows, columns, depth, a, b, c});
    Index a_rows[most_band_rows];
    for (Index i = 0; i < rows; ++i) a_rows[i] = i * a.row_step;
    for (Index k = 0, offset = 0; k < depth; ++k, offset += a.column_step) offsets_[k] = offset;
    Lookahead<T> none;
    multiply_band<T>(
        {a.data, a_rows, offsets_, depth, panels, patch_width<T>, patch_width<T> * depth, c, {}, &none}, rows,
        columns);
  }

  /// Scales and masks a row of scores, pads it with -infinity, and returns the greatest.
  T mask_row(T* scores, Index query) const {
    const T* bias = head_.bias.from(query, 0).data;
    const bool* condition = head_.condition.from(query, 0).data;
    const Batch scale(task_.scale), fill(task_.fill), lowest(-std::numeric_limits<T>::infinity());
    const bool fills_if = task_.steps.fills_if;
    const auto masked = [&](Index at, auto lanes, auto load_condition) WEFT_INLINE_LAMBDA {
      Batch x = simd::mul(lanes.load(scores + at), scale);
      if (condition != nullptr) {
        const auto holds = simd::mask_part<T>(load_condition(condition + at), 0);
        x = fills_if ? simd::select<T>(holds, fill, x) : simd::select<T>(holds, x, fill);
      }
      return bias == nullptr ? x : simd::add(x, lanes.load(bias + at));
    };
    // A NaN may be lost here, but its weight makes the total NaN.
    Batch peak = lowest;
    const auto keep = [&](Index at, Batch x) WEFT_INLINE_LAMBDA {
      all_lanes.store(scores + at, x);
      peak = simd::at_least(x, peak);
    };
    const Index keys = task_.keys();
    Index at = 0;
    for (; at + width <= keys; at += width)
      keep(at, masked(at, all_lanes, [](const bool* from) WEFT_INLINE_LAMBDA { return simd::load(from); }));
    if (const int left = static_cast<int>(keys - at); left > 0) {
      const Batch x =
          masked(at, FirstLanes<T>{left}, [&](const bool* from) { return simd::load_first(from, left); });
      keep(at, simd::select<T>(simd::mask_part<T>(simd::first_lanes(left), 0), x, lowest));
    }
    return simd::fold(peak, [](Batch x, Batch y) { return simd::at_least(x, y); });
  }

  /// Turns a row of scores into weights, and returns their sum.
  T weigh_row(T* scores, T greatest) const {
    const Batch peak(greatest);
    Batch total(T{0});
    const auto weigh = [&]<std::size_t Count>(T* row) WEFT_INLINE_LAMBDA {
      Batch x[Count];
      WEFT_FOR_EACH(i, Count) x[i] = simd::sub(all_lanes.load(row + i * Batch::size), peak);
      simd::exp_of_each(x);
      WEFT_FOR_EACH(i, Count) all_lanes.store(row + i * Batch::size, x[i]);
      WEFT_FOR_EACH(i, Count) total = simd::add(total, x[i]);
    };
    const Index padded = padded_;
    Index at = 0;
    for (; at + 4 * width <= padded; at += 4 * width) weigh.template operator()<4>(scores + at);
    for (; at < padded; at += width) weigh.template operator()<1>(scores + at);
    if (task_.steps.zeroes_nan && any(simd::is_nan(total))) {
      std::fill_n(scores, padded, T{0});
      return 1;
    }
    return simd::fold(total, [](Batch x, Batch y) { return simd::add(x, y); });
  }

  const Scratch scratch_;
  const AttentionTask<T>& task_;
  Index rows_;    // in a block
  Index padded_;  // keys, in whole registers
  Matrix<T> scores_;
  T* keys_ = nullptr;  // panels, unless there are too few queries
  T* values_ = nullptr;
  Index* offsets_ = nullptr;
  Index head_number_ = -1;
  AttentionHead<T> head_{};
};

template <class T>
void attend(const AttentionSteps& steps, Operands in, const Strided& result) {
  static_assert(std::is_same_v<T, float>, "a pack of conditions must fill one register");
  const Scratch scratch;
  const AttentionTask<T> task(steps, in, result, *scratch);
  const Index rows = AttentionBlocks<T>::rows_of(task), per_head = ceil_div(task.queries(), rows);
  const Index work_each =
      greater(rows, 4) * task.keys() * (task.depth() + task.value_depth()) / products_per_operation;
  parallel_for(task.heads() * per_head, work_each, [&](Index begin, Index end) {
    AttentionBlocks<T> blocks(task);
    for (Index block = begin; block < end; ++block) blocks.run(block / per_head, block % per_head);
  });
}

}  // namespace weft::detail::inline WEFT_ISA
