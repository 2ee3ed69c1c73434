#pragma once

#include <array>
#include <utility>

#include <weft/cpu/gemm/gemm.hpp>

// A product whose B was packed beforehand, as constant weights are. B is cut along its depth into *layers*,
// and each layer into panels, one patch wide, which lie in the order in which they are read. A panel stays in
// L1 while a band of A's rows passes over it. Meanwhile a quarter of each of the next four panels is
// prefetched, since memory serves four streams far faster than one.
//
// `Terms` says what one *step* along the depth adds to a sum: one product of floats, or several of bytes.
namespace weft::detail::inline WEFT_ISA {

template <class T>
struct FloatTerms {
  using Sum = T;
  using Weight = T;
  static constexpr int per_step = 1;

  WEFT_INLINE static simd::Batch<T> load(const T* weights) { return simd::Batch<T>::load_unaligned(weights); }
  WEFT_INLINE static simd::Batch<T> add(simd::Batch<T> sums, simd::Batch<T> left, simd::Batch<T> right) {
    return simd::fma(left, right, sums);
  }
};

/// Where the panels of a B of `steps` x `columns` lie. Positions count weights.
template <class Terms>
struct PanelLayout {
  static constexpr Index width = patch_width<typename Terms::Sum>;
  static constexpr Index most_layer_steps = 384;

  Index steps;
  Index columns;
  Index layer_steps = even_part(steps, most_layer_steps, 4);

  Index size() const { return steps * round_up(columns, width) * Terms::per_step; }
  Index steps_from(Index layer_start) const { return lesser(layer_steps, steps - layer_start); }
  Index panel_at(Index layer_start, Index column) const {
    return (layer_start * round_up(columns, width) + column * steps_from(layer_start)) * Terms::per_step;
  }
};

/// Packs `count` of the columns, from the panel that starts at `first`. `b` holds only those.
template <class T>
void pack_layers(T* panels, const PanelLayout<FloatTerms<T>>& layout, Matrix<T> b, Index first, Index count) {
  for (Index k = 0; k < layout.steps; k += layout.layer_steps)
    pack_panels(panels + layout.panel_at(k, first), b.from(k, 0), layout.steps_from(k), count);
}

/// Prefetches along several streams at one pace. In a *round*, each stream goes with one step.
struct StreamFetcher {
  static constexpr int streams = 4;

  Index address;  ///< of what the first stream fetches next
  Index gap;      ///< from one stream to the next
  Index pace;     ///< bytes in a round

  WEFT_INLINE void fetch(int stream, Index ahead) const {
    prefetch<Cache::second, char>(nullptr, address + stream * gap + ahead);
  }

  /// Streams that take turns along one run of memory, at so many bytes a step.
  static StreamFetcher as_one(Index address, Index bytes) { return {address, bytes, streams * bytes}; }
};

/// Whether the steps of a round can be spelled out. With every register taken, GCC would then spill.
constexpr bool has_spare_registers(Index rows) { return patch_registers > 2 || rows < 6; }

/// Some rows of `c = a b + addend`, for one panel. The tables are as in a Band.
template <class Terms, class T = typename Terms::Sum>
struct PanelBand {
  const T* a;
  const Index* a_rows;
  const Index* a_columns;
  Index steps;
  const typename Terms::Weight* panel;
  Matrix<T> c;
  Matrix<T> addend;
  StreamFetcher fetcher;
};

template <class Terms>
inline constexpr Index step_bytes =
    PanelLayout<Terms>::width * Terms::per_step * Index{sizeof(typename Terms::Weight)};

/// Computes `strips` patches, from row `first` on. With several `Sets` of sums, the steps take turns among
/// them, which hides the latency for a single row.
template <class Terms, int Rows, int Sets = 1>
void multiply_by_panel(PanelBand<Terms>& band, Index first, Index strips) {
  using T = typename Terms::Sum;
  using Batch = simd::Batch<T>;
  constexpr int count = Rows * patch_registers;
  constexpr int streams = StreamFetcher::streams;
  constexpr Index register_weights = width_of<T> * Terms::per_step;
  for (; strips > 0; --strips, first += Rows) {
    const T* a[Rows];
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) a[i] = band.a + band.a_rows[first + i];
    Batch sums[Sets * count];
#pragma GCC unroll 32
    for (Batch& sum : sums) sum = Batch(T{0});

    const auto* b = band.panel;
    const auto take_step = [&](int set, Index offset) WEFT_INLINE_LAMBDA {
      Batch row[patch_registers];
#pragma GCC unroll 8
      for (int j = 0; j < patch_registers; ++j, b += register_weights) row[j] = simd::opaque(Terms::load(b));
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
        const Batch factor(a[i][offset]);
#pragma GCC unroll 8
        for (int j = 0; j < patch_registers; ++j) {
          const int at = set * count + i * patch_registers + j;
          sums[at] = Terms::add(sums[at], factor, row[j]);
        }
      }
    };
    const Index* offset = band.a_columns;
    const Index* const end = offset + band.steps;
    StreamFetcher fetcher = band.fetcher;
    if constexpr (has_spare_registers(Rows)) {
#pragma GCC unroll 1
      for (; end - offset >= streams; offset += streams, fetcher.address += fetcher.pace) {
#pragma GCC unroll 4
        for (int stream = 0; stream < streams; ++stream) {
#pragma GCC unroll 4
          for (Index line = 0; line < step_bytes<Terms>; line += cache_line) fetcher.fetch(stream, line);
          take_step(stream % Sets, offset[stream]);
        }
      }
#pragma GCC unroll 1
      for (; offset != end; ++offset) take_step(0, *offset);
    } else {
#pragma GCC unroll 2
      for (; offset != end; ++offset, fetcher.address += fetcher.gap) {
        fetcher.fetch(0, 0);
        take_step(0, *offset);
      }
    }
    band.fetcher.address = fetcher.address;
#pragma GCC unroll 32
    for (int i = count; i < Sets * count; ++i) sums[i % count] = simd::add(sums[i % count], sums[i]);

    if (band.addend.data != nullptr) {
      const T* addend = band.addend.data + first * band.addend.row_step;
#pragma GCC unroll 32
      for (int i = 0; i < count; ++i) {
        const Index at = i / patch_registers * band.addend.row_step + i % patch_registers * width_of<T>;
        sums[i] = simd::add(sums[i], Batch::load_unaligned(addend + at));
      }
    }
    const Index c_step = band.c.row_step;
    T* c = band.c.data + first * c_step;
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i, c += c_step) {
#pragma GCC unroll 8
      for (int j = 0; j < patch_registers; ++j)
        sums[i * patch_registers + j].store_unaligned(c + j * width_of<T>);
      prefetch(c, patch_width<T>);
    }
  }
}

/// A Product in which `depth` counts steps, A has one element for each, and B is `panels`.
template <class Terms>
class PanelProduct {
 public:
  using T = typename Terms::Sum;

  /// The depth is not 0.
  PanelProduct(const Product<T>& product, const typename Terms::Weight* panels)
      : product_(product), panels_(panels), layout_{product.depth, product.columns} {}

  /// As `gemm`.
  void run(const Epilogue& done, Index first) const {
    const Index rows = product_.rows, columns = product_.columns, panels = ceil_div(columns, width);
    const Index work = greater(rows, 4) * columns * product_.depth / products_per_operation;
    const int threads = useful_threads(work, greater(rows / patch_height, panels));
    // Threads that share the rows each read all of B, which takes longer than a few rows do.
    if (threads > 1 && rows < least_rows_per_thread * threads && panels >= threads) {
      parallel_ranges(threads, panels, [&](Index begin, Index end) {
        run_part({0, rows}, {begin * width, lesser(end * width, columns)}, {}, 0);
      });
      if (done.function == nullptr) return;
      return parallel_for(rows, columns * epilogue_cost, [&](Index begin, Index end) {
        done(first + begin * columns, first + end * columns);
      });
    }
    parallel_ranges(threads, rows,
                    [&](Index begin, Index end) { run_part({begin, end}, {0, columns}, done, first); });
  }

 private:
  static constexpr Index width = patch_width<T>;
  static constexpr Index streams = StreamFetcher::streams;
  static constexpr Index most_rows = 72;
  static constexpr Index least_rows_per_thread = 32;
  static constexpr Index epilogue_cost = 16;

  struct Part {
    Index begin, end;
  };

  void run_part(Part rows, Part columns, const Epilogue& done, Index first) const {
    const bool plain = product_.a_rows == nullptr;
    Index a_rows[most_rows];
    Index a_columns[PanelLayout<Terms>::most_layer_steps];
    const Index height = even_part(rows.end - rows.begin, most_rows, patch_height);
    for (Index i = 0; plain && i < height; ++i) a_rows[i] = i * product_.a.row_step;
    for (Index k = 0; plain && k < layout_.layer_steps; ++k) a_columns[k] = k * product_.a.column_step;
    for (Index row = rows.begin; row < rows.end; row += height) {
      const Index count = lesser(height, rows.end - row);
      for (Index k = 0; k < product_.depth; k += layout_.layer_steps) {
        PanelBand<Terms> band{};
        band.a = product_.a.from(row, k).data;
        band.a_rows = plain ? a_rows : product_.a_rows + row;
        band.a_columns = plain ? a_columns : product_.a_columns + k;
        band.steps = layout_.steps_from(k);
        for (Index column = columns.begin; column < columns.end; column += width) {
          band.panel = panels_ + layout_.panel_at(k, column);
          band.c = product_.c.from(row, column);
          band.addend = k == 0 ? product_.addend.from(row, column) : band.c;
          const Index left = columns.end - column;
          left >= width ? run_panel(band, count) : run_last_panel(band, count, left);
        }
      }
      done(first + row * product_.columns, first + (row + count) * product_.columns);
    }
  }

  /// In strips of nearly equal height.
  void run_panel(PanelBand<Terms>& band, Index rows) const {
    static constexpr auto kernels = []<int... I>(std::integer_sequence<int, I...>) {
      return std::array{&multiply_by_panel<Terms, I + 1>...};
    }(std::make_integer_sequence<int, patch_height>{});
    const Index start = address_of(reinterpret_cast<const std::byte*>(band.panel));
    // The last quarter of the next panel, the third of the one after that, and so on.
    const Index bytes = band.steps * step_bytes<Terms>, gap = bytes - bytes / streams;
    const Index strips = ceil_div(rows, patch_height), pace = ceil_div(step_bytes<Terms>, strips);
    band.fetcher = has_spare_registers(ceil_div(rows, strips)) ? StreamFetcher{start + bytes + gap, gap, pace}
                                                               : StreamFetcher::as_one(start + bytes, pace);
    // Not for one row or window of many, whose bits would then depend on how threads share them.
    if (product_.rows == 1 && product_.a_rows == nullptr) {
      // Small weights are likely to be in a cache, from which one stream just ahead is the fastest.
      constexpr Index cached_weights = Index{1} << 18, distance = 4096;
      if (layout_.size() <= cached_weights) band.fetcher = StreamFetcher::as_one(start + distance, pace);
      return multiply_by_panel<Terms, 1, 8 / patch_registers>(band, 0, 1);
    }
    const Index lower = rows / strips, taller = rows % strips;
    if (taller > 0) kernels[static_cast<std::size_t>(lower)](band, 0, taller);
    kernels[static_cast<std::size_t>(lower - 1)](band, taller * (lower + 1), strips - taller);
  }

  /// Its sums go through a buffer.
  WEFT_NOINLINE void run_last_panel(PanelBand<Terms> band, Index rows, Index columns) const {
    alignas(cache_line) T spare[most_rows * width];
    const Matrix<T> sums{spare, width};
    const Matrix<T> c = std::exchange(band.c, sums), addend = std::exchange(band.addend, {});
    run_panel(band, rows);
    add_matrices(c, sums, addend, rows, columns);
  }

  const Product<T>& product_;
  const typename Terms::Weight* panels_;
  PanelLayout<Terms> layout_;
};

/// As `gemm`, where `product.b.data` is what `pack_layers` wrote.
template <class T>
void gemm_by_panels(const Product<T>& product, const Epilogue& done, Index first) {
  PanelProduct<FloatTerms<T>>(product, product.b.data).run(done, first);
}

/// Whether the zeros that fill the last panel cost little.
template <class T>
constexpr bool fills_panels(Index columns) {
  return 7 * round_up(columns, patch_width<T>) <= 8 * round_up(columns, width_of<T>);
}

}  // namespace weft::detail::inline WEFT_ISA
