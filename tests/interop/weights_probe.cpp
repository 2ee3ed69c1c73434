// For test_weights.py and test_quantize_training.py: COMMAND INPUT OUTPUT [BITS]. Weights travel as
// safetensors.

#include <iostream>
#include <string>
#include <vector>

#include <weft/core/widen.hpp>
#include <weft/files.hpp>
#include <weft/zlib.hpp>

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string& command = words.at(0);
  const std::string& input = words.at(1);
  const std::string& output = words.at(2);
  if (command == "copy") {
    weft::write_safetensors(output, weft::read_safetensors(input));
  } else if (command == "widen") {
    weft::SafeTensors contents = weft::read_safetensors(input);
    for (auto& entry : contents.tensors) entry.second = weft::detail::widened(entry.second);
    weft::write_safetensors(output, contents);
  } else if (command == "from_params") {
    weft::write_safetensors(output, {weft::read_params(input)});
  } else if (command == "to_params") {
    weft::write_params(output, weft::read_safetensors(input).tensors);
  } else if (command == "from_checkpoint") {
    const auto [tensors, skipped] = weft::read_tensorflow_checkpoint(input);
    weft::write_safetensors(output, {tensors, skipped});
  } else if (command == "quantize") {
    weft::write_graph_def(output,
                          weft::quantize_training(weft::read_graph_def(input), std::stoi(words.at(3))));
  } else {
    return 2;
  }
} catch (const weft::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
