#pragma once

#include <weft/cpu/components/overlay.hpp>
#include <weft/cpu/forms.hpp>
#include <weft/cpu/interpreter/line_code.hpp>

// The kernel of a component stage that is planned at run time. Each line is one loop over a tile of items,
// from planes to a plane, all of which stay in the first-level cache.
namespace weft::detail::inline WEFT_ISA {

class InterpretedComponents : public ComponentKernel {
 public:
  /// Runs an op that has only links, as a chain of its own.
  using ChainRunner = void (*)(const OpLinks& links, Items<const ComponentLine> lines, int line,
                               const TileOperand* values, Index count);

  WEFT_SHARED void prepare(const ComponentPlan& plan, const ComponentStage& stage,
                           const Kernel* const* kernels, ChainRunner chain_runner, Arena& arena) {
    lines_ = plan.lines[stage.lines];
    first_varying_ = stage.first_varying;
    chain_runner_ = chain_runner;
    const int first_link = plan.accesses[stage.reads.first].lines.first;
    components_ =
        plan.links[Range{first_link, plan.accesses[stage.results.end() - 1].lines.end() - first_link}];
    first_result_ = plan.accesses[stage.results.first].lines.first - first_link;
    codes_ = arena.take<Code>(lines_.size());
    for (int line = 0; line < lines_.size(); ++line) codes_[line] = code_of(lines_[line], kernels);
    for (int component = components_.size() - 1; component >= 0; --component) {
      const int line = components_[component];
      if (line >= 0 && (component < first_result_ || line >= first_varying_))
        codes_[line].component = component;
    }
    run = run_tile;
    width = tile_group;
    writes_early = true;
    place_planes();
  }

  static void run_as_chain(const OpLinks& links, Items<const ComponentLine> lines, int line,
                           const TileOperand* values, Index count) {
    const bool is_float = links.dtype == DType::float32;
    const ChainCode& chain = is_float ? chain_code<float> : chain_code<double>;
    const int* in = lines[line].operands;
    int running = 0;
    while (lines[in[running]].dtype != links.dtype) ++running;
    const ChainLink steps[]{
        {chain.load, {in[running]}},
        {links.functions[running][0], {in[0], in[1], in[2], in[3]}},
        {(lines[line].dtype == DType::boolean ? chain.store_bools : chain.store)[1], {line}}};
    for (Index first = 0, block = chain.block_mask + 1; first < count; first += block)
      steps[0].run(values, first, lesser(first + block, count) - tile_group, {});
  }

 private:
  static constexpr Index all_planes_bytes = 24 * Index{1024};

  struct Code {
    TileFunction function = nullptr;
    const Kernel* kernel = nullptr;
    Index size = 0;
    int component = -1;  // among the call's, if the line lies there
    Index offset = 0;    // otherwise
  };

  template <Form F, class T, class... Operand>
  static constexpr TileFunction form_tile = compute_tile<compute_form<F, T>, 4, T, Operand...>;

  template <class T>
  static TileFunction form_function(Form form) {
    switch (form) {
      case Form::fma: return form_tile<Form::fma, T, T, T, T>;
      case Form::fms: return form_tile<Form::fms, T, T, T, T>;
      case Form::fnma: return form_tile<Form::fnma, T, T, T, T>;
      case Form::add: return form_tile<Form::add, T, T, T>;
      case Form::subtract: return form_tile<Form::subtract, T, T, T>;
      case Form::multiply: return form_tile<Form::multiply, T, T, T>;
      default: return form_tile<Form::divide, T, T, T>;
    }
  }

  WEFT_SHARED static Code code_of(const ComponentLine& line, const Kernel* const* kernels) {
    Code code{nullptr, nullptr, static_cast<Index>(size_of(line.dtype))};
    if (line.form == Form::op) {
      code.kernel = kernels[line.node];
      code.function = code.kernel->compute_tile;
    } else if (line.operand_count > 0) {
      code.function =
          line.dtype == DType::float32 ? form_function<float>(line.form) : form_function<double>(line.form);
    }
    return code;
  }

  /// A line takes the plane of one that nothing reads any more. One that does not vary needs one group.
  WEFT_SHARED void place_planes() {
    ScratchList<int> last_reader(lines_.size(), -1);
    Index widest = 4;
    for (int line = 0; line < lines_.size(); ++line) {
      for (int i = 0; i < lines_[line].operand_count; ++i) last_reader[lines_[line].operands[i]] = line;
      widest = greater(widest, codes_[line].size);
    }
    ScratchList<Index> free;
    Index planes = 0;
    for (int line = first_varying_; line < lines_.size(); ++line) {
      if (codes_[line].component < 0) {
        codes_[line].offset = free.size() == 0 ? planes++ : free[free.size() - 1];
        free.truncate(static_cast<int>(greater(free.size() - 1, 0)));
      }
      for (int i = 0; i < lines_[line].operand_count; ++i) {
        const int read = lines_[line].operands[i];
        if (read < first_varying_ || codes_[read].component >= 0 || last_reader[read] != line) continue;
        last_reader[read] = -1;
        free.push(codes_[read].offset);
      }
    }
    const Index groups = all_planes_bytes / ((planes + components_.size()) * widest * tile_group);
    most_items = std::clamp<Index>(groups, 2, 512 / tile_group) * tile_group;
    memory_bytes = round_up(lines_.size() * Index{sizeof(TileOperand)}, alignment);
    for (int line = 0; line < first_varying_; ++line)
      codes_[line].offset = std::exchange(memory_bytes, memory_bytes + tile_group * widest);
    const Index plane_bytes = most_items * widest + Index{alignment};
    for (int line = first_varying_; line < lines_.size(); ++line)
      codes_[line].offset = memory_bytes + codes_[line].offset * plane_bytes;
    memory_bytes += planes * plane_bytes;
  }

  WEFT_SHARED static void run_tile(const Call& call, Index count) {
    const auto& self = static_cast<const InterpretedComponents&>(*call.kernel);
    auto* values = reinterpret_cast<TileOperand*>(call.memory);
    if (call.is_first) self.start(call, values);
    for (int line = self.first_varying_; line < self.lines_.size(); ++line) {
      if (const int component = self.codes_[line].component; component >= 0)
        values[line].data = call.at[component];
      if (self.lines_[line].operand_count > 0) self.compute(line, values, count);
    }
    for (int component = self.first_result_; component < self.components_.size(); ++component) {
      const int line = self.components_[component];
      if (self.codes_[line].component != component)
        tile_copier(self.codes_[line].size)(call.at[component], values, &line, 0, count);
    }
  }

  /// Computes the lines that do not vary.
  WEFT_SHARED void start(const Call& call, TileOperand* values) const {
    for (int line = 0; line < lines_.size(); ++line)
      std::construct_at(values + line,
                        TileOperand{call.memory + codes_[line].offset, line < first_varying_ ? 0 : -1});
    for (int line = 0; line < first_varying_; ++line) {
      std::byte element[sizeof(double)];
      const Code& code = codes_[line];
      if (lines_[line].operand_count > 0) {
        compute(line, values, tile_group);
        continue;
      }
      if (code.component < 0) {
        visit_dtype(lines_[line].dtype, [&]<class T>(T) {
          const T constant = lines_[line].literal.as<T>();
          std::memcpy(element, &constant, sizeof(T));
        });
      }
      visit_element_size(code.size, [&]<class Bits>(Bits bits) {
        std::memcpy(&bits, code.component >= 0 ? call.at[code.component] : element, sizeof(Bits));
        for (Index at = 0; at < tile_group; ++at)
          std::memcpy(values[line].data + at * Index{sizeof(Bits)}, &bits, sizeof(Bits));
      });
    }
  }

  WEFT_INLINE void compute(int line, const TileOperand* values, Index count) const {
    const Code& code = codes_[line];
    const int* in = lines_[line].operands;
    if (code.function != nullptr) return code.function(values[line].data, values, in, 0, count);
    if (code.kernel->links != nullptr) return chain_runner_(*code.kernel->links, lines_, line, values, count);
    tile_copier(code.size)(values[line].data, values, in, 0, count);
    for (Index done = 0, part = values[in[1]].mask == 0 ? tile_group : count; done < count; done += part)
      code.kernel->reducer->combine(values[line].data + done * code.size, values[in[1]].data, part);
  }

  Items<const ComponentLine> lines_;
  int first_varying_ = 0;
  Items<const int> components_;  // of all accesses: their lines
  int first_result_ = 0;         // among those
  Items<Code> codes_;            // by line
  ChainRunner chain_runner_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA
