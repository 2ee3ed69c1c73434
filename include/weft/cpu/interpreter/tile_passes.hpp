#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <weft/cpu/interpreter/line_code.hpp>

// Cuts an interpreted stage into passes. interpreter.hpp defines the terms.
namespace weft::detail::inline WEFT_ISA {

/// Where a line's value is kept for its readers.
enum class Kept : std::uint8_t {
  uniform,    ///< In one group: it is the same for every element.
  tile,       ///< For other passes or for a sink.
  block,      ///< For later links of its chain.
  registers,  ///< For the next link alone.
};

/// One loop over a tile: a chain, or one line's tile function.
struct TilePass : Chain {
  Range lines;
  const ChainCode* code = nullptr;  // if it is a chain

  WEFT_INLINE void run(const TileOperand* values, Index count) const {
    if (code != nullptr) return code->run(*this, values, count);
    links[0].tile_function(values[lines.first].data, values, links[0].operands, 0, count);
  }
};

/// Cuts the lines of a stage into passes, and says where their values are kept.
class TilePasses {
 public:
  std::vector<TilePass> hoisted;
  std::vector<TilePass> body;
  List<int> last_use;  // by line: the last line to read it, or the count of lines if a sink does
  List<Kept> kept;

  /// `elements` is how many the stage has in all, or 0 if that is unknown.
  WEFT_SHARED TilePasses(const Plan& plan, const Step& step, const Kernel* const* kernels, Index elements)
      : last_use(step.instructions.count, 0),
        kept(step.instructions.count, Kept::uniform),
        lines_(plan.instructions[step.instructions]),
        codes_(lines_.size()) {
    for (int line = step.start_of(Section::hoisted); line < lines_.size(); ++line)
      codes_[line] = line_code(lines_, line, kernels[lines_[line].node]);
    for (int line = 0; line < lines_.size(); ++line) {
      for (const int operand : lines_read_by(lines_[line])) last_use[operand] = line;
    }
    for (const Sink& sink : plan.sinks[step.sinks]) last_use[sink.instruction] = lines_.size();
    for (const Section section : {Section::array_loads, Section::body})
      std::fill_n(kept.begin() + step.start_of(section), step.count_of(section), Kept::tile);
    hoisted = cut(step.start_of(Section::hoisted), step.start_of(Section::body));
    body = cut(step.start_of(Section::body), lines_.size());
    if (elements * bytes_per_element(step, plan.sinks[step.sinks]) >= far_bytes)
      prefetch_in_first_readers(step);
  }

 private:
  // Prefetching what the last cache level holds costs more than it saves.
  static constexpr Index far_bytes = Index{24} << 20;

  // Bounds the stack where links nest, and the jumps that the processor must learn at a time.
  static constexpr int longest_chain = 24;

  WEFT_SHARED std::vector<TilePass> cut(int first, int end) {
    std::vector<TilePass> passes;
    for (; first < end; first = passes.back().lines.end()) {
      TilePass& pass = passes.emplace_back(TilePass{{}, {first, 1}, codes_[first].chain});
      while (pass.code != nullptr && pass.lines.end() < end && pass.lines.count < longest_chain &&
             codes_[pass.lines.end()].chain == pass.code) {
        ++pass.lines.count;
      }
      if (pass.lines.count == 1 && codes_[first].links == nullptr) pass.code = nullptr;
      pass.code != nullptr ? link_up(pass) : pass.links.push_back(link_for(first));
    }
    return passes;
  }

  WEFT_SHARED Index bytes_per_element(const Step& step, Items<const Sink> sinks) const {
    std::size_t bytes = 0;
    for (int load = step.start_of(Section::array_loads); load < step.start_of(Section::constants); ++load)
      bytes += size_of(lines_[load].dtype);
    for (const Sink& sink : sinks) bytes += sink.reduces ? 0 : size_of(lines_[sink.instruction].dtype);
    return static_cast<Index>(bytes);
  }

  WEFT_SHARED void prefetch_in_first_readers(const Step& step) {
    List<bool> is_open(lines_.size(), false);
    for (int load = step.start_of(Section::array_loads); load < step.start_of(Section::constants); ++load)
      is_open[load] = is_floating(lines_[load].dtype);
    for (TilePass& pass : body) {
      for (int line = pass.lines.first; line < pass.lines.end(); ++line) {
        for (const int operand : lines_read_by(lines_[line])) {
          if (std::exchange(is_open[operand], false)) pass.far_inputs.push_back(operand);
        }
      }
    }
  }

  WEFT_SHARED ChainLink link_for(int line) const {
    ChainLink link{nullptr, {}, codes_[line].tile_function};
    std::ranges::copy(lines_[line].operands, link.operands);
    return link;
  }

  WEFT_SHARED void link_up(TilePass& pass) {
    const int end = pass.lines.end();
    for (int line = pass.lines.first; line < end; ++line) {
      const std::span<const int> operands = lines_read_by(lines_[line]);
      auto running = std::ranges::find(operands, line - 1);
      if (line == pass.lines.first || running == operands.end()) {
        running = best_to_load(operands);
        pass.links.push_back({pass.code->load, {*running}});
      }
      pass.links.push_back(op_link(*pass.code, line, static_cast<int>(running - operands.begin())));
      if (kept[line] == Kept::tile && last_use[line] < end) {
        const bool is_handed_on =
            last_use[line] == line + 1 && std::ranges::count(lines_read_by(lines_[line + 1]), line) == 1;
        kept[line] = is_handed_on ? Kept::registers : Kept::block;
      }
      if (kept[line] == Kept::registers) continue;
      const bool as_bools = lines_[line].dtype == DType::boolean && kept[line] != Kept::block;
      pass.links.push_back({(as_bools ? pass.code->store_bools : pass.code->store)[line + 1 == end], {line}});
    }
  }

  WEFT_SHARED std::span<const int>::iterator best_to_load(std::span<const int> operands) const {
    return std::ranges::min_element(operands, {}, [&](int operand) {
      return std::pair(lines_[operand].dtype == DType::boolean, kept[operand] == Kept::uniform);
    });
  }

  WEFT_SHARED ChainLink op_link(const ChainCode& chain, int line, int running) const {
    ChainLink link = link_for(line);
    const OpLinks* links = codes_[line].links;
    if (links == nullptr) {
      link.function = chain.call;
      link.operands[running] = spare_block;
      return link;
    }
    if (links->commutes && running == 1) std::swap(link.operands[--running], link.operands[1]);
    unsigned special = 0;
    for (int i = 0; i < lines_[line].operand_count; ++i) {
      const int operand = link.operands[i];
      if (i != running &&
          kept[operand] == (lines_[operand].dtype == DType::boolean ? Kept::block : Kept::uniform))
        special |= 1U << i;
    }
    link.function = links->functions[running][special];
    return link;
  }

  Items<const Instruction> lines_;
  List<LineCode> codes_;
};

}  // namespace weft::detail::inline WEFT_ISA
