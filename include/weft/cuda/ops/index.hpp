#pragma once

#include <concepts>

#include <weft/cuda/ops/sort.hpp>

// Ops that pick elements by index, or put them back. Putting back sorts the indices, so that the updates to
// one place form a *segment*. Those are taken in order, and so every run gives the same bits.
namespace weft::detail::gpu {

inline constexpr std::string_view device_indexing = R"cuda(
// An index that is out of range is noted, and read as 0.
inline int64 checked(int64 index, int64 extent, uint64* fault) {
  if (uint64(index) < uint64(extent)) return index;
  atomicMax(fault, uint64(index));
  return 0;
}

// For integers, whose sum does not depend on the order.
template <class T> void add_atomically(T* line, int64 stride, int64 place, T update) {
  atomicAdd(reinterpret_cast<Bits<T>*>(line + place * stride), Bits<T>(update));
}
)cuda";

inline constexpr std::string_view device_segments = R"cuda(
// One line's sorted indices, and its updates.
template <class Key, class T> struct Updates {
  const Key* places;
  const int32* order;
  int64 count;
  const T* first;
  int64 stride;

  T operator[](int64 at) const { return first[order[at] * stride]; }
};

template <class Key, class T> void write_segment(T* line, int64 stride, Updates<Key, T> updates, int64 at) {
  if (at + 1 == updates.count || updates.places[at + 1] != updates.places[at]) line[updates.places[at] * stride] = updates[at];
}

template <class Key, class T> void add_segment(T* line, int64 stride, Updates<Key, T> updates, int64 at) {
  const Key place = updates.places[at];
  if (at > 0 && updates.places[at - 1] == place) return;
  Total<T> sum = line[place * stride];
  for (; at < updates.count && updates.places[at] == place; ++at) sum += updates[at];
  line[place * stride] = T(sum);
}

// One thread's share of a long segment.
template <class Key, class T> T sum_share(Updates<Key, T> updates, int64 place, int64 share, int64 shares) {
  const int64 end = count_before(updates.places, 1, updates.count, Key(place), true);
  Total<T> sum = 0;
  for (int64 at = count_before(updates.places, 1, end, Key(place), false) + share; at < end; at += shares) sum += updates[at];
  return T(sum);
}
)cuda";

/// What an op that picks with `Op`'s indices, or puts back, knows of them.
template <class Op>
class Picks {
 public:
  int axis;

  Picks(const typename Op::Attributes& attributes, const OpCall& call, const Shape& whole)
      : axis(axis_of(attributes, whole)), call_(call), extent_(whole[axis]) {
    const std::string_view name = picks_labels ? PickLabel::function
                                  : call.op.meaning == Meaning::overwrites || call.op.name == ScatterAdd::name
                                      ? call.op.name
                                      : Op::name;
    if (extent_ == 0) fail<ValueError>(name, ": an index is out of range [0, 0)");
    call.tasks.use(device_indexing);
    fault_ = call.fault_note(name, picks_labels ? "label" : "index", extent_);
  }

  /// The note is not marked as written: that is atomic, and so need not keep nests apart.
  int checked(Nest& nest, const Place& indices) const {
    return nest.call(DType::int64, "checked",
                     {nest.load(indices), nest.number(extent_), nest.address(fault_)});
  }

  void pick() const {
    const Place whole = call_.tasks.in_memory(call_.in[0]);
    Place lines = whole.without_axis(axis);
    Place indices = call_.in[1];
    if constexpr (picks_labels) {
      if (indices.rank() > lines.rank()) indices = indices.without_axis(axis);
    } else {
      for (int added = 0; added < (shares_indices ? call_.in[1].rank() : 1); ++added)
        lines = lines.with_new_axis(axis);
      for (int after = axis + 1; shares_indices && after < whole.rank(); ++after)
        indices = indices.with_new_axis(indices.rank());
    }
    // An index that many elements share is checked once.
    const bool checks_ahead = 16 * indices.size() <= call_.result.size();
    if (checks_ahead) {
      Nest check(indices.shape);
      const int index = checked(check, indices);
      check.store(indices = call_.tasks.temporary(DType::int64, indices.shape), index);
      call_.tasks.add(std::move(check));
    }
    Nest nest(call_.result.shape);
    const int index = checks_ahead ? nest.load(indices) : checked(nest, indices);
    nest.store(call_.result, nest.line(whole.dtype, "$0[$1 * $2]",
                                       {nest.address(lines), index, nest.number(whole.strides[axis])}, 8));
    call_.tasks.add(std::move(nest));
  }

  /// Changes the result where the indices point.
  void put(bool adds) const {
    TaskList& tasks = call_.tasks;
    const Place total = call_.result.with_shape(around_axis(call_.result.shape, axis));
    const Shape shape{total.shape[0], call_.in[0].size() / (total.shape[0] * total.shape[2]), total.shape[2]};
    const Index count = shape[1];
    const Place updates = tasks.reshaped(call_.in[0], shape);
    const Place indices = tasks.reshaped(call_.in[1], shares_indices ? Shape{1, count, 1} : shape);
    if (adds && is_integer(total.dtype) && total.element_size() >= 4) {
      Nest nest(shape);
      nest.perform("add_atomically", {nest.address(total.slice(1, 0, 1), true), nest.number(total.strides[1]),
                                      checked(nest, indices), nest.load(updates)});
      return tasks.add(std::move(nest));
    }
    const DType key_type = extent_ >> 32 != 0 ? DType::uint64 : DType::uint32;
    const Sorted sorted = sort_keys(tasks, indices.shape, 1, key_type, [&](Nest& nest) {
      return nest.line(key_type, "$0", {checked(nest, indices)});
    });
    tasks.use(device_segments);
    const Place stored = tasks.in_memory(updates);

    // Where places have many updates each, several threads share a segment.
    const Index shares = adds && count > 16 * extent_
                             ? lesser(count / (8 * extent_), greater((Index{1} << 18) / total.size(), 1))
                             : 0;
    Nest nest(shares > 0 ? total.with_new_axis(3, shares).shape : shape, only_axis(3));
    const auto line = [&](const Place& place, bool writes = false) {
      return nest.address(shares > 0 ? place.slice(1, 0, 1).with_new_axis(3) : place.slice(1, 0, 1), writes);
    };
    const int segments =
        nest.aggregate(text("Updates<", type_name(key_type), ", ", type_name(total.dtype), '>'),
                       {line(sorted.keys), line(sorted.order), nest.number(count), line(stored),
                        nest.number(stored.strides[1])});
    if (shares > 0) {
      const int share =
          nest.call(total.dtype, "sum_share",
                    {segments, nest.coordinate(1), nest.coordinate(3), nest.number(shares)}, Nest::heavy);
      const int sum = nest.reduce(share, Combination::sum(total.dtype));
      nest.store_by_row(total, nest.call(total.dtype, "add", {nest.load(total.with_new_axis(3)), sum}));
    } else {
      nest.perform(adds ? "add_segment" : "write_segment",
                   {line(total, true), nest.number(total.strides[1]), segments, nest.coordinate(1)});
    }
    tasks.add(std::move(nest));
  }

 private:
  static constexpr bool picks_labels = std::is_same_v<Op, PickLabel>;
  static constexpr bool shares_indices = std::is_same_v<Op, Gather>;

  static int axis_of(const Axes& along, const Shape& whole) { return along.only(Op::name, whole.size()); }
  static int axis_of(NoAttributes /*none*/, const Shape& whole) { return whole.size() - 1; }

  const OpCall& call_;
  Index extent_;
  Place fault_;
};

template <class Op>
  requires std::derived_from<Op, Picking<Op, typename Op::Attributes>>
struct ArrayTasks<Op> {
  static void add(const typename Op::Attributes& attributes, const OpCall& call) {
    Picks<Op>(attributes, call, call.in[0].shape).pick();
  }
};

template <class Op>
struct ArrayTasks<Overwrite<Op>> {
  static void add(const Axes& along, const OpCall& call) {
    if (call.result != call.in[2]) call.tasks.copy(call.result, call.in[2]);
    if (call.in[0].size() > 0) Picks<Op>(along, call, call.result.shape).put(false);
  }
};

template <class Op>
struct ArrayTasks<AddBack<Op>> {
  static void add(const typename Op::Attributes& attributes, const OpCall& call) {
    if (call.in[0].size() == 0) return call.adds ? void() : call.tasks.clear(call.result);
    const Picks<Op> picks(attributes, call, call.result.shape);
    if constexpr (std::is_same_v<Op, PickLabel>) {
      add_at_labels(picks, call);
    } else {
      if (!call.adds) call.tasks.clear(call.result);
      picks.put(true);
    }
  }

 private:
  /// A row has one update, so each element can see whether that is its own, and the op fuses.
  static void add_at_labels(const Picks<Op>& picks, const OpCall& call) {
    const Place& total = call.result;
    const Place& labels = call.in[1];
    Nest nest(total.shape);
    const int label =
        picks.checked(nest, labels.rank() == total.rank() ? labels : labels.with_new_axis(picks.axis));
    const int term =
        nest.line(total.dtype, "$0 == $1 ? $2 : 0",
                  {label, nest.coordinate(picks.axis), nest.load(call.in[0].with_new_axis(picks.axis))});
    nest.store(total, call.adds ? nest.call(total.dtype, "add", {nest.load(total), term}) : term);
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<ScatterAdd> : ArrayTasks<AddBack<Gather>> {};

}  // namespace weft::detail::gpu
