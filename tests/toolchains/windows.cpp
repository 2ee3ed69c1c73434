// The public headers after <windows.h> and its macros, but for cuda.hpp, which needs dlopen.
// It is only compiled.

#ifdef _WIN32
#include <windows.h>

#if !defined(near) || !defined(far) || !defined(ERROR)
#error "<windows.h> should have defined these"
#endif
#define small char  // as Microsoft's does, though MinGW's does not
#endif

#include <weft/cereal.hpp>
#include <weft/mpi.hpp>
#include <weft/mxnet.hpp>
#include <weft/onnx.hpp>
#include <weft/tensorflow.hpp>
#include <weft/weft.hpp>
#include <weft/zlib.hpp>

int main() {
  const xt::xtensor<float, 2> xs{{1, 2, 3}, {4, 5, 6}};
  const auto y = weft::softmax(weft::input<"x">(xs) - weft::max(xs));
  const auto [loss, dx] = weft::eval(weft::value_and_grad<"x">(weft::sum(y * y)));
  weft::SummaryWriter("logs").add_graph(y);

  weft::Graph graph;
  const weft::ImportedGraphDef imported = weft::import_graph_def(graph, weft::read_graph_def("model.pb"));
  weft::Session session(graph, {}, weft::Kernels::of<float>());
  weft::write_npy("y.npy", session.run({{"x", dx}}, {"y"})[0]);
}
