#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weft/io/safetensors.hpp>

#include "support/scratch.hpp"
#include "support/tensors.hpp"

using namespace weft;

namespace {

/// A stream buffer that cannot seek.
struct PipeBuffer : std::streambuf {
  std::string bytes;

  explicit PipeBuffer(std::string given) : bytes(std::move(given)) {
    setg(bytes.data(), bytes.data(), bytes.data() + bytes.size());
  }
};

std::string safetensors_bytes(const SafeTensors& contents) {
  std::ostringstream stream;
  write_safetensors(stream, contents);
  return stream.str();
}

SafeTensors from_header(const std::string& header, const std::string& data = "") {
  std::istringstream stream(packed(std::uint64_t{header.size()}) + header + data);
  return read_safetensors(stream);
}

std::string header_entry(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return R"({"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

/// Saves 4 MB from a child process that has room for 100 kB, and gives its wait status.
int save_without_room(const std::filesystem::path& path, void (*when_full)(int)) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit room{100'000, 100'000};
    setrlimit(RLIMIT_FSIZE, &room);
    std::signal(SIGXFSZ, when_full);
    try {
      write_safetensors(path, {{{"w", Tensor(DType::float32, {1000, 1000})}}});
    } catch (const FileError& error) {
      std::_Exit(std::string(error.what()).starts_with(path.string() + ": cannot write") ? 7 : 1);
    }
    std::_Exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("safetensors keep every dtype, undefined tensors and metadata") {
  SafeTensors all{tensors_of_every_dtype(), {{"weft.version", "1"}, {"", "\"é\\\n\1"}}};
  all.tensors["not \"yet\""] = Tensor();
  all.tensors[""] = Tensor(1.5);
  const Scratch scratch;
  for (const SafeTensors& saved : {all, SafeTensors{}}) {
    write_safetensors(scratch / "a", saved);
    CHECK(read_safetensors(scratch / "a") == saved);
    CHECK(contents(scratch / "a") == safetensors_bytes(saved));
  }
}

TEST_CASE("safetensors are laid out with aligned elements") {
  const std::string header =
      "{\"b\":" + header_entry("I32", "", "0,4") + ",\"a\":" + header_entry("U8", "", "4,5") + "}";
  CHECK(safetensors_bytes({{{"a", Tensor(std::uint8_t{1})}, {"b", Tensor(2)}}}) ==
        packed(std::uint64_t{104}) + header + std::string(104 - header.size(), ' ') + packed(2, '\1'));
}

TEST_CASE("safetensors follow each other in a stream, also in one that cannot seek") {
  const SafeTensors first{tensors_of_every_dtype()};
  const SafeTensors second{{{"x", Tensor()}}};
  PipeBuffer buffer(safetensors_bytes(first) + safetensors_bytes(second) + "!");
  std::istream piped(&buffer);
  std::istringstream seekable(buffer.bytes);
  for (std::istream* stream : {&piped, static_cast<std::istream*>(&seekable)}) {
    CHECK(read_safetensors(*stream) == first);
    CHECK(read_safetensors(*stream) == second);
    CHECK(stream->get() == '!');
    CHECK_THROWS_WITH(read_safetensors(*stream), ContainsSubstring("nothing is left"));
  }
}

TEST_CASE("Limits bound the safetensors of a stream whose length is unknown") {
  PipeBuffer buffer(safetensors_bytes({{{"w", Tensor(DType::uint8, {200})}}}));
  std::istream piped(&buffer);
  std::istringstream seekable(buffer.bytes);
  CHECK_NOTHROW(read_safetensors(seekable, {.max_tensor_bytes = 199}));
  CHECK_THROWS_WITH(read_safetensors(piped, {.max_tensor_bytes = 199}),
                    ContainsSubstring("'w' takes 200 bytes"));
}

TEST_CASE("bad safetensors name their fault") {
  const auto one = [](const std::string& entry) { return from_header("{\"w\":" + entry + "}", "\7"); };
  CHECK(one(header_entry("BOOL", "", "0,1")).tensors.at("w") == Tensor(true));
  for (const auto& [entry, message] : std::initializer_list<std::pair<std::string, std::string>>{
           {"3", "'w' needs a string as 'dtype'"},
           {"{", "not JSON"},
           {header_entry("F8_E5M2", "", "0,1"), "'F8_E5M2'"},
           {header_entry("U8", "-1", "0,1"), "'shape'"},
           {header_entry("U8", "1,1,1,1,1,1,1,1,1", "0,1"), "'w': weft handles at most 8 axes"},
           {header_entry("U8", "4294967296,4294967296", "0,0"), "too many elements"},
           {header_entry("U8", "", "1,0"), "a start and an end"},
           {header_entry("U8", "2", "0,1"), "takes 2 bytes, but 'data_offsets' span 1"},
           {header_entry("U8", "", "1,2"), "follows a gap"},
           {header_entry("U8", "", "0,1") + ",\"x\":" + header_entry("U8", "", "0,1"), "overlaps"},
           {header_entry("U8", "1000000000000", "0,1000000000000"), "'w' is cut short"}}) {
    CHECK_THROWS_WITH(one(entry), ContainsSubstring(message));
  }
  CHECK_THROWS_WITH(from_header("[]"), ContainsSubstring("must be a JSON object"));
  CHECK_THROWS_WITH(from_header(R"({"__metadata__":{"step":1}})"),
                    ContainsSubstring("'step' must be a string"));

  const Scratch scratch;
  const std::string whole = safetensors_bytes({{{"w", Tensor(1)}}});
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_THROWS_AS(read_safetensors(scratch.write("cut", whole.substr(0, size))), FileError);
  CHECK_THROWS_WITH(read_safetensors(scratch.write("a", whole + "!")),
                    ContainsSubstring("more bytes follow"));
  CHECK_THROWS_WITH(read_safetensors(scratch.write("a.pt", "PK\3\4more")),
                    ContainsSubstring("a.pt: offset 0: not a safetensors file"));
  std::ifstream absent(scratch / "absent");
  CHECK_THROWS_WITH(read_safetensors(absent), ContainsSubstring("not open"));
}

TEST_CASE("what safetensors cannot hold is refused") {
  CHECK_THROWS_AS(safetensors_bytes({{{"__metadata__", Tensor(1)}}}), ValueError);
  CHECK_THROWS_WITH(safetensors_bytes({{{"\xff", Tensor(1)}}}), ContainsSubstring("not UTF-8"));
  CHECK_THROWS_WITH(safetensors_bytes({{}, {{"weft.undefined:x", ""}}}), ContainsSubstring("reserved"));
  std::ofstream closed;
  CHECK_THROWS_AS(write_safetensors(closed, {}), FileError);
}

TEST_CASE("a failed write or a kill leaves the old safetensors whole") {
  const Scratch scratch;
  const SafeTensors old{{{"w", Tensor(1)}}};
  write_safetensors(scratch / "a", old);

  const int failed = save_without_room(scratch / "a", SIG_IGN);
  CHECK((WIFEXITED(failed) && WEXITSTATUS(failed) == 7));
  CHECK(read_safetensors(scratch / "a") == old);
  CHECK(scratch.file_count() == 1);

  const int killed = save_without_room(scratch / "a", [](int) { std::raise(SIGKILL); });
  CHECK((WIFSIGNALED(killed) && WTERMSIG(killed) == SIGKILL));
  CHECK(read_safetensors(scratch / "a") == old);
}
