// Normalises and activates the rows of an array, beside the same formula in xtensor, explains what was fused,
// and writes the graph for TensorBoard: demo [--logs FOLDER] [FILE.npy]

#define XTENSOR_USE_XSIMD

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <limits>
#include <numbers>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <xtensor/core/xnoalias.hpp>
#include <xtensor/generators/xrandom.hpp>

#include <weft/weft.hpp>

namespace {

using Matrix = xt::xtensor<float, 2>;

/// An array of one of these types as floats, with its last axis for the columns.
template <class... Types>
Matrix read_rows_of(const std::filesystem::path& path) {
  const weft::Tensor tensor = weft::read_npy(path);
  if (tensor.shape().empty() || tensor.size() == 0)
    throw std::runtime_error(path.string() + " holds no rows");
  if (((tensor.dtype() != weft::dtype_of<Types>) && ...))
    throw std::runtime_error(path.string() + " holds " + std::string(name_of(tensor.dtype())) +
                             ": save it as float32");
  const auto columns = static_cast<std::size_t>(tensor.shape().back());
  auto rows = Matrix::from_shape({static_cast<std::size_t>(tensor.size()) / columns, columns});
  const auto copy_if_held = [&]<class T>(T) {
    if (tensor.dtype() != weft::dtype_of<T>) return;
    std::transform(tensor.data<T>(), tensor.data<T>() + tensor.size(), rows.data(),
                   [](T x) { return static_cast<float>(x); });
  };
  (copy_if_held(Types{}), ...);
  return rows;
}

Matrix read_rows(const std::filesystem::path& path) {
  return read_rows_of<float, double, bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                      std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(path);
}

void activate_with_xtensor(const Matrix& x, Matrix& out) {
  const auto options = xt::keep_dims | xt::evaluation_strategy::immediate;
  const auto columns = static_cast<float>(x.shape(1));
  const Matrix mean = xt::sum(x, {1}, options) / columns;
  xt::noalias(out) = x - mean;
  const Matrix scale = 1.0f / xt::sqrt(xt::sum(out * out, {1}, options) / columns + 1e-5f);
  xt::noalias(out) *= scale;
  xt::noalias(out) = out * (0.5f * xt::erf(out * (std::numbers::sqrt2_v<float> / 2)) + 0.5f);
}

double best_milliseconds(const auto& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int repeat = 0; repeat < 10; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min(
        best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) try {
  std::filesystem::path logs = "logs";
  std::optional<std::filesystem::path> file;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if (argument == "--logs" && i + 1 < argc) {
      logs = argv[++i];
    } else if (!file && !argument.starts_with('-')) {
      file = argument;
    } else {
      std::cerr << "usage: demo [--logs FOLDER] [FILE.npy]\n";
      return 2;
    }
  }
#ifdef _OPENMP
  omp_set_num_threads(1);  // As xtensor has.
#endif
  const Matrix data = file ? read_rows(*file) : Matrix(xt::random::randn<float>({1024, 768}));

  const auto y = weft::gelu(weft::layer_norm(weft::input<"x">(data)));

  auto ours = Matrix::from_shape(data.shape());
  auto theirs = Matrix::from_shape(data.shape());
  const double our_time = best_milliseconds([&] { weft::assign(ours, y); });
  const double their_time = best_milliseconds([&] { activate_with_xtensor(data, theirs); });
  if (!xt::all(xt::isclose(ours, theirs, 1e-3, 1e-3, /*equal_nan=*/true))) {
    throw std::runtime_error("weft's and xtensor's results differ");
  }
  weft::SummaryWriter(logs).add_graph(y);
  const weft::Explanation passes = weft::explain(y);
  weft::write_picture(logs / "passes.mmd", passes);

  std::cout << std::setprecision(3) << "gelu(layer_norm(x)) on " << data.shape(0) << " x " << data.shape(1)
            << " floats, one thread\n"
            << "  weft     " << our_time << " ms\n"
            << "  xtensor  " << their_time << " ms (" << their_time / our_time
            << " times as long, same results)\n\nWhat weft fused, in " << passes << "\nThat is drawn in "
            << std::filesystem::absolute(logs / "passes.mmd")
            << ". To see the graph:\n  tensorboard --logdir " << std::filesystem::absolute(logs) << '\n';
} catch (const std::exception& error) {
  std::cerr << "demo: " << error.what() << '\n';
  return 1;
}
