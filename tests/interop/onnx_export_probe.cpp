// onnx_export_probe DIR: for each case a model, N.onnx, and in N.safetensors its feeds and weft's results. A
// model gives a formula's value and, where it has them, its first and second derivatives. Prints the ops that
// no case holds.

#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <weft/interchange/onnx/export/export.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/nn/sequential.hpp>
#include <weft/ops/all_ops.hpp>
#include <weft/passes/rewriter.hpp>
#include <weft/transforms/transforms.hpp>

#include "../ops/op_table.hpp"
#include "export_cases.hpp"

namespace {

using namespace export_cases;

/// A graph with its feeds.
struct Case {
  bool is_open;  // whether the inputs' extents are dynamic
  Graph graph{};
  std::map<std::string, Tensor> feeds{};

  Value input(Tensor value) {
    const std::string name = "x" + std::to_string(feeds.size());
    const Tensor& fed = feeds[name] = std::move(value);
    return graph.variable(name, fed.dtype(),
                          is_open ? Shape::filled(fed.shape().size(), dynamic) : fed.shape());
  }
};

class Folder {
 public:
  std::set<std::string, std::less<>> ops;

  explicit Folder(std::filesystem::path path) : path_(std::move(path)) {}

  /// An error is written down, for the check of its case to report.
  void add(const std::string& group, const std::string& title, Case& made, Value result, int derivatives) {
    const std::string stem = (path_ / std::to_string(count_++)).string();
    SafeTensors arrays{made.feeds, {{"group", group}, {"title", title}}};
    try {
      const Values outputs = with_derivatives(made.graph, result, derivatives);
      write_onnx(stem + ".onnx", export_onnx(made.graph, outputs));
      note_ops(made.graph, outputs);
      std::vector<Feed> feeds;
      for (const auto& [name, value] : made.feeds) feeds.emplace_back(name, value);
      Session session(made.graph);
      for (int i = 0;
           const Tensor& value : session.run(feeds, std::vector<NodeRef>(outputs.begin(), outputs.end())))
        arrays.tensors["result " + std::to_string(i++)] = value;
    } catch (const Error& error) {
      arrays.metadata["error"] = error.what();
    }
    write_safetensors(stem + ".safetensors", arrays);
  }

 private:
  static Values with_derivatives(Graph& graph, Value result, int orders) {
    const Values by = floating_inputs(graph, result);
    Values outputs{result};
    for (Values last = outputs; orders-- > 0 && detail::is_floating(result.dtype()) && !by.empty();) {
      Values losses;
      for (const Value each : last) losses.push_back(sum(sqrt(each * each + 1)));
      last = gradients(graph, losses, by);
      outputs.insert(outputs.end(), last.begin(), last.end());
    }
    return outputs;
  }

  static Values floating_inputs(const Graph& graph, Value result) {
    detail::GraphBuilder& nodes = builder_of(graph);
    const auto needed = detail::needed_nodes(nodes, std::array{result.node()});
    Values inputs;
    for (int node = 0; node < nodes.size(); ++node) {
      if (needed[node] && nodes.op(node).kind == detail::Kind::input &&
          detail::is_floating(nodes.dtype(node)))
        inputs.emplace_back(nodes, node);
    }
    return inputs;
  }

  void note_ops(const Graph& graph, const Values& outputs) {
    std::vector<int> wanted = detail::output_nodes(graph, outputs);
    const auto opened =
        detail::open_for_export(builder_of(graph), wanted, [](int /*node*/) { return false; });
    const auto needed = detail::needed_nodes(*opened, wanted);
    for (int node = 0; node < opened->size(); ++node) {
      if (needed[node]) ops.emplace((*opened)[node].op);
    }
  }

  std::filesystem::path path_;
  int count_ = 0;
};

Tensor whole_numbers(const Tensor& drawn, DType dtype) {
  Graph graph;
  const Value whole = cast<std::int64_t>(graph.constant(drawn) * 9);
  Session session(graph);
  return session.run({}, {Value(builder_of(graph), builder_of(graph).cast(whole.node(), dtype))})[0];
}

/// Visits the table of ops.
struct TableCases {
  using Drawn = op_table::AsGraph;
  using Row = op_table::Row;

  Folder& folder;
  DType dtype;
  bool is_open;

  void unary(const Row& row, auto formula, auto /*reference*/) {
    add(row, [=](Case& c, const TableCases& t) { return formula(t.operand(c, row, {37})); });
  }
  void binary(const Row& row, auto formula, auto /*reference*/) {
    add(row, [=](Case& c, const TableCases& t) {
      return formula(t.operand(c, row, {3, 1}), t.operand(c, row, {5}));
    });
  }
  void array(const Row& row, auto /*order*/, auto formula) {
    add(row, [=](Case& c, const TableCases& t) {
      return formula(t.operand(c, row, {2, 3, 4}), c.input(Tensor(Drawn::labels())));
    });
  }
  void matrices(const Row& row, op_table::Matrices kind, auto /*order*/, auto formula) {
    add(row, [=](Case& c, const TableCases& t) {
      return formula(c.input(Drawn::drawn(row, kind, t.dtype)), t.operand(c, row, Drawn::sides_of(kind)));
    });
  }

 private:
  Value operand(Case& made, const Row& row, const Shape& shape) const {
    return made.input(detail::is_floating(dtype) ? Drawn::drawn(row, shape, dtype)
                                                 : whole_numbers(Drawn::drawn(row, shape), dtype));
  }

  void add(const Row& row, const std::function<Value(Case&, const TableCases&)>& build) const {
    if (!detail::is_floating(dtype) && (row.takes & op_table::integers) == 0) return;
    Case made{is_open};
    const Value result = build(made, *this);
    folder.add(detail::text("table ", dtype, is_open ? " open" : ""), std::string(row.formula), made, result,
               (row.lacks & op_table::slope) != 0 ? 0 : 2);
  }
};

Values loops(Case& made) {
  const Value x = made.input(wavy({7, 3}, 0));
  const Value k = made.input(wavy({3}, 1));
  constexpr auto step = [](auto state, auto rate) { return tanh(state * rate + 0.5); };
  constexpr auto smooth = [](auto mean, auto sample, auto rate) {
    return std::tuple{mean * rate + sin(sample), mean * sample};
  };
  constexpr auto root = [](auto a) {
    return while_loop([](auto y, auto of) { return abs(y * y - of) > 1e-3; },
                      [](auto y, auto of) { return (y + of / y) / 2; }, 20, a, a);
  };
  const auto [last, outputs] = scan(smooth, k, x, k);
  const Value curve = softmax(k * sum(x, axis<0>));
  return {iterate(step, 5, x, k),
          iterate(step, 0, x, k) * 2,
          iterate(step, extent_of(x, axis<0>), k, k),
          last,
          outputs,
          std::get<1>(scan<Tape::square_root>(smooth, k, x, k)),
          root(x * x + 2),
          vmap(root)(x * x + 2),
          vmap<shared<1>>([](auto row, auto w) { return softmax(row * w); })(x, k),
          jacobian(made.graph, curve, k),
          jacobian(made.graph, curve, x),
          hessian(made.graph, sum(curve * k), k),
          with_gradient([](auto a) { return floor(a * 3); },
                        [](auto g, auto /*y*/, auto a) { return g * a; })(x)};
}

/// What the table and the families leave out.
Values odd_cases(Case& made) {
  Graph& graph = made.graph;
  const Value x = made.input(wavy({2, 3, 4}, 0));
  const Value far = made.input(wavy({200}, 0.3F)) * 12;
  const Value square = slice(x, range(), range(), range(0, 3));
  const Value singular = square * graph.constant(Tensor(std::vector<float>{1, 0, 1}));
  const Value scale = graph.constant(wavy({4}, 2));
  const Value unit = made.input(wavy({2, 1, 1}, 2));
  return {x * unit,
          matmul(x, unit * transpose(x, {0, 2, 1})),
          matmul(x, x, {.transpose_a = true}),
          matmul(slice(x, 0), slice(x, 1, range(), 0), {.transpose_a = true}),
          argmax(x, axis<0, 2>, keepdims),
          slice(x, range(), range(-9, {}, -1)),
          op_table::part<1>(split<2>(x, axis<2>)),
          pad(x, {.before = {1, 2, 3}}, PadMode::reflect),
          batch_norm(x, scale, scale, scale, scale * scale, axis<-1>),
          sparse_softmax_cross_entropy_with_logits(slice(x, 0), argmax(slice(x, 1), axis<1>)),
          convolution_3d(graph.constant(wavy({2, 2, 4, 5, 4}, 0)) * sum(x),
                         graph.constant(wavy({3, 2, 2, 3, 2}, 1)), {.stride = {1, 2, 1}, .pad = {1, 0, 1}}),
          random_normal(3, shape_from(far)) + random_uniform(4, shape_from(far)),
          dropout(tile(far, {30}), 0.3, 5),
          lgamma(far),
          stop_gradient(log(erfc(far / 2))),
          gradients(graph, {x * x}, {x}, {unit})[0],
          log_ndtr(far),
          stop_gradient(ndtri(exp(-abs(far) * 5))),
          stop_gradient(erfinv(exp(-abs(far) * 3)) * exp(abs(far) * 3)),
          stop_gradient(expm1(far * 1e-9) * 1e9 + log1p(far * 1e-9) * 1e9),
          atan2(floor(far / 8), -floor(flip(far) / 8)) + stop_gradient(far),
          stop_gradient(gradients(graph, {det(singular)}, {singular})[0]),
          stop_gradient(op_table::part<1>(slogdet(singular)) < -50)};
}

void add_model(Folder& folder) {
  Sequential model(Conv2D{.filters = 6, .kernel = {3, 3}, .activation = Activation::relu}, BatchNorm{},
                   MaxPool2D{}, Flatten{}, Dropout{}, Dense{.units = 5, .activation = Activation::sigmoid});
  Graph first_use;
  model(first_use.variable("x", DType::float32, {dynamic, 4, 9, 8}));
  Case made{true, model.reflect({dynamic, 4, 9, 8}), {{"data", wavy({3, 4, 9, 8}, 0)}}};
  folder.add("model", "a network", made, made.graph.outputs()[0], 1);
}

template <class... Op>
void print_missing(const Folder& folder, detail::OpSet<Op...> /*ops*/) {
  for (const std::string_view name : {Op::name...}) {
    if (!folder.ops.contains(name)) std::cout << name << '\n';
  }
}

}  // namespace

int main(int /*count*/, char** arguments) try {
  Folder folder(arguments[1]);
  for (TableCases cases : {TableCases{folder, DType::float32, false},
                           {folder, DType::float32, true},
                           {folder, DType::float64, false},
                           {folder, DType::int16, false},
                           {folder, DType::uint8, true},
                           {folder, DType::int64, false}})
    op_table::all_rows(cases);
  for (const bool is_open : {false, true}) {
    const auto add_each = [&](const std::string& name, Case& made, const Values& results) {
      for (int i = 0; const Value result : results)
        folder.add(name + (is_open ? " open" : ""), std::to_string(i++), made, result, 2);
    };
    for (const auto& [name, build] : families) {
      Case made{is_open, {}, {{"x", wavy({3, 4, 9, 8}, 0.1F)}}};
      const Shape shape = is_open && name == std::string_view("layers")
                              ? Shape{dynamic, 4, dynamic, dynamic}
                              : Shape{is_open ? dynamic : 3, 4, 9, 8};
      add_each(name, made, build(made.graph, made.graph.variable("x", DType::float32, shape)));
    }
    for (const auto& [name, build] : {std::pair("loops", &loops), {"odd", &odd_cases}}) {
      Case made{is_open};
      add_each(name, made, build(made));
    }
  }
  add_model(folder);
  print_missing(folder, detail::ListedOps{});
  print_missing(folder, detail::AllUnlistedOps{});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
