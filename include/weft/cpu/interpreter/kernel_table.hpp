#pragma once

#include <array>
#include <map>
#include <mutex>

#include <weft/cpu/calls/bound_call.hpp>
#include <weft/cpu/kernel.hpp>
#include <weft/cpu/packed/products.hpp>
#include <weft/ops/ops.hpp>

// Finds an op's kernel at run time, by its OpInfo and a dtype.
namespace weft::detail::inline WEFT_ISA {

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
  if (Op::types == Types::integers) return is_integer(dtype);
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

/// An elementwise op's `tiled_kernel_of`, with the code for small stages too.
template <class Op, class T>
inline constexpr Kernel kernel_with_rows = []<int... I>(std::integer_sequence<int, I...>) {
  Kernel kernel = tiled_kernel_of<Op, T>;
  kernel.compute_row = compute_row<compute_erased<Op, T>, TypeOf<Op::result_type(dtype_of<T>)>,
                                   TypeOf<type_for(Op::role(I), dtype_of<T>)>...>;
  return kernel;
}(std::make_integer_sequence<int, read_count<Op>()>{});

template <class Op, class T>
inline constexpr Kernel kernel_with_packing = [] {
  Kernel kernel = tiled_kernel_of<Op, T>;
  kernel.packing = packing_of<Op, T>();
  return kernel;
}();

template <class Op, class T, Floats Wanted>
consteval const Kernel* kernel_or_null() {
  if constexpr (runs_at<Op>(dtype_of<T>) && Wanted.allow(dtype_of<T>) &&
                Wanted.allow(Op::result_type(dtype_of<T>))) {
    if constexpr (Op::kind == Kind::elementwise) {
      return &kernel_with_rows<Op, T>;
    } else {
      return &kernel_with_packing<Op, T>;
    }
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

/// Whether an op has kernels of its own: a view computes nothing, and some ops run as another does.
template <class Op>
inline constexpr bool has_kernels = Op::kind != Kind::view && !requires { typename Op::RunsAs; };

using FindKernels = const KernelRow* (*)(Hash op);

/// The kernels of a list of ops, for those floating types.
template <class Ops, Floats Wanted>
const KernelRow* find_among(Hash op) {
  struct Entry {
    Hash op;
    const KernelRow* row;
  };
  static constexpr auto entry = []<class Op>(Op*) {
    if constexpr (has_kernels<Op>) {
      return Entry{id_of<Op>, &kernel_row<Op, Wanted>};
    } else {
      return Entry{};
    }
  };
  static constexpr auto table = []<class... Op>(OpSet<Op...>) {
    return std::array{entry(static_cast<Op*>(nullptr))...};
  }(Ops{});
  for (const Entry& each : table) {
    if (each.op == op) return each.row;
  }
  return nullptr;
}

/// The kernels of the ops that are in no table. It is never destroyed, so that it serves at exit too.
class EnrolledKernels {
 public:
  [[gnu::visibility("default")]] static EnrolledKernels& of_program() {
    static auto* const all = new EnrolledKernels;
    return *all;
  }

  bool add(const OpInfo& op, const KernelRow& row) {
    const std::lock_guard lock(mutex_);
    return (rows_[&op] = &row) != nullptr;
  }

  const KernelRow* find(const OpInfo& op) {
    const std::lock_guard lock(mutex_);
    const auto found = rows_.find(&op);
    return found == rows_.end() ? nullptr : found->second;
  }

 private:
  std::mutex mutex_;
  std::map<const OpInfo*, const KernelRow*> rows_;
};

}  // namespace weft::detail::inline WEFT_ISA
