#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include <catch2/catch_template_test_macros.hpp>

#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::Index;
using weft::Shape;
using weft::Tensor;
using weft::Value;

namespace {

using Values = std::vector<Value>;
using Formula = std::function<Values(Value)>;

std::vector<Tensor> fetch(const weft::Graph& graph, const Values& wanted,
                          const std::vector<weft::Feed>& feeds = {}) {
  return weft::Session(graph).run(feeds, std::vector<weft::NodeRef>(wanted.begin(), wanted.end()));
}

/// Runs a formula in a Session, on a variable of which only the rank is known.
std::vector<Tensor> run(const Formula& formula, const Tensor& a) {
  weft::Graph graph;
  const Value input = graph.variable("a", a.dtype(), Shape::filled(a.shape().size(), weft::dynamic));
  return fetch(graph, formula(input), {{input, a}});
}

Values all_of(const auto& results) {
  return std::apply([](auto... each) { return Values{each...}; }, results);
}

Value gram(Value a) { return matmul(matrix_transpose(a), a); }
Value identity_like(Value square) { return weft::detail::eye_like(square); }
Value slope(weft::Graph& graph, Value y, Value by) { return weft::gradients(graph, {sum(y)}, {by})[0]; }

/// Every result of the formula is an error, which must be within a few roundings for each row.
template <class T>
void check_small(const Formula& errors, const xt::xarray<T>& a) {
  const Tensor tensor(a);
  CAPTURE(tensor.shape());
  const auto extent = static_cast<double>(std::max(tensor.shape()[1], tensor.shape()[2]));
  for (int which = 0; const Tensor& error : run(errors, tensor)) {
    CAPTURE(which);
    ++which;
    double largest = 0;
    for (const double each : numbers(error))
      largest = std::isnan(each) ? inf : std::max(largest, std::abs(each));
    CHECK(largest <= (8 + extent / 2) * std::numeric_limits<T>::epsilon());
  }
}

Value relative(Value error, Value a) { return div_no_nan(error, matrix_norm(a, weft::keepdims)); }

Values orthogonal_errors(Value a) {
  const auto [q, r] = qr(a);
  const auto [u, values, vt] = svd(a);
  const Value row = expand_dims(values, axis<-2>);
  return {relative(matmul(q, r) - a, a),
          gram(q) - identity_like(gram(q)),
          tril(r, -1),
          relative(matmul(u * row, vt) - a, a),
          gram(u) - identity_like(gram(u)),
          gram(matrix_transpose(vt)) - identity_like(gram(u)),
          relative(expand_dims(svdvals(a), axis<-2>) - row, a),
          minimum(values, 0)};
}

Values eigh_errors(Value given) {
  const Value a = tril(given) + matrix_transpose(tril(given, -1));
  const auto [values, vectors] = eigh(given);
  const Value row = expand_dims(values, axis<-2>);
  return {relative(matmul(a, vectors) - vectors * row, a), gram(vectors) - identity_like(a),
          relative(expand_dims(eigvalsh(given), axis<-2>) - row, a)};
}

/// A matrix of each kind that is hard for an iteration, and then random ones.
template <class T>
xt::xarray<T> awkward_matrices(Index rows, Index columns) {
  auto a = random_array<T>({11, rows, columns}, 1);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) {
      a(0, i, j) = 0;
      a(1, i, j) = 1;
      a(2, i, j) = i == j ? 1 : 0;
      a(3, i, j) = i == j + 1 ? 1 : 0;
      a(4, i, j) = 1 / static_cast<T>(i + j + 1);
      a(5, i, j) *= std::numeric_limits<T>::max() / 1024;
      a(6, i, j) *= std::numeric_limits<T>::min() * 1e8F;
      a(7, i, j) *= static_cast<T>(std::pow(0.1, i + j));
      a(8, i, j) = j == i + 1 || (j == i && i % 3 != 1) ? a(8, i, j) : 0;
    }
  }
  return a;
}

const std::vector<Formula> factorisations{
    [](Value a) { return Values{solve(a, sum(a, axis<-1>)), solve_triangular(a, a, weft::lower_triangle)}; },
    [](Value a) { return Values{cholesky(a), inv(a), det(a), std::get<1>(slogdet(a))}; },
    [](Value a) { return all_of(qr(a)); }, [](Value a) { return all_of(eigh(a)); },
    [](Value a) { return all_of(svd(a)); }};

xt::xarray<float> definite_matrices(Index count, Index size) {
  auto a = random_array<float>({count, size, size}, 2, -0.1, 0.1);
  for (Index i = 0; i < count * size; ++i) a(i / size, i % size, i % size) += 1;
  return a;
}

}  // namespace

TEMPLATE_TEST_CASE("factors are orthogonal and give the matrix back, whatever its rank and scale", "", float,
                   double) {
  for (const auto& [rows, columns] : {std::pair{1, 1},
                                      {2, 2},
                                      {3, 3},
                                      {8, 3},
                                      {4, 7},
                                      {8, 8},
                                      {12, 12},
                                      {40, 1},
                                      {33, 17},
                                      {9, 35},
                                      {37, 37}}) {
    check_small(orthogonal_errors, awkward_matrices<TestType>(rows, columns));
    if (rows == columns) check_small(eigh_errors, awkward_matrices<TestType>(rows, rows));
  }
}

TEMPLATE_TEST_CASE("solutions leave small residuals", "", float, double) {
  const auto residuals = [](Value a) {
    const Value b = cos(a * 9);
    const Value x = solve(a, b);
    const Value side = sum(b, axis<-1>);
    const Value vector = solve(a, side);
    const Value definite = gram(a) + identity_like(a);
    const Value factor = cholesky(definite);
    return Values{relative(relative(matmul(a, x) - b, a), x),
                  relative(expand_dims((vecdot(a, expand_dims(vector, axis<1>)) - side) /
                                           norm(vector, axis<1>, weft::keepdims),
                                       axis<1>),
                           a),
                  relative(relative(matmul(a, inv(a)) - identity_like(a), a), inv(a)),
                  relative(gram(matrix_transpose(factor)) - definite, definite), triu(factor, 1)};
  };
  for (const Index size : {1, 2, 3, 4, 6, 16, 17, 50})
    check_small(residuals, random_array<TestType>({size < 20 ? 19 : 2, size, size}, 3));
}

TEST_CASE("a matrix has the same bits anywhere in a batch, also beside one that is not finite") {
  for (const Index size : {3, 6, 18}) {
    const Index count = size < 18 ? 35 : 4;
    auto batch = definite_matrices(count, size);
    batch(1, size - 1, 0) = not_a_number;
    batch(2, 0, 0) = inf;
    for (const Formula& formula : factorisations) {
      const std::vector<Tensor> together = run(formula, Tensor(batch));
      for (const Index at : {Index{0}, Index{3}, count - 1}) {
        const auto alone = run(formula, Tensor(weft::view(&batch(at, 0, 0), {1, size, size})));
        for (std::size_t i = 0; i < alone.size(); ++i) {
          const auto length = static_cast<std::size_t>(alone[i].size());
          CAPTURE(size, at, i);
          CHECK(std::memcmp(alone[i].data<float>(), together[i].data<float>() + at * alone[i].size(),
                            length * sizeof(float)) == 0);
        }
      }
      for (const Tensor& result : together) {
        const float* own = result.data<float>() + result.size() / count;
        CHECK(std::any_of(own, own + result.size() / count, [](float x) { return std::isnan(x); }));
      }
    }
  }
}

#ifdef _OPENMP
TEST_CASE("linear algebra gives the same bits on any number of threads") {
  const int usual = omp_get_max_threads();
  for (const Tensor& batch : {Tensor(definite_matrices(2001, 6)), Tensor(definite_matrices(7, 40))}) {
    omp_set_num_threads(1);
    const Numbers alone = numbers(run(factorisations[0], batch)[0]);
    omp_set_num_threads(3);
    CHECK(alone == numbers(run(factorisations[0], batch)[0]));
  }
  omp_set_num_threads(usual);
}
#endif

TEST_CASE("a singular or indefinite matrix spoils only its own results") {
  for (const Index size : {3, 7, 20}) {
    auto a = definite_matrices(3, size);
    for (Index j = 0; j < size; ++j) a(1, size - 1, j) = a(1, 0, j);
    a(1, size - 1, size - 1) = a(1, 0, size - 1) = -1;
    const auto results = run(
        [](Value m) {
          const auto is_finite = [](Value x) { return all(abs(flatten(x)) < inf, axis<1>); };
          const auto [sign, logarithm] = slogdet(m);
          return Values{is_finite(solve(m, sum(exp(m), axis<1>))),
                        is_finite(inv(m)),
                        is_finite(cholesky(m)),
                        det(m) != 0,
                        sign != 0,
                        logarithm != -inf};
        },
        Tensor(a));
    for (const Tensor& result : results) check_values(result, {3}, {1, 0, 1});
  }
}

TEST_CASE("empty batches and matrices have empty results") {
  for (const Shape& shape : {Shape{0, 3, 3}, Shape{2, 0, 0}}) {
    for (const Formula& formula : factorisations)
      CHECK(run(formula, Tensor(weft::DType::float32, shape))[0].size() == 0);
  }
  const Formula determinant = [](Value a) { return Values{det(a), norm(a)}; };
  const auto results = run(determinant, Tensor(weft::DType::float32, {2, 0, 0}));
  check_values(results[0], {2}, {1, 1});
  check_values(results[1], {}, {0});
}

TEST_CASE("a determinant does not overflow on the way, and has a gradient at a singular matrix") {
  for (const Index size : {4, 20}) {
    xt::xarray<float> a = xt::zeros<float>({size, size});
    for (Index i = 0; i < size; ++i) a(i, i) = i < size / 2 ? 0x1p100F : 0x1p-100F;
    check_values(run([](Value m) { return Values{det(m)}; }, Tensor(a))[0], {}, {1});

    // The determinant is linear in each element, so a step of 1 gives the slope.
    for (const bool is_shift : {false, true}) {
      xt::xarray<double> singular = definite_matrices(1, size);
      for (Index j = 0; j < size; ++j) singular(0, 1, j) = singular(0, 2, j);
      for (Index i = 0; is_shift && i < size * size; ++i)
        singular.data()[i] = i % size == i / size + 1 ? 1 : 0;
      weft::Graph graph;
      const Value m = graph.constant(Tensor(singular));
      const Value steps = reshape(weft::detail::eye_like(outer(flatten(m), flatten(m))), {-1, size, size});
      const Values wanted{slope(graph, det(m), m), det(m + steps)};
      const auto results = fetch(graph, wanted);
      check_close(numbers(results[0]), numbers(results[1]), 1e-13);
    }
  }
}

TEST_CASE("gradients hold where eigenvalues and singular values repeat") {
  weft::Graph graph;
  const Value a = graph.constant(Tensor(xt::xtensor<double, 2>{{2, 0}, {0, 2}}));
  const Value weights = graph.constant(Tensor(xt::xtensor<double, 2>{{0, 4}, {0, 0}}));
  const Values slopes{slope(graph, eigvalsh(a), a), slope(graph, std::get<0>(eigh(a)), a),
                      slope(graph, svdvals(a), a), slope(graph, std::get<1>(svd(a)), a),
                      slope(graph, pinv(a) * weights, a)};
  const auto results = fetch(graph, slopes);
  for (std::size_t i = 0; i < 4; ++i) check_values(results[i], {2, 2}, {1, 0, 0, 1}, 1e-15);
  check_values(results[4], {2, 2}, {0, -1, 0, 0}, 1e-15);
}

TEST_CASE("a null vector has its gradient, and least squares has one at any scale") {
  const xt::xtensor<double, 2> singular{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  CHECK(weft::check_gradient<"a">(square(
      weft::dot(slice(weft::get<2>(weft::svd(weft::input<"a">(singular))), 2), Numbers{0.3, 0.5, -0.7}))));

  const auto slope_at = [](float scale) {
    const xt::xtensor<float, 2> a{{scale, 0}, {scale, scale}, {scale, 2 * scale}};
    return values(
        weft::grad<"a">(weft::lstsq(weft::input<"a">(a), std::vector{scale, 2 * scale, 4 * scale})) * scale);
  };
  for (const float scale : {1e-20F, 1e24F}) check_close(slope_at(scale), slope_at(1), 1e-5);
}

TEST_CASE("vecdot of integers is exact, and least squares takes no rows") {
  const std::vector<int> large{100'000, 100'000};
  check_values(weft::vecdot(large, large), {}, {2e10});
  const Tensor solution =
      run([](Value a) { return Values{lstsq(a, sum(a, axis<1>))}; }, Tensor(weft::DType::float64, {0, 2}))[0];
  check_values(solution, {2}, {0, 0});
}

TEST_CASE("least squares gives the shortest solution, on arrays of dynamic rank") {
  const xt::xarray<double> a{{1, 1}, {1, 1}, {1, 1}};
  const xt::xarray<double> b{1, 2, 6};
  check_values(weft::lstsq(a, b), {2}, {1.5, 1.5}, 1e-14);
  check_values(weft::dot(b, a), {2}, {9, 9});
  check_values(weft::dot(b, b), {}, {41});
}

TEST_CASE("a norm and its gradient hold at the ends of the range, and at 0") {
  const std::vector<std::array<float, 2>> points{
      {3, 4}, {0x3p124F, 0x4p124F}, {0x3p-90F, 0x4p-90F}, {0x3p-149F, 0x4p-149F}, {0, 0}};
  const auto lengths = weft::norm(weft::input<"p">(points), axis<1>);
  CHECK(values(lengths) == Numbers{5, 0x5p124, 0x5p-90, 0x5p-149, 0});
  check_values(weft::grad<"p">(lengths), {5, 2}, {0.6, 0.8, 0.6, 0.8, 0.6, 0.8, 0.6, 0.8, 0, 0}, 1e-6);
  const xt::xtensor<double, 2> wide{{0x3p1020, 0x4p1020}, {0x3p-1074, 0x4p-1074}};
  CHECK(numbers(run([](Value x) { return Values{norm(x, axis<1>)}; }, Tensor(wide))[0]) ==
        Numbers{0x5p1020, 0x5p-1074});
}

TEST_CASE("a static system allocates nothing, and a large one only at first") {
  const float a[3][3]{{0, 2, 0}, {1, 0, 1}, {0, 0, 4}};
  std::array<float, 3> x{2, 5, 8};
  std::size_t before = allocation_count();
  weft::assign(x, weft::solve(a, x));
  CHECK(allocation_count() == before);
  CHECK(x == std::array<float, 3>{3, 1, 2});

  const xt::xtensor<float, 3> large = definite_matrices(2, 40);
  xt::xtensor<float, 3> inverse;
  for (int call = 0; call < 2; ++call) {
    before = allocation_count();
    weft::assign(inverse, weft::inv(large));
  }
  CHECK(allocation_count() == before);
}

TEST_CASE("linear algebra refuses shapes that do not fit") {
  weft::Graph graph;
  const auto shaped = [&](const Shape& shape) { return graph.constant(Tensor(random_array(shape, 1))); };
  CHECK_THROWS_WITH(inv(shaped({2, 3})), ContainsSubstring("shape (2, 3) are not square"));
  CHECK_THROWS_WITH(weft::matrix_power<1>(shaped({2, 3})), ContainsSubstring("must have one extent"));
  CHECK_THROWS_WITH(qr(shaped({3})), ContainsSubstring("qr: shape (3,) is not a matrix"));
  CHECK_THROWS_WITH(solve(shaped({3, 3}), shaped({4})), ContainsSubstring("numbers of rows differ"));
  CHECK_THROWS_WITH(solve(shaped({5, 3, 3}), shaped({3, 3})), ContainsSubstring("a batch of vectors"));
  CHECK_THROWS_WITH(lstsq(shaped({4, 3}), shaped({3})), ContainsSubstring("lstsq: shapes (4, 3) and (3,)"));
  CHECK_THROWS_WITH(cross(shaped({5, 4}), shaped({5, 4})),
                    ContainsSubstring("cross: axis 1 of shape (5, 4)"));
  CHECK_THROWS_WITH(tensordot(shaped({2, 3}), shaped({3, 2})), ContainsSubstring("extents 2 and 3"));
}
