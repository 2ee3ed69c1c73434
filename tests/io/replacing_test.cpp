#include <filesystem>
#include <string>

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <weft/io/file.hpp>

#include "support/file_size_limit.hpp"
#include "support/scratch.hpp"

namespace {

namespace fs = std::filesystem;
using weft::detail::AtomicFile;
using weft::detail::write_file;

constexpr uid_t nobody = 65534;

struct stat facts_of(const fs::path& path) {
  struct stat facts{};
  REQUIRE(stat(path.c_str(), &facts) == 0);
  return facts;
}

/// Permissions do not bind root, so while this lives root acts as another user.
class OrdinaryUser {
 public:
  OrdinaryUser() { REQUIRE((!is_root_ || seteuid(nobody) == 0)); }
  OrdinaryUser(const OrdinaryUser&) = delete;
  OrdinaryUser& operator=(const OrdinaryUser&) = delete;
  ~OrdinaryUser() { CHECK((!is_root_ || seteuid(0) == 0)); }

 private:
  bool is_root_ = geteuid() == 0;
};

}  // namespace

TEST_CASE("an output is replaced only once it is complete, and is never more readable than before") {
  const Scratch scratch;
  const auto path = scratch.write("out", "old");
  fs::permissions(path, fs::perms{0640});
  {
    AtomicFile abandoned(path);
    abandoned.write("abandoned");
    REQUIRE(scratch.file_count() == 2);
    for (const auto& entry : fs::directory_iterator(scratch.root()))
      CHECK((entry.status().permissions() & ~fs::perms{0640}) == fs::perms::none);
  }
  CHECK(contents(path) == "old");
  CHECK(scratch.file_count() == 1);
  write_file(path, "new");
  CHECK(contents(path) == "new");
  CHECK(fs::status(path).permissions() == fs::perms{0640});

  write_file(scratch / "first", "new");
  CHECK(facts_of(scratch / "first").st_mode == facts_of(scratch.write("ordinary", "")).st_mode);
}

TEST_CASE("an output is written through its links") {
  const Scratch scratch;
  fs::create_directory(scratch / "folder");
  fs::create_symlink("../out", scratch / "folder/inner");
  fs::create_symlink("folder/inner", scratch / "link");
  for (const char* text : {"made", "replaced"}) {
    write_file(scratch / "link", text);
    CHECK(contents(scratch / "out") == text);
    CHECK((is_symlink(scratch / "link") && is_symlink(scratch / "folder/inner")));
  }
  fs::create_hard_link(scratch / "out", scratch / "twin");
  for (const char* text : {"longer than before", "short"}) {
    write_file(scratch / "out", text);
    CHECK(contents(scratch / "twin") == text);
  }
  CHECK(scratch.file_count() == 4);
  fs::create_symlink("loop", scratch / "loop");
  CHECK_THROWS_WITH(write_file(scratch / "loop", "new"), ContainsSubstring("loop: cannot write"));
}

TEST_CASE("a full disk leaves an output as it was, even one that is rewritten in place") {
  const Scratch scratch;
  const auto path = scratch.write("out", "old");
  fs::create_hard_link(path, scratch / "twin");
  AtomicFile file(path);
  file.write("much longer");
  file.sync();
  CHECK_THAT(error_with_files_up_to(5, [&] { file.commit(); }), ContainsSubstring("out: cannot write"));
  CHECK(contents(path) == "old");
}

TEST_CASE("an output keeps its owner and its extended attributes") {
  const Scratch scratch;
  const auto path = scratch.write("out", "old");
  if (geteuid() == 0) REQUIRE(chown(path.c_str(), nobody, nobody) == 0);
  const bool has_attributes = setxattr(path.c_str(), "user.note", "kept", 4, 0) == 0;
  const struct stat before = facts_of(path);
  write_file(path, "new");
  CHECK((facts_of(path).st_uid == before.st_uid && facts_of(path).st_gid == before.st_gid));
  CHECK((getxattr(path.c_str(), "user.note", nullptr, 0) == 4) == has_attributes);
}

TEST_CASE("an output may be written just when an ordinary write may") {
  const Scratch scratch;
  const auto locked = scratch.write("locked", "old");
  const auto shared = scratch.write("shared", "old");
  fs::permissions(locked, fs::perms{0444});
  fs::permissions(shared, fs::perms{0666});
  const uid_t owner = facts_of(shared).st_uid;
  for (const fs::perms of_folder : {fs::perms{0555}, fs::perms{0777}}) {
    fs::permissions(scratch.root(), of_folder);
    const OrdinaryUser user;
    CHECK_THROWS_WITH(write_file(locked, "new"),
                      ContainsSubstring("locked: cannot write: Permission denied"));
    const std::string text = std::to_string(static_cast<int>(of_folder));
    write_file(shared, text);
    CHECK(contents(shared) == text);
    CHECK(facts_of(shared).st_uid == owner);
  }
  CHECK(contents(locked) == "old");
  CHECK(scratch.file_count() == 2);
}
