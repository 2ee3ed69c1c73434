#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include <weft/expr/attribute_text.hpp>
#include <weft/expr/fuse.hpp>
#include <weft/ops/linalg/group_axes.hpp>
#include <weft/ops/linalg/matmul.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/shape/triangle.hpp>

// Einstein summation as transposes, sums and matrix products. A term is an operand with a label for each
// axis. To multiply two terms, each sums away the labels that nothing else has. The rest fall into four
// groups:
//   batch: both have it, and it is still needed;   rows: only the left has it;
//   depth: both have it, and it is summed over;    columns: only the right has it.
// In "bij,bjk->bik" those are b, i, j and k. The operands are viewed as (batch..., rows, depth) and
// (batch..., depth, columns), multiplied, and the rows and columns are given their own axes again.
namespace weft {
namespace detail {

/// How many axes there are in the first two of an operand's three groups.
struct AxisGroups {
  int batch{};
  int rows{};
  bool counts_last = false;  ///< `rows` counts the third group instead, which needs no rank.

  static constexpr void fields(auto& self, auto&& field) {
    field("batch", self.batch);
    field("rows", self.rows);
    field("", self.counts_last);
  }

  /// Where the second group ends.
  constexpr int end(int rank) const { return counts_last ? rank - rows : batch + rows; }
};

/// Keeps the batch axes, and joins each of the other two groups into one axis.
struct JoinGroups : Reshaping {
  static constexpr std::string_view name = "JoinGroups";
  using Attributes = AxisGroups;
  static constexpr int rank(const AxisGroups& groups, Ranks /*in*/) { return groups.batch + 2; }

  static constexpr Shape shape(const AxisGroups& groups, Shapes in) {
    const int end = groups.end(in[0].size());
    if (end < 0 || end > in[0].size())
      fail<ShapeError>(name, ": shape ", in[0], " lacks ", groups.rows, " axes");
    Shape result;
    while (result.size() < groups.batch) result.push_back(in[0][result.size()]);
    result.push_back(extent_product(in[0], groups.batch, end));
    result.push_back(extent_product(in[0], end, in[0].size()));
    return result;
  }
};

/// Gives a product the rows and columns that its factors had before JoinGroups. The groups are the left's.
struct PartGroups : Reshaping {
  static constexpr std::string_view name = "PartGroups";
  using Attributes = AxisGroups;
  static constexpr int arity = 3;

  static constexpr int rank(const AxisGroups& groups, Ranks in) {
    if (in[1] < 0 || in[2] < 0) return dynamic;
    const int depth = in[1] - groups.end(in[1]);
    return depth > in[1] || depth > in[2] ? bad_axis : in[1] + in[2] - groups.batch - 2 * depth;
  }

  static constexpr Shape shape(const AxisGroups& groups, Shapes in) {
    Shape result;
    int right = groups.batch;
    for (int axis = 0; axis < in[1].size(); ++axis) {
      if (axis < groups.end(in[1].size())) {
        result.push_back(in[axis < groups.batch ? 0 : 1][axis]);
      } else if (!may_equal(in[1][axis], in[2][right++])) {
        fail<ShapeError>(name, ": axes to sum over have extents ", in[1][axis], " and ", in[2][right - 1]);
      }
    }
    while (right < in[2].size()) result.push_back(in[2][right++]);
    return result;
  }
};

/// Where a Graph knows the extents this is a plain reshape, which every framework has.
template <class View, class H, class... Like>
constexpr H regrouped(const AxisGroups& groups, H x, Like... like) {
  if constexpr (!BuilderAmong<H>::typed) {
    const std::array in{x.shape().value_or(Shape{dynamic}), like.shape().value_or(Shape{dynamic})...};
    if (std::ranges::all_of(in, is_known)) return reshape(x, View::shape(groups, in));
  }
  return apply_with<View>(Given<AxisGroups>{groups}, x, like...);
}

/// What precedes the first `mark`, or all of the text. GCC's sanitizers keep `find` from compile time.
constexpr std::string_view text_before(std::string_view mark, std::string_view text) {
  std::size_t length = 0;
  while (length < text.size() && !text.substr(length).starts_with(mark)) ++length;
  return text.substr(0, length);
}

/// A letter for each axis. The axes that an ellipsis stands for are -1, -2 and so on, from its last.
struct Labels : Dims {
  constexpr Labels() = default;

  /// `unnamed` is the number of axes that an ellipsis stands for.
  constexpr Labels(std::string_view term, Index unnamed) {
    for (std::size_t at = 0; at < term.size(); ++at) {
      if (term.substr(at).starts_with("...")) {
        for (Index label = -unnamed; label < 0; ++label) push_back(label);
        at += 2;
      } else if (term[at] != ' ') {
        push_back(static_cast<unsigned char>(term[at]));
      }
    }
  }

  constexpr bool has(Index label) const { return std::find(begin(), end(), label) != end(); }

  constexpr Labels where(const auto& holds) const {
    Labels kept;
    for (const Index label : *this) {
      if (holds(label)) kept.push_back(label);
    }
    return kept;
  }

  constexpr Labels without(const Labels& others) const {
    return where([&](Index label) { return !others.has(label); });
  }

  constexpr Labels then(const Labels& more) const {
    Labels all = *this;
    for (const Index label : more) all.push_back(label);
    return all;
  }

  constexpr Dims positions(const Labels& wanted) const {
    Dims found;
    for (const Index label : wanted) {
      if (!has(label)) fail<ValueError>("einsum: no operand has the label ", static_cast<char>(label));
      found.push_back(std::find(begin(), end(), label) - begin());
    }
    return found;
  }

  /// The first two positions that have one label, or none.
  constexpr Dims repeat() const {
    for (int second = 1; second < size(); ++second) {
      const Index first = std::find(begin(), end(), (*this)[second]) - begin();
      if (first < second) return {first, second};
    }
    return {};
  }
};

template <class H>
struct EinsumTerm {
  H x;
  Labels labels;

  /// Reads an operand's part of the equation, and makes sure of the operand's rank.
  static constexpr EinsumTerm of(H x, std::string_view spelled) {
    const Labels named(spelled, 0);
    const int rank = known_rank(x);
    if (rank == dynamic && text_before("...", spelled) != spelled)
      fail<ValueError>("einsum: an ellipsis needs an operand of known rank");
    const Labels all(spelled, rank - named.size());
    if constexpr (!BuilderAmong<H>::typed) {
      if (rank == all.size()) return {x, all};
      if (rank != dynamic)
        fail<ShapeError>("einsum: \"", spelled, "\" does not label the axes of shape ", *x.shape());
    }
    // These views change nothing, but refuse any other rank once it is known.
    return {all.empty() ? reshape(x, Shape{}) : transpose(x, order_moving(all.size(), 0, 0)), all};
  }

  /// With a diagonal in place of any axes that share a label.
  constexpr EinsumTerm without_repeats() const {
    const Dims pair = labels.repeat();
    if (pair.empty()) return *this;
    Labels left = labels;
    left.erase(static_cast<int>(pair[1]));
    left.erase(static_cast<int>(pair[0]));
    left.push_back(labels[static_cast<int>(pair[0])]);
    return EinsumTerm{diagonal(Moved<Moving::equals_to_end>{}(x, axes(pair))), left}.without_repeats();
  }

  constexpr H in_order(const Labels& order) const { return transpose(x, labels.positions(order)); }

  /// With every other axis summed away.
  constexpr EinsumTerm keeping(const auto& is_kept) const {
    const Labels kept = labels.where(is_kept);
    const Dims summed = labels.positions(labels.without(kept));
    return {summed.empty() ? x : typed_like(x, sum(x, axes(summed))), kept};
  }

  constexpr EinsumTerm times(const EinsumTerm& other, const auto& is_needed) const {
    const Labels rows = labels.without(other.labels);
    const Labels columns = other.labels.without(labels);
    const Labels batch = labels.without(rows).where(is_needed);
    const Labels depth = labels.without(rows).without(batch);
    const H left = in_order(batch.then(rows).then(depth));
    const H right = other.in_order(batch.then(depth).then(columns));
    const AxisGroups groups{batch.size(), rows.size()};
    const H left_matrices = regrouped<JoinGroups>(groups, left);
    const H product = matmul(left_matrices, regrouped<JoinGroups>({batch.size(), depth.size()}, right));
    return {regrouped<PartGroups>(groups, product, left, right), batch.then(rows).then(columns)};
  }
};

/// The result of an equation that states none: an ellipsis, and then the letters that occur once, in order.
constexpr Labels implied_result(std::string_view inputs, Index unnamed) {
  Labels implied("...", unnamed);
  for (char letter = '!'; letter <= '~'; ++letter) {
    int count = 0;
    for (const char each : inputs) count += each == letter ? 1 : 0;
    if (count == 1 && letter != ',') implied.push_back(letter);
  }
  return implied;
}

/// Multiplies the operands from left to right.
template <class H, std::size_t Count>
constexpr H contract(std::string_view equation, const std::array<H, Count>& operands) {
  if (std::ranges::any_of(equation, [](char letter) { return letter < ' ' || letter > '~'; }))
    fail<ValueError>("einsum: the equation must be printable ASCII");
  std::string_view inputs = text_before("->", equation);
  const std::size_t arrow = inputs.size();
  if (std::ranges::count(inputs, ',') + 1 != std::ssize(operands))
    fail<ValueError>("einsum: the equation \"", equation, "\" needs ", Count, " terms");
  std::array<EinsumTerm<H>, Count> terms;
  Index unnamed = 0;
  for (std::size_t i = 0; i < Count; ++i) {
    const std::string_view term = text_before(",", inputs);
    terms[i] = EinsumTerm<H>::of(operands[i], term).without_repeats();
    if (i + 1 < Count) inputs.remove_prefix(term.size() + 1);
    for (const Index label : terms[i].labels) unnamed = greater(unnamed, -label);
  }
  const Labels wanted = arrow == equation.size() ? implied_result(equation, unnamed)
                                                 : Labels(equation.substr(arrow + 2), unnamed);
  if (!wanted.repeat().empty()) fail<ValueError>("einsum: the result of \"", equation, "\" repeats a label");
  const auto needed_from = [&](std::size_t first) {
    return [&, first](Index label) {
      const auto has_it = [&](const EinsumTerm<H>& term) { return term.labels.has(label); };
      return wanted.has(label) || std::any_of(terms.begin() + first, terms.end(), has_it);
    };
  };
  EinsumTerm<H> result = terms[0].keeping(needed_from(1));
  for (std::size_t i = 1; i < Count; ++i) {
    const auto is_needed = needed_from(i + 1);
    const auto meets = [&](Index label) { return is_needed(label) || result.labels.has(label); };
    result = result.times(terms[i].keeping(meets), is_needed);
  }
  return result.in_order(wanted);
}

template <Name Equation>
struct StaticEinsum {
  constexpr auto operator()(auto... operands) const {
    return contract(Equation.view(), std::array{operands...});
  }
};

template <Name Equation, class X>
consteval bool lacks_rank_for_ellipsis() {
  if constexpr (!Handle<X> && text_before("...", Equation.view()) != Equation.view()) {
    return rank_of_node<decltype(to_expression(std::declval<X>()).node)>() == dynamic;
  } else {
    return false;
  }
}

struct Einsum {
  struct Attributes {
    AttributeText equation{};
    static constexpr void fields(auto& self, auto&& field) { field("equation", self.equation); }
  };

  auto operator()(Recorded<Attributes> recorded, auto... operands) const {
    return contract(read_back(builder_among(operands...), recorded).equation, std::array{operands...});
  }
};

}  // namespace detail

/// Einstein summation of a Graph's values, with an equation that is known only at run time.
template <detail::Handle... X>
auto einsum(std::string_view equation, const X&... operands) {
  return detail::Composite<"einsum", detail::Einsum>{}(detail::Given<detail::Einsum::Attributes>{{equation}},
                                                       operands...);
}

/// Einstein summation, as `numpy.einsum`: `einsum<"bij,bj->bi">(a, x)`. An ellipsis needs
/// operands whose ranks are known at compile time, or to their Graph.
template <detail::Name Equation, detail::ArrayOperand... X>
WEFT_INLINE constexpr auto einsum(X&&... operands) {
  constexpr bool lacks_ranks = (detail::lacks_rank_for_ellipsis<Equation, X>() || ...);
  static_assert(
      !lacks_ranks,
      "weft: an ellipsis in einsum needs ranks that are known at compile time; give each axis a letter, or "
      "state the extents, as in input<\"a\", dynamic, dynamic>(array)");
  if constexpr (lacks_ranks) {
    return weft::zeros(Shape{});
  } else {
    return detail::Composite<"einsum", detail::StaticEinsum<Equation>>{}(std::forward<X>(operands)...);
  }
}

}  // namespace weft
