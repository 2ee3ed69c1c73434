#pragma once

#include <algorithm>
#include <array>

#include <weft/core/list.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/expr/op.hpp>

// A plan says what to compute and in which order. It knows types and ranks, but no extents and no processor.
//
// It is a list of *steps*. Each is a view, an array op, or a *stage*: one loop over elements, whose body is
// a list of *lines* (Instructions). A stage loads *stored* arrays, and ends in *sinks*, each of which stores
// a line or reduces it. `sum(a * b + 1)` is one stage: three loads, a multiply-add, and a sink that sums.
// Lists of numbers, such as what a step reads, are ranges of the one table `links`.
namespace weft::detail {

inline constexpr int max_fused_operands = 4;

/// What lowering must know of the processor.
struct Target {
  int lanes;  ///< Floats in a register.
  bool has_fma;
  int worth_storing = 8;  ///< The cost from which a value that two passes need is not computed twice.
  int most_fused =
      0;  ///< If not 0: how many ops may lie behind a value, counting each use, before it is stored.
  /// A value that is made from several whole arrays, and is reduced and then read again, is stored. A
  /// residual sum before a norm is one. It needs known shapes.
  bool stores_reduced_sums = false;
};

/// What a line does.
enum class Form : std::uint8_t {
  load,
  constant,
  op,          ///< The op's own `compute`.
  copy,        ///< Gives a result a node of its own.
  fma,         ///< a * b + c
  fms,         ///< a * b - c
  fnma,        ///< c - a * b
  reciprocal,  ///< For `quotient`.
  quotient,    ///< a / b, given also the reciprocal of b.
  // Arithmetic on floats, for the lines that spell out a sum or a product of short axes.
  add,
  subtract,
  multiply,
  divide,
};

/// A stage's lines come in this order. A load's port is its line number.
enum class Section : std::uint8_t {
  scalar_loads,
  array_loads,
  constants,
  hoisted,  ///< The same for every element, and so computed before the loops.
  body,
};

inline constexpr int section_count = 5;

/// One line of a fused stage.
struct Instruction {
  Form form = Form::op;
  DType dtype = DType::float32;
  int operand_count = 0;
  int operands[max_fused_operands]{};  // earlier lines; unused places repeat the first
  int node = 0;                        // of the trace, which has the op
  Literal literal;
  const OpInfo* op = nullptr;
};

/// An array that exists in memory while the plan runs.
struct Stored {
  DType dtype = DType::float32;
  int shape = 0;  // a shape class
  int slot = -1;  // if it is an input
  int output = -1;
  int node = 0;  // of the trace
  int rank = 0;
  int outer_axes = 0;    // as in Extents
  int last_reader = -1;  // a step, views seen through
};

/// What a stage stores or reduces.
struct Sink {
  int instruction = 0;
  int stored = 0;
  int domain = 0;  // the shape class of the instruction
  bool reduces = false;
  const OpInfo* op = nullptr;  // the reduction
  int node = 0;                // of the trace
  AttributeRef attributes;
  Range shapes;  // in links: the classes of the reduction's operands
};

/// A fused stage, if `kind` is elementwise; otherwise one view or array op.
struct Step {
  Kind kind = Kind::elementwise;
  Range reads;  // in links: stored arrays, or -1 for an operand that gives only a shape
  Range instructions;
  Range sinks;
  int cost = 1;
  const OpInfo* op = nullptr;
  int node = 0;  // of the trace
  AttributeRef attributes;
  Range shapes;  // in links
  int result = -1;
  int section_starts[section_count + 1]{};
  bool has_wide_lanes = false;
  bool adds = false;  // an array op's result to one more array, which is the last that it reads

  constexpr int start_of(Section section) const { return section_starts[static_cast<int>(section)]; }
  constexpr int count_of(Section section) const {
    return section_starts[static_cast<int>(section) + 1] - start_of(section);
  }
};

/// Works out the shape of one class.
struct ShapeStep {
  int result = 0;
  const OpInfo* op = nullptr;
  AttributeRef attributes;
  Range operands;  // in links: classes
  int slot = -1;
  std::string_view composite{};
};

/// Two mentions of one name, which must be one array.
struct Repeat {
  std::string_view name;
  int slot = 0;
  int first_slot = 0;
};

struct Result {
  int stored = 0;
  int rank = 0;
};

inline constexpr std::size_t plan_table_count = 9;
using PlanSizes = std::array<int, plan_table_count>;

struct PlanCounts {
  int shape_classes = 0;
  int input_slots = 0;
  int attribute_slots = 0;
  Mistake mistake = Mistake::none;
  bool is_deferred = false;  // only the results' ranks are known: it is planned at run time
};

/// `Keeping` says what the tables are: lists while a plan is made, arrays in a constant, spans while it runs.
template <class Keeping>
struct PlanTables : PlanCounts {
  template <class T, std::size_t I>
  using Table = typename Keeping::template Table<T, I>;

  Table<Instruction, 0> instructions;
  Table<Stored, 1> stored;
  Table<Sink, 2> sinks;
  Table<Step, 3> steps;
  Table<ShapeStep, 4> shape_steps;
  Table<Repeat, 5> repeats;
  Table<Result, 6> results;
  Table<int, 7> links;
  Table<Index, 8> words;

  /// The stored array that is one of a step's operands, or -1 if that gives only a shape.
  constexpr int read(const Step& step, int operand) const { return links[step.reads.first + operand]; }

  /// What an array op adds its result to: an earlier total, a product's bias, or -1.
  constexpr int addend_of(const Step& step) const {
    return step.adds || (step.op->has_contraction && step.reads.count > 2) ? read(step, step.reads.count - 1)
                                                                           : -1;
  }

  /// Calls `visit(mine, theirs, index)` for each table.
  constexpr void zip(const auto& other, auto visit) {
    static_cast<PlanCounts&>(*this) = other;
    visit(instructions, other.instructions, 0U);
    visit(stored, other.stored, 1U);
    visit(sinks, other.sinks, 2U);
    visit(steps, other.steps, 3U);
    visit(shape_steps, other.shape_steps, 4U);
    visit(repeats, other.repeats, 5U);
    visit(results, other.results, 6U);
    visit(links, other.links, 7U);
    visit(words, other.words, 8U);
  }
};

/// Whether a step only stands for one more array that a loop's step writes.
constexpr bool gives_result_of(const auto& plan, const Step& later, const Step& loop) {
  return later.kind == Kind::array && later.op->meaning == Meaning::loop_result &&
         plan.read(later, 0) == loop.result;
}

struct InLists {
  template <class T, std::size_t>
  using Table = List<T>;
};

template <PlanSizes Sizes>
struct InArrays {
  template <class T, std::size_t I>
  struct Table {
    T items[unsigned(Sizes[I] > 0 ? Sizes[I] : 1)]{};
    int count = 0;  // above the room if the plan did not fit

    constexpr const T& operator[](int index) const { return items[index]; }
    constexpr const T* begin() const { return items; }
    constexpr int size() const { return count; }
  };
};

struct InSlices {
  template <class T, std::size_t>
  using Table = Items<const T>;
};

using PlanDraft = PlanTables<InLists>;
using Plan = PlanTables<InSlices>;

template <template <class> class Tables, class Keeping>
constexpr Tables<InSlices> refer_to(const Tables<Keeping>& tables) {
  Tables<InSlices> plan;
  plan.zip(tables,
           [](auto& slice, const auto& table, unsigned /*index*/) { slice = {table.begin(), table.size()}; });
  return plan;
}

/// Copies as much as fits, and records each table's full size.
template <PlanSizes Room, template <class> class Tables, class Keeping>
constexpr Tables<InArrays<Room>> freeze(const Tables<Keeping>& tables) {
  Tables<InArrays<Room>> frozen;
  frozen.zip(tables, [](auto& array, const auto& table, unsigned index) {
    array.count = table.size();
    if (array.count <= Room[index]) std::copy_n(table.begin(), array.count, array.items);
  });
  return frozen;
}

constexpr bool fits_within(const PlanSizes& sizes, const PlanSizes& room) {
  for (std::size_t table = 0; table < plan_table_count; ++table) {
    if (sizes[table] > room[table]) return false;
  }
  return true;
}

template <template <class> class Tables, class Keeping>
constexpr PlanSizes sizes_of(const Tables<Keeping>& tables) {
  PlanSizes sizes{};
  Tables<InSlices>().zip(
      tables, [&](auto& /*unused*/, const auto& table, unsigned index) { sizes[index] = table.size(); });
  return sizes;
}

}  // namespace weft::detail
