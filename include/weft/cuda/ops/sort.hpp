#pragma once

#include <concepts>
#include <utility>

#include <weft/cuda/ops/op_code.hpp>
#include <weft/ops/ops.hpp>

// A stable merge sort of unsigned *keys*, with each one's first position beside it. An element finds its
// place in a merged run by a binary search of the other run. Runs up to a tile's length are merged in shared
// memory.
namespace weft::detail::gpu {

inline constexpr Index sort_tile = 1024;

inline constexpr std::string_view device_sort = R"cuda(
// All NaNs are equal and come last, and both zeros are equal.
template <class T> Bits<T> sort_key(T x) {
  constexpr Bits<T> top = Bits<T>(1) << (8 * sizeof(Bits<T>) - 1);
  if constexpr (is_float<T>) return is_nan(x) ? ~Bits<T>(0) : x < 0 ? ~to_bits(x) : to_bits(x) | top;
  else return is_signed<T> ? Bits<T>(x) ^ top : Bits<T>(x);
}

// How many of a sorted line's elements come before a key, or with `or_equal` do not come after it.
template <class T, class Key, class Count> Count count_before(const T* line, int64 stride, Count length, Key key, bool or_equal) {
  Count low = 0;
  while (length > 0) {
    const Count half = length / 2;
    const Key middle = sort_key(line[(low + half) * stride]);
    const bool is_before = middle < key || (or_equal && middle == key);
    low += is_before ? half + 1 : 0;
    length = is_before ? length - half - 1 : half;
  }
  return low;
}

template <class Key>
void merge_runs(Key* keys, int32* order, const Key* old_keys, const int32* old_order, uint32 at, uint32 length, uint32 run) {
  const uint32 own = at & ~(run - 1), other = own ^ run;
  const uint32 others = other < length ? minimum(run, length - other) : 0;
  const uint32 place = at - (own & run) + count_before(old_keys + minimum(other, length), 1, others, old_keys[at], other < own);
  keys[place] = old_keys[at];
  order[place] = old_order[at];
}

// A block takes as many whole lines as fit in a tile, or one tile of a longer line.
template <int Tile, class Key> void sort_tiles(Key* keys, int32* order, const Key* given, int64 total, int64 length) {
  __shared__ Key tile_keys[2][Tile];
  __shared__ int32 tile_order[2][Tile];
  const int64 tiles = (length + Tile - 1) / Tile, start = blockIdx.x % tiles * Tile;
  const int width = int(minimum(length - start, int64(Tile))), step = tiles > 1 ? width : Tile / width * width;
  const int64 first = tiles > 1 ? blockIdx.x / tiles * length + start : int64(blockIdx.x) * step;
  const int count = int(minimum(total - first, int64(step)));
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    tile_keys[0][i] = given[first + i];
    tile_order[0][i] = int32(start) + i % width;
  }
  int side = 0;
  for (int run = 1; run < width; run *= 2, side ^= 1) {
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      const int line = i / width * width;
      merge_runs(tile_keys[side ^ 1] + line, tile_order[side ^ 1] + line, tile_keys[side] + line, tile_order[side] + line, i - line, width, run);
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    keys[first + i] = tile_keys[side][i];
    order[first + i] = tile_order[side][i];
  }
}
)cuda";

/// Both have the shape of what was sorted, and a stride of 1 along its axis.
struct Sorted {
  Place keys;
  Place order;
};

/// Sorts the keys that `make_key(nest)` gives for the elements of a shape.
Sorted sort_keys(TaskList& tasks, const Shape& shape, int axis, DType key_type, auto make_key) {
  tasks.use(device_sort);
  const Index length = shape[axis];
  if (length >= Index{1} << 31)
    fail<DeviceError>("cuda: lines of ", length, " elements are too long to sort; the limit is 2^31");
  const Index total = element_count(shape);
  const int last = shape.size() - 1;
  const Shape by_lines = Place::positions(shape).with_axis_at(axis, last).shape;
  const auto unarranged = [&](const Place& lines) {
    return lines.with_shape(by_lines).with_axis_at(last, axis);
  };
  const Shape flat{total / length, length};
  const auto make_room = [&] {
    return Sorted{tasks.temporary(key_type, flat), tasks.temporary(DType::int32, flat)};
  };

  const Place given = tasks.temporary(key_type, flat);
  Nest nest(shape);
  nest.store(unarranged(given), make_key(nest));
  tasks.add(std::move(nest));
  if (length == 1)
    return {unarranged(given), unarranged(tasks.dense(Place::constant(DType::int32, 0).broadcast(flat)))};

  Sorted done = make_room();
  tasks.add(Task{.operands = {done.keys, done.order, given, Place::constant(total), Place::constant(length)},
                 .written = 2,
                 .routine = text("sort_tiles<", sort_tile, '>'),
                 .blocks = length > sort_tile ? flat[0] * ceil_div(length, sort_tile)
                                              : ceil_div(flat[0], sort_tile / length),
                 .threads = total <= 128 ? 32 : 256});
  for (Index run = sort_tile; run < length; run *= 2) {
    const Sorted old = std::exchange(done, make_room());
    Nest merge(flat);
    const auto line = [&](const Place& place, bool writes) {
      return merge.address(place.slice(1, 0, 1), writes);
    };
    merge.perform("merge_runs",
                  {line(done.keys, true), line(done.order, true), line(old.keys, false),
                   line(old.order, false), merge.coordinate(1), merge.number(length), merge.number(run)});
    tasks.add(std::move(merge));
  }
  return {unarranged(done.keys), unarranged(done.order)};
}

inline DType key_type_of(DType dtype) { return size_of(dtype) == 8 ? DType::uint64 : DType::uint32; }

/// The positions along an axis that put `x` in order.
inline Place order_of(TaskList& tasks, const Place& x, int axis, bool descending) {
  const DType key_type = key_type_of(x.dtype);
  return sort_keys(tasks, x.shape, axis, key_type,
                   [&](Nest& nest) {
                     return nest.line(key_type, descending ? "~sort_key($0)" : "sort_key($0)",
                                      {nest.load(x)});
                   })
      .order;
}

template <>
struct ArrayTasks<ArgSort> {
  static void add(const Ordering& how, const OpCall& call) {
    call.tasks.copy(call.result, order_of(call.tasks, call.in[0], how.only(call.op.name, call.result.rank()),
                                          how.descending));
  }
};

template <>
struct ArrayTasks<TopIndices> {
  static void add(const Selection& top, const OpCall& call) {
    const int axis = top.only(call.op.name, call.result.rank());
    if (top.number <= 16 && size_of(call.in[0].dtype) <= 4 && call.in[0].shape[axis] >> 32 == 0)
      return add_rounds(call, axis);
    call.tasks.copy(call.result, order_of(call.tasks, call.in[0], axis, true).slice(axis, 0, top.number));
  }

 private:
  /// A key and its position fit one word, and each round finds the least word after the last round's. The
  /// rounds become one kernel where rows allow.
  static void add_rounds(const OpCall& call, int axis) {
    call.tasks.use(device_sort);
    const Place& x = call.in[0];
    std::vector<Place> rounds;  // each holds what it found, plus 1
    Place least = Place::constant(DType::uint64, 0);
    for (Index rank = 0; rank < call.result.shape[axis]; ++rank) {
      Nest nest(x.shape, only_axis(axis));
      const int word = nest.line(DType::uint64, "uint64(~sort_key($0)) << 32 | uint64($1)",
                                 {nest.load(x), nest.coordinate(axis)});
      const int left = nest.line(DType::uint64, "$0 >= $1 ? $0 : ~0ULL", {word, nest.load(least)});
      const int found = nest.reduce(left, combination_of<Selecting<false>>(DType::uint64));
      nest.store(least = call.tasks.temporary(DType::uint64, x.slice(axis, 0, 1).shape),
                 nest.line(DType::uint64, "$0 + 1", {found}));
      rounds.push_back(least);
      call.tasks.add(std::move(nest));
    }
    for (Index rank = 0; const Place& after : rounds) {
      Nest nest(after.shape);
      nest.store(call.result.slice(axis, rank++, 1),
                 nest.line(DType::int64, "uint32($0 - 1)", {nest.load(after)}));
      call.tasks.add(std::move(nest));
    }
  }
};

template <>
struct ArrayTasks<Sort> {
  static void add(const Ordering& how, const OpCall& call) {
    const int axis = how.only(call.op.name, call.result.rank());
    const Place x = call.tasks.in_memory(call.in[0]);
    const Place order = order_of(call.tasks, x, axis, how.descending);
    Nest nest(x.shape);
    nest.store(call.result, nest.line(x.dtype, "$0[$1 * $2]",
                                      {nest.address(x.slice(axis, 0, 1)), nest.load(order),
                                       nest.number(x.strides[axis])}));
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<SearchSorted> {
  static void add(const SearchSorted::Attributes& options, const OpCall& call) {
    if (call.in[0].size() == 0) return call.tasks.clear(call.result);
    call.tasks.use(device_sort);
    const Place sorted = call.tasks.in_memory(call.in[0]);
    Nest nest(call.result.shape);
    nest.store(call.result, nest.line(DType::int64,
                                      text("count_before($0, $1, $2, sort_key($3), ",
                                           options.side == Side::right ? "true" : "false", ')'),
                                      {nest.address(sorted.without_axis(0)), nest.number(sorted.strides[0]),
                                       nest.number(sorted.shape[0]), nest.load(call.in[1])},
                                      Nest::heavy));
    call.tasks.add(std::move(nest));
  }
};

}  // namespace weft::detail::gpu
