#pragma once

#include <weft/cpu/kernel.hpp>
#include <weft/plan/arguments.hpp>
#include <weft/plan/components/component_plan.hpp>

// What the schedule knows of component stages, which plan/components/component_plan.hpp describes. The rest
// is reached through pointers, so that only a formula that may have such stages compiles it.
namespace weft::detail::inline WEFT_ISA {

/// A component stage's body: the loop over consecutive items, across the lanes.
struct ComponentKernel {
  struct Call {
    const ComponentKernel* kernel;
    std::byte* const* at;  ///< Each component of each access, at the first item.
    const bool* stays;     ///< By access: one item stands for all.
    std::byte* memory;
    bool is_first;  ///< To use this memory.
  };

  /// `count` is a multiple of `width`.
  void (*run)(const Call& call, Index count) = nullptr;
  int width = 0;
  bool takes_staying = false;
  bool writes_early = false;  // before it has read all that it needs
  Index most_items = 0;       // in one call, if there is a limit
  Index memory_bytes = 0;
};

/// A component stage, ready for arrays of certain shapes and strides.
struct ComponentTask {
  void (*run)(const ComponentTask& task, Items<const Strided> arrays);
};

struct Overlay {
  ComponentPlan plan;
  Items<const ComponentKernel*> kernels;  // by stage
  Items<Shape> domains;                   // the same
  /// `arrays` are the stage's reads and then its results.
  const ComponentTask* (*prepare)(const Overlay& overlay, int stage, Items<const Strided> arrays,
                                  const PlanCode& code, Arena& arena);

  /// Finds each stage's domain. Declines if the shapes are not as the plan assumed.
  bool find_domains(const Arguments& arguments, Arena& arena) {
    domains = arena.take<Shape>(plan.stages.size());
    for (int index = 0; const ComponentStage& stage : plan.stages) {
      Shape& domain = domains[index++] = Shape::filled(stage.rank, dynamic);
      for (const auto& [shape, roles] : plan.assumed[stage.assumed]) {
        for (int axis = 0; axis < roles.size(); ++axis) {
          const Index extent = arguments.shapes[shape][axis];
          Index wanted = roles[axis];
          if (wanted < 0) {
            Index& known = domain[static_cast<int>(domain_axis(wanted))];
            wanted = known = known == dynamic ? extent : known;
          }
          if (extent != wanted || extent == 0) return false;
        }
      }
    }
    return plan.stages.size() > 0;
  }
};

}  // namespace weft::detail::inline WEFT_ISA
