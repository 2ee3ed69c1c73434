#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include <weft/core/floats.hpp>
#include <weft/interchange/onnx/import/interpreter.hpp>

// Attention works on (batch, heads, steps, features). Operands of three axes have their heads in the last.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// As (batch, steps, heads, features).
auto split_heads(auto x, Index heads) {
  const Shape shape = NodeUse::shape_of(x);
  if (shape.size() != 3 || shape[2] % heads != 0)
    fail<ShapeError>("shape ", shape, " cannot be split into ", heads, " heads");
  return reshape(x, Shape{shape[0], shape[1], heads, shape[2] / heads});
}

auto swap_heads_and_steps(auto x) { return transpose(x, Dims{0, 2, 1, 3}); }

auto join_heads(auto by_steps) {
  const Shape shape = NodeUse::shape_of(by_steps);
  return reshape(by_steps, Shape{shape[0], shape[1], shape[2] * shape[3]});
}

/// Keys or values, with each head once for every query head that shares it.
auto for_each_query_head(auto x, auto query) {
  const Index heads = NodeUse::shape_of(x)[1];
  const Index wanted = NodeUse::shape_of(query)[1];
  NodeUse::expect(heads > 0 && wanted % heads == 0, wanted, " query heads cannot share ", heads, " heads");
  return wanted == heads ? x : repeat(x, wanted / heads, axes(1));
}

inline double attention_scale(const NodeUse& op, Index features) {
  const double given = op.real("scale", 0);
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(features));
}

auto attention_scores(const auto& op, auto query, auto key) {
  op.attributes.pass_over("softmax_precision");  // nothing is computed with less than float32
  return matmul(query, for_each_query_head(key, query), {.transpose_b = true}) *
         attention_scale(op, op.shape_of(query)[3]);
}

/// `past` keys come before those of this call.
auto masked(const auto& op, auto scores, Index past) {
  const Shape shape = op.shape_of(scores);
  const auto keys = op.counting({shape[3]});
  const auto as_bias = [&](auto allowed) { return where(allowed, op.number(scores.dtype(), 0), -infinity); };
  decltype(scores) bias;
  const auto add_bias = [&](auto term) { bias = is_live(bias) ? bias + term : term; };
  if (op.has(3)) {
    const auto mask = op[3].dtype() == DType::boolean ? as_bias(op[3]) : as_type(op[3], scores.dtype());
    PadOptions missing{.after = Dims::filled(op.rank(3), 0), .value = -infinity};
    const Index shortfall = shape[3] - op.extent(3, -1);
    missing.after[op.rank(3) - 1] = shortfall;
    add_bias(shortfall > 0 ? pad(mask, missing) : mask);
  }
  // With a cache that lies outside, the queries are the last of the steps that it holds.
  const auto earlier = op.has(6) ? along_axis(op[6], 0, 4) - shape[2] : op.number(DType::int64, past);
  if (op.flag("is_causal")) add_bias(as_bias(keys <= op.counting({shape[2], 1}) + earlier));
  if (op.has(6)) add_bias(as_bias(keys < earlier + shape[2]));
  return is_live(bias) ? scores + bias : scores;
}

Values attended(const auto& op) {
  using V = decltype(op[0]);
  const bool is_packed = op.rank() == 3;
  const auto with_heads = [&](int input, const char* count) {
    op.attributes.pass_over(count);
    return is_packed ? swap_heads_and_steps(split_heads(op[input], op.positive(count)))
                     : op.of_rank(input, 4);
  };
  const auto after_past = [&](V present, int past) {
    return op.has(past) ? concat(axes(2), std::vector{op[past], present}) : present;
  };
  const V query = with_heads(0, "q_num_heads");
  const V key = after_past(with_heads(1, "kv_num_heads"), 4);
  const V value = after_past(with_heads(2, "kv_num_heads"), 5);
  const V scores = attention_scores(op, query, key);
  const double cap = op.real("softcap", 0);
  const V capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const V biased = masked(op, capped, op.has(4) ? op.extent(4, 2) : 0);
  const V shares = softmax(biased, axes(Dims{-1}));
  const V weights =
      op.has(3) || op.has(6) ? where(isnan(shares), 0, shares) : shares;  // a query may have no keys
  const V y = matmul(weights, for_each_query_head(as_type(value, weights.dtype()), query));
  const Index stage = op.integer("qk_matmul_output_mode", 0);
  return {is_packed ? join_heads(swap_heads_and_steps(y)) : y, key, value,
          stage == 0   ? scores
          : stage == 1 ? capped
          : stage == 2 ? biased
                       : weights};
}

auto rotated(const auto& op) {
  using V = decltype(op[0]);
  op.attributes.pass_over("num_heads");
  const V x =
      op.rank() == 3 ? split_heads(op[0], op.positive("num_heads")) : swap_heads_and_steps(op.of_rank(0, 4));
  Shape shape = op.shape_of(x);
  const Index given = op.integer("rotary_embedding_dim", 0);
  const Index turned = given > 0 ? given : shape[3];
  op.expect(turned <= shape[3] && turned == 2 * op.extent(1, -1), "it cannot rotate ", turned, " of ",
            shape[3], " features by ", op.extent(1, -1), " angles");
  const auto per_step = [&](int cache) {
    return expand_dims(op.has(3) ? gather(op[cache], op[3], axes(0)) : op[cache], axes(Dims{2}));
  };
  const bool is_interleaved = op.flag("interleaved");
  const V real = sliced_along(x, 3, is_interleaved ? range(0, turned, 2) : range(0, turned / 2));
  const V imaginary = sliced_along(x, 3, is_interleaved ? range(1, turned, 2) : range(turned / 2, turned));
  const V cosine = per_step(1);
  const V sine = per_step(2);
  std::vector<V> parts{cosine * real - sine * imaginary, sine * real + cosine * imaginary};
  if (is_interleaved) parts = {reshape(stack(axes(4), parts), Shape{shape[0], shape[1], shape[2], turned})};
  if (turned < shape[3]) parts.push_back(sliced_along(x, 3, range(turned, {})));
  const V y = concat(axes(3), parts);
  return op.rank() == 3 ? join_heads(y) : swap_heads_and_steps(y);
}

/// Its state is a matrix for each head, which each step decays, and corrects towards its key's value.
Values linearly_attended(const auto& op) {
  using V = decltype(op[0]);
  const std::string_view rule = op.choice("update_rule", "gated_delta linear gated delta");
  op.attributes.pass_over("chunk_size");  // a hint for speed
  const Index heads = op.positive("kv_num_heads");
  const Index query_heads = op.positive("q_num_heads");
  const auto by_steps = [&](int input, Index count) {
    return transpose(split_heads(op[input], count), Dims{1, 0, 2, 3});
  };
  Values sequences{by_steps(0, query_heads), by_steps(1, heads), by_steps(2, heads)};
  if (rule.starts_with("gated")) sequences.push_back(exp(by_steps(4, heads)));
  if (rule.ends_with("delta")) sequences.push_back(by_steps(5, op.extent(5, 2) == 1 ? 1 : heads));
  const Shape keys = op.shape_of(sequences[1]);
  const Index features = op.shape_of(sequences[2])[3];
  const V start = op.has(3) ? as_type(op[3], op[0].dtype())
                            : spread(op, op.number(op[0].dtype(), 0), {keys[1], heads, keys[3], features});
  const auto as_row = [](V each) { return expand_dims(each, axes(Dims{2})); };
  const auto as_column = [](V each) { return expand_dims(each, axes(Dims{3})); };
  const Stepped whole =
      scanned(op, {start}, sequences, false, [&](const Values& states, const Values& items) {
        const V state = rule.starts_with("gated") ? V(states[0]) * as_column(items[3]) : V(states[0]);
        const V value = rule.ends_with("delta")
                            ? as_row(items.back()) * (as_row(items[2]) - matmul(as_row(items[1]), state))
                            : as_row(items[2]);
        const V next = state + as_column(items[1]) * value;
        const V read =
            matmul(reshape(V(items[0]), Shape{keys[1], heads, query_heads / heads, keys[3]}), next);
        return Stepped{{next}, {reshape(read, Shape{keys[1], query_heads * features})}};
      });
  return {transpose(V(whole.outputs[0]), Dims{1, 0, 2}) * attention_scale(op, keys[3]), whole.states[0]};
}

WEFT_SHARED inline void add_attention_ops(Converters& table) {
  add<"Attention">(table, [](auto& op) { return attended(op); });
  add<"RotaryEmbedding">(table, [](auto& op) { return rotated(op); });
  add<"LinearAttention">(table, [](auto& op) { return linearly_attended(op); });
  add<"ai.onnx.preview.FlexAttention">(table, [](auto& op) {
    const auto changed = [&](const char* key, auto x) -> decltype(x) {
      if (!op.has(key)) return x;
      const Body& body = op.body(key);
      op.expect(body.inputs.size() == 1 && body.outputs.size() == 1, key,
                " must have one input and one output");
      const DType dtype = computed_type(op.program[body.inputs[0]].type).value_or(x.dtype());
      return op.caller.call(body, {as_type(x, dtype)})[0];
    };
    const auto scores = changed("score_mod", attention_scores(op, op.of_rank(0, 4), op.of_rank(1, 4)));
    const auto weights = changed("prob_mod", softmax(scores, axes(Dims{-1})));
    return matmul(as_type(weights, op[2].dtype()), for_each_query_head(op.of_rank(2, 4), op[0]));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
