// policy MODEL.onnx IN.npy OUT.npy: the least program that runs an ONNX file.

#include <iostream>

#include <weft/onnx.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  weft::Graph graph;
  const weft::ImportedOnnx model = import_onnx(graph, weft::read_onnx(argv[1]));
  weft::write_npy(argv[3], weft::Session(graph).run({{model.inputs.at(0), weft::read_npy(argv[2])}},
                                                    {model.outputs.at(0)})[0]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
