#pragma once

#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/floats.hpp>
#include <weft/core/limits.hpp>
#include <weft/io/protobuf/schema.hpp>
#include <weft/io/protobuf/text_lexer.hpp>
#include <weft/io/protobuf/wire.hpp>

namespace weft::detail::proto {

/// Translates the text format into the binary encoding.
class TextParser {
 public:
  TextParser(std::string_view text, const Limits& limits) : lexer_(text), max_nesting_(limits.max_nesting) {}

  std::string to_binary(const Schema& schema) && {
    Seen seen;
    while (!lexer_.done()) read_field(schema, seen, 1);
    return std::move(out_);
  }

 private:
  /// The fields that a message has had so far, to refuse a repeat.
  struct Seen {
    std::uint64_t fields = 0;  ///< a bit per row of the table
    const Field* alternative = nullptr;
  };

  const Field& field_named(const Schema& schema, std::string_view name) const {
    if (name.empty()) lexer_.fail_expecting(text("a field of ", schema.name));
    for (const Field& field : schema.fields) {
      if (field.name == name) return field;
    }
    lexer_.fail(schema.name, " has no field ", excerpt(name));
  }

  void mark(const Schema& schema, const Field& field, Seen& seen) const {
    const std::uint64_t bit = std::uint64_t{1} << (&field - schema.fields.data());
    if ((seen.fields & bit) != 0) lexer_.fail(schema.name, " has '", field.name, "' twice");
    seen.fields |= bit;
    if (field.label != Label::one_of) return;
    if (seen.alternative != nullptr) {
      lexer_.fail(schema.name, " cannot have both '", seen.alternative->name, "' and '", field.name, "'");
    }
    seen.alternative = &field;
  }

  void read_field(const Schema& schema, Seen& seen, int depth) {
    const std::string_view name = lexer_.word();
    // TensorFlow 2 describes its Python objects here. Running needs none of that, so it has no table.
    if (schema.name == "MetaGraphDef" && name == "object_graph_def") {
      lexer_.accept(':');
      return lexer_.skip_message();
    }
    const Field& field = field_named(schema, name);
    const bool is_list = field.label == Label::repeated || field.label == Label::map;
    if (!is_list) mark(schema, field, seen);
    if (!lexer_.accept(':') && field.kind != Kind::message) lexer_.fail_expecting("':'");
    if (!is_list || !lexer_.accept('[')) {
      read_value(field, depth);
    } else if (!lexer_.accept(']')) {
      do {
        read_value(field, depth);
      } while (lexer_.accept(','));
      if (!lexer_.accept(']')) lexer_.fail_expecting("',' or ']'");
    }
    if (!lexer_.accept(',')) lexer_.accept(';');
  }

  void read_value(const Field& field, int depth) {
    const Wire wire = field.wire;
    append_varint(out_, Tag{field.number, wire}.encoded());
    if (wire == Wire::delimited) {
      const std::size_t start = out_.size();
      if (field.kind == Kind::message) {
        read_message(field.schema(), field.label == Label::map ? depth : depth + 1);
      } else {
        lexer_.read_string(out_);
      }
      std::string length;
      append_varint(length, out_.size() - start);
      out_.insert(start, length);
    } else if (const std::uint64_t bits = read_number(field); wire == Wire::varint) {
      append_varint(out_, bits);
    } else {
      out_.append(reinterpret_cast<const char*>(&bits), wire == Wire::fixed32 ? 4 : 8);
    }
  }

  void read_message(const Schema& schema, int depth) {
    const char close = lexer_.accept('{') ? '}' : lexer_.accept('<') ? '>' : '\0';
    if (close == '\0') lexer_.fail_expecting("'{'");
    if (depth > max_nesting_)
      lexer_.fail("messages nest more than ", max_nesting_, " deep (Limits::max_nesting)");
    Seen seen;
    while (!lexer_.accept(close)) {
      if (lexer_.done()) lexer_.fail_expecting(text("the '", close, "' of ", schema.name));
      read_field(schema, seen, depth);
    }
  }

  /// The bits that stand for the value in the binary encoding.
  std::uint64_t read_number(const Field& field) {
    const bool negative = lexer_.accept('-');
    const std::string_view word = lexer_.word();
    if (field.kind == Kind::float32 || field.kind == Kind::float64) {
      const double value = negative ? -real(word) : real(word);
      if (field.kind == Kind::float64) return std::bit_cast<std::uint64_t>(value);
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    }
    if (field.kind == Kind::boolean) {
      if (negative || !is_one_of(word, "true True t 1 false False f 0"))
        lexer_.fail_expecting("true or false");
      return is_one_of(word, "true True t 1") ? 1 : 0;
    }
    if (field.kind == Kind::enumeration && !negative && !word.empty() && !is_ascii_digit(word[0])) {
      const auto [name, number] = find_enumerator(field.enumerators, &Enumerator::name, word);
      if (name.empty()) lexer_.fail(excerpt(word), " is not a value of '", field.name, "'");
      return static_cast<std::uint64_t>(number);
    }
    return integer(field, negative, word);
  }

  std::uint64_t integer(const Field& field, bool negative, std::string_view word) const {
    const int base = word.starts_with("0x") || word.starts_with("0X") ? 16 : word.starts_with('0') ? 8 : 10;
    const std::string_view digits = word.substr(base == 16 ? 2 : 0);
    std::uint64_t magnitude = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), magnitude, base);
    if (error == std::errc::invalid_argument || end != digits.data() + digits.size())
      lexer_.fail_expecting("an integer");
    const Kind kind = field.kind;
    const bool is_signed = kind == Kind::int32 || kind == Kind::int64 || kind == Kind::enumeration;
    const bool is_wide = kind == Kind::int64 || kind == Kind::uint64 || kind == Kind::fixed64;
    const std::uint64_t largest = ~std::uint64_t{0} >> ((is_wide ? 0 : 32) + (is_signed ? 1 : 0));
    if (error != std::errc{} || magnitude > (!negative ? largest : is_signed ? largest + 1 : 0)) {
      lexer_.fail("the number is out of range for '", field.name, "'");
    }
    return negative ? 0 - magnitude : magnitude;
  }

  double real(std::string_view word) const {
    double value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    const std::string_view suffix = word.substr(static_cast<std::size_t>(end - word.data()));
    if (error == std::errc::invalid_argument || (!suffix.empty() && suffix != "f" && suffix != "F")) {
      lexer_.fail_expecting("a number");
    }
    if (error != std::errc::result_out_of_range) return value;
    const bool is_tiny = word.find('-') != std::string_view::npos ||
                         (word.starts_with("0.") && word.find_first_of("eE") == std::string_view::npos);
    return is_tiny ? 0 : double{infinity};
  }

  Lexer lexer_;
  int max_nesting_;
  std::string out_;
};

}  // namespace weft::detail::proto
