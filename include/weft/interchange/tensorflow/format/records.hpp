#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>

#include <weft/io/checksums.hpp>
#include <weft/io/file.hpp>
#include <weft/io/tensor_bytes.hpp>

// The framing of an event file: a length, its checksum, the payload, its checksum.
namespace weft::detail {

inline constexpr std::size_t record_header_size = 12;

inline bool starts_with_record(std::string_view bytes) {
  return bytes.size() >= record_header_size && checksum_matches(bytes.substr(0, 8), bytes.data() + 8);
}

/// A failure leaves no part of the record behind.
inline void write_record(File& file, std::string_view payload) {
  std::string record;
  record.reserve(record_header_size + payload.size() + 4);
  append_number<std::uint64_t>(record, payload.size());
  append_number(record, masked_crc32c(record));
  append_number(record += payload, masked_crc32c(payload));
  file.append(record);
}

/// Holds one record in memory at a time. It ends at the first that is unfinished or damaged.
class RecordReader {
 public:
  explicit RecordReader(const std::filesystem::path& path) : file_(path) {}

  std::string_view payload() const { return {buffer_.data(), buffer_.size() - 4}; }

  /// The file and the record's place in it, for an error message.
  std::string place() const { return text(file_.path().string(), ": the record at offset ", offset_); }

  /// Once `next` is false: whether part of a record was left, as a running writer leaves it.
  bool was_cut_short() const { return cut_short_; }

  /// Once `next` is false: what is wrong with the record that it stopped at. Empty if that is only
  /// unfinished.
  const std::string& damage() const { return damage_; }

  bool next() {
    if (!buffer_.empty()) offset_ += record_header_size + buffer_.size();
    buffer_.clear();
    char header[record_header_size];
    const std::size_t count = file_.read(header, sizeof header);
    cut_short_ = count > 0;
    if (count < sizeof header) return false;
    if (!starts_with_record({header, sizeof header})) return stop_at_damage("its length fails its checksum");
    std::uint64_t size = 0;
    std::memcpy(&size, header, sizeof size);
    if (!append(size) || !append(4)) return false;
    if (!checksum_matches(payload(), buffer_.data() + size)) return stop_at_damage("it fails its checksum");
    return true;
  }

 private:
  bool stop_at_damage(const char* fault) {
    damage_ = text(place(), " is corrupt: ", fault);
    return false;
  }

  /// Reads in steps, so that memory follows what the file holds and not what it declares.
  bool append(std::uint64_t count) {
    while (count > 0) {
      const auto step = static_cast<std::size_t>((std::min)(count, std::uint64_t{1} << 20));
      buffer_.resize(buffer_.size() + step);
      if (file_.read(buffer_.data() + buffer_.size() - step, step) < step) return false;
      count -= step;
    }
    return true;
  }

  File file_;
  std::string buffer_;
  std::string damage_;
  std::uint64_t offset_ = 0;
  bool cut_short_ = false;
};

}  // namespace weft::detail
