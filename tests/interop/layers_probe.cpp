// layers_probe OP FOLDER OPTIONS: reads x, w and b from the folder, and writes the value and the gradients
// there.

#include <filesystem>
#include <sstream>
#include <string>
#include <string_view>

#include <weft/eval.hpp>
#include <weft/io/npy.hpp>

namespace {

std::istream& operator>>(std::istream& stream, weft::Dims& dims) {
  int count = 0;
  stream >> count;
  dims = weft::Dims::filled(count, 0);
  for (weft::Index& value : dims) stream >> value;
  return stream;
}

std::istream& operator>>(std::istream& stream, weft::Layout& layout) {
  std::string name;
  stream >> name;
  layout = name == "nhwc" ? weft::Layout::nhwc : weft::Layout::nchw;
  return stream;
}

void run_case(const std::string& op, const std::filesystem::path& folder, std::istream& options) {
  const auto x = weft::input<"x">(weft::read_npy(folder / "x.npy").as<double>());
  const auto w = weft::input<"w">(weft::read_npy(folder / "w.npy").as<double>());
  const auto b = weft::input<"b">(weft::read_npy(folder / "b.npy").as<double>());
  const auto write = [&]<weft::detail::Name... By>(const auto& y) {
    const auto save = [&](std::string_view name, const auto& formula) {
      weft::Tensor result;
      weft::assign(result, formula);
      weft::write_npy(folder / ("out." + std::string(name) + ".npy"), result);
    };
    save("y", y);
    (save(By.view(), weft::grad<By>(sin(y))), ...);
  };

  if (op == "matmul") {
    weft::MatmulOptions given;
    options >> given.transpose_a >> given.transpose_b;
    write.template operator()<"x", "w">(matmul(x, w, given));
  } else if (op == "fully_connected") {
    weft::FullyConnectedOptions given;
    options >> given.flatten;
    write.template operator()<"x", "w", "b">(fully_connected(x, w, b, given));
  } else if (op.ends_with("convolution")) {
    weft::ConvolutionOptions given;
    options >> given.layout >> given.stride >> given.dilate >> given.pad >> given.adj >> given.num_group >>
        given.same_padding;
    if (op == "convolution") write.template operator()<"x", "w", "b">(convolution(x, w, b, given));
    if (op == "deconvolution") write.template operator()<"x", "w", "b">(deconvolution(x, w, b, given));
  } else {
    weft::PoolingOptions given;
    options >> given.layout >> given.kernel >> given.stride >> given.pad >> given.ceil_mode >>
        given.count_include_pad >> given.same_padding;
    if (op == "max_pool") write.template operator()<"x">(max_pool(x, given));
    if (op == "average_pool") write.template operator()<"x">(average_pool(x, given));
    if (op == "global_max_pool") write.template operator()<"x">(global_max_pool(x, given.layout));
    if (op == "global_average_pool") write.template operator()<"x">(global_average_pool(x, given.layout));
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return 2;
  std::istringstream options(arguments[3]);
  run_case(arguments[1], arguments[2], options);
}
