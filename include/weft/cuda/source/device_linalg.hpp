#pragma once

#include <string_view>

// Device code: factors of matrices, in double. A *team* takes one matrix, and is one thread or a whole block.
// Every member makes each small decision for itself, such as a pivot, and they share the updates. The signs,
// the packing and the special values are those of cpu/linalg.
namespace weft::detail::gpu {

inline constexpr std::string_view device_matrices = R"cuda(
struct Matrix {
  double* first;
  int64 row_step, column_step;
  int rows, columns;

  double& operator()(int i, int j) const { return first[i * row_step + j * column_step]; }
  Matrix transposed() const { return {first, column_step, row_step, columns, rows}; }
  Matrix part(int top, int height) const { return {first + top * row_step, row_step, column_step, height, columns}; }
  Matrix from(int i, int j) const { return part(i, rows - i).transposed().part(j, columns - j).transposed(); }
  Matrix upside_down() const { return {first + (rows - 1) * row_step, -row_step, column_step, rows, columns}; }
  Matrix half_turned() const { return upside_down().transposed().upside_down().transposed(); }
};

struct Team {
  int member, size;

  // Each waits for the whole team first and last.
  template <class Visit> void each(int64 count, Visit visit) const {
    if (size > 1) __syncthreads();
    for (int64 i = member; i < count; i += size) visit(i);
    if (size > 1) __syncthreads();
  }
  template <class Visit> void each(Matrix x, Visit visit) const {
    each(int64(x.rows) * x.columns, [&](int64 at) { visit(int(at / x.columns), int(at % x.columns)); });
  }
  bool any(bool mine) const { return size > 1 ? __syncthreads_or(mine) != 0 : mine; }
};

inline void exchange(double& a, double& b) {
  const double old = a;
  a = b;
  b = old;
}

inline void set_identity(Team team, Matrix x) { team.each(x, [&](int i, int j) { x(i, j) = i == j; }); }

// A power of two near a size.
inline double unit_of(double size) { return size > 0 && is_finite(size) ? ::ldexp(1.0, maximum(::ilogb(size), -1000)) : 1; }

// The matrices of one thread lie with their batch innermost, and those of a block are row-major.
template <class Method>
void for_each_matrix(double* results, double* as, double* spares, int64 count, int64 rows, int64 columns, int64 result_rows,
                     int64 result_columns, bool is_solo) {
  const int64 index = is_solo ? int64(blockIdx.x) * blockDim.x + threadIdx.x : blockIdx.x;
  const auto own = [&](double* all, int64 height, int64 width) {
    return is_solo ? Matrix{all + index, width * count, count, int(height), int(width)}
                   : Matrix{all + index * height * width, width, 1, int(height), int(width)};
  };
  if (index >= count) return;
  Method::run(is_solo ? Team{0, 1} : Team{int(threadIdx.x), int(blockDim.x)}, own(results, result_rows, result_columns),
              own(as, rows, columns), own(spares, 2, minimum(rows, columns)));
}
)cuda";

inline constexpr std::string_view device_elimination = R"cuda(
// Makes `a` upper triangular, and does the same to the rows of `x`. Returns the sign of the permutation.
inline double eliminate(Team team, Matrix a, Matrix x) {
  double sign = 1;
  for (int k = 0; k < a.rows - 1; ++k) {
    int best = k;
    for (int i = k + 1; i < a.rows; ++i) best = abs(a(i, k)) > abs(a(best, k)) ? i : best;
    const double pivot = a(best, k) == 0 ? 1 : a(best, k);
    if (best != k) {
      sign = -sign;
      team.each(a.columns + x.columns, [&](int j) {
        j < a.columns ? exchange(a(k, j), a(best, j)) : exchange(x(k, j - a.columns), x(best, j - a.columns));
      });
    }
    const Matrix rest = a.from(k + 1, k + 1), sides = x.from(k + 1, 0);
    team.each(rest.rows, [&](int i) { a(k + 1 + i, k) /= pivot; });
    team.each(rest, [&](int i, int j) { rest(i, j) = fnma(a(k + 1 + i, k), a(k, k + 1 + j), rest(i, j)); });
    team.each(sides, [&](int i, int j) { sides(i, j) = fnma(a(k + 1 + i, k), x(k, j), sides(i, j)); });
  }
  return sign;
}

// Replaces `x` with the solution for the lower triangle of `a`.
inline void substitute(Team team, Matrix a, Matrix x) {
  for (int k = 0; k < a.rows; ++k) {
    const Matrix below = x.from(k + 1, 0);
    team.each(x.columns, [&](int j) { x(k, j) /= a(k, k); });
    team.each(below, [&](int i, int j) { below(i, j) = fnma(a(k + 1 + i, k), x(k, j), below(i, j)); });
  }
}

// The product of a diagonal, as mantissa * 2^exponent.
struct Pivots {
  double mantissa;
  int exponent = 0;

  Pivots(Matrix a, double sign, bool skips_zeros) : mantissa(sign) {
    for (int i = 0; i < a.rows; ++i) {
      int own = 0, carried = 0;
      if (a(i, i) != 0 || !skips_zeros) mantissa = ::frexp(mantissa * ::frexp(a(i, i), &own), &carried);
      exponent += own + carried;
    }
  }
  double times(double x) const { return ::ldexp(mantissa * x, exponent); }
};

// The result holds the right-hand sides at first.
struct Solve {
  static void run(Team team, Matrix x, Matrix a, Matrix) {
    eliminate(team, a, x);
    substitute(team, a.half_turned(), x.upside_down());
  }
};
struct SolveLower { static void run(Team team, Matrix x, Matrix a, Matrix) { substitute(team, a, x); } };
struct SolveUpper { static void run(Team team, Matrix x, Matrix a, Matrix) { substitute(team, a.half_turned(), x.upside_down()); } };
struct Inverse {
  static void run(Team team, Matrix x, Matrix a, Matrix spare) {
    set_identity(team, x);
    Solve::run(team, x, a, spare);
  }
};

struct Determinant {
  static void run(Team team, Matrix result, Matrix a, Matrix) {
    const Pivots pivots(a, eliminate(team, a, a.from(0, a.columns)), false);
    if (team.member != 0) return;
    result(0, 0) = result.columns == 1 ? pivots.times(1) : sign(pivots.mantissa);
    if (result.columns == 2) result(0, 1) = log(abs(2 * pivots.mantissa)) + (pivots.exponent - 1) * 0.6931471805599453;
  }
};
using LogDeterminant = Determinant;

// A pivot of 0 clears the rows before it and the right-hand sides after it, in place of a division.
struct Adjugate {
  static void run(Team team, Matrix result, Matrix given, Matrix) {
    set_identity(team, result);
    const Pivots pivots(given, eliminate(team, given, result), true);
    const Matrix a = given.half_turned(), x = result.upside_down();
    team.each(x.columns, [&](int j) {
      bool is_past_zero = false;
      for (int i = 0; i < a.rows; ++i) {
        const bool is_zero = a(i, i) == 0;
        double rest = is_past_zero ? 0 : x(i, j);
        for (int k = 0; k < i; ++k) {
          rest = fnma(a(i, k), x(k, j), rest);
          if (is_zero) x(k, j) = 0;
        }
        x(i, j) = is_zero ? rest : rest / a(i, i);
        is_past_zero = is_past_zero || is_zero;
      }
      for (int i = 0; i < a.rows; ++i) x(i, j) = pivots.times(x(i, j));
    });
  }
};

struct Cholesky {
  static void run(Team team, Matrix factor, Matrix a, Matrix) {
    for (int k = 0; k < a.rows; ++k) {
      const double root = a(k, k) > 0 ? sqrt(a(k, k)) : not_a_number();
      const Matrix rest = a.from(k + 1, k + 1);
      team.each(a.rows, [&](int i) { factor(i, k) = i < k ? 0 : i == k ? root : a(i, k) / root; });
      team.each(rest, [&](int i, int j) { rest(i, j) = fnma(factor(k + 1 + i, k), factor(k + 1 + j, k), rest(i, j)); });
    }
  }
};
)cuda";

inline constexpr std::string_view device_spectra = R"cuda(
// The tail of the reflection's vector is in the first column of `v`.
inline void reflect_columns(Team team, Matrix x, Matrix v, double weight) {
  team.each(x.columns, [&](int j) {
    double along = x(0, j);
    for (int i = 1; i < x.rows; ++i) along = fma(v(i, 0), x(i, j), along);
    along *= weight;
    x(0, j) -= along;
    for (int i = 1; i < x.rows; ++i) x(i, j) = fnma(along, v(i, 0), x(i, j));
  });
}

// By Householder's reflections. It leaves R in the upper triangle of `a`.
inline void find_qr(Team team, Matrix a, Matrix q, Matrix weights) {
  for (int k = 0; k < q.columns; ++k) {
    const Matrix rest = a.from(k, k);
    double largest = 0, squares = 0;
    for (int i = 0; i < rest.rows; ++i) largest = maximum(largest, abs(rest(i, 0)));
    const double unit = unit_of(largest), head = rest(0, 0) / unit;
    for (int i = 1; i < rest.rows; ++i) squares = fma(rest(i, 0) / unit, rest(i, 0) / unit, squares);
    const double image = squares == 0 ? head : (head < 0 ? 1 : -1) * sqrt(fma(head, head, squares));
    const double weight = squares == 0 ? 0 : (image - head) / image;
    team.each(rest.rows, [&](int i) {
      rest(i, 0) = i == 0 ? image * unit : squares == 0 ? 0 : rest(i, 0) / unit / (head - image);
      if (i == 0) weights(0, k) = weight;
    });
    reflect_columns(team, rest.from(0, 1), rest, weight);
  }
  set_identity(team, q);
  for (int k = q.columns - 1; k >= 0; --k) reflect_columns(team, q.from(k, k), a.from(k, k), weights(0, k));
}

struct Qr {
  static void run(Team team, Matrix result, Matrix a, Matrix spare) {
    find_qr(team, a, result.part(0, a.rows), spare);
    const Matrix lower = result.part(a.rows, a.columns);
    team.each(lower, [&](int i, int j) { lower(i, j) = j <= i ? a(j, i) : 0; });
  }
};

// The rotation that makes the symmetric matrix {{first, off}, {off, second}} diagonal, or none if it nearly is.
struct Rotation {
  double sine = 0, half_tangent = 0;

  static Rotation of(double first, double second, double off, double tolerance) {
    if (!(off * off > fma(abs(first * second), tolerance * tolerance, 0x1p-1022))) return {};
    const double gap = (second - first) / 2, tangent = off / (gap + copysign(sqrt(fma(gap, gap, off * off)), gap + 0.0));
    const double secant = sqrt(fma(tangent, tangent, 1.0));
    return {tangent / secant, tangent / (secant + 1)};
  }
  void turn_columns(Matrix x, int p, int q) const {
    for (int i = 0; sine != 0 && i < x.rows; ++i) {
      const double u = x(i, p), v = x(i, q);
      x(i, p) = fnma(sine, fma(half_tangent, u, v), u);
      x(i, q) = fma(sine, fnma(half_tangent, v, u), v);
    }
  }
};

// Jacobi's sweeps. In each round the columns meet in pairs, as in a tournament, so that the pairs are independent.
// `first(p, q)` returns whether it turned them, and `second(p, q)` follows once all have.
template <class First, class Second> void sweep(Team team, int columns, First first, Second second) {
  const int rounds = columns - 1 + columns % 2;
  bool has_turned = true;
  for (int left = 60; left > 0 && team.any(has_turned); --left) {
    has_turned = false;
    for (int round = 0; round < rounds; ++round) {
      for (int half = 0; half < 2; ++half) {
        team.each((rounds + 1) / 2, [&](int pair) {
          const int p = (round + pair) % rounds, q = pair == 0 ? rounds : (round + rounds - pair) % rounds;
          if (q == columns) return;
          if (half == 0) has_turned |= first(p, q); else second(p, q);
        });
      }
    }
  }
}

// Scales a matrix to about 1. Returns what its values must be multiplied by, or NaN if it is not finite.
inline double normalise(Team team, Matrix a) {
  double largest = 0;
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.columns; ++j) largest = maximum(largest, abs(a(i, j)));
  }
  const double unit = unit_of(largest);
  team.each(a, [&](int i, int j) { a(i, j) /= unit; });
  return unit + 0 * largest;
}

// By the last row.
inline void sort_columns(Team team, Matrix x, double direction) {
  const int last = x.rows - 1;
  for (int p = 0; p < x.columns; ++p) {
    int best = p;
    for (int q = p + 1; q < x.columns; ++q) best = direction * x(last, q) < direction * x(last, best) ? q : best;
    if (best != p) team.each(x.rows, [&](int i) { exchange(x(i, p), x(i, best)); });
  }
}

// Makes each vector's largest element from row `first` on positive, and scales the values in the last row.
inline void finish(Team team, Matrix x, int first, double unit) {
  const int last = x.rows - 1;
  team.each(x.columns, [&](int j) {
    double largest = 0;
    for (int i = first; i < last; ++i) largest = abs(x(i, j)) > abs(largest) ? x(i, j) : largest;
    for (int i = 0; i <= last; ++i) x(i, j) = x(i, j) * (i == last ? unit : largest < 0 ? -1 : 1) + 0 * unit;
  });
}

struct Eigh {
  static void run(Team team, Matrix result, Matrix a, Matrix spare) {
    const Matrix vectors = result.part(0, result.rows - 1);
    team.each(a, [&](int i, int j) { if (j > i) a(i, j) = a(j, i); });
    const double unit = normalise(team, a);
    set_identity(team, vectors);
    sweep(team, a.columns, [&](int p, int q) {
      const Rotation rotation = Rotation::of(a(p, p), a(q, q), a(q, p), 0x1p-53);
      spare(0, p) = rotation.sine;
      spare(1, p) = rotation.half_tangent;
      rotation.turn_columns(a, p, q);
      rotation.turn_columns(vectors, p, q);
      return rotation.sine != 0;
    }, [&](int p, int q) {
      Rotation{spare(0, p), spare(1, p)}.turn_columns(a.transposed(), p, q);
      if (spare(0, p) != 0) a(p, q) = a(q, p) = 0;
    });
    team.each(a.columns, [&](int j) { result(vectors.rows, j) = a(j, j); });
    sort_columns(team, result, 1);
    finish(team, result, 0, unit);
  }
};
using Eigenvalues = Eigh;

struct Svd {
  static void run(Team team, Matrix result, Matrix given, Matrix spare) {
    const bool is_tall = given.rows >= given.columns, has_vectors = result.rows > 1;
    const Matrix a = is_tall ? given : given.transposed();
    const Matrix turns = result.part(is_tall && has_vectors ? a.rows : 0, has_vectors ? a.columns : 0);
    const auto product = [&](int p, int q) {
      double total = 0;
      for (int i = 0; i < a.rows; ++i) total = fma(a(i, p), a(i, q), total);
      return total;
    };
    const double unit = normalise(team, a);
    set_identity(team, turns);
    sweep(team, a.columns, [&](int p, int q) {
      const Rotation rotation = Rotation::of(product(p, p), product(q, q), product(p, q), 0x1p-52 * (1 + sqrt(double(a.rows))));
      rotation.turn_columns(a, p, q);
      rotation.turn_columns(turns, p, q);
      return rotation.sine != 0;
    }, [](int, int) {});
    const Matrix directions = result.part(is_tall || !has_vectors ? 0 : a.columns, has_vectors ? a.rows : 0);
    team.each(a.columns, [&](int j) { result(result.rows - 1, j) = sqrt(product(j, j)); });
    team.each(directions, [&](int i, int j) { directions(i, j) = a(i, j); });
    sort_columns(team, result, -1);
    if (has_vectors) {
      // QR gives the columns a length of 1, and finds a direction for those that have none.
      team.each(a, [&](int i, int j) { a(i, j) = directions(i, j); });
      find_qr(team, a, directions, spare);
      team.each(turns, [&](int i, int j) { if (a(j, j) < 0) turns(i, j) = -turns(i, j); });
    }
    finish(team, result, given.rows, unit);
  }
};
using SingularValues = Svd;
)cuda";

}  // namespace weft::detail::gpu
