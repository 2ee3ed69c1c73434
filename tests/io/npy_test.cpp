#include <cstdint>
#include <string>
#include <vector>

#include <weft/io/npy.hpp>

#include "support/scratch.hpp"

using namespace std::string_literals;
using namespace weft;

namespace {

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::string npy_header(const std::string& descr, const std::string& shape,
                       const std::string& fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

}  // namespace

TEST_CASE("every dtype that NumPy has survives a .npy file") {
  const Scratch scratch;
  for (int code = 0; code <= static_cast<int>(DType::float16); ++code) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{2, 1, 3}}) {
      Tensor tensor(static_cast<DType>(code), shape);
      if (tensor.size() > 0) tensor.bytes().back() = std::byte{1};
      write_npy(scratch / "a.npy", tensor);
      CHECK(read_npy(scratch / "a.npy") == tensor);
      CHECK((contents(scratch / "a.npy").size() - tensor.bytes().size()) % 64 == 0);
    }
  }
  write_npy(scratch / "a.npy", std::vector<int>{4, 5});
  CHECK(read_npy(scratch / "a.npy").data<int>()[1] == 5);
  CHECK_THROWS_AS(write_npy(scratch / "a.npy", Tensor(DType::bfloat16, {1})), TypeError);
  CHECK_THROWS_AS(write_npy(scratch / "a.npy", Tensor()), ValueError);
}

TEST_CASE(".npy files of any version, memory order and byte order are read") {
  const std::vector<std::int16_t> values{1, 2, 3, 4, 5, 6};
  const Tensor expected(view(values.data(), {2, 3}));
  for (const char version : {'\1', '\2', '\3'}) {
    CHECK(parse_npy(npy_file(npy_header("'>i2'", "(2L, 3L)", "True"), "\0\1\0\4\0\2\0\5\0\3\0\6"s,
                             version)) == expected);
  }
  CHECK(parse_npy(npy_file(npy_header("'|b1'", "()"), "\7")) == Tensor(true));
}

TEST_CASE("a bad .npy file names its fault") {
  CHECK_THROWS_WITH(parse_npy("PK\3\4"), ContainsSubstring(".npz"));
  CHECK_THROWS_WITH(parse_npy(npy_file("{}", "", 4)), ContainsSubstring("version 4"));
  CHECK_THROWS_WITH(parse_npy(npy_file(npy_header("'<c8'", "()"), "")), ContainsSubstring("'<c8'"));
  CHECK_THROWS_WITH(parse_npy(npy_file(npy_header("[('a', '<f4')]", "()"), "")),
                    ContainsSubstring("structured"));
  CHECK_THROWS_WITH(parse_npy(npy_file(npy_header("'<f4'", "(-1,)"), "")), ContainsSubstring("'shape'"));
  CHECK_THROWS_WITH(parse_npy(npy_file(npy_header("'<f4'", "(1000000000000,)"), "1234")),
                    ContainsSubstring("takes 4000000000000 bytes, but 4 follow"));
  const std::string whole = npy_file(npy_header("'<f4'", "(1,)"), "1234");
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_THROWS_AS(parse_npy(whole.substr(0, size)), FileError);
}

TEST_CASE("a missing or empty file is named") {
  const Scratch scratch;
  CHECK_THROWS_WITH(read_npy(scratch / "absent.npy"), ContainsSubstring("absent.npy: cannot open"));
  CHECK_THROWS_WITH(read_npy(scratch.write("empty.npy", "")),
                    ContainsSubstring("empty.npy: the file is empty"));
  CHECK_THROWS_WITH(read_npy(scratch.root()), ContainsSubstring("is a directory"));
  CHECK_THROWS_WITH(write_npy(scratch / "no/a.npy", Tensor(1)), ContainsSubstring("a.npy: cannot write"));
}
