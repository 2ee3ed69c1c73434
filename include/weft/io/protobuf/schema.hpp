#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include <weft/io/protobuf/members.hpp>

// Ties protobuf messages to C++ structs. Each message has a *table*, with a row for each field: its number,
// its name, and where and how the struct holds it. The binary codec and the text codec are ordinary functions
// that walk these tables, and a table is instantiated only in programs that use its message. For example:
//
//   WEFT_MESSAGE(Point, WEFT_FIELD(1, x), WEFT_FIELD(2, y), WEFT_KEPT(3, note, std::string));
//
// `x` and `y` are members of Point. `note` is a *kept* field, which has no member: the text format knows it
// by name, and its bytes travel in the struct's `unknown_fields`.
namespace weft::detail::proto {

enum class Kind : std::uint8_t {
  boolean,
  int32,
  int64,
  uint32,
  uint64,
  fixed64,
  enumeration,
  float32,
  float64,
  bytes,
  message,
};

enum class Wire : std::uint8_t { varint, fixed64, delimited, group_start, group_end, fixed32 };

constexpr Wire wire_of(Kind kind) {
  switch (kind) {
    case Kind::float32: return Wire::fixed32;
    case Kind::fixed64:
    case Kind::float64: return Wire::fixed64;
    case Kind::bytes:
    case Kind::message: return Wire::delimited;
    default: return Wire::varint;
  }
}

enum class Label : std::uint8_t {
  plain,     ///< left out when zero or empty
  optional,  ///< written whenever it is set
  one_of,    ///< optional, and excludes the message's other one_of fields
  repeated,
  map,  ///< repeated entries of 1 key, 2 value
};

struct Elements {
  const void* first = nullptr;
  std::size_t count = 0;
};

using EntryVisitor = void (*)(void* context, const void* key, const void* value);

/// How to reach the values in a member of some C++ type. The codec calls only those that its label needs.
struct Access {
  std::size_t element_size = 0;
  void* (*add)(void* member) = nullptr;  ///< a new element of a vector, or the value of an optional
  Elements (*elements)(const void* member) = nullptr;
  void (*reset)(void* member) = nullptr;
  void (*reserve)(void* member, std::size_t count) = nullptr;
  void* (*insert)(void* map, std::string_view key) = nullptr;  ///< a new value for the key
  void (*visit_backwards)(const void* map, void* context, EntryVisitor visitor) = nullptr;
};

struct Schema;

inline constexpr std::size_t no_member = ~std::size_t{0};

struct Field {
  std::uint32_t number = 0;
  std::string_view name{};
  Kind kind = Kind::bytes;
  Wire wire = Wire::delimited;
  Label label = Label::plain;
  const Schema& (*schema)() = nullptr;  ///< of a message, or of a map's entry
  std::string_view enumerators{};       ///< see `find_enumerator`
  std::size_t offset = no_member;       ///< without a member, the field lives in the message's unknown fields
  const Access* access = nullptr;
};

struct Schema {
  std::string_view name;
  std::span<const Field> fields;  ///< in order of number
  std::size_t unknown_offset;

  const Field* find(std::uint32_t number) const {
    const Field* first = fields.data();
    const std::uint32_t row = number - first->number;  // right unless the numbering has gaps
    if (row < fields.size() && first[row].number == number) return first + row;
    for (const Field& field : fields) {
      if (field.number == number) return &field;
    }
    return nullptr;
  }
};

/// A table that serves only for encoding spares the compiler the code that fills each member.
enum class Use : std::uint8_t { encoding, any };

/// Specialised for each message by WEFT_MESSAGE.
template <class Message, Use use>
struct Table;

template <class Message, Use use = Use::any>
const Schema& schema_of();

/// Stands for the type of a field that is an unsigned 64-bit number of fixed width.
struct Fixed64 {};

template <class Key, class Value>
struct MapEntry {};

template <class T, Use use>
constexpr Field value_field(std::uint32_t number, std::string_view name) {
  Field field{number, name};
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::uint8_t>) {
    field.kind = Kind::boolean;  // a list of bools is a vector of bytes
  } else if constexpr (std::is_enum_v<T>) {
    field.kind = Kind::enumeration;
    field.enumerators = enumerators_of(T{});
  } else if constexpr (std::is_floating_point_v<T>) {
    field.kind = sizeof(T) == 4 ? Kind::float32 : Kind::float64;
  } else if constexpr (std::is_signed_v<T>) {
    field.kind = sizeof(T) == 4 ? Kind::int32 : Kind::int64;
  } else if constexpr (std::is_unsigned_v<T>) {
    field.kind = sizeof(T) == 4 ? Kind::uint32 : Kind::uint64;
  } else if constexpr (std::is_same_v<T, Fixed64>) {
    field.kind = Kind::fixed64;
  } else if constexpr (!std::is_same_v<T, std::string>) {
    field.kind = Kind::message;
    field.schema = schema_of<T, use>;
  }
  field.wire = wire_of(field.kind);
  return field;
}

/// What the C++ type of a member says about its field, and the functions of its Access.
template <class T>
struct Member {
  using Value = T;
  static constexpr Label label = Label::plain;
};

template <class Holder>
struct OptionalMember {
  using Value = typename Holder::value_type;
  static constexpr Label label = Label::optional;

  static void* add(void* member) {
    auto& holder = *static_cast<Holder*>(member);
    return holder.has_value() ? &*holder : &holder.emplace();
  }
  static Elements elements(const void* member) {
    const auto& holder = *static_cast<const Holder*>(member);
    return holder.has_value() ? Elements{&*holder, 1} : Elements{};
  }
  static void reset(void* member) { static_cast<Holder*>(member)->reset(); }
};

template <class T>
struct Member<std::optional<T>> : OptionalMember<std::optional<T>> {};

template <class T>
struct Member<Box<T>> : OptionalMember<Box<T>> {};

template <class T>
struct Member<std::vector<T>> {
  using Value = T;
  static constexpr Label label = Label::repeated;

  static void* add(void* member) { return &static_cast<std::vector<T>*>(member)->emplace_back(); }
  static Elements elements(const void* member) {
    const auto& vector = *static_cast<const std::vector<T>*>(member);
    return {vector.data(), vector.size()};
  }
  static void reserve(void* member, std::size_t count) {
    static_cast<std::vector<T>*>(member)->reserve(count);
  }
};

/// As a member, a map must have strings for keys, and strings or messages for values.
template <class Key, class T>
struct Member<std::map<Key, T>> {
  using Value = MapEntry<Key, T>;
  static constexpr Label label = Label::map;

  static void* insert(void* map, std::string_view key) {
    auto [entry, is_new] =
        static_cast<std::map<Key, T>*>(map)->emplace(std::piecewise_construct, std::tuple(key), std::tuple());
    if (!is_new) entry->second = T{};
    return &entry->second;
  }
  static void visit_backwards(const void* member, void* context, EntryVisitor visitor) {
    const auto& map = *static_cast<const std::map<Key, T>*>(member);
    for (auto entry = map.end(); entry != map.begin();) {
      --entry;
      visitor(context, &entry->first, &entry->second);
    }
  }
};

template <class M, Use use>
inline constexpr Access access_to = [] {
  Access access{.element_size = sizeof(typename M::Value)};
  if constexpr (M::label == Label::map) {
    access.visit_backwards = M::visit_backwards;
    if constexpr (use == Use::any) access.insert = M::insert;
  } else {
    access.elements = M::elements;
    if constexpr (use == Use::any) access.add = M::add;
    if constexpr (use == Use::any && M::label == Label::optional) access.reset = M::reset;
    if constexpr (use == Use::any && M::label == Label::repeated) access.reserve = M::reserve;
  }
  return access;
}();

template <class T, Use use>
constexpr Field kept(std::uint32_t number, std::string_view name) {
  // The encoder only copies a kept field's bytes, so it needs no table for them.
  using Value = std::conditional_t<use == Use::any, typename Member<T>::Value, std::string>;
  Field field = value_field<Value, use>(number, name);
  field.label = Member<T>::label;
  return field;
}

template <class T, Use use>
constexpr Field member(std::uint32_t number, std::string_view name, std::size_t offset) {
  Field field = value_field<typename Member<T>::Value, use>(number, name);
  field.label = Member<T>::label;
  field.offset = offset;
  if constexpr (Member<T>::label != Label::plain) field.access = &access_to<Member<T>, use>;
  return field;
}

constexpr Field one_of(Field field) {
  field.label = Label::one_of;
  return field;
}

template <class Key, class Value, Use use>
struct Table<MapEntry<Key, Value>, use> {
  static constexpr std::string_view name = "a map entry";
  static constexpr Field fields[] = {value_field<Key, use>(1, "key"), value_field<Value, use>(2, "value")};
};

/// The table of a struct. Its fields follow in order of number.
#define WEFT_MESSAGE(Message, ...)                     \
  template <Use use>                                   \
  struct Table<Message, use> {                         \
    using M = Message;                                 \
    static constexpr std::string_view name = #Message; \
    static constexpr Field fields[] = {__VA_ARGS__};   \
  }
#define WEFT_FIELD(number, name) member<decltype(M::name), use>(number, #name, offsetof(M, name))
#define WEFT_KEPT(number, name, ...) kept<__VA_ARGS__, use>(number, #name)

/// The table of a message that occurs only in kept fields, and an empty struct to name it by.
#define WEFT_KEPT_MESSAGE(Message, ...) \
  struct Message {};                    \
  WEFT_MESSAGE(Message, __VA_ARGS__)

// std::map lacks standard layout, but offsetof works on any struct that has no virtual base.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

template <class Message>
constexpr std::size_t unknown_offset() {
  if constexpr (requires { &Message::unknown_fields; }) {
    return offsetof(Message, unknown_fields);
  } else {
    return no_member;
  }
}

#pragma GCC diagnostic pop

template <class Message, Use use>
const Schema& schema_of() {
  using Rows = Table<Message, use>;
  static constexpr Schema schema{Rows::name, Rows::fields, unknown_offset<Message>()};
  return schema;
}

}  // namespace weft::detail::proto
