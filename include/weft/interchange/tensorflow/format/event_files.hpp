#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include <weft/core/limits.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/interchange/tensorflow/format/records.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/protobuf/decode.hpp>
#include <weft/io/strings.hpp>

// Finds the event files of a TensorBoard log, and the graph or the scalars in them.
namespace weft::detail {

WEFT_SHARED inline bool has_event_file_name(const std::filesystem::path& path) {
  return path.filename().string().find("tfevents") != std::string::npos &&
         !is_one_of(path.extension().string(), ".pb .pbtxt .json .dot");
}

/// Whether `path` is a directory or an event file.
WEFT_SHARED inline bool is_log(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::filesystem::is_directory(path, ignored);
  char header[record_header_size];
  return has_event_file_name(path) || starts_with_record({header, File(path).read(header, sizeof header)});
}

/// Event files in order of name, by the directory that holds them.
using Runs = std::map<std::string, std::set<std::filesystem::path>>;

/// The one run that `path` is, or else the runs in the directories below it.
WEFT_SHARED inline Runs find_runs(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  Runs runs;
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    if (fs::file_size(path, error) == 0) fail<FileError>(path.string(), ": the file is empty");
    runs[path.string()].insert(path);
    return runs;
  }
  fs::recursive_directory_iterator entry(path, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    std::error_code ignored;
    if (!has_event_file_name(entry->path()) || !entry->is_regular_file(ignored)) continue;
    runs[(entry.depth() == 0 ? path : entry->path().parent_path()).string()].insert(entry->path());
  }
  if (error) fail<FileError>(path.string(), ": cannot list the directory: ", error.message());
  if (runs.empty()) fail<FileError>(path.string(), ": the directory holds no event file (*tfevents*)");
  if (runs.contains(path.string())) return {*runs.find(path.string())};
  return runs;
}

/// Calls `parse()`, and puts the place of the current record before any error.
template <class Parse>
auto naming_record(const RecordReader& records, Parse&& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    fail<FileError>(records.place(), ": ", error.what());
  }
}

/// A graph in a log, still encoded.
struct LoggedGraph {
  std::string bytes;
  bool is_meta = false;
  std::string place;
};

/// The last graph of the wanted kind in the log, or else the last meta graph.
WEFT_SHARED inline LoggedGraph find_logged_graph(const std::filesystem::path& path, bool meta_only,
                                                 const Limits& limits) {
  std::optional<LoggedGraph> found;
  std::string run_found;
  std::string early_end;
  for (const auto& [run, files] : find_runs(path)) {
    std::optional<LoggedGraph> last;
    for (const auto& file : files) {
      RecordReader records(file);
      while (records.next()) {
        auto event =
            naming_record(records, [&] { return proto::decode<proto::Event>(records.payload(), limits); });
        if (event.graph_def && !meta_only) last = {std::move(*event.graph_def), false, records.place()};
        if (event.meta_graph_def && (!last || last->is_meta))
          last = {std::move(*event.meta_graph_def), true, records.place()};
      }
      if (records.was_cut_short()) early_end = " (" + records.place() + " is cut short)";
      if (!records.damage().empty()) early_end = " (" + records.damage() + ')';
    }
    if (!last) continue;
    if (found)
      fail<FileError>(path.string(), ": several runs hold a graph; name one, such as ", run_found, " or ",
                      run);
    found = std::move(last);
    run_found = run;
  }
  if (!found)
    fail<FileError>(path.string(), ": the log holds no ", meta_only ? "meta graph" : "graph", early_end);
  return std::move(*found);
}

WEFT_SHARED inline double scalar_value(const TensorProto& proto, const Limits& limits) {
  const Tensor tensor = to_tensor(proto, limits);
  if (tensor.size() != 1) fail<FileError>("a scalar has the shape ", tensor.shape());
  return visit_dtype(tensor.dtype(), [&]<class T>(T) { return static_cast<double>(*tensor.data<T>()); });
}

}  // namespace weft::detail
