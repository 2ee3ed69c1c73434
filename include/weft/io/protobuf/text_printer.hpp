#pragma once

#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/protobuf/schema.hpp>
#include <weft/io/protobuf/wire.hpp>
#include <weft/io/strings.hpp>

namespace weft::detail::proto {

/// Translates the binary encoding into the text format, a value per line, as TensorBoard's upload needs.
class TextPrinter {
 public:
  std::string to_text(std::string_view bytes, const Schema& schema) && {
    print_fields(Reader(bytes), schema, 0);
    return std::move(out_);
  }

 private:
  /// The decoder never looked into kept fields, so nothing has limited their nesting yet.
  static constexpr int max_nesting = 1000;

  void indent(int depth) { out_.append(2 * static_cast<std::size_t>(depth), ' '); }

  void print_fields(Reader in, const Schema& schema, int depth) {
    if (depth > max_nesting) in.fail("messages nest more than ", max_nesting, " deep, too deep to print");
    while (!in.done()) {
      const char* start = in.position();
      const Tag tag = in.tag();
      const Field* field = schema.find(tag.number);
      if (field == nullptr) {
        in.skip(tag);
        indent(depth);
        out_ += "# unknown field " + std::to_string(tag.number) + ", encoded: ";
        append_string_literal(out_, {start, static_cast<std::size_t>(in.position() - start)});
        out_ += '\n';
      } else if (tag.wire == field->wire) {
        print_value(in, *field, depth);
      } else if (field->label == Label::repeated && tag.wire == Wire::delimited) {
        for (Reader packed = in.delimited(); !packed.done();) print_value(packed, *field, depth);
      } else {
        in.fail_wire_type(schema, *field);
      }
    }
  }

  void print_value(Reader& in, const Field& field, int depth) {
    indent(depth);
    out_ += field.name;
    if (field.kind == Kind::message) {
      out_ += " {\n";
      print_fields(in.delimited(), field.schema(), depth + 1);
      indent(depth);
      out_ += '}';
    } else if (field.kind == Kind::bytes) {
      append_string_literal(out_ += ": ", in.delimited().rest());
    } else {
      out_ += ": ";
      print_number(field, in.number(field.wire));
    }
    out_ += '\n';
  }

  void print_number(const Field& field, std::uint64_t bits) {
    switch (field.kind) {
      case Kind::boolean: out_ += bits != 0 ? "true" : "false"; return;
      case Kind::enumeration: return print_enumerator(field, static_cast<std::int32_t>(bits));
      case Kind::int32: out_ += std::to_string(static_cast<std::int32_t>(bits)); return;
      case Kind::int64: out_ += std::to_string(static_cast<std::int64_t>(bits)); return;
      case Kind::float32: return print_real(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
      case Kind::float64: return print_real(std::bit_cast<double>(bits));
      default: out_ += std::to_string(bits);
    }
  }

  void print_enumerator(const Field& field, std::int32_t value) {
    const std::string_view name = find_enumerator(field.enumerators, &Enumerator::number, value).name;
    out_ += name.empty() ? std::to_string(value) : name;
  }

  /// The fewest digits that give the value back to a parser that reads a double first, as protobuf's do.
  template <class Real>
  void print_real(Real value) {
    char buffer[40];
    char* end = std::to_chars(buffer, buffer + sizeof buffer, value).ptr;
    double parsed = 0;
    std::from_chars(buffer, end, parsed);
    if (static_cast<Real>(parsed) != value)
      end = std::to_chars(buffer, buffer + sizeof buffer, double{value}).ptr;
    const std::string_view digits(buffer, static_cast<std::size_t>(end - buffer));
    out_ += digits == "-nan" ? "nan" : digits == "-0" ? "-0.0" : digits;
  }

  std::string out_;
};

}  // namespace weft::detail::proto
