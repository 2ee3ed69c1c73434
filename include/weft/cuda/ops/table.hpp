#pragma once

#include <map>
#include <mutex>

#include <weft/cuda/ops/codes.hpp>
#include <weft/graph/graph_op.hpp>
#include <weft/ops/all_ops.hpp>

// Where a Session on a GPU finds an op's code: among weft's own ops, or else those that enrolled.
namespace weft::detail {
namespace gpu {

/// Users' ops, as they are added to Graphs. It is never destroyed, so that it serves at exit too.
class EnrolledCodes {
 public:
  [[gnu::visibility("default")]] static EnrolledCodes& of_program() {
    static auto* const all = new EnrolledCodes;
    return *all;
  }

  bool add(const OpInfo& op, const OpCode& for_floats, const OpCode& for_doubles,
           const OpCode& for_integers) {
    const std::lock_guard lock(mutex_);
    return codes_.try_emplace(&op, std::array{&for_floats, &for_doubles, &for_integers}).second;
  }

  const OpCode* find(const OpInfo& op, DType dtype) {
    const std::lock_guard lock(mutex_);
    const auto found = codes_.find(&op);
    return found == codes_.end() ? nullptr
                                 : found->second[dtype == DType::float32   ? 0
                                                 : dtype == DType::float64 ? 1
                                                                           : 2];
  }

 private:
  std::mutex mutex_;
  std::map<const OpInfo*, std::array<const OpCode*, 3>> codes_;
};

/// Returns null if there is none.
template <class... Op>
const OpCode* find_code(const OpInfo& op, DType dtype, OpSet<Op...> /*own*/) {
  static constexpr OpCode view_gradient{.add_tasks = ArrayTasks<ViewGradient<Slice>>::add_any_view};
  static const auto* const own =
      new std::map<const OpInfo*, const OpCode*>{{&op_info<Op>, &op_code<Op, double>}...};
  if (op.kind == Kind::array && op.has_place) return &view_gradient;
  const auto found = own->find(&op);
  return found != own->end() ? found->second : EnrolledCodes::of_program().find(op, dtype);
}

template <class Op>
bool enrol_once() {
  constexpr bool takes_floats = Op::types != Types::integers && Op::types != Types::bools;
  using Integer = std::conditional_t<Op::types == Types::floats, double, Index>;
  static const bool is_enrolled = EnrolledCodes::of_program().add(
      op_info<Op>, op_code<Op, std::conditional_t<takes_floats, float, Index>>,
      op_code<Op, std::conditional_t<takes_floats, double, Index>>, op_code<Op, Integer>);
  return is_enrolled;
}

// Also before `main`: the linker may keep the code that adds the op from a file that lacks this header.
template <class Op>
inline const bool enrolled_at_start = enrol_once<Op>();

}  // namespace gpu

template <class Op>
  requires(Op::kind == Kind::elementwise && !is_own_op<Op>)
void enrol(EnrollingOnDevices<Op> /*op*/) {
  if (!gpu::enrolled_at_start<Op>) gpu::enrol_once<Op>();
}

}  // namespace weft::detail
