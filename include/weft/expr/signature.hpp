#pragma once

#include <limits>
#include <span>
#include <utility>

#include <weft/core/dtype.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/expr/op.hpp>

// The typing rules. They run at compile time for expressions and at run time for graphs.
namespace weft::detail {

/// An operand's type. A weak one is a plain scalar, which takes its type from the arrays beside it.
struct OperandType {
  DType dtype = DType::float32;
  bool weak = false;
};

struct Signature {
  DType data = DType::float32;  // of the data operands, or else of the first, before the op promotes it
  Mistake mistake = Mistake::none;
};

/// The type that scalars agree on when no array says: the widest floating one, or else the widest.
constexpr DType join_scalars(DType a, DType b) {
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  return size_of(b) > size_of(a) || a == DType::boolean ? b : a;
}

constexpr Signature find_signature(Types accepted, Role (*role_of)(int),
                                   std::span<const OperandType> operands) {
  Signature signature;
  OperandType data{DType::boolean, true};
  bool has_data = false;
  bool has_fraction = false;
  for (int i = 0; const OperandType& operand : operands) {
    const Role role = role_of(i++);
    if (role == Role::condition && operand.dtype != DType::boolean)
      signature.mistake = Mistake::condition_not_bool;
    if (role == Role::index && !is_integer(operand.dtype)) signature.mistake = Mistake::index_not_integer;
    if (role != Role::data) continue;
    has_data = true;
    if (operand.weak) {
      has_fraction = has_fraction || is_floating(operand.dtype);
      if (data.weak) data.dtype = join_scalars(data.dtype, operand.dtype);
    } else if (data.weak) {
      data = operand;
    } else if (data.dtype != operand.dtype) {
      signature.mistake = Mistake::mixed_types;
    }
  }
  if (!has_data) return {operands[0].dtype, signature.mistake};
  signature.data = data.dtype;
  if (accepted == Types::integers) {
    if (!is_integer(data.dtype) || has_fraction) signature.mistake = Mistake::needs_integers;
    return {signature.mistake == Mistake::none ? data.dtype : DType::int32, signature.mistake};
  }
  if (signature.mistake != Mistake::none) {
    return {accepted == Types::bools ? DType::boolean : DType::float32, signature.mistake};
  }
  if (accepted == Types::bools && data.dtype != DType::boolean) return {DType::boolean, Mistake::needs_bools};
  if (is_floating(data.dtype)) return signature;
  if (accepted == Types::floats) return {DType::float32, Mistake::needs_floats};
  if (has_fraction) return {DType::float32, Mistake::fraction_with_integers};
  if (accepted == Types::numbers && !is_integer(data.dtype)) return {DType::float32, Mistake::needs_numbers};
  return signature;
}

/// The type that an operand must have when the data operands have type `data`.
constexpr DType type_for(Role role, DType data) {
  return role == Role::condition ? DType::boolean : role == Role::index ? DType::int64 : data;
}

/// The type of a plain scalar passed to a fused function: that of the first floating array, if there is one.
constexpr DType fused_scalar_type(DType scalar, std::span<const OperandType> operands) {
  if (scalar == DType::boolean) return scalar;
  for (const OperandType& operand : operands) {
    if (!operand.weak && is_floating(operand.dtype)) return operand.dtype;
  }
  for (const OperandType& operand : operands) {
    if (!operand.weak && is_integer(operand.dtype) && is_integer(scalar)) return operand.dtype;
  }
  return scalar;
}

/// Converts a plain scalar, refusing one that an integer type cannot hold. A fraction is dropped.
template <class T, class Scalar>
constexpr T convert_scalar(Scalar value) {
  if constexpr (std::is_integral_v<T> && std::is_integral_v<Scalar> && !std::is_same_v<Scalar, bool>) {
    if (std::cmp_less(+value, +(std::numeric_limits<T>::min)()) ||
        std::cmp_greater(+value, +(std::numeric_limits<T>::max)())) {
      fail<ValueError>("the scalar ", +value, " does not fit the array's type, ", dtype_of<T>);
    }
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> &&
                       std::is_floating_point_v<Scalar>) {
    const auto least = static_cast<double>((std::numeric_limits<T>::min)());
    if (!(value - least > -1 && value < static_cast<double>((std::numeric_limits<T>::max)()) + 1))
      fail<ValueError>("the scalar ", value, " does not fit the array's type, ", dtype_of<T>);
  }
  return static_cast<T>(value);
}

}  // namespace weft::detail
