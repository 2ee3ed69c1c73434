#include <sstream>
#include <thread>

#include <weft/dlpack.hpp>

#include "../../examples/softsign.hpp"
#include "cuda/support.hpp"
#include "support/dlpack.hpp"

namespace {

using namespace support;
using Catch::Matchers::Equals;
using weft::axis;
using weft::input;
using weft::range;
using Matrix = cuda::Array<float, 2>;
using Vector = cuda::Array<float, 1>;

const xt::xtensor<float, 2> square_matrix{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};

struct Smoothed : weft::ElementwiseOp {
  static constexpr std::string_view name = "Smoothed";
  static constexpr int arity = 2;

  template <class Batch>
  static Batch compute(Batch x, Batch width) {
    Batch t = xsimd::min(xsimd::abs(x) / width, Batch(1));
    for (int i = 0; i < 30; ++i) t *= t + typename Batch::value_type(0.25) * (1 - t) + 0.75F * (1 - t);
    return xsimd::select(x < Batch(0), -t, xsimd::exp(t));
  }
};

struct OnlyBatches : weft::ElementwiseOp {
  static constexpr std::string_view name = "OnlyBatches";
  template <class T, class Arch>
  static auto compute(xsimd::batch<T, Arch> x) {
    return x;
  }
};

struct OnlyOnCpu : weft::ElementwiseOp {
  static constexpr std::string_view name = "OnlyOnCpu";
  static constexpr bool is_cpu_only = true;
  static auto compute(auto x) { return decltype(x)(x.get(0)); }
};

struct Branching : weft::ElementwiseOp {
  static constexpr std::string_view name = "Branching";
  template <class Batch>
  static Batch compute(Batch x) {
    return any(x < Batch(0)) ? -x : x;
  }
};

/// A kernel's `&` takes no floats.
struct Masking : weft::ElementwiseOp {
  static constexpr std::string_view name = "Masking";
  static auto compute(auto x) { return x & x; }
};

}  // namespace

TEST_CASE("an Array copies a host array of any strides, and its copies are deep") {
  const cuda::Array transposed(weft::view(square_matrix.data(), {3, 2}, {1, 3}));
  static_assert(std::is_same_v<decltype(transposed), const Matrix>);
  Matrix copy = transposed;
  copy *= 2;
  check_values(transposed.to_host(), {3, 2}, {1, 4, 2, 5, 3, 6});
  check_values(copy.to_host(), {3, 2}, {2, 8, 4, 10, 6, 12});
  check_values(Vector::zeros({2}).to_host(), {2}, {0, 0});
  check_values(cuda::Array<float>(weft::Tensor(square_matrix)).to_host(), {3, 3}, values(square_matrix));
  CHECK(weft::shape(sum(copy, axis<0>)) == weft::Shape{2});
  CHECK(weft::detail::text(copy + 1) == weft::detail::text(copy.to_host() + 1));
  CHECK_THROWS_WITH(Vector::zeros({2, 2}), ContainsSubstring("does not have rank 1"));
}

TEST_CASE("expressions on device arrays agree with the CPU") {
  const xt::xtensor<float, 2> x = random_array<float>({5, 12}, 1);
  const xt::xarray<float> row = random_array<float>({12}, 2);
  const xt::xtensor<int, 1> labels{3, 0, 11, 3, 7};
  check_formula(
      1e-6, [](const auto& a, const auto& b) { return where(input(a) > 0, input(a) * b, 0.5); }, x, row);
  check_formula(
      1e-5, [](const auto& a, const auto& b) { return weft::grad<"x">(tanh(matmul(input<"x">(a), b))); }, x,
      row);
  check_formula(
      1e-6,
      [](const auto& a, const auto& l) {
        return weft::grad<"x">(
            weft::sparse_softmax_cross_entropy_with_logits(input<"x", weft::dynamic, 12>(a), l));
      },
      x, labels);
  check_formula(1e-6, [](const auto& a) { return weft::grad<"x">(softsign(input<"x">(a))); }, x);
  check_formula(1e-5, [](const auto& a) { return weft::apply<Smoothed>(a, 1.5); }, x);
}

TEST_CASE("lists of a run-time length are summed and joined on the device") {
  const std::vector<Vector> parts{Vector(std::vector{1.0F, 2.0F}), Vector(std::vector{10.0F, 20.0F})};
  check_values(weft::eval(weft::accumulate_n(parts) * 2).to_host(), {2}, {22, 44});
  check_values(weft::eval(weft::stack(parts, axis<1>) + 1).to_host(), {2, 2}, {2, 11, 3, 21});
  check_count(&StandInCounts::launches, 0,
              [&] { CHECK(weft::shape(weft::concat(parts)) == weft::Shape{4}); });
}

TEST_CASE("a formula with no arrays runs where its destination is, with the CPU's random numbers") {
  const auto draws = weft::random_uniform(weft::fold_in(7, 1), {3, 50});
  Matrix on_device;
  weft::assign(on_device, draws);
  CHECK(on_device.to_host() == weft::eval(draws));
  weft::assign(on_device, weft::random_normal(5, {3, 50}));
  check_values(on_device.to_host(), {3, 50}, values(weft::random_normal(5, {3, 50})), 4e-6);
  weft::assign(on_device, 4);
  CHECK(on_device.to_host()(2, 49) == 4);
}

TEST_CASE("a destination that overlaps an input is written as if the input had been copied") {
  Matrix a(square_matrix);
  const auto reset = [&] { weft::assign(a, Matrix(square_matrix)); };
  weft::assign(a, transpose(a));
  check_values(a.to_host(), {3, 3}, {1, 4, 7, 2, 5, 8, 3, 6, 9});
  reset();
  a -= slice(a, 0);
  check_values(a.to_host(), {3, 3}, {0, 0, 0, 3, 3, 3, 6, 6, 6});
  reset();
  weft::assign(slice(a, range(1, {})), slice(a, range({}, -1)));
  check_values(a.to_host(), {3, 3}, {1, 2, 3, 1, 2, 3, 4, 5, 6});
  reset();
  weft::assign(cuda::view(a.data() + 1, {8}), cuda::view(a.data(), {8}) * 2);
  check_values(a.to_host(), {3, 3}, {1, 2, 4, 6, 8, 10, 12, 14, 16});
  reset();
  Matrix b(square_matrix);
  weft::assign(std::tie(a, b), b * 10, a + b);
  CHECK(a.to_host() == square_matrix * 10);
  CHECK(b.to_host() == square_matrix * 2);
  weft::assign(b, matmul(b, Matrix(square_matrix)));
  CHECK(b.to_host()(0, 0) == 60);
  check_count(&StandInCounts::launches, 1, [&] { weft::assign(a, a / sum(a, axis<1>, weft::keepdims)); });
  check_close({a.to_host()(2, 2)}, {9.0 / 24}, 1e-7);
}

TEST_CASE("numbers and parts that are equal in one call may differ in the next") {
  const Vector x(std::vector{1.0F, 2.0F});
  const Vector y(std::vector{5.0F, 7.0F});
  const auto difference = [](const Vector& p, const Vector& q, float a, float b) {
    return weft::eval(p * a - q * b).to_host();
  };
  check_values(difference(x, x, 2, 2), {2}, {0, 0});
  check_values(difference(x, x, 3, 2), {2}, {1, 2});
  check_values(difference(y, x, 2, 2), {2}, {8, 10});
  check_values(difference(y, y, 0.1F, 0.1F), {2}, {0, 0});
  CHECK_THROWS_WITH(weft::eval(input<"x">(x) + input<"x">(y)), ContainsSubstring("two different arrays"));
}

TEST_CASE("a repeated call allocates nothing and waits for nothing, and other sizes need no new kernel") {
  const Matrix x(xt::xtensor<float, 2>(random_array<float>({8, 64}, 1)));
  Vector out;
  const auto call = [&] { weft::assign(out, sum(softmax(x * 2), axis<0>)); };
  call();
  call();
  const std::size_t before = allocation_count();
  call();
  CHECK(allocation_count() == before);
  check_count(&StandInCounts::allocations, 0, call);
  check_count(&StandInCounts::waits, 0, call);
  weft::eval(cosh(Vector::zeros({4000})));
  check_count(&StandInCounts::compilations, 0,
              [] { CHECK(weft::eval(cosh(Vector::zeros({8000}))).to_host()(7999) == 1); });
}

TEST_CASE("the caller's pointers and DLPack tensors are used in place, on the caller's stream") {
  const weft::detail::gpu::Context::Current current(context_of(cuda::Device()));
  float* own = nullptr;
  void* stream = nullptr;
  REQUIRE(driver_function<int(float**, std::size_t)>("cuMemAlloc_v2")(&own, 9 * sizeof(float)) == 0);
  REQUIRE(driver_function<int(void**, unsigned)>("cuStreamCreate")(&stream, 1) == 0);
  Matrix result;
  {
    const Matrix given(square_matrix);
    const cuda::OnStream on(stream);
    weft::assign(cuda::view(own, {3, 3}, {1, 3}), given + 1);
    if (counts()) CHECK(counts()->last_stream == stream);
    auto* lent = weft::to_dlpack<DLManagedTensor>(cuda::view(own + 8, {3, 3}, {-3, -1}));
    CHECK(lent->dl_tensor.device.device_type == kDLCUDA);
    const auto seen = cuda::from_dlpack<float, 2>(lent);
    CHECK_THROWS_WITH(weft::from_dlpack<float>(lent), ContainsSubstring("weft::cuda::from_dlpack"));
    lent->deleter(lent);
    check_values(seen.to_host(), {3, 3}, {10, 7, 4, 9, 6, 3, 8, 5, 2});
    weft::assign(result, matmul(seen, given));
  }
  REQUIRE(driver_function<int(void*)>("cuStreamDestroy_v2")(stream) == 0);
  CHECK(result.to_host()(0, 0) == 66);
  REQUIRE(driver_function<int(float*)>("cuMemFree_v2")(own) == 0);
  CHECK_THROWS_WITH(cuda::view(square_matrix.data(), {9}), ContainsSubstring("not to a device's memory"));
}

TEST_CASE("threads evaluate one expression at once, and leave their own context current") {
  const Matrix x(square_matrix);
  std::array<float, 4> totals{};
  std::array<void*, 4> contexts{};
  {
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < totals.size(); ++i) {
      threads.emplace_back([&, i] {
        totals[i] = weft::eval(sum(transpose(x) + sum(x * (i + 2), axis<0>))).to_host()();
        weft::detail::gpu::driver().get_context(&contexts[i]);
      });
    }
  }
  CHECK(totals == std::array<float, 4>{315, 450, 585, 720});
  CHECK(contexts == std::array<void*, 4>{});
}

TEST_CASE("an index out of range is an error that stores nothing") {
  const Vector x(std::vector{1.0F, 2.0F, 3.0F});
  Vector doubled = x;
  Vector picked = x;
  const auto pick = [&](std::vector<int> indices) {
    weft::assign(std::tie(doubled, picked), x * 2, gather(x, cuda::Array(indices)));
  };
  CHECK_THROWS_WITH(pick({0, 3, 1}), Equals("Gather: index 3 is out of range [0, 3)"));
  CHECK_THROWS_WITH(pick({0, -1, 1}), ContainsSubstring("index -1"));
  CHECK_THROWS_AS(weft::assign(picked, scatter(picked, cuda::Array(std::vector{1, 9}), 0)), weft::ValueError);
  CHECK(doubled.to_host() == x.to_host());
  CHECK(picked.to_host() == x.to_host());
  pick({2, 2, 0});
  check_values(picked.to_host(), {3}, {3, 3, 1});
}

TEST_CASE("each thing that a device cannot do is an error that says which") {
  Matrix x(square_matrix);
  CHECK_THROWS_AS(cuda::Device(99), weft::DeviceError);
  CHECK_THROWS_WITH(cuda::Device(99), ContainsSubstring("no device 99"));
  CHECK_THROWS_WITH(Vector::zeros({weft::Index{1} << 40}),
                    ContainsSubstring("out of memory: 4398046511104 bytes"));
  CHECK_THROWS_WITH(weft::eval(weft::apply<OnlyBatches>(x)),
                    ContainsSubstring("OnlyBatches has no GPU kernel"));
  CHECK_THROWS_WITH(weft::eval(weft::apply<OnlyOnCpu>(x)), ContainsSubstring("OnlyOnCpu has no GPU kernel"));
  CHECK_THROWS_WITH(weft::eval(weft::apply<Branching>(x)), ContainsSubstring("branches on its operands"));
  CHECK_THROWS_WITH(weft::eval(weft::apply<Masking>(x)),
                    ContainsSubstring("did not compile") && ContainsSubstring("error"));
  CHECK_THROWS_WITH(weft::assign(x, x + Vector::zeros({4})),
                    Equals("Add: shapes (3, 3) and (4,) do not broadcast"));
  CHECK_THROWS_WITH(weft::assign(x.view(), Vector::zeros({4})),
                    ContainsSubstring("does not fit a destination"));
  CHECK(x.to_host() == square_matrix);
  if (cuda::Device::count() < 2) return;
  const Matrix elsewhere(square_matrix, cuda::Device(1));
  CHECK(weft::eval(elsewhere + 1).device().index() == 1);
  CHECK_THROWS_WITH(weft::eval(x + elsewhere), ContainsSubstring("devices 0 and 1"));
}
