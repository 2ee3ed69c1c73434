#pragma once

#include <type_traits>
#include <utility>

#include <weft/core/strided.hpp>
#include <weft/cpu/epilogue.hpp>
#include <weft/cpu/interpreter/chain.hpp>
#include <weft/cpu/interpreter/tile_function.hpp>
#include <weft/cpu/linalg/kernels.hpp>
#include <weft/cpu/loops/cursor.hpp>
#include <weft/cpu/ops/boxes.hpp>
#include <weft/cpu/ops/cumprod.hpp>
#include <weft/cpu/ops/cumsum.hpp>
#include <weft/cpu/ops/diagonals.hpp>
#include <weft/cpu/ops/index.hpp>
#include <weft/cpu/ops/pooling.hpp>
#include <weft/cpu/ops/positions.hpp>
#include <weft/cpu/ops/products.hpp>
#include <weft/cpu/ops/random.hpp>
#include <weft/cpu/ops/reduce.hpp>
#include <weft/cpu/ops/round_narrow.hpp>
#include <weft/cpu/ops/scatter_add.hpp>
#include <weft/cpu/ops/search.hpp>
#include <weft/cpu/ops/shape.hpp>
#include <weft/cpu/ops/sort.hpp>
#include <weft/cpu/ops/sum_of_boxes.hpp>
#include <weft/expr/op.hpp>
#include <weft/expr/signature.hpp>
#include <weft/plan/arguments.hpp>

// The CPU's code for one op at one element type, made from the op's struct. A plan names only traced nodes,
// so the CPU keeps a table of kernels beside it. Elementwise ops compute on *packs*: a register's count of
// floats, of any element type, in one register or two.
namespace weft::detail::inline WEFT_ISA {

inline constexpr Target cpu_target{simd::lanes, simd::has_fma};

using ArrayFunction = void (*)(const OpInfo& op, const Index* attributes, Operands operands,
                               const Strided& result, const Epilogue& done);

struct BoundCall;
struct NestedCode;
struct WeightPacking;

/// An op at one element type.
struct Kernel {
  const OpInfo* op = nullptr;
  DType result = DType::float32;
  PackFunction compute = nullptr;       // of a reduction: combines two packs
  TileFunction compute_tile = nullptr;  // in place of `compute`, in a TiledStage
  const OpLinks* links = nullptr;       // in place of both, for most ops on floats
  const Reducer* reducer = nullptr;
  Literal identity{};
  ArrayFunction run = nullptr;
  ArrayFunction add_to = nullptr;  // as `run`, but adds to what the result holds
  Index (*grain)(const Index* attributes, const Shape& result) = nullptr;  // if it takes an epilogue
  ArrayFunction add_boxes = nullptr;                     // of a view's gradient: sums several of them
  void (*compute_row)(const BoundCall& call) = nullptr;  // for a Session's small stages
  const NestedCode* nested = nullptr;                    // of a loop, or of an array op that may be mapped
  const WeightPacking* packing = nullptr;                // of a product, in a Session
};

struct Overlay;

/// A plan with the CPU's code for it.
struct PlanCode {
  const Plan& plan;
  const StageCode* stages;       ///< By step.
  const Kernel* const* kernels;  ///< By traced node.
  /// If the plan may have component stages: those for these arguments, or null.
  const Overlay* (*overlay)(const Arguments& arguments, const PlanCode& code, Arena& arena) = nullptr;
  bool uses_twins = false;                                                          ///< `overlay` does.
  Items<ViewSum> (*view_sums)(const Arguments& arguments, Arena& arena) = nullptr;  ///< If it may have any.
};

/// A run gets a table of addresses: these three, then each input's, then each output's.
inline constexpr int temporaries_base = 0;
inline constexpr int zeros_base = 1;
inline constexpr int counting_base = 2;
inline constexpr int first_array_base = 3;

template <class Op, class T, class... Packs>
WEFT_INLINE auto compute_pack(const Packs&... packs) {
  using Result = TypeOf<Op::result_type(dtype_of<T>)>;
  if constexpr (requires { Op::on_packs; }) {
    return Op::compute(packs...);
  } else if constexpr (!requires { Op::compute(packs.part[0]...); }) {
    static_assert(
        sizeof(Op) == 0,
        "weft: an elementwise op needs a static compute(), with as many operands as its `arity` says");
    return simd::Pack<Result>{};
  } else if constexpr (!std::is_same_v<Result, bool>) {
    simd::Pack<T> result;
    result.part[0] = simd::wrap<T>(Op::compute(packs.part[0]...));
    if constexpr (simd::Pack<T>::parts == 2) result.part[1] = Op::compute(packs.part[1]...);
    return result;
  } else if constexpr (simd::Pack<T>::parts == 2) {
    return simd::join_masks(Op::compute(packs.part[0]...), Op::compute(packs.part[1]...));
  } else {
    return simd::join_masks(Op::compute(packs.part[0]...));
  }
}

template <class Op, class T>
WEFT_INLINE void compute_erased(void* result, const void* a, const void* b, const void* c, const void* d) {
  static_assert(read_count<Op>() <= max_fused_operands,
                "weft: an elementwise op takes at most four operands; compose more with weft::fuse");
  const auto operand = [&]<int I>(std::integral_constant<int, I>) WEFT_INLINE_LAMBDA -> const auto& {
    using Pack = simd::Pack<TypeOf<type_for(Op::role(I), dtype_of<T>)>>;
    return *static_cast<const Pack*>(I == 0 ? a : I == 1 ? b : I == 2 ? c : d);
  };
  [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
    *static_cast<simd::Pack<TypeOf<Op::result_type(dtype_of<T>)>>*>(result) =
        compute_pack<Op, T>(operand(std::integral_constant<int, I>{})...);
  }(std::make_integer_sequence<int, read_count<Op>()>{});
}

template <class Rule, class T>
WEFT_INLINE void combine_erased(void* result, const void* a, const void* b, const void* /*c*/,
                                const void* /*d*/) {
  using Pack = simd::Pack<T>;
  *static_cast<Pack*>(result) =
      ReducerOf<Rule, T>::combine_packs(*static_cast<const Pack*>(a), *static_cast<const Pack*>(b));
}

template <class Op, class T>
void run_erased(const OpInfo& /*op*/, const Index* attributes, Operands operands, const Strided& result,
                [[maybe_unused]] const Epilogue& done) {
  using Code = ArrayKernel<Op>;
  if constexpr (requires { Code::move; }) {
    Code::move(decode<typename Op::Attributes>(attributes), operands, result);
  } else if constexpr (requires { Code::grain; }) {
    Code::template run<T>(decode<typename Op::Attributes>(attributes), operands, result, done);
  } else {
    Code::template run<T>(decode<typename Op::Attributes>(attributes), operands, result);
  }
}

template <class Op, class T>
void add_erased(const OpInfo& /*op*/, const Index* attributes, Operands operands, const Strided& total,
                const Epilogue& /*done*/) {
  ArrayKernel<Op>::template add_to<T>(decode<typename Op::Attributes>(attributes), operands, total);
}

template <class Op, class T>
consteval Kernel make_kernel() {
  Kernel kernel{&op_info<Op>, Op::result_type(dtype_of<T>)};
  if constexpr (Op::kind == Kind::elementwise) {
    kernel.compute = compute_erased<Op, T>;
  } else if constexpr (Op::kind == Kind::reduction) {
    kernel.compute = combine_erased<typename Op::Rule, T>;
    kernel.reducer = &ReducerOf<typename Op::Rule, T>::table;
    kernel.identity = Literal::of(Op::Rule::template identity<T>());
  } else if constexpr (Op::kind == Kind::array && Places<Op>) {
    kernel.run = spread_over_view<T>;
    kernel.add_to = add_over_view<T>;
    kernel.add_boxes = SumOfBoxes<T>::run;
  } else if constexpr (Op::kind == Kind::array) {
    kernel.run = run_erased<Op, std::conditional_t<requires { ArrayKernel<Op>::move; }, void, T>>;
    if constexpr (Op::accumulates) kernel.add_to = add_erased<Op, T>;
    if constexpr (requires { ArrayKernel<Op>::grain; }) {
      kernel.grain = [](const Index* words, const Shape& result) {
        return ArrayKernel<Op>::grain(decode<typename Op::Attributes>(words), result);
      };
    }
  }
  return kernel;
}

template <class Op, class T>
inline constexpr Kernel kernel_of = make_kernel<Op, T>();

template <class Op, class T, class Result, class... Operand>
constexpr void add_tiled_code(Kernel& kernel) {
  constexpr bool is_floating = std::is_floating_point_v<T>;
  constexpr bool fits_block = ((std::is_same_v<Operand, T> || std::is_same_v<Operand, bool>) && ... &&
                               (std::is_same_v<Result, T> || std::is_same_v<Result, bool>)) &&
                              (std::is_same_v<Operand, T> || ...);
  constexpr int unroll = !is_floating ? 1 : Op::cost <= 4 ? 4 : Op::cost <= 16 ? 2 : 1;
  if constexpr (is_floating && fits_block && Op::cost <= 12 && sizeof...(Operand) <= OpLinks::most_operands) {
    constexpr bool commutes = Op::algebra == Algebra::add || Op::algebra == Algebra::multiply;
    constexpr Uniform uniform = Op::cost > 1                    ? Uniform::none
                                : Op::algebra != Algebra::other ? Uniform::any
                                : sizeof(T) == 4                ? Uniform::trailing
                                                                : Uniform::none;
    kernel.links = &op_links<T, compute_erased<Op, T>, uniform, commutes, Result, Operand...>;
  } else if constexpr (is_floating && fits_block && sizeof...(Operand) == 1 && std::is_same_v<Result, T>) {
    kernel.links = &long_op_links<T, compute_erased<Op, T>, unroll>;
  } else {
    kernel.compute_tile = compute_tile<compute_erased<Op, T>, unroll, Result, Operand...>;
  }
}

/// The same as `kernel_of`, for a stage that is planned at run time.
template <class Op, class T>
inline constexpr Kernel tiled_kernel_of = [] {
  Kernel kernel = make_kernel<Op, T>();
  kernel.compute = nullptr;
  if constexpr (Op::kind == Kind::elementwise) {
    [&]<int... I>(std::integer_sequence<int, I...>) {
      add_tiled_code<Op, T, TypeOf<Op::result_type(dtype_of<T>)>,
                     TypeOf<type_for(Op::role(I), dtype_of<T>)>...>(kernel);
    }(std::make_integer_sequence<int, read_count<Op>()>{});
  }
  return kernel;
}();

/// For an AnnotatedTrace: the kernels of stages that are unrolled, or of those that are interpreted.
template <bool Tiled>
struct CpuBackEnd {
  using Code = const Kernel*;
  template <class Op, class T>
  static constexpr Code code_of = [] {
    if constexpr (Tiled) {
      return &tiled_kernel_of<Op, T>;
    } else {
      return &kernel_of<Op, T>;
    }
  }();
};

#ifdef WEFT_COMPILED
extern template struct ReducerOf<Adding, float>;
extern template struct ReducerOf<Adding, double>;
extern template struct ReducerOf<Averaging, float>;
extern template struct ReducerOf<Averaging, double>;
extern template struct ReducerOf<Selecting<true>, float>;
extern template struct ReducerOf<Selecting<true>, double>;
#endif

}  // namespace weft::detail::inline WEFT_ISA
