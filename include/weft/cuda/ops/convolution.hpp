#pragma once

#include <array>
#include <memory>

#include <weft/cuda/api/cudnn.hpp>
#include <weft/cuda/ops/pooling.hpp>
#include <weft/cuda/runtime/per_stream.hpp>
#include <weft/ops/nn/convolution.hpp>

// Convolutions and their gradients, by cuDNN. It is given dense NCHW arrays, which its kernels in full
// precision are made for.
namespace weft::detail::gpu {

/// One factor of one convolution, described to cuDNN, with the algorithm that will compute it.
class CudnnPlan {
 public:
  std::size_t workspace_bytes = 0;

  CudnnPlan(const Context& context, Factor wanted, Factors<Place> arrays, const Window& window, Index groups)
      : api_(loaded<Cudnn>()), wanted_(wanted), is_double_(arrays.y.dtype == DType::float64) {
    const Context::Current current(context);
    const int type = is_double_ ? Cudnn::float64 : Cudnn::float32;
    const auto narrow = [](Index value) { return static_cast<int>(value); };
    for (auto descriptor = descriptors_.begin(); const Place* each : {&arrays.y, &arrays.x, &arrays.w}) {
      const Shape& shape = each->shape;
      if (each->size() >= Index{1} << 31)
        fail<DeviceError>("cuda: shape ", shape, " has too many elements for cuDNN; use smaller batches");
      if (each == &arrays.w) {
        *descriptor = make(api_.create_filter, api_.destroy_filter);
        api_.set_filter(descriptor++->get(), type, Cudnn::nchw, narrow(shape[0]), narrow(shape[1]),
                        narrow(shape[2]), narrow(shape[3]));
      } else {
        *descriptor = make(api_.create_tensor, api_.destroy_tensor);
        api_.set_tensor(descriptor++->get(), Cudnn::nchw, type, narrow(shape[0]), narrow(shape[1]),
                        narrow(shape[2]), narrow(shape[3]));
      }
    }
    const auto& [rows, columns] = window;
    convolution_ = make(api_.create_convolution, api_.destroy_convolution);
    api_.set_convolution(convolution_.get(), narrow(rows.pad_before), narrow(columns.pad_before),
                         narrow(rows.stride), narrow(columns.stride), narrow(rows.dilation),
                         narrow(columns.dilation), Cudnn::cross_correlation, type);
    api_.set_groups(convolution_.get(), narrow(groups));
    api_.set_math_type(convolution_.get(), Cudnn::fma_math);
    choose_algorithm(handle_of<Cudnn>(context));
  }

  /// In the order y, x, w: the factor that is computed, and the two that cuDNN takes, as it takes them.
  static constexpr std::array<std::size_t, 3> roles(Factor wanted) {
    return wanted == Factor::y   ? std::array<std::size_t, 3>{0, 1, 2}
           : wanted == Factor::x ? std::array<std::size_t, 3>{1, 2, 0}
                                 : std::array<std::size_t, 3>{2, 1, 0};
  }

  /// The operands are as `roles` gives them, and then the workspace.
  void run(const Context& context, std::span<std::byte* const> at) const {
    const std::array<float, 2> floats{1, 0};
    const std::array<double, 2> doubles{1, 0};
    const auto scale = [&](std::size_t i) {
      return is_double_ ? static_cast<const void*>(&doubles[i]) : &floats[i];
    };
    pick(api_.forward, api_.by_data, api_.by_filter, [&](const auto& convolve) {
      convolve(handle_of<Cudnn>(context), scale(0), descriptor(1), at[1], descriptor(2), at[2],
               convolution_.get(), algorithm_, at[3], workspace_bytes, scale(1), descriptor(0), at[0]);
    });
  }

 private:
  using Descriptor = std::shared_ptr<void>;

  static Descriptor make(const auto& create, const auto& destroy) {
    void* made = nullptr;
    create(&made);
    return {made, destroy.unchecked};
  }

  void* descriptor(std::size_t role) const { return descriptors_[roles(wanted_)[role]].get(); }

  void pick(const auto& for_y, const auto& for_x, const auto& for_w, auto use) const {
    wanted_ == Factor::y ? use(for_y) : wanted_ == Factor::x ? use(for_x) : use(for_w);
  }

  /// In those, one infinity or NaN spoils results that it has no part in.
  bool transforms(int algorithm) const {
    const auto& algorithms = wanted_ == Factor::y   ? Cudnn::transforming_forward
                             : wanted_ == Factor::x ? Cudnn::transforming_by_data
                                                    : Cudnn::transforming_by_filter;
    return std::ranges::count(algorithms, algorithm) > 0;
  }

  // The first by cuDNN's own rating that keeps full precision and gives the same bits on every run. Nothing
  // is timed, since then the choice could differ between runs.
  void choose_algorithm(void* handle) {
    constexpr std::size_t most_workspace = std::size_t{1} << 30;
    std::array<AlgorithmRating, 32> ratings{};
    int count = 0;
    pick(api_.rate_forward, api_.rate_by_data, api_.rate_by_filter, [&](const auto& rate) {
      rate(handle, descriptor(1), descriptor(2), convolution_.get(), descriptor(0), int{ratings.size()},
           &count, ratings.data());
    });
    for (const AlgorithmRating& rating : std::span(ratings).first(static_cast<std::size_t>(count))) {
      const bool uses_tensor_cores =
          rating.math_type != Cudnn::fma_math && rating.math_type != Cudnn::default_math;
      if (rating.status != 0 || rating.determinism != Cudnn::deterministic || uses_tensor_cores ||
          transforms(rating.algorithm))
        continue;
      int status = 0;
      pick(api_.measure_forward, api_.measure_by_data, api_.measure_by_filter, [&](const auto& measure) {
        status = measure.unchecked(handle, descriptor(1), descriptor(2), convolution_.get(), descriptor(0),
                                   rating.algorithm, &workspace_bytes);
      });
      algorithm_ = rating.algorithm;
      if (status == 0 && workspace_bytes <= most_workspace) return;
    }
    fail<DeviceError>(
        "cuda: cuDNN has no algorithm for this convolution that is repeatable and in full precision");
  }

  const Cudnn& api_;
  Factor wanted_;
  bool is_double_;
  std::array<Descriptor, 3> descriptors_;  // of y, x and w
  Descriptor convolution_;
  int algorithm_ = 0;
};

/// cuDNN pads both sides alike. Where that gives other windows, it gets images that are padded or cut
/// already.
class PaddedImages {
 public:
  Window window;
  Shape shape;
  bool is_needed = false;

  PaddedImages(const Window& given, const Shape& x, const Shape& y) : window(given), shape(x), shared_(x) {
    for (const auto& [sliding, axis] : {std::pair(&window.rows, 2), std::pair(&window.columns, 3)}) {
      const Index room = x[axis] + 2 * sliding->pad_before - sliding->span();
      if (room >= 0 && room / sliding->stride + 1 == y[axis]) continue;
      is_needed = true;
      shape[axis] = sliding->reach(y[axis]);
      before_[axis] = std::exchange(sliding->pad_before, 0);
      shared_[axis] = std::clamp<Index>(shape[axis] - before_[axis], 0, x[axis]);
    }
  }

  // The pixels that both have.
  Place in_given(const Place& given) const { return given.seen({given.strides}, shared_); }
  Place in_padded(const Place& padded) const {
    return padded.slice(2, before_[2], shared_[2]).slice(3, before_[3], shared_[3]);
  }

 private:
  Shape shared_;
  Dims before_{0, 0, 0, 0};
};

inline void add_convolution(const OpCall& call, const ConvolutionOptions& options, Factor wanted,
                            Factors<Place> given) {
  TaskList& tasks = call.tasks;
  if (call.in[0].size() == 0 || call.in[1].size() == 0) return call.adds ? void() : tasks.clear(call.result);
  const ImageAxes axes("Convolution", given.x.shape, options.layout);
  std::array planes{as_planes(given.y, axes), as_planes(given.x, axes), as_planes(given.w, axes)};
  const PaddedImages padded(axes.window([&](int axis) {
    return ConvolvingOp::sliding(options, axes, axis, given.w.shape,
                                 given.x.shape[axes.first_spatial + axis]);
  }),
                            planes[1].shape, planes[0].shape);

  const auto [made, first, second] = CudnnPlan::roles(wanted);
  const Place target = planes[made];
  if (padded.is_needed) {
    const Place images = std::exchange(planes[1], tasks.temporary(target.dtype, padded.shape));
    if (wanted != Factor::x) tasks.clear(planes[1]);
    if (wanted != Factor::x) tasks.copy(padded.in_padded(planes[1]), padded.in_given(images));
  }
  for (const std::size_t operand : {first, second}) planes[operand] = tasks.dense(planes[operand]);
  if (planes[made] == target && (call.adds || !target.is_dense()))
    planes[made] = tasks.temporary(target.dtype, target.shape);

  const auto plan = std::make_shared<const CudnnPlan>(tasks.context, wanted,
                                                      Factors<Place>{planes[0], planes[1], planes[2]},
                                                      padded.window, options.num_group);
  tasks.add(
      Task{.operands = {planes[made], planes[first], planes[second],
                        tasks.temporary(DType::uint8, {plan->workspace_bytes})},
           .written = 1,
           .call = [plan](const Context& context, std::span<std::byte* const> at) { plan->run(context, at); },
           .calls_library = true});
  if (planes[made] == target) return;
  const Place computed = wanted == Factor::x ? padded.in_padded(planes[made]) : planes[made];
  const Place reached = wanted == Factor::x ? padded.in_given(target) : target;
  if (!call.adds && reached != target) tasks.clear(target);
  call.adds ? tasks.add_to(reached, computed) : tasks.copy(reached, computed);
}

template <bool Transposed>
struct ArrayTasks<Convolving<Transposed>> {
  static void add(const ConvolutionOptions& options, const OpCall& call) {
    const Place& result = call.result;
    add_convolution(call, options, Transposed ? Factor::x : Factor::y,
                    {Transposed ? call.in[0] : result, Transposed ? result : call.in[0], call.in[1]});
    if (call.in.size() < 3) return;
    Place bias = call.in[2];
    while (options.layout == Layout::nchw && bias.rank() < result.rank() - 1) bias = bias.with_new_axis(1);
    call.tasks.add_to(result, bias);
  }
};

template <Factor Wanted>
struct ArrayTasks<Partial<ConvolvingOp, Wanted>> {
  static void add(const ConvolutionOptions& options, const OpCall& call) {
    add_convolution(call, options, Wanted,
                    Partial<ConvolvingOp, Wanted>::factors(call.in[0], call.in[1], call.result));
  }
};

}  // namespace weft::detail::gpu
