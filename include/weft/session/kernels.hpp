#pragma once

#include <cstdint>
#include <tuple>

#include <weft/graph/selection.hpp>
#include <weft/ops/ops.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

template <template <class...> class List>
using WithEveryType = List<float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                           std::uint16_t, std::uint32_t, std::uint64_t, bool>;

/// The ops that a Session may add to those of its Graph.
template <class... Types>
using AddedOps = std::tuple<Cast<Types>..., BinaryCrossEntropyWithLogits>;

/// A program that selects its ops has each node carry its kernels.
using OpsInTable =
    std::conditional_t<compiles_selected_ops, WithEveryType<AddedOps>, WithEveryType<TabledOps>>;

template <class Op, class Ops>
inline constexpr bool is_among = false;
template <class Op, class... Ops>
inline constexpr bool is_among<Op, std::tuple<Ops...>> = (std::is_same_v<Op, Ops> || ...);

/// The type in which a Session computes with a narrow integer type. The results are the same, from far fewer
/// kernels.
constexpr DType widened_type(DType dtype) {
  if (dtype == DType::uint32) return DType::int64;
  return is_integer(dtype) && size_of(dtype) < 4 ? DType::int32 : dtype;
}

/// Whether the op has a kernel for `dtype`. A narrow type is only cast to and from the one that it widens to.
template <class Op>
consteval bool runs_at(DType dtype) {
  const DType result = Op::result_type(dtype);
  if (Op::name == "Cast") {
    const bool both_wide = widened_type(dtype) == dtype && widened_type(result) == result;
    return dtype != result && (both_wide || widened_type(dtype) == result || widened_type(result) == dtype);
  }
  if (Op::widens && widened_type(dtype) != dtype) return false;
  const bool as_itself =
      Op::types == Types::all ||
      (Op::types == Types::bools ? dtype == DType::boolean
                                 : is_floating(dtype) || (Op::types == Types::numbers && is_integer(dtype)));
  return (as_itself && Op::operand_type(dtype) == dtype) ||
         (Op::types == Types::bools && Op::operand_type(DType::boolean) == dtype);
}

/// One op's kernels, by dtype.
using KernelRow = std::array<const Kernel*, dtype_facts.size()>;

/// Which floating types to compile.
struct Floats {
  bool float32 = true;
  bool float64 = true;

  constexpr bool allow(DType dtype) const {
    return dtype == DType::float32 ? float32 : dtype != DType::float64 || float64;
  }
};

template <class Op, class T, Floats Wanted>
consteval const Kernel* kernel_or_null() {
  if constexpr (runs_at<Op>(dtype_of<T>) && Wanted.allow(dtype_of<T>) &&
                Wanted.allow(Op::result_type(dtype_of<T>))) {
    return &tiled_kernel_of<Op, T>;
  } else {
    return nullptr;
  }
}

template <class... T>
struct KernelRows {
  template <class Op, Floats Wanted>
  static constexpr KernelRow of{kernel_or_null<Op, T, Wanted>()...};
};

template <class Op, Floats Wanted = Floats{}>
inline constexpr const KernelRow& kernel_row = WithEveryType<KernelRows>::of<Op, Wanted>;

template <Floats Wanted>
const KernelRow* find_kernel_row(Hash op) {
  struct Entry {
    Hash op;
    const KernelRow* row;
  };
  static constexpr auto table = []<class... Op>(std::tuple<Op...>*) {
    return std::array{Entry{op_info<Op>.id, &kernel_row<Op, Wanted>}...};
  }(static_cast<std::conditional_t<Wanted.float32 || Wanted.float64, OpsInTable, void>*>(nullptr));
  const auto found = std::ranges::find(table, op, &Entry::op);
  return found == table.end() ? nullptr : found->row;
}

/// The KernelRow that a Graph's node carries: none for a view, which has no code, or for an op of the table.
/// It is untyped because a Graph belongs to no instruction set.
template <class Op>
const void* carried_kernels() {
  if constexpr (requires { typename Op::RunsAs; }) {
    return carried_kernels<typename Op::RunsAs>();
  } else if constexpr (Op::kind == Kind::view || is_among<Op, OpsInTable>) {
    return nullptr;
  } else {
    return &kernel_row<Op>;
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The compiled ops that a Session may use.
class Kernels {
 public:
  /// Every op, on bools, integers and these floating types, or both if none is named. One compiles faster.
  template <std::floating_point... Types>
  static Kernels of();

  friend const detail::KernelRow* find_kernels(Kernels table, detail::Hash op) { return table.find_(op); }

 private:
  using Find = const detail::KernelRow* (*)(detail::Hash op);

  explicit Kernels(Find find) : find_(find) {}

  Find find_;
};

// Not inline, so that `extern template` lets one file of a program compile them for all.
template <std::floating_point... Types>
Kernels Kernels::of() {
  constexpr bool both = sizeof...(Types) == 0;
  return Kernels(detail::find_kernel_row<detail::Floats{(both || ... || (sizeof(Types) == 4)),
                                                        (both || ... || (sizeof(Types) == 8))}>);
}

}  // namespace WEFT_ISA
}  // namespace weft
