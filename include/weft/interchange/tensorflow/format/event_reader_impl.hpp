#pragma once

#include <set>

#include <weft/interchange/tensorflow/format/event_files.hpp>
#include <weft/interchange/tensorflow/format/event_reader.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/interchange/tensorflow/format/records.hpp>
#include <weft/io/protobuf/decode.hpp>

namespace weft {

WEFT_SHARED std::vector<ScalarEvent> read_scalars(const std::filesystem::path& path, const Limits& limits) {
  const detail::Runs runs = detail::find_runs(path);
  if (runs.size() > 1) {
    detail::fail<FileError>(path.string(), ": the directory holds several runs; name one, such as ",
                            runs.begin()->first, " or ", runs.rbegin()->first);
  }
  std::vector<ScalarEvent> scalars;
  std::set<std::string> scalar_tags;  // only the first tensor of a tag need carry its metadata
  bool has_records = false;
  std::string damage;
  for (const auto& file : runs.begin()->second) {
    detail::RecordReader records(file);
    while (records.next()) {
      has_records = true;
      detail::naming_record(records, [&] {
        const auto event = detail::proto::decode<detail::proto::Event>(records.payload(), limits);
        if (!event.summary) return;
        for (const auto& value : event.summary->value) {
          if (value.metadata.plugin_data.plugin_name == "scalars") scalar_tags.insert(value.tag);
          if (!value.simple_value && !(value.tensor && scalar_tags.contains(value.tag))) continue;
          const double number =
              value.simple_value ? *value.simple_value : detail::scalar_value(*value.tensor, limits);
          scalars.push_back({value.tag, number, event.step, event.wall_time});
        }
      });
    }
    if (damage.empty()) damage = records.damage();
  }
  if (!has_records && !damage.empty()) detail::fail<FileError>(damage);
  return scalars;
}

}  // namespace weft
