// Event files and TensorFlow checkpoints.
#include <string>

#include <weft/interchange/tensorflow/format/checkpoint.hpp>
#include <weft/interchange/tensorflow/format/event_reader.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>

#include "../support/containers.hpp"
#include "../support/harness.hpp"

namespace fuzz::records {

void events(const std::string& bytes) {
  const auto path = scratch_file("events.out.tfevents", bytes);
  succeeds([&] { weft::read_scalars(path, limits); });
  succeeds([&] { weft::read_graph_def(path, limits); });
  succeeds([&] { weft::read_meta_graph_def(path, limits); });
}

/// The shard is always the same, so the checksums in the seeds' entries keep matching.
void checkpoint(std::string_view index) {
  [[maybe_unused]] static const auto shard = scratch_file("model.data-00000-of-00001", std::string(64, '\1'));
  scratch_file("model.index", index);
  succeeds([&] { weft::read_tensorflow_checkpoint(scratch_path("model"), limits); });
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string_view bytes = bytes_of(data, size);
  switch (take_format<RecordFormat>(bytes)) {
    case RecordFormat::events: events(event_file(bytes)); break;
    case RecordFormat::cut_events: {
      // A length of any size, with its checksum, and then whatever follows.
      const std::string length(bytes.substr(0, 8));
      events(length + packed(weft::detail::masked_crc32c(length)) + std::string(bytes.substr(length.size())));
      break;
    }
    case RecordFormat::checkpoint:
      checkpoint(table_file(table_block(bytes)));
      checkpoint(table_file(bytes));
      break;
    default: checkpoint(bytes);
  }
  return 0;
}

}  // namespace fuzz::records
