#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <istream>
#include <limits>
#include <ostream>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <weft/io/input.hpp>
#include <weft/io/json_text.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/io/strings.hpp>
#include <weft/io/tensor_bytes.hpp>

// A .safetensors file is the header's length in 8 bytes, the header, and the tensors' elements without gaps.
// The header is JSON, such as `{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}`.
namespace weft {

namespace detail::safetensors {

/// In DType's order.
inline constexpr std::string_view type_names[] = {"F32", "F64", "I8",  "I16",  "I32", "I64", "U8",
                                                  "U16", "U32", "U64", "BOOL", "F16", "BF16"};

inline constexpr char metadata_key[] = "__metadata__";

/// The format has no undefined tensors, so each is a metadata key: this, then its name.
inline constexpr std::string_view undefined_prefix = "weft.undefined:";

/// The format's own limit.
inline constexpr std::uint64_t max_header_size = 100'000'000;

struct Entry {
  std::string name;
  DType dtype{};
  Shape shape{};
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::string label() const { return "the tensor " + excerpt(name); }
};

template <class Json>
std::vector<Index> read_whole_numbers(const Json& json, const char* key, const Entry& entry) {
  const auto is_whole = [](const Json& item) {
    return item.is_number_unsigned() &&
           std::cmp_less_equal(item.template get<std::uint64_t>(), (std::numeric_limits<Index>::max)());
  };
  const auto list = json.find(key);
  if (list == json.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_whole))
    fail<FileError>(entry.label(), " needs a list of whole numbers as '", key, "'");
  return list->template get<std::vector<Index>>();
}

template <class Json>
Entry read_entry(const std::string& name, const Json& json) {
  Entry entry{name};
  const auto type = json.find("dtype");
  if (type == json.end() || !type->is_string()) fail<FileError>(entry.label(), " needs a string as 'dtype'");
  const auto& type_name = type->template get_ref<const std::string&>();
  const auto* found = std::find(std::begin(type_names), std::end(type_names), type_name);
  if (found == std::end(type_names))
    fail<FileError>(entry.label(), " has the dtype ", excerpt(type_name), ", which a Tensor cannot hold");
  entry.dtype = static_cast<DType>(found - std::begin(type_names));

  const std::vector<Index> extents = read_whole_numbers(json, "shape", entry);
  const std::vector<Index> offsets = read_whole_numbers(json, "data_offsets", entry);
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    fail<FileError>(entry.label(), " needs a start and an end as 'data_offsets'");
  entry.begin = static_cast<std::uint64_t>(offsets[0]);
  entry.end = static_cast<std::uint64_t>(offsets[1]);
  try {
    entry.shape = extents;
    const std::uint64_t size = byte_count(entry.dtype, entry.shape);
    if (size != entry.end - entry.begin) {
      fail<FileError>(entry.dtype, " of shape ", entry.shape, " takes ", size,
                      " bytes, but 'data_offsets' span ", entry.end - entry.begin);
    }
  } catch (const Error& error) {
    fail<FileError>(entry.label(), ": ", error.what());
  }
  return entry;
}

template <class Json>
void read_metadata(const Json& json, SafeTensors& contents) {
  if (json.is_null()) return;
  if (!json.is_object()) fail<FileError>("'", metadata_key, "' must be an object, not ", json.type_name());
  for (const auto& [key, value] : json.template get_ref<const typename Json::object_t&>()) {
    if (!value.is_string())
      fail<FileError>("the metadata ", excerpt(key), " must be a string, not ", value.type_name());
    if (key.starts_with(undefined_prefix)) {
      contents.tensors[key.substr(undefined_prefix.size())] = Tensor();
    } else {
      contents.metadata[key] = value.template get_ref<const std::string&>();
    }
  }
}

template <class Json>
Json read_header(Input& input) {
  const auto size = input.number<std::uint64_t>("the header's length");
  if (size > max_header_size) {
    const std::string_view start(reinterpret_cast<const char*>(&size), sizeof size);
    fail<FileError>("offset 0: not a safetensors file: it starts with ", excerpt(start),
                    start.starts_with("PK") ? ", as a zip archive from torch.save does" : "");
  }
  const std::string header = input.bytes(size, "the header");
  try {
    Json json = Json::parse(header.data(), header.data() + header.size());
    if (!json.is_object()) fail<FileError>("the header must be a JSON object, not ", json.type_name());
    return json;
  } catch (const typename Json::exception& error) {
    std::string_view message = error.what();
    take_until(message, "] ");
    fail<FileError>("the header is not JSON: ", printable(message.substr(0, 300)));
  }
}

template <class Json>
SafeTensors read(Input& input) {
  const Json header = read_header<Json>(input);
  SafeTensors contents;
  std::vector<Entry> entries;
  for (const auto& [name, value] : header.template get_ref<const typename Json::object_t&>()) {
    if (name == metadata_key) {
      read_metadata(value, contents);
    } else {
      entries.push_back(read_entry(name, value));
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  std::uint64_t next = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != next) {
      fail<FileError>(entry.label(), entry.begin < next ? " overlaps another" : " follows a gap",
                      ": it starts at ", entry.begin, ", not ", next);
    }
    next = entry.end;
    Tensor& tensor = contents.tensors[entry.name] = input.tensor(entry.dtype, entry.shape, entry.label());
    normalize_booleans(tensor);
  }
  return contents;
}

WEFT_SHARED inline std::string json_string(std::string_view value) {
  return json_literal(value, "write_safetensors");
}

WEFT_SHARED inline void append_item(std::string& list, const std::string& item) {
  (list += list.empty() ? "" : ",") += item;
}

/// The members of the metadata object.
WEFT_SHARED inline std::string metadata_members(const SafeTensors& contents) {
  std::string members;
  for (const auto& [key, value] : contents.metadata) {
    if (key.starts_with(undefined_prefix))
      fail<ValueError>("write_safetensors: the metadata key ", excerpt(key), " is reserved");
    append_item(members, json_string(key) + ':' + json_string(value));
  }
  for (const auto& [name, tensor] : contents.tensors) {
    if (!tensor.defined()) append_item(members, json_string(text(undefined_prefix, name)) + ":\"\"");
  }
  return members;
}

/// A file in pieces. The widest types go first, so that every element is aligned when the file is mapped.
struct Layout {
  std::string header;
  std::vector<std::string_view> elements;

  WEFT_SHARED explicit Layout(const SafeTensors& contents) {
    if (contents.tensors.contains(metadata_key))
      fail<ValueError>("write_safetensors: a tensor cannot be named '", metadata_key, "'");
    std::string members = metadata_members(contents);
    if (!members.empty()) members = text('"', metadata_key, "\":{", members, '}');
    for (const std::size_t width : {8U, 4U, 2U, 1U}) {
      for (const auto& [name, tensor] : contents.tensors) {
        if (tensor.defined() && size_of(tensor.dtype()) == width) append_item(members, place(name, tensor));
      }
    }
    const std::uint64_t size = (members.size() + 2 + 7) / 8 * 8;
    if (size > max_header_size) {
      fail<ValueError>("write_safetensors: names and metadata take ", size, " bytes, but the format allows ",
                       max_header_size);
    }
    header = std::string(reinterpret_cast<const char*>(&size), sizeof size) + '{' + members + '}';
    header.resize(static_cast<std::size_t>(sizeof size + size), ' ');
  }

 private:
  WEFT_SHARED std::string place(const std::string& name, const Tensor& tensor) {
    std::string extents;
    for (const Index extent : tensor.shape()) append_item(extents, std::to_string(extent));
    elements.push_back(bytes_of(tensor));
    const std::uint64_t begin = std::exchange(end_, end_ + tensor.bytes().size());
    return text(json_string(name), R"(:{"dtype":")", type_names[static_cast<std::size_t>(tensor.dtype())],
                R"(","shape":[)", extents, R"(],"data_offsets":[)", begin, ',', end_, "]}");
  }

  std::uint64_t end_ = 0;
};

}  // namespace detail::safetensors

WEFT_SHARED SafeTensors read_safetensors(const std::filesystem::path& path, const Limits& limits) {
  detail::Input input(path, limits);
  return detail::naming_file(path, [&] {
    SafeTensors contents = detail::safetensors::read<nlohmann::json>(input);
    input.expect_end();
    return contents;
  });
}

WEFT_SHARED SafeTensors read_safetensors(std::istream& stream, const Limits& limits) {
  return detail::naming_file("read_safetensors", [&] {
    detail::Input input(stream, limits);
    return detail::safetensors::read<nlohmann::json>(input);
  });
}

WEFT_SHARED void write_safetensors(const std::filesystem::path& path, const SafeTensors& contents) {
  const detail::safetensors::Layout layout(contents);
  detail::AtomicFile file(path);
  file.write(layout.header);
  for (const std::string_view bytes : layout.elements) file.write(bytes);
  file.commit();
}

WEFT_SHARED void write_safetensors(std::ostream& stream, const SafeTensors& contents) {
  const detail::safetensors::Layout layout(contents);
  stream.write(layout.header.data(), std::ssize(layout.header));
  for (const std::string_view bytes : layout.elements) stream.write(bytes.data(), std::ssize(bytes));
  if (!stream.flush()) detail::fail<FileError>("write_safetensors: cannot write to the stream");
}

}  // namespace weft
