#pragma once

#include <bit>
#include <string_view>
#include <type_traits>

#include <weft/core/dims.hpp>
#include <weft/core/list.hpp>

// An op's attributes are a struct with `static void fields(auto& self, auto&& field)`, which names each
// member. A member with an empty name stays out of pictures. Builders keep them as a run of integers, so that
// any op's can be stored, compared and hashed alike.
namespace weft::detail {

struct NoAttributes {
  static constexpr void fields(auto& /*self*/, auto&& /*field*/) {}
};

template <class A, class Push>
constexpr void encode(const A& attributes, Push push) {
  A::fields(attributes, [&]<class Field>(const char* /*name*/, const Field& field) {
    if constexpr (std::is_floating_point_v<Field>) {
      push(std::bit_cast<Index>(static_cast<double>(field)));
    } else if constexpr (std::is_scalar_v<Field>) {
      push(static_cast<Index>(field));
    } else {
      push(static_cast<Index>(field.size()));
      for (const auto item : field) push(static_cast<Index>(item));
    }
  });
}

template <class A>
constexpr A decode_fields(const Index* words, bool with_text) {
  A attributes{};
  A::fields(attributes, [&]<class Field>(const char* /*name*/, Field& field) {
    if constexpr (std::is_floating_point_v<Field>) {
      field = static_cast<Field>(std::bit_cast<double>(*words++));
    } else if constexpr (std::is_scalar_v<Field>) {
      field = static_cast<Field>(*words++);
    } else if (std::is_convertible_v<Field, std::string_view> && !with_text) {
      words += 1 + *words;
    } else {
      for (Index left = *words++; left > 0; --left) {
        field.push_back(static_cast<std::remove_cvref_t<decltype(field[0])>>(*words++));
      }
    }
  });
  return attributes;
}

template <class A>
WEFT_NOINLINE constexpr A decode_out_of_line(const Index* words, bool with_text) {
  return decode_fields<A>(words, with_text);
}

/// Text is for people, and is skipped unless asked for: rules and kernels must not allocate. Large attributes
/// share one copy of the code, and a few flags are not worth a call.
template <class A>
constexpr A decode(const Index* words, bool with_text = false) {
  if constexpr (sizeof(A) <= sizeof(Index)) {
    return decode_fields<A>(words, with_text);
  } else {
    return decode_out_of_line<A>(words, with_text);
  }
}

/// Where a builder keeps some attributes. With a slot, the words only stand in for values that come at run
/// time.
struct AttributeRef {
  Range words;
  int slot = -1;
};

// Attributes reach an op in one of three forms. The first is any empty type with `Attributes` and a static
// `value()`.

template <class A>
struct Defaults {
  using Attributes = A;
  static constexpr A value() { return {}; }
};

/// Attributes held as a value. `StandIn` gives others at compile time that lead to the same rank.
template <class A, class StandIn = Defaults<A>>
struct Given {
  using Attributes = A;
  A given;

  constexpr const A& value() const { return given; }
};

/// Attributes that a builder holds already. Gradient rules and composites pass them on without looking
/// inside.
template <class A>
struct Recorded {
  using Attributes = A;
  AttributeRef ref;
};

template <class T>
concept AttributeArgument = requires { typename std::remove_cvref_t<T>::Attributes; };

template <class T, class A>
concept AttributesOf = std::is_same_v<typename std::remove_cvref_t<T>::Attributes, A>;

template <class Builder, AttributeArgument Argument>
constexpr AttributeRef record(Builder& builder, const Argument& argument) {
  if constexpr (requires { argument.ref; }) {
    return argument.ref;
  } else {
    const int first = builder.words.size();
    encode(argument.value(), [&](Index word) { builder.words.push(word); });
    return {{first, builder.words.size() - first}};
  }
}

/// Only a Graph holds the true values: in a Trace they may be stand-ins.
template <class Builder, class A>
  requires(!Builder::typed)
A read_back(const Builder& builder, Recorded<A> recorded) {
  return decode<A>(builder.words.begin() + recorded.ref.words.first, true);
}

}  // namespace weft::detail
