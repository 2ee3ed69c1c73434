#pragma once

// A program may be built with the header that `weft ops --header` writes, included before weft in every file.
// It then compiles only the converters of the listed ops, and only the kernels of the ops that it calls.
namespace weft::detail {

#if defined(OPS_TO_REGISTER) && !defined(WEFT_COMPILED)
inline constexpr bool compiles_selected_ops = !(SHOULD_REGISTER_OP(""));
inline constexpr bool compiles_gradients = SHOULD_REGISTER_OP_GRADIENT;
consteval bool is_selected_op([[maybe_unused]] const char* op) { return SHOULD_REGISTER_OP(op); }
#else
inline constexpr bool compiles_selected_ops = false;
inline constexpr bool compiles_gradients = true;
consteval bool is_selected_op(const char* /*op*/) { return true; }
#endif

}  // namespace weft::detail
