#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/interchange/import/importer.hpp>
#include <weft/interchange/import/op_use.hpp>
#include <weft/interchange/mxnet/format/ops.hpp>
#include <weft/interchange/mxnet/format/symbol_upgrade.hpp>

namespace weft::detail::inline WEFT_ISA::from_mxnet {

using namespace importing;

/// Whether an attribute cannot change a result of inference, and so need not be read.
inline bool is_inert(const std::string& key, const std::string& value) {
  constexpr std::string_view read_by_importer = "num_args dtype out_dtype";
  constexpr std::string_view for_speed =
      "ctx cudnn_off cudnn_tune workspace forward_stype sparse_grad min_calib_range max_calib_range";
  constexpr std::string_view for_training =
      "grad_scale out_grad normalization valid_thresh ignore_label use_ignore smooth_alpha margin use_linear "
      "regularization_coefficient sparseness_target penalty momentum use_global_stats ndev key";
  const auto ends_key = [&](std::string_view hidden) { return key.ends_with(hidden); };
  return key.starts_with("__") || trimmed(value) == "None" || is_one_of(key, read_by_importer) ||
         is_one_of(key, for_speed) || is_one_of(key, for_training) ||
         std::ranges::any_of(mxnet::hidden_keys, ends_key);
}

/// Reads a node's attributes, which are text. An absent one and `None` both mean the usual value.
class Attributes {
 public:
  const Symbol::Node& node;
  ReadAttributes attributes;

  explicit Attributes(const Symbol::Node& read) : node(read) {}

  bool has(const std::string& key) const { return spelling(key) != "None"; }

  /// For the few attributes whose usual value is not `None`, and for which `None` means something else.
  bool is_none(const std::string& key) const { return node.attrs.contains(key) && !has(key); }

  bool flag(const std::string& key, bool usual = false) const {
    if (!has(key)) return usual;
    if (!is_one_of(spelling(key), "True true 1 False false 0")) refuse(key, "True or False");
    return mxnet::is_true(spelling(key));
  }

  double number(const std::string& key) const {
    std::string_view digits = required(key);
    if (digits.starts_with('+')) digits.remove_prefix(1);
    return parsed<double>(digits, key, "a number");
  }

  double number(const std::string& key, double usual) const { return has(key) ? number(key) : usual; }
  Index integer(const std::string& key) const { return to_integer(required(key), key); }
  Index integer(const std::string& key, Index usual) const { return has(key) ? integer(key) : usual; }

  Index positive(const std::string& key, std::optional<Index> usual = {}) const {
    const Index found = usual ? integer(key, *usual) : integer(key);
    if (found < 1) refuse(key, "positive");
    return found;
  }

  /// One of some words, and the first of them if the attribute is absent.
  std::string_view choice(const std::string& key, std::string_view words) const {
    if (!has(key)) return take_until(words, " ");
    if (!is_one_of(spelling(key), words)) refuse(key, "one of: " + std::string(words));
    return spelling(key);
  }

  /// A tuple whose items may be `None`. A bare integer is a tuple of one.
  std::vector<std::optional<Index>> items(const std::string& key) const {
    std::vector<std::optional<Index>> found;
    std::string_view rest = has(key) ? spelling(key) : "";
    if ((rest.starts_with('(') && rest.ends_with(')')) || (rest.starts_with('[') && rest.ends_with(']')))
      rest = rest.substr(1, rest.size() - 2);
    while (!trimmed(rest).empty()) {
      const std::string_view item = trimmed(take_until(rest, ","));
      found.push_back(item == "None" ? std::nullopt : std::optional(to_integer(item, key)));
    }
    return found;
  }

  std::vector<Index> integers(const std::string& key) const {
    std::vector<Index> found;
    for (const auto& item : items(key)) {
      if (!item) refuse(key, "integers");
      found.push_back(*item);
    }
    return found;
  }

  Dims dims(const std::string& key) const { return integers(key); }

  /// A number for each of `count` axes, none below `least`, which is also the usual value.
  Dims per_axis(const std::string& key, int count, Index least) const {
    const Dims found = dims(key);
    if (found.empty()) return Dims::filled(count, least);
    if (found.size() != count || std::ranges::any_of(found, [&](Index each) { return each < least; }))
      refuse(key, text(count, " numbers, none below ", least));
    return found;
  }

  /// float16 and bfloat16 compute as float32.
  DType type(const std::string& key, DType usual) const {
    if (!has(key)) return usual;
    for (std::size_t index = 0; index < dtype_facts.size(); ++index) {
      const auto dtype = static_cast<DType>(index);
      if (name_of(dtype) == spelling(key)) return dtype > DType::boolean ? DType::float32 : dtype;
    }
    refuse(key, "the name of a type");
  }

  [[noreturn]] void refuse(const std::string& key, std::string_view wanted) const {
    fail<ValueError>(key, " is ", excerpt(spelling(key)), ", but must be ", wanted);
  }

 private:
  std::string_view spelling(const std::string& key) const {
    const std::string* value = attributes.find(node.attrs, key);
    return value != nullptr ? trimmed(*value) : "None";
  }

  std::string_view required(const std::string& key) const {
    if (!has(key)) fail<ValueError>("it lacks the attribute ", key);
    return spelling(key);
  }

  template <class T>
  T parsed(std::string_view digits, const std::string& key, std::string_view wanted) const {
    const std::optional<T> value = parse_number<T>(digits);
    if (!value) refuse(key, wanted);
    return *value;
  }

  /// 32 bits, so that the product of two does not overflow.
  Index to_integer(std::string_view digits, const std::string& key) const {
    if (digits.ends_with('L')) digits.remove_suffix(1);
    return parsed<std::int32_t>(digits, key, "made of 32-bit integers");
  }
};

/// One use of an MXNet op. An input that inference does not read is empty.
class SymbolOpUse : public OpUse<SymbolOpUse, ShapeError>, public Attributes {
 public:
  using Attributes::dims;
  using Attributes::integers;
  using Attributes::number;

  bool has_scalars;
  Trial* trial;  // if only shapes are wanted

  bool is_given(int input) const { return input < size() && is_live(given(input)); }

  Value operator[](int input) const {
    if (!is_given(input)) fail<ValueError>("it has too few inputs: ", size());
    return given(input);
  }

  /// The first input, whose rank must lie in a range.
  Value data(int least, int most = max_rank) const {
    expect(rank() >= least && rank() <= most, "the data has shape ", partial_shape((*this)[0]),
           ", but needs ", least, least == most ? "" : text(" to ", most), " axes");
    return (*this)[0];
  }

  /// The axis of the first input that an attribute names.
  int axis_of(const std::string& key, std::optional<Index> usual = {}) const {
    return resolve_axis(node.op, usual ? integer(key, *usual) : integer(key), rank());
  }

  /// A trial needs no elements.
  Value table(DType dtype, const Shape& shape, const auto& element) const {
    expansion.budget().expect_declarable(dtype, shape);
    return trial != nullptr ? trial->unknown({dtype, shape}) : OpUse::table(dtype, shape, element);
  }
};

Value with_axis_moved(auto x, int from, int to) {
  return from == to ? x : transpose(x, order_moving(SymbolOpUse::partial_shape(x).size(), from, to));
}

using Converters = ConverterTable<SymbolOpUse>;

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
