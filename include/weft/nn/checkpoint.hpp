#pragma once

#include <filesystem>
#include <string>

#include <weft/core/broadcast.hpp>
#include <weft/expr/spelling.hpp>
#include <weft/io/naming_file.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/io/strings.hpp>

// Whatever can be saved has two friends: `add_state(object, Checkpoint&)`, and `stage_state(object,
// Checkpoint&)`, which checks everything and returns a function that changes the object and cannot fail.
namespace weft {
namespace detail {

struct Checkpoint : SafeTensors {};

inline constexpr int checkpoint_version = 1;
inline constexpr std::string_view optimizer_prefix = "optimizer.";

inline const std::string& saved_text(const SafeTensors& saved, const std::string& key) {
  const auto found = saved.metadata.find(key);
  if (found == saved.metadata.end()) fail<FileError>("the checkpoint has no \"", key, '"');
  return found->second;
}

template <class T>
T saved_number(const SafeTensors& saved, const std::string& key) {
  const std::string& spelled = saved_text(saved, key);
  if constexpr (std::is_same_v<T, bool>) {
    if (spelled == spell(true) || spelled == spell(false)) return spelled == spell(true);
  } else if (const auto number = parse_number<T>(spelled); number && *number >= 0) {
    return *number;
  }
  fail<FileError>("the checkpoint's \"", key, "\" cannot be \"", spelled, '"');
}

inline std::string describe(const Tensor& tensor) {
  return tensor.defined() ? text(tensor.dtype(), ' ', tensor.shape()) : "undefined";
}

/// `wanted` may have `dynamic` extents.
inline void expect_saved(const std::string& key, const Tensor& saved, DType dtype, const Shape& wanted) {
  if (!saved.defined() || saved.dtype() != dtype || !may_equal(saved.shape(), wanted)) {
    fail<FileError>('"', key, "\" is ", describe(saved), " in the checkpoint, but must be ", dtype, ' ',
                    wanted);
  }
}

inline void add_state(const Tensor& tensor, Checkpoint& saved) { saved.tensors["tensor"] = tensor; }

template <Array A>
void add_state(const A& array, Checkpoint& saved) {
  saved.tensors["tensor"] = Tensor(array);
}

inline auto stage_state(Tensor& tensor, Checkpoint& saved) {
  if (saved.tensors.size() != 1)
    fail<FileError>("the checkpoint holds ", saved.tensors.size(), " tensors, not one");
  return [&] { tensor = std::move(saved.tensors.begin()->second); };
}

template <class Object>
Checkpoint checkpoint_of(const Object& object) {
  Checkpoint saved{{{}, {{"weft.version", spell(checkpoint_version)}}}};
  add_state(object, saved);
  return saved;
}

template <class Object>
void restore(Object& object, Checkpoint saved) {
  // A file from another program has no version.
  if (saved.metadata.contains("weft.version") &&
      saved_number<int>(saved, "weft.version") > checkpoint_version) {
    fail<FileError>("the checkpoint has format version ", saved_text(saved, "weft.version"),
                    ", and this weft reads up to ", checkpoint_version);
  }
  stage_state(object, saved)();
}

template <class Object>
concept Saves = requires(const Object& object, Checkpoint& saved) { add_state(object, saved); };

template <class Object>
concept Loads = requires(Object& object, Checkpoint& saved) { stage_state(object, saved); };

}  // namespace detail

/// Writes a Tensor or any array, a model, an optimizer or a Trainer as safetensors. A failure or a kill
/// leaves an existing file as it was.
template <detail::Saves Object>
void save(const std::filesystem::path& path, const Object& object) {
  write_safetensors(path, detail::checkpoint_of(object));
}

/// Several objects may follow each other in one binary stream.
template <detail::Saves Object>
void save(std::ostream& stream, const Object& object) {
  write_safetensors(stream, detail::checkpoint_of(object));
}

/// Reads into a Tensor, a model, an optimizer or a Trainer. If it throws, the object is as it was.
template <detail::Loads Object>
void load(const std::filesystem::path& path, Object& object, const Limits& limits = {}) {
  SafeTensors saved = read_safetensors(path, limits);
  detail::naming_file(path, [&] { detail::restore(object, {std::move(saved)}); });
}

template <detail::Loads Object>
void load(std::istream& stream, Object& object, const Limits& limits = {}) {
  detail::restore(object, {read_safetensors(stream, limits)});
}

}  // namespace weft
