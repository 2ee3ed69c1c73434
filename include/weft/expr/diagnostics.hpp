#pragma once

#include <cstdint>

#include <weft/core/standard.hpp>

namespace weft::detail {

/// What can be wrong with a formula before any array is seen.
enum class Mistake : std::uint8_t {
  none,
  mixed_types,
  fraction_with_integers,
  needs_floats,
  needs_numbers,
  needs_bools,
  needs_integers,
  condition_not_bool,
  index_not_integer,
  axis_out_of_range,
  one_name_two_types,
  no_gradient_rule,
  extents_differ,
};

/// For the condition of a static_assert. Clang spends three more lines on one that is a comparison.
template <auto A, auto B>
inline constexpr bool differ = A != B;

/// Turns a mistake into one compile error.
template <Mistake M>
constexpr auto report() {
  using enum Mistake;
  static_assert(differ<M, mixed_types>,
                "weft: the operands have different element types; convert one with weft::cast<T>");
  static_assert(
      differ<M, fraction_with_integers>,
      "weft: a floating-point scalar cannot join an integer array; convert the array with weft::cast<float>");
  static_assert(differ<M, needs_floats>,
                "weft: this op needs float or double operands; convert them with weft::cast<float>");
  static_assert(differ<M, needs_numbers>,
                "weft: this op does not take bool operands; convert them with weft::cast<T>");
  static_assert(differ<M, needs_bools>,
                "weft: logic needs bool operands; compare first, or convert with weft::cast<bool>");
  static_assert(differ<M, needs_integers>,
                "weft: this op needs integer operands; convert them with weft::cast<int>");
  static_assert(differ<M, condition_not_bool>,
                "weft: a condition must be bool; compare first, as in where(x > 0, a, b)");
  static_assert(differ<M, index_not_integer>,
                "weft: indices and labels must be integers; convert them with weft::cast<int>");
  static_assert(differ<M, axis_out_of_range>,
                "weft: an axis is out of range for the operand's rank; axes count from 0, or back from -1");
  static_assert(differ<M, one_name_two_types>,
                "weft: one name is given to two different arrays; rename one of the inputs");
  static_assert(
      differ<M, no_gradient_rule>,
      "weft: an op on the gradient's path has no rule; give it a static gradient(g, y, operands...), or "
      "wrap it in weft::stop_gradient");
  static_assert(differ<M, extents_differ>,
                "weft: extents that are known at compile time do not fit an op of this formula; compare the "
                "operands' shapes, and any static index");
}

template <class Dependent>
constexpr auto report_unevaluated() {
  static_assert(differ<sizeof(Dependent), sizeof(Dependent)>,
                "weft: an expression has no value until it runs; call weft::eval(expression), or "
                "weft::assign(out, expression)");
}

template <class Dependent>
constexpr auto report_tested() {
  static_assert(
      differ<sizeof(Dependent), sizeof(Dependent)>,
      "weft: a traced value has no value yet, so `if` cannot test it; use weft::where(condition, a, b)");
  return true;
}

template <bool IsMade>
constexpr auto report_plain_number() {
  static_assert(
      !IsMade,
      "weft: a fused function takes and gives traced values, not plain numbers; write exp(x) and the "
      "like without std::");
  return true;
}

template <bool AreKnown>
constexpr auto report_reduction_options() {
  static_assert(
      AreKnown,
      "weft: after its operand, a reduction takes weft::axis<...> or weft::axes(...), and weft::keepdims; "
      "to compare two operands, use weft::maximum or weft::minimum");
  return true;
}

template <bool IsWritable, bool HasType, bool HasRank>
constexpr auto report_destination() {
  static_assert(IsWritable,
                "weft: the destination is read-only; assign into an array or view that is not const");
  static_assert(
      HasType,
      "weft: the result and the destination have different element types; convert with weft::cast<T>");
  static_assert(
      HasRank,
      "weft: the result has more axes than the destination; reduce or reshape it, or use a destination of "
      "its rank");
}

template <bool IsView>
constexpr auto report_assigned_formula() {
  static_assert(IsView,
                "weft: a formula cannot be assigned to; a destination is an array, or a slice, transpose or "
                "reshape of an input");
}

template <bool HasData>
constexpr auto report_variable() {
  static_assert(
      HasData,
      "weft: a variable has no data to evaluate; use weft::input, or run weft::reflect's graph in a Session");
}

template <bool ReadsHost, bool WritesHost>
constexpr auto report_mixed_memory() {
  static_assert(!ReadsHost,
                "weft: host and device arrays cannot meet in a formula; copy the host's to the device with "
                "weft::cuda::Array(array)");
  static_assert(ReadsHost || !WritesHost,
                "weft: a formula on device arrays cannot write to the host; assign it to a "
                "weft::cuda::Array, and call to_host() on that");
}

template <bool ReadsDevice>
constexpr auto report_host_only() {
  static_assert(!ReadsDevice,
                "weft: this function runs only on the host; pass it a device array's to_host()");
}

/// A mistake in a Graph, whose types are known only at run time.
constexpr const char* sentence_for(Mistake mistake) {
  switch (mistake) {
    case Mistake::mixed_types: return "the operands have different element types";
    case Mistake::fraction_with_integers: return "a floating-point scalar cannot join integers";
    case Mistake::needs_floats: return "the operands must be float32 or float64";
    case Mistake::needs_numbers: return "the operands must be numbers";
    case Mistake::needs_bools: return "the operands must be bool";
    case Mistake::needs_integers: return "the operands must be integers";
    case Mistake::condition_not_bool: return "the condition must be bool";
    default: return "indices and labels must be integers";
  }
}

}  // namespace weft::detail
