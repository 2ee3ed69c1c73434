#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/format/params.hpp>
#include <weft/interchange/mxnet/format/sparse.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/io/input.hpp>
#include <weft/io/npy.hpp>
#include <weft/io/strings.hpp>
#include <weft/io/tensor_bytes.hpp>
#include <weft/io/zip.hpp>

namespace weft {

namespace detail::params {

inline constexpr std::uint64_t file_magic = 0x112;

/// An array of layout V0 has no magic, and starts with its rank.
inline constexpr std::uint32_t v1_magic = 0xF993FAC8;
inline constexpr std::uint32_t v2_magic = 0xF993FAC9;
inline constexpr std::uint32_t v3_magic = 0xF993FACA;

/// A storage type's number is also its count of index arrays.
enum Storage : std::int32_t { dense, row_sparse, compressed_rows };

class ArrayReader {
 public:
  ArrayReader(Input& input, const Limits& limits) : input_(input), limits_(limits) {}

  WEFT_SHARED Tensor next() {
    const auto magic = input_.number<std::uint32_t>("the layout");
    const bool has_magic = magic >= v1_magic && magic <= v3_magic;
    const auto storage = has_magic && magic != v1_magic ? input_.number<std::int32_t>("the storage type")
                                                        : std::int32_t{dense};
    if (storage < dense || storage > compressed_rows) fail<FileError>("unknown storage type ", storage);
    const Shape stored_shape = storage == dense ? Shape{} : known_shape();
    const auto shape = has_magic ? read_shape() : read_extents<std::uint32_t>(magic);
    if (magic == v3_magic ? !shape : known(shape).empty()) return {};
    input_.skip(8, "the device");
    const DType dtype = read_dtype();
    if (storage != dense && shape->empty()) fail<FileError>("a scalar cannot be sparse");
    Tensor tensor = storage == dense ? input_.tensor(dtype, *shape, "the data")
                                     : read_sparse(storage, dtype, *shape, stored_shape);
    normalize_booleans(tensor);
    return tensor;
  }

 private:
  /// Nothing if the rank or an extent is unknown.
  template <class Extent>
  std::optional<Shape> read_extents(std::int64_t rank) {
    if (rank < dynamic || rank > max_rank)
      fail<FileError>("it has ", rank, " axes, but weft handles at most ", max_rank);
    Shape shape;
    while (shape.size() < rank) shape.push_back(input_.number<Extent>("the shape"));
    if (std::ranges::any_of(shape, [](Index extent) { return extent < dynamic; }))
      fail<FileError>("the shape ", shape, " has a negative extent");
    return rank != dynamic && is_known(shape) ? std::optional(shape) : std::nullopt;
  }

  std::optional<Shape> read_shape() { return read_extents<Index>(input_.number<std::int32_t>("the rank")); }

  WEFT_SHARED static Shape known(const std::optional<Shape>& shape) {
    if (!shape) fail<FileError>("its shape is unknown");
    return *shape;
  }

  Shape known_shape() { return known(read_shape()); }

  WEFT_SHARED DType read_dtype() {
    const auto code = input_.number<std::uint32_t>("the dtype");
    if (code >= std::size(mxnet_types)) fail<FileError>("unknown dtype ", code);
    return mxnet_types[code];
  }

  WEFT_SHARED Tensor read_sparse(std::int32_t storage, DType dtype, const Shape& shape,
                                 const Shape& stored_shape) {
    std::vector<Shape> index_shapes;
    while (std::ssize(index_shapes) < storage) {
      if (const DType type = read_dtype(); type != DType::int64)
        fail<FileError>("its indices are ", type, ", not int64");
      index_shapes.push_back(known_shape());
    }
    const Tensor values = input_.tensor(dtype, stored_shape, "the data");
    std::vector<Tensor> indices;
    for (const Shape& each : index_shapes) indices.push_back(input_.tensor(DType::int64, each, "the index"));

    expanded_bytes_ += byte_count(dtype, shape);
    check_declared_size(expanded_bytes_, "making the sparse arrays dense", limits_);
    Tensor tensor(dtype, shape);
    if (storage == row_sparse) {
      scatter_rows(values, indices[0], tensor);
    } else {
      scatter_compressed_rows(values, indices[0], indices[1], tensor);
    }
    return tensor;
  }

  Input& input_;
  Limits limits_;
  std::uint64_t expanded_bytes_ = 0;
};

WEFT_SHARED inline void insert(std::map<std::string, Tensor>& tensors, std::string_view name, Tensor tensor) {
  if (!tensors.emplace(name, std::move(tensor)).second)
    fail<FileError>("two arrays are named ", excerpt(name));
}

/// All that follows the file's magic.
WEFT_SHARED inline std::map<std::string, Tensor> read_list(Input& input, const Limits& limits) {
  input.skip(8, "the header");
  const auto count = input.number<std::uint64_t>("the number of arrays");
  std::vector<Tensor> arrays;
  for (ArrayReader reader(input, limits); arrays.size() < count;) {
    try {
      arrays.push_back(reader.next());
    } catch (const Error& error) {
      fail<FileError>("array ", arrays.size(), ": ", error.what());
    }
  }
  const auto name_count = input.number<std::uint64_t>("the number of names");
  if (name_count != 0 && name_count != count) fail<FileError>(count, " arrays have ", name_count, " names");
  std::map<std::string, Tensor> tensors;
  for (Tensor& array : arrays) {
    const std::string name = name_count == 0 ? std::to_string(tensors.size())
                                             : input.bytes(input.number<std::uint64_t>("a name"), "a name");
    insert(tensors, name, std::move(array));
  }
  input.expect_end();
  return tensors;
}

/// Weights shrink far less than 16 times, so the archive's length vouches for that much. The rest is limited.
WEFT_SHARED inline void check_inflated_size(const std::vector<zip::Member>& members, const Limits& limits) {
  constexpr std::uint64_t most = std::uint64_t{1} << 62;
  std::uint64_t total = 0;
  for (const zip::Member& member : members) {
    if (member.is_deflated && member.size / 16 > member.stored.size())
      total = std::min(total + std::min(member.size, most), most);
  }
  check_declared_size(total, "inflating the highly compressed members", limits);
}

WEFT_SHARED inline std::map<std::string, Tensor> read_zip(std::string_view archive, const Limits& limits) {
  constexpr std::string_view ending = ".npy";
  const std::vector<zip::Member> members = zip::members_of(archive);
  check_inflated_size(members, limits);
  std::map<std::string, Tensor> tensors;
  for (const zip::Member& member : members) {
    const std::string_view name = member.name;
    if (name.ends_with('/')) continue;
    if (!name.ends_with(ending)) {
      fail<FileError>("the member ", excerpt(name), " is not a .npy file",
                      name.ends_with(".pkl") ? ": this archive is PyTorch's, so save it as safetensors" : "");
    }
    std::string buffer;
    const std::string_view bytes = zip::contents_of(member, buffer);
    insert(tensors, name.substr(0, name.size() - ending.size()),
           naming_file(printable(name), [&] { return parse_npy(bytes); }));
  }
  return tensors;
}

WEFT_SHARED inline std::string array_header(const Tensor& tensor, std::uint32_t magic) {
  std::string out;
  append_number(out, magic);
  append_number(out, dense);
  if (!tensor.defined()) {
    append_number<std::int32_t>(out, magic == v3_magic ? dynamic : 0);
    return out;
  }
  append_number<std::int32_t>(out, tensor.shape().size());
  for (const Index extent : tensor.shape()) append_number(out, extent);
  constexpr std::int32_t cpu = 1;
  for (const std::int32_t value : {cpu, 0, mxnet_type_code(tensor.dtype())}) append_number(out, value);
  return out;
}

}  // namespace detail::params

WEFT_SHARED std::map<std::string, Tensor> read_params(const std::filesystem::path& path,
                                                      const Limits& limits) {
  detail::Input input(path, limits);
  return detail::naming_file(path, [&] {
    const auto magic = input.number<std::uint64_t>("the header");
    if (magic == detail::params::file_magic) return detail::params::read_list(input, limits);
    std::string bytes;
    detail::append_number(bytes, magic);
    if (!bytes.starts_with("PK"))
      detail::fail<FileError>("offset 0: not a .params file: it starts with ", detail::excerpt(bytes));
    input.append_rest(bytes);
    return detail::params::read_zip(bytes, limits);
  });
}

WEFT_SHARED void write_params(const std::filesystem::path& path,
                              const std::map<std::string, Tensor>& tensors) {
  namespace params = detail::params;
  const bool has_scalar = std::ranges::any_of(
      tensors, [](const auto& entry) { return entry.second.defined() && entry.second.shape().empty(); });
  const std::uint64_t count = tensors.size();
  std::string header;
  for (const std::uint64_t value : {params::file_magic, std::uint64_t{0}, count})
    detail::append_number(header, value);
  std::string names;
  detail::append_number(names, count);
  detail::AtomicFile file(path);
  file.write(header);
  for (const auto& [name, tensor] : tensors) {
    file.write(params::array_header(tensor, has_scalar ? params::v3_magic : params::v2_magic));
    file.write(detail::bytes_of(tensor));
    detail::append_number<std::uint64_t>(names, name.size());
    names += name;
  }
  file.write(names);
  file.commit();
}

}  // namespace weft
