#include <cstdlib>
#include <map>

#include "../../bench/cuda/formulas.hpp"
#include "cuda/support.hpp"
#include "support/scratch.hpp"

namespace {

using namespace support;
namespace gpu = weft::detail::gpu;

/// Sets an environment variable while it lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace

TEST_CASE("the benchmark's formulas take as few launches and bytes as they can") {
  const std::map<std::string_view, int> more_launches{
      {"squared_distance", 2}, {"column_dot", 2}, {"layer_norm_all_gradients", 4}};
  for (const weft::Shape& shape : {weft::Shape{8192, 4096}, weft::Shape{131072, 256}}) {
    const auto matrix = [&] { return bench::Matrix::uninitialized(shape); };
    const auto row = [&] { return bench::Vector::uninitialized({shape[1]}); };
    bench::DeviceOperands operands{matrix(), matrix(), matrix(),
                                   matrix(), matrix(), bench::Matrix::uninitialized({shape[0], 1}),
                                   row(),    row()};
    bench::for_each_formula(operands, [&](std::string_view name, int matrices, const auto& formula,
                                          const auto&... /*updated*/) {
      CAPTURE(name, shape);
      const cuda::Kernels kernels = cuda::kernels_of(formula);
      CHECK(kernels.launches == (more_launches.contains(name) ? more_launches.at(name) : 1));
      if (name == "layer_norm_all_gradients") matrices += 2;  // the sums down the columns read both again
      CHECK(kernels.bytes_moved / (shape[0] * shape[1]) == 4 * matrices);
      CHECK_THAT(kernels.source, ContainsSubstring("= load<4>(") && !ContainsSubstring("Size = uint64"));
      if (const char* folder = std::getenv("WEFT_BENCHMARK_SOURCES"))
        std::ofstream(std::filesystem::path(folder) / weft::detail::text(name, shape[1], ".cu")) << kernels;
    });
  }
}

TEST_CASE("weft's own softmax and layer norm, and their gradients, are one kernel each") {
  const auto elements = cuda::Array<float, 3>::zeros({4, 8, 768});
  const auto x = weft::input<"x">(elements);
  CHECK(cuda::kernels_of(softmax(x * 0.125F), log_softmax(x)).launches == 1);
  CHECK(cuda::kernels_of(weft::grad<"x">(layer_norm(x), elements)).launches == 1);
  CHECK(cuda::kernels_of(weft::grad<"x">(softmax(x, weft::axis<1>), elements)).launches == 1);
  const cuda::Kernels layer = cuda::kernels_of(
      relu(weft::fully_connected(elements, weft::flatten(elements), slice(x, weft::range(), 0, 0))));
  CHECK(layer.library_calls == 1);
  CHECK(layer.launches == 1);
}

TEST_CASE("offsets that pass 32 bits get 64") {
  float* first = cuda::Array<float, 1>::zeros({1}).data();
  const cuda::View<float, 2> spread({first, {2, 4}, {weft::Index{1} << 31, 1}}, cuda::Device());
  CHECK_THAT(cuda::kernels_of(spread + 1).source, ContainsSubstring("Size = uint64"));
}

TEST_CASE("the disk cache keeps a module, and one that is damaged is built anew") {
  const Scratch folder;
  const Setting cache("WEFT_CUDA_CACHE", (folder / "made").string());
  const std::string source = cuda::kernels_of(sinh(cuda::Array<float, 1>::zeros({5})) * 3).source;
  const gpu::Context& context = context_of(cuda::Device());
  const gpu::Context::Current current(context);
  const auto entry = [&](const std::string& text, int architecture) {
    return gpu::CacheEntry(gpu::describe_compilation(text, architecture));
  };
  const std::string binary = gpu::compile(source, context.architecture);

  // A process loads each source once, so each case has its own.
  const auto load = [&](const std::string& comment, std::size_t compilations, auto spoil) {
    CAPTURE(comment);
    std::filesystem::remove_all(folder / "made");
    REQUIRE(
        entry(source + comment, context.architecture).write(comment == "// refused" ? "no cubin" : binary));
    spoil(std::filesystem::directory_iterator(folder / "made")->path());
    check_count(&StandInCounts::compilations, compilations,
                [&] { CHECK(gpu::module_of(context, source + comment) != nullptr); });
    CHECK(entry(source + comment, context.architecture).read().value_or("").size() > binary.size() / 2);
    CHECK_FALSE(entry(source + comment, context.architecture + 1).read());
  };
  load("// whole", 0, [](const auto& /*path*/) {});
  load("// refused", 1, [](const auto& /*path*/) {});
  load("// cut", 1,
       [](const auto& path) { std::filesystem::resize_file(path, std::filesystem::file_size(path) - 9); });
  load("// changed", 1, [](const auto& path) {
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(-200, std::ios::end)
        << "spoilt";
  });

  const Setting unwritable("WEFT_CUDA_CACHE", (folder.write("file", "x") / "cache").string());
  CHECK(gpu::module_of(context, source + "// not kept") != nullptr);
}

TEST_CASE("the stand-in shows a missing barrier") {
  if (!counts()) SKIP("a GPU might not show it");
  const Setting cache("WEFT_CUDA_CACHE", "");
  auto* const drop_barrier = driver_function<decltype(stand_in_drop_barrier)>("stand_in_drop_barrier");
  const xt::xtensor<float, 2> x = random_array<float>({4, 1024}, 1);
  const cuda::Array on_device(x);
  // Each constant makes another source.
  const auto is_right = [&](int barrier, auto constant) {
    const auto formula = [&](const auto& a) {
      return weft::sum(a * constant, weft::axis<1>) + weft::sum(weft::abs(a), weft::axis<1>);
    };
    drop_barrier(barrier);
    const bool agrees =
        xt::amax(xt::where(xt::abs(weft::eval(formula(on_device)).to_host() - weft::eval(formula(x))) < 0.01F,
                           0, 1))() == 0;
    drop_barrier(-1);
    return agrees;
  };
  CHECK(is_right(-1, weft::constant<2>));
  CHECK_FALSE(is_right(0, weft::constant<3>));
  CHECK_FALSE(is_right(1, weft::constant<4>));
}

TEST_CASE("with no device, using one is an error that says so", "[.no_device]") {
  CHECK(cuda::Device::count() == 0);
  CHECK_THROWS_WITH(cuda::Device(), ContainsSubstring("there is no device"));
}

TEST_CASE("with no driver, using a device is an error that says so", "[.no_driver]") {
  if (cuda::Device::count() > 0) SKIP("this machine has a GPU");
  CHECK_THROWS_AS(cuda::Device(), weft::DeviceError);
  CHECK_THROWS_WITH(cuda::Array(std::vector{1.0F}),
                    ContainsSubstring("driver was not found") || ContainsSubstring("there is no device"));
}
