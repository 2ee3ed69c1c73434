#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/draw/summaries/input.hpp>
#include <weft/draw/summaries/options.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/io/wav.hpp>

// Arrays as sound.
namespace weft::detail {

WEFT_SHARED inline std::size_t audio_channels(const Shape& shape, bool channels_last) {
  constexpr Index most = 32;  // more than this means that the axes are swapped
  if (shape.size() != 1 && shape.size() != 2)
    fail<ShapeError>("the samples have shape ", shape, ", but must have one axis, or two with the channels");
  if (shape.size() == 1 || shape[0] == 1 || shape[1] == 1) return 1;
  const Index channels = shape[channels_last ? 1 : 0];
  if (channels > most) {
    fail<ShapeError>("samples of shape ", shape, " have ", channels, " channels, more than ", most,
                     ", as channels_last is ", channels_last ? "true" : "false");
  }
  return static_cast<std::size_t>(channels);
}

WEFT_SHARED inline proto::SummaryValue audio_summary(const Tensor& samples, const AudioOptions& options) {
  constexpr int highest_rate = 10'000'000;  // a summary holds the rate as a float
  if (options.sample_rate < 1 || options.sample_rate > highest_rate)
    fail<ValueError>("sample_rate is ", options.sample_rate, ", outside [1, ", highest_rate, ']');
  const std::vector<double> values = finite_values(samples, "the samples");
  const bool is_pcm = samples.dtype() == DType::int16;
  if (is_integer(samples.dtype()) && !is_pcm)
    fail<TypeError>("the samples are ", samples.dtype(), ", but must be floats or int16");
  const std::size_t channels = audio_channels(samples.shape(), options.channels_last);
  const std::size_t frames = values.size() / channels;
  std::vector<std::int16_t> pcm(values.size());
  for (std::size_t i = 0; i < pcm.size(); ++i) {
    const double value = values[options.channels_last ? i : i % channels * frames + i / channels];
    pcm[i] = static_cast<std::int16_t>(std::lround(is_pcm ? value : 32767 * std::clamp(value, -1.0, 1.0)));
  }
  return {.audio = proto::SummaryAudio{
              .sample_rate = static_cast<float>(options.sample_rate),
              .num_channels = static_cast<std::int64_t>(channels),
              .length_frames = static_cast<std::int64_t>(frames),
              .encoded_audio_string = encode_wav(pcm, static_cast<std::uint16_t>(channels),
                                                 static_cast<std::uint32_t>(options.sample_rate)),
              .content_type = "audio/wav"}};
}

}  // namespace weft::detail
