#include <cstdint>
#include <map>
#include <sstream>
#include <string>

#include "support/scratch.hpp"
#include "support/tensors.hpp"

#if __has_include(<cereal/cereal.hpp>)

#include <cereal/archives/binary.hpp>
#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/string.hpp>

#include <weft/cereal.hpp>

using namespace weft;

namespace {

template <class Archive, class T, class... Options>
std::string to_archive(const T& value, Options... options) {
  std::ostringstream stream;
  Archive(stream, options...)(value);
  return stream.str();
}

template <class Archive, class T>
T& from_archive(const std::string& bytes, T& target) {
  std::istringstream stream(bytes);
  Archive{stream}(target);
  return target;
}

}  // namespace

TEST_CASE("tensors go through cereal's binary archives, in either byte order") {
  using Portable = cereal::PortableBinaryOutputArchive;
  auto tensors = tensors_of_every_dtype();
  tensors["undefined"] = Tensor();
  Tensor& large = tensors["large"] = Tensor(DType::int64, {140'000});
  large.data<std::int64_t>()[139'999] = 7;
  std::map<std::string, Tensor> loaded;
  CHECK(from_archive<cereal::BinaryInputArchive>(to_archive<cereal::BinaryOutputArchive>(tensors), loaded) ==
        tensors);
  for (const auto& order : {Portable::Options::LittleEndian(), Portable::Options::BigEndian()})
    CHECK(from_archive<cereal::PortableBinaryInputArchive>(to_archive<Portable>(tensors, order), loaded) ==
          tensors);
  CHECK(to_archive<Portable>(Tensor(std::int16_t{0x0102}), Portable::Options::BigEndian()) ==
        std::string("\0\3\0\1\2", 5));
}

TEST_CASE("loading from cereal replaces a tensor, unless it fails") {
  Tensor target(1);
  const auto load = [&](const std::string& bytes) {
    return from_archive<cereal::BinaryInputArchive>(bytes, target);
  };
  CHECK_THROWS_WITH(load("\x20"), ContainsSubstring("dtype 32"));
  CHECK_THROWS_WITH(load("\1\x09"), ContainsSubstring("9 axes"));
  CHECK_THROWS_WITH(load(packed('\1', '\1', Index{-2})), ContainsSubstring("shape (-2,)"));
  CHECK_THROWS_AS(load(packed('\1', '\1', Index{1} << 50)), cereal::Exception);
  CHECK(target == Tensor(1));
  CHECK_FALSE(load(to_archive<cereal::BinaryOutputArchive>(Tensor())).defined());
}

#else

TEST_CASE("tensors go through cereal's archives") { SKIP("cereal is not installed"); }

#endif
