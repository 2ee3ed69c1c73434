#pragma once

#include <weft/ops/linalg/matrices.hpp>

// The right-hand side `b` of `a x = b` holds vectors or matrices. The ranks alone say which, so that a
// formula's meaning never changes with the size of its batch.
namespace weft::detail {

constexpr bool are_vectors(int a_rank, int b_rank) { return b_rank == 1 || b_rank == a_rank - 1; }

/// The shape of `x`.
constexpr Shape solution_shape(std::string_view op, const MatrixShape& a, Shapes in) {
  const bool has_vectors = are_vectors(in[0].size(), in[1].size());
  const auto expect = [&](bool holds, const char* what) {
    if (holds) return;
    fail<ShapeError>(op, ": shapes ", in[0], " and ", in[1], ": ", what,
                     has_vectors && in[1].size() > 1
                         ? "; a right-hand side with one axis less is a batch of vectors, so give a matrix "
                           "that the batch shares its own axis with expand_dims"
                         : "");
  };
  expect(!in[1].empty(), "the right-hand side is a scalar");
  Shape columns = in[1];
  if (has_vectors) columns.push_back(1);
  MatrixShape x(op, columns);
  expect(may_equal(a.rows, x.rows), "their numbers of rows differ");
  for (int back = 1; back <= lesser(a.batch.size(), x.batch.size()); ++back) {
    const Index left = a.batch[a.batch.size() - back];
    const Index right = x.batch[x.batch.size() - back];
    expect(left == 1 || right == 1 || may_equal(left, right), "the batch axes do not broadcast");
  }
  x.batch = broadcast_shapes(op, a.batch, x.batch);
  return has_vectors ? x.with({a.columns}) : x.with({a.columns, x.columns});
}

/// Gives the first operand a last axis of extent 1, or takes it away, if the third holds vectors for the
/// second.
template <bool Adds>
struct ColumnAxis : Reshaping {
  static constexpr std::string_view name = Adds ? "AsColumns" : "FromColumns";
  static constexpr int arity = 3;

  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    if (in[0] < 0 || in[1] < 0 || in[2] < 0) return dynamic;
    return in[0] + (are_vectors(in[1], in[2]) ? (Adds ? 1 : -1) : 0);
  }

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    solution_shape(name, MatrixShape(name, in[1]), in.subspan(1));
    Shape result = in[0];
    if (are_vectors(in[1].size(), in[2].size())) Adds ? result.push_back(1) : result.erase(result.size() - 1);
    return result;
  }

  /// Where a Graph knows the ranks, it gets an op that every framework has.
  template <class H>
  static constexpr H of(H x, H a, H b) {
    if constexpr (!BuilderAmong<H>::typed) {
      if (a.shape() && b.shape()) {
        const Shape in[]{*a.shape(), *b.shape()};
        solution_shape(name, MatrixShape(name, in[0]), in);
        if (!are_vectors(in[0].size(), in[1].size())) return x;
        return Adds ? expand_dims(x, axis<-1>) : squeeze(x, axis<-1>);
      }
    }
    return weft::apply<ColumnAxis>(x, a, b);
  }
};

}  // namespace weft::detail
