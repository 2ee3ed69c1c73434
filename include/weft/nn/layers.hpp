#pragma once

#include <weft/nn/layer_context.hpp>
#include <weft/session/kernels.hpp>

// A layer holds only its settings: its model owns the parameters, which have PyTorch's names and shapes. Each
// `operator()` is a template, so that only the layers in use are compiled.
namespace weft {

enum class Activation : std::uint8_t { none, relu, sigmoid, tanh, softplus };

namespace detail::inline WEFT_ISA {

inline Index extent_of(Value x, int axis) {
  const auto shape = x.shape();
  return shape ? (*shape)[resolve_axis("layer", axis, shape->size())] : dynamic;
}

WEFT_SHARED Value activate(Activation activation, Value x, LayerContext& context);

struct ActivationLayer {
  static constexpr std::string_view kind = "activation";
  Activation activation;

  WEFT_SHARED Value operator()(Value x, LayerContext& context) const {
    return activate(activation, x, context);
  }
};

inline void expect_positive(const char* what, Index count) {
  if (count < 1) fail<ValueError>(what, " must be positive, not ", count);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// A sample is all axes after the first.
struct Dense {
  static constexpr std::string_view kind = "dense";
  Index units = 0;
  Activation activation{};
  bool use_bias = true;
  Initializer init = init::xavier_uniform();

  auto operator()(auto x, LayerContext& context) const {
    detail::expect_positive("Dense: units", units);
    const auto shape = x.shape();
    const Index inputs = shape ? detail::extent_product(*shape, 1, shape->size()) : dynamic;
    const Value weight =
        context.parameter("weight", x.dtype(), {units, inputs}, {.init = init, .inferred_axis = 1});
    const Value y =
        use_bias ? fully_connected(x, weight, context.parameter("bias", x.dtype(), {units}, {init::zeros()}))
                 : fully_connected(x, weight);
    return detail::activate(activation, naming(context).one_op(y), context);
  }
};

/// Works on NCHW images.
struct Conv2D {
  static constexpr std::string_view kind = "conv";
  Index filters = 0;
  Dims kernel{};
  Dims stride{};
  Dims pad{};
  Dims dilate{};
  Index groups = 1;
  Activation activation{};
  bool use_bias = true;
  Initializer init = init::xavier_uniform();

  auto operator()(auto x, LayerContext& context) const {
    detail::expect_positive("Conv2D: filters", filters);
    detail::expect_positive("Conv2D: groups", groups);
    if (kernel.size() != 2 || !detail::is_known(kernel))
      detail::fail<ValueError>("Conv2D: the kernel must be a height and a width, not ", kernel);
    const Index channels = detail::extent_of(x, 1);
    const Value weight =
        context.parameter("weight", x.dtype(),
                          {filters, channels == dynamic ? channels : channels / groups, kernel[0], kernel[1]},
                          {.init = init, .inferred_axis = 1});
    const ConvolutionOptions options{kernel, stride, dilate, pad, filters, groups, !use_bias};
    const Value y =
        use_bias ? convolution(x, weight, context.parameter("bias", x.dtype(), {filters}, {init::zeros()}),
                               options)
                 : convolution(x, weight, options);
    return detail::activate(activation, naming(context).one_op(y), context);
  }
};

struct MaxPool2D {
  static constexpr std::string_view kind = "pool";
  Dims kernel{2, 2};
  Dims stride{};  ///< The kernel, if empty.
  Dims pad{};

  auto operator()(auto x, LayerContext& context) const {
    return naming(context).one_op(max_pool(x, {kernel, stride, pad}));
  }
};

struct AveragePool2D {
  static constexpr std::string_view kind = "pool";
  Dims kernel{2, 2};
  Dims stride{};  ///< The kernel, if empty.
  Dims pad{};

  auto operator()(auto x, LayerContext& context) const {
    return naming(context).one_op(average_pool(x, {kernel, stride, pad}));
  }
};

struct GlobalAveragePool2D {
  static constexpr std::string_view kind = "pool";

  auto operator()(auto x, LayerContext& context) const {
    return naming(context).one_op(global_average_pool(x));
  }
};

struct Flatten {
  static constexpr std::string_view kind = "flatten";

  auto operator()(auto x, LayerContext& context) const { return naming(context).one_op(flatten(x)); }
};

/// Does nothing in inference.
struct Dropout {
  static constexpr std::string_view kind = "dropout";
  double rate = 0.5;

  Value operator()(auto x, LayerContext& context) const {
    if (context.mode() == Mode::inference) return x;
    return naming(context).ops([&] { return dropout(x, rate, context.seed()); });
  }
};

/// Normalises along axis 1: by the batch in training, and in inference by running averages of those batches.
struct BatchNorm {
  static constexpr std::string_view kind = "batchnorm";
  double momentum = 0.1;  ///< The weight of each new batch in the averages.
  double epsilon = 1e-5;

  Value operator()(auto x, LayerContext& context) const {
    using V = decltype(x);
    const auto vector = [&](const char* name, const Initializer& init, bool learns) -> V {
      return context.parameter(name, x.dtype(), {detail::extent_of(x, 1)}, {init, learns, 0});
    };
    const V gamma = vector("weight", init::ones(), true);
    const V beta = vector("bias", init::zeros(), true);
    const V running_mean = vector("running_mean", init::zeros(), false);
    const V running_variance = vector("running_var", init::ones(), false);
    const V batches = context.parameter("num_batches_tracked", DType::int64, {},
                                        {.init = init::zeros(), .learns = false, .optional = true});
    return naming(context).ops([&] {
      if (context.mode() == Mode::inference)
        return batch_norm(x, gamma, beta, running_mean, running_variance, axis<1>, epsilon);
      const auto [y, mean, variance] = batch_norm_training(x, gamma, beta, axis<1>, epsilon);
      const V count = detail::apply_with<detail::Count>(detail::AllAxes{}, x) /
                      detail::apply_with<detail::Count>(detail::AllAxes{}, gamma);
      context.update(running_mean, running_mean + momentum * (mean - running_mean));
      context.update(
          running_variance,
          running_variance + momentum * (variance * count / maximum(count - 1, 1) - running_variance));
      context.update(batches, batches + 1);
      return y;
    });
  }
};

/// Turns integers in [0, count) into rows of floats.
struct Embedding {
  static constexpr std::string_view kind = "embedding";
  Index count = 0;
  Index size = 0;
  Initializer init = init::normal(1);

  auto operator()(auto x, LayerContext& context) const {
    detail::expect_positive("Embedding: count", count);
    detail::expect_positive("Embedding: size", size);
    const Value table = context.parameter("weight", DType::float32, {count, size}, {init});
    return naming(context).one_op(embedding(table, cast<Index>(x)));
  }
};

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/nn/layers_impl.hpp>
#endif
