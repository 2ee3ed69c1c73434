#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/format/params.hpp>
#ifdef WEFT_HAS_ZLIB
#include <weft/zlib.hpp>
#endif

#include "support/scratch.hpp"
#include "support/tensors.hpp"

using namespace weft;

namespace {

using NamedTensors = std::map<std::string, Tensor>;

/// A file of one array without a name.
std::string params_file(const std::string& array) {
  return packed(Index{0x112}, Index{0}, Index{1}) + array + packed(Index{0});
}

NamedTensors parse_params(const std::string& bytes, const Limits& limits = {}) {
  static const Scratch scratch;
  return read_params(scratch.write("a.params", bytes), limits);
}

Tensor params_array(const std::string& array, const Limits& limits = {}) {
  return parse_params(params_file(array), limits).at("0");
}

const std::string floats_on_gpu = packed(2, 1, 0);

/// A matrix of one column, whose `row` holds 5.
std::string row_sparse_array(Index rows, Index row) {
  return packed(0xF993FAC9U, 1, 2, Index{1}, Index{1}, 2, rows, Index{1}) + floats_on_gpu +
         packed(6, 1, Index{1}, 5.0F, row);
}

/// A matrix of one row and two columns, whose `column` holds 5.
std::string csr_array(Index row_end, Index column) {
  return packed(0xF993FAC9U, 2, 1, Index{1}, 2, Index{1}, Index{2}) + floats_on_gpu +
         packed(6, 1, Index{2}, 6, 1, Index{1}, 5.0F, Index{0}, row_end, column);
}

/// With `deflated`, that stands for the bytes. `claimed` replaces their size.
std::string zip_of(const std::string& name, const std::string& bytes, const std::string& deflated = {},
                   std::uint32_t claimed = 0) {
  const std::string& stored = deflated.empty() ? bytes : deflated;
  const auto size_of = [](const std::string& text) { return static_cast<std::uint32_t>(text.size()); };
  const std::string facts =
      packed(0, static_cast<std::uint16_t>(deflated.empty() ? 0 : 8), 0, detail::zip_crc32(bytes),
             size_of(stored), claimed > 0 ? claimed : size_of(bytes), size_of(name));
  const std::string member = "PK\3\4" + facts + name + stored;
  const std::string directory = "PK\1\2\1\1" + facts + std::string(14, '\0') + name;
  return member + directory + "PK\5\6" +
         packed(0, 0x10001, static_cast<std::uint32_t>(directory.size()),
                static_cast<std::uint32_t>(member.size()), std::uint16_t{0});
}

}  // namespace

TEST_CASE(".params keep every dtype and undefined tensors, with and without scalars") {
  const Scratch scratch;
  NamedTensors tensors = tensors_of_every_dtype();
  tensors["aux:none"] = Tensor();
  write_params(scratch / "a", tensors);
  CHECK(read_params(scratch / "a") == tensors);
  std::erase_if(tensors, [](const auto& entry) { return entry.first.ends_with("_0"); });
  write_params(scratch / "a", tensors);
  CHECK(read_params(scratch / "a") == tensors);
  CHECK(contents(scratch / "a").substr(24, 4) == packed(0xF993FAC9U));
}

TEST_CASE(".params of every layout are read") {
  const std::vector<float> values{0, 5};
  const std::string data = floats_on_gpu + packed(0.0F, 5.0F);
  for (const std::string& header :
       {packed(1, 2), packed(0xF993FAC8U, 1, Index{2}), packed(0xF993FAC9U, 0, 1, Index{2}),
        packed(0xF993FACAU, 0, 1, Index{2})}) {
    CHECK(params_array(header + data) == Tensor(values));
  }
  CHECK_FALSE(params_array(packed(0)).defined());
  CHECK_FALSE(params_array(packed(0xF993FACAU, 0, 1, Index{-1})).defined());
  CHECK(params_array(row_sparse_array(2, 1)) == Tensor(view(values.data(), {2, 1})));
  CHECK(params_array(csr_array(1, 1)) == Tensor(view(values.data(), {1, 2})));
}

TEST_CASE("a bad .params file names its fault") {
  CHECK_THROWS_WITH(parse_params("{\"nodes\": []}"),
                    ContainsSubstring("a.params: offset 0: not a .params file"));
  CHECK_THROWS_WITH(params_array(packed(9)), ContainsSubstring("array 0: it has 9 axes"));
  CHECK_THROWS_WITH(params_array(packed(1, 1, 1, 0, 13)), ContainsSubstring("unknown dtype 13"));
  CHECK_THROWS_WITH(params_array(packed(0xF993FAC9U, 3)), ContainsSubstring("unknown storage type 3"));
  CHECK_THROWS_WITH(params_array(packed(2, 1000000, 1000000) + floats_on_gpu),
                    ContainsSubstring("takes 4000000000000 bytes"));
  CHECK_THROWS_WITH(params_array(row_sparse_array(2, 2)), ContainsSubstring("index 2 is outside"));
  CHECK_THROWS_WITH(params_array(row_sparse_array(3, 0), {.max_tensor_bytes = 11}),
                    ContainsSubstring("max_tensor_bytes"));
  CHECK_THROWS_WITH(params_array(csr_array(2, 0)), ContainsSubstring("spans 0 to 2 of 1"));
  CHECK_THROWS_WITH(params_array(csr_array(1, -1)), ContainsSubstring("index -1 is outside"));
  const std::string whole = params_file(csr_array(1, 1));
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_THROWS_AS(parse_params(whole.substr(0, size)), FileError);
}

TEST_CASE("a zip of .npy files is read as .params, and damage to it is found") {
  const NamedTensors expected{{"w", Tensor(1.5F)}};
  const std::string whole = zip_of("w.npy", detail::npy::preamble(expected.at("w")) + packed(1.5F));
  CHECK(parse_params(whole) == expected);
  CHECK_THROWS_WITH(parse_params(zip_of("w.npy", "text")), ContainsSubstring("a.params: w.npy: offset 0"));
  for (std::size_t place = 0; place < whole.size(); ++place) {
    CHECK_THROWS_AS(parse_params(whole.substr(0, place)), FileError);
    std::string changed = whole;
    changed[place] = static_cast<char>(~changed[place]);
    try {
      const NamedTensors found = parse_params(changed);
      CHECK((found.size() == 1 && found.begin()->second == expected.at("w")));
    } catch (const FileError& error) {
      CHECK_THAT(error.what(), ContainsSubstring("a.params: "));
    }
  }
}

TEST_CASE("without zlib, a compressed archive says how to read it") {
  const auto inflater = std::exchange(detail::zip::inflater, nullptr);
  CHECK_THROWS_WITH(parse_params(zip_of("w.npy", "text", "deflated")), ContainsSubstring("<weft/zlib.hpp>"));
  detail::zip::inflater = inflater;
}

#ifdef WEFT_HAS_ZLIB
TEST_CASE("a compressed archive is read, within what it holds and the limits allow") {
  Tensor tensor(DType::int32, {100'000});
  tensor.data<int>()[99'999] = 7;
  const std::string bytes = detail::npy::preamble(tensor) + std::string(detail::bytes_of(tensor));
  uLongf size = compressBound(bytes.size());
  std::string wrapped(size, '\0');
  REQUIRE(compress(reinterpret_cast<Bytef*>(wrapped.data()), &size,
                   reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == Z_OK);
  const std::string deflated = wrapped.substr(2, size - 6);  // without zlib's own header and checksum

  CHECK(parse_params(zip_of("w.npy", bytes, deflated)).at("w") == tensor);
  CHECK_THROWS_WITH(parse_params(zip_of("w.npy", bytes, deflated), {.max_tensor_bytes = 1000}),
                    ContainsSubstring("max_tensor_bytes"));
  for (const std::uint32_t claimed : {1U, 400'000U, 1'000'000'000U})
    CHECK_THROWS_WITH(parse_params(zip_of("w.npy", bytes, deflated, claimed)),
                      ContainsSubstring("does not inflate"));
  CHECK_THROWS_WITH(parse_params(zip_of("w.npy", bytes, deflated.substr(0, 100))),
                    ContainsSubstring("does not inflate"));
  CHECK_THROWS_WITH(parse_params(zip_of("w.npy", std::string(bytes.size(), 'x'), deflated)),
                    ContainsSubstring("fails its checksum"));
}
#endif
