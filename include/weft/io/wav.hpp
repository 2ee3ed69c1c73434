#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <weft/core/macros.hpp>
#include <weft/io/tensor_bytes.hpp>

namespace weft::detail {

/// A WAV file of 16-bit PCM. `samples` goes frame by frame, and a frame has one for each channel.
WEFT_SHARED inline std::string encode_wav(std::span<const std::int16_t> samples, std::uint16_t channels,
                                          std::uint32_t sample_rate) {
  const auto size = static_cast<std::uint32_t>(samples.size_bytes());
  const auto frame_size = static_cast<std::uint16_t>(2 * channels);
  std::string wav = "RIFF";
  append_number(wav, size + 36);  // all that follows
  wav += "WAVEfmt ";
  append_number(wav, std::uint32_t{16});  // the size of the next six fields
  append_number(wav, std::uint16_t{1});   // PCM
  append_number(wav, channels);
  append_number(wav, sample_rate);
  append_number(wav, sample_rate * frame_size);
  append_number(wav, frame_size);
  append_number(wav, std::uint16_t{16});  // bits in a sample
  wav += "data";
  append_number(wav, size);
  wav.append(reinterpret_cast<const char*>(samples.data()), samples.size_bytes());
  return wav;
}

}  // namespace weft::detail
