// voice_activity MODEL.onnx SOUND.wav: streams a recording through the Silero voice detector, and prints when
// someone speaks. After `Detector` is made, a block allocates nothing, as an audio callback needs. The
// program counts allocations to show it.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <new>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <weft/onnx.hpp>

namespace {

std::size_t allocations = 0;

class Detector {
 public:
  /// The model takes blocks of 32 ms, each after the last 4 ms of the one before.
  Detector(const char* model, std::int64_t rate)
      : rate_(rate), overlap_(static_cast<std::size_t>(rate / 250)), samples_(9 * overlap_) {
    if (rate != 8000 && rate != 16000) throw std::runtime_error("the detector takes 8 or 16 kHz");
    import_onnx(graph_, weft::read_onnx(model));
    session_.prepare({{"input", input()}, {"state", state_}, {"sr", rate_}}, {"output", "stateN"});
  }

  /// Where the next block goes.
  std::span<float> block() { return std::span(samples_).subspan(overlap_); }

  float probability_of_speech() {
    session_.run_into({{"input", input()}, {"state", state_}, {"sr", rate_}},
                      {{"output", probability_}, {"stateN", state_}});
    std::ranges::copy(block().last(overlap_), samples_.begin());
    return probability_[0][0];
  }

 private:
  weft::View<float, 2> input() {
    return weft::view(samples_.data(), std::array<std::size_t, 2>{1, samples_.size()});
  }

  weft::Graph graph_;
  weft::Session session_{graph_};
  std::int64_t rate_;
  std::size_t overlap_;
  std::vector<float> samples_;
  float state_[2][1][128]{};
  float probability_[1][1]{};
};

/// A WAV file of 16-bit samples, with its channels mixed.
class Recording {
 public:
  std::int64_t rate = 0;

  explicit Recording(const char* path) : file_(path, std::ios::binary) {
    expect(is(next<Tag>(), "RIFF") && file_.ignore(4) && is(next<Tag>(), "WAVE"),
           "is missing, or is not a WAV file");
    for (Tag tag = next<Tag>(); !is(tag, "data"); tag = next<Tag>()) {
      std::streamsize size = next<std::uint32_t>();
      expect(file_.good(), "has no samples");
      if (is(tag, "fmt ")) {
        const auto format = next<std::array<std::uint16_t, 8>>();
        channels_ = format[7] == 16 ? format[1] : 0;
        rate = format[2] + (std::int64_t{format[3]} << 16);
        size -= sizeof format;
      }
      file_.ignore(size + size % 2);
    }
    expect(channels_ > 0, "must have 16-bit samples");
    frames_left_ = next<std::uint32_t>() / (2 * channels_);
  }

  /// Returns false at the end. The last block is filled up with silence.
  bool read(std::span<float> block) {
    const bool has_more = frames_left_ > 0 && file_.peek() != EOF;
    for (float& sample : block) {
      sample = 0;
      if (frames_left_ == 0) continue;
      --frames_left_;
      for (unsigned channel = 0; channel < channels_; ++channel) sample += next<std::int16_t>();
      sample /= 32768.0F * static_cast<float>(channels_);
    }
    return has_more;
  }

 private:
  static_assert(std::endian::native == std::endian::little);
  using Tag = std::array<char, 4>;

  static bool is(const Tag& tag, std::string_view name) { return std::ranges::equal(tag, name); }

  static void expect(bool holds, const std::string& otherwise) {
    if (!holds) throw std::runtime_error("the recording " + otherwise);
  }

  template <class T>
  T next() {
    std::array<char, sizeof(T)> bytes{};
    file_.read(bytes.data(), sizeof(T));
    return std::bit_cast<T>(bytes);
  }

  std::ifstream file_;
  unsigned channels_ = 0;
  std::uint32_t frames_left_ = 0;
};

}  // namespace

void* operator new(std::size_t size, std::align_val_t alignment) {
  ++allocations;
  const auto unit = static_cast<std::size_t>(alignment);
  if (void* memory = std::aligned_alloc(unit, (size / unit + 1) * unit)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t size) {
  return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: voice_activity MODEL.onnx SOUND.wav");
  Recording recording(argv[2]);
  Detector detector(argv[1], recording.rate);

  std::size_t allocated = 0;
  int blocks = 0;
  for (bool is_speech = false; recording.read(detector.block()); ++blocks) {
    const std::size_t before = allocations;
    const float probability = detector.probability_of_speech();
    allocated += allocations - before;
    if (is_speech ? probability >= 0.35F : probability < 0.5F) continue;
    is_speech = !is_speech;
    std::cout << (is_speech ? "speech" : "silence") << " from " << 32 * blocks << " ms\n";
  }
  std::cout << blocks << " blocks, " << allocated << " allocations\n";
  return allocated == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
