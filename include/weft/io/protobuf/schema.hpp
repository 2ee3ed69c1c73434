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
#include <utility>
#include <vector>

#include <weft/io/protobuf/members.hpp>

// One table per message describes its fields. The binary codec and the text codec are ordinary functions
// that walk these tables, and a table is instantiated only in programs that use its message.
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

struct Enumerator {
  std::int32_t number;
  std::string_view name;
};

struct Elements {
  const void* first = nullptr;
  std::size_t count = 0;
};

using EntryVisitor = void (*)(void* context, const void* key, const void* value);

/// How to reach the values in a member of some C++ type.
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
  std::span<const Enumerator> enumerators{};
  std::size_t offset = no_member;  ///< without a member, the field lives in the message's unknown fields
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

/// Specialised with `name` and `fields` for each message, and with `enumerators` for each enum.
template <class Message>
struct Table;

template <class Message>
const Schema& schema_of();

/// Stands for the type of a field that is an unsigned 64-bit number of fixed width.
struct Fixed64 {};

template <class Key, class Value>
struct MapEntry {};

template <class T>
constexpr Field value_field(std::uint32_t number, std::string_view name) {
  Field field{number, name};
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::uint8_t>) {
    field.kind = Kind::boolean;  // a list of bools is a vector of bytes
  } else if constexpr (std::is_enum_v<T>) {
    field.kind = Kind::enumeration;
    field.enumerators = Table<T>::enumerators;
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
    field.schema = schema_of<T>;
  }
  field.wire = wire_of(field.kind);
  return field;
}

template <class Holder>
struct OptionalAccess {
  static void* add(void* member) {
    auto& holder = *static_cast<Holder*>(member);
    return holder.has_value() ? &*holder : &holder.emplace();
  }
  static Elements elements(const void* member) {
    const auto& holder = *static_cast<const Holder*>(member);
    return holder.has_value() ? Elements{&*holder, 1} : Elements{};
  }
  static void reset(void* member) { static_cast<Holder*>(member)->reset(); }
  static constexpr Access value{.add = add, .elements = elements, .reset = reset};
};

template <class T>
struct VectorAccess {
  static void* add(void* member) { return &static_cast<std::vector<T>*>(member)->emplace_back(); }
  static Elements elements(const void* member) {
    const auto& vector = *static_cast<const std::vector<T>*>(member);
    return {vector.data(), vector.size()};
  }
  static void reserve(void* member, std::size_t count) {
    static_cast<std::vector<T>*>(member)->reserve(count);
  }
  static constexpr Access value{
      .element_size = sizeof(T), .add = add, .elements = elements, .reserve = reserve};
};

template <class Value>
struct MapAccess {
  static void* insert(void* map, std::string_view key) {
    auto [entry, is_new] = static_cast<std::map<std::string, Value>*>(map)->emplace(
        std::piecewise_construct, std::tuple(key), std::tuple());
    if (!is_new) entry->second = Value{};
    return &entry->second;
  }
  static void visit_backwards(const void* member, void* context, EntryVisitor visitor) {
    const auto& map = *static_cast<const std::map<std::string, Value>*>(member);
    for (auto entry = map.end(); entry != map.begin();) {
      --entry;
      visitor(context, &entry->first, &entry->second);
    }
  }
  static constexpr Access value{.insert = insert, .visit_backwards = visit_backwards};
};

/// What the C++ type of a member says about its field.
template <class T>
struct Member {
  using Value = T;
  static constexpr Label label = Label::plain;
  static constexpr const Access* access() { return nullptr; }
};

template <class T>
struct Member<std::optional<T>> {
  using Value = T;
  static constexpr Label label = Label::optional;
  static constexpr const Access* access() { return &OptionalAccess<std::optional<T>>::value; }
};

template <class T>
struct Member<Box<T>> {
  using Value = T;
  static constexpr Label label = Label::optional;
  static constexpr const Access* access() { return &OptionalAccess<Box<T>>::value; }
};

template <class T>
struct Member<std::vector<T>> {
  using Value = T;
  static constexpr Label label = Label::repeated;
  static constexpr const Access* access() { return &VectorAccess<T>::value; }
};

template <class Key, class T>
struct Member<std::map<Key, T>> {
  using Value = MapEntry<Key, T>;
  static constexpr Label label = Label::map;
  /// Only for string keys, and values that are strings or messages.
  static constexpr const Access* access() { return &MapAccess<T>::value; }
};

/// A field that has no member: text knows it by name, and a message keeps it among its unknown fields.
template <class T>
constexpr Field kept(std::uint32_t number, std::string_view name) {
  Field field = value_field<typename Member<T>::Value>(number, name);
  field.label = Member<T>::label;
  return field;
}

template <class T>
constexpr Field member(std::uint32_t number, std::string_view name, std::size_t offset) {
  Field field = kept<T>(number, name);
  field.offset = offset;
  field.access = Member<T>::access();
  return field;
}

constexpr Field one_of(Field field) {
  field.label = Label::one_of;
  return field;
}

template <class Key, class Value>
struct Table<MapEntry<Key, Value>> {
  static constexpr std::string_view name = "a map entry";
  static constexpr Field fields[] = {kept<Key>(1, "key"), kept<Value>(2, "value")};
};

/// In a table whose message is called `M`: the field that the member `name` holds.
#define WEFT_PROTO_FIELD(number, name) member<decltype(M::name)>(number, #name, offsetof(M, name))

/// The same for a field of the given type that has no member. Mentioning `M` delays it until the table is
/// used.
#define WEFT_PROTO_KEPT(number, name, ...) kept<std::conditional_t<true, __VA_ARGS__, M>>(number, #name)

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

template <class Message>
const Schema& schema_of() {
  static constexpr Schema schema{Table<Message>::name, Table<Message>::fields, unknown_offset<Message>()};
  return schema;
}

}  // namespace weft::detail::proto
