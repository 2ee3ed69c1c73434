#pragma once

#include <string>
#include <vector>

#include <weft/cuda/source/nest_indices.hpp>

// Writes a nest as a kernel. A term is *wide* if it changes along a row, and *narrow* if a row has one value
// of it. The kernel makes a *pass* along the row for each round of reductions, and works out narrow terms
// between the passes. All wide stores are in the last, since one may go over an operand.
namespace weft::detail::gpu {

class NestWriter {
 public:
  static KernelSource write(const Nest& nest, const Geometry& geometry) {
    KernelSource source;
    source.threads = geometry.threads();
    source.blocks = geometry.row_blocks() * geometry.parts;
    NestWriter(nest, geometry, source).write_body();
    return source;
  }

 private:
  using Kind = Term::Kind;

  /// From this cost on, a line that two passes need stays in registers.
  static constexpr int worth_holding = 8;

  struct Facts {
    bool is_wide = false;
    int ready = 0;  // the passes that must end before it is known
    bool is_held = false;
    int first_pass = -1;
    std::string name;  // of its variable, or of its parameter
    std::string parameter;
  };

  NestWriter(const Nest& nest, const Geometry& geometry, KernelSource& source)
      : nest_(nest),
        geometry_(geometry),
        source_(source),
        indices_(nest, geometry, source),
        facts_(nest.size()) {
    for (int term = 0; term < nest.size(); ++term) learn_facts(term);
    for (const Outlet& outlet : nest.outlets) {
      if (is_wide(outlet)) passes_ = (std::max)(passes_, facts_[outlet.term].ready + 1);
      targets_.push_back(outlet.place ? source.parameter(*outlet.place) : "");
    }
    for (int pass = 0; pass < passes_; ++pass) needs_.push_back(find_needs(pass));
  }

  void learn_facts(int index) {
    const Term& term = nest_[index];
    Facts& facts = facts_[index];
    facts.name = text('v', index);
    for (const int operand : term.operands) {
      facts.is_wide = facts.is_wide || facts_[operand].is_wide;
      facts.ready = (std::max)(facts.ready, facts_[operand].ready);
    }
    if (term.kind == Kind::reduction) {
      facts.is_wide = false;
      passes_ = (std::max)(passes_, ++facts.ready);
    } else if (term.has_place()) {
      facts.is_wide = Geometry::moves_along(term.place, geometry_.columns);
      const bool counts = term.place.origin == Origin::positions;
      facts.parameter = source_.parameter(counts ? Place::constant(term.place.offset) : term.place);
    }
  }

  bool is_wide(const Outlet& outlet) const {
    return !nest_.reduces() || !outlet.place || Geometry::moves_along(*outlet.place, geometry_.columns);
  }

  static bool reads_memory(const Term& term) {
    return term.kind == Kind::load && term.place.origin == Origin::memory;
  }
  bool ends_with(int term, int pass) const {
    return nest_[term].kind == Kind::reduction && facts_[term].ready == pass + 1;
  }

  /// The wide terms that a pass loads or computes. A row that is resident loads its own elements at once.
  std::vector<int> find_needs(int pass) {
    List<bool> is_needed(nest_.size(), false);
    for (const Outlet& outlet : nest_.outlets)
      is_needed[outlet.term] |= pass == passes_ - 1 && is_wide(outlet);
    std::vector<int> needs;
    for (int index = nest_.size() - 1; index >= 0; --index) {
      const Term& term = nest_[index];
      Facts& facts = facts_[index];
      if (ends_with(index, pass)) is_needed[term.operands[0]] = true;
      const bool is_own =
          reads_memory(term) && (geometry_.rows.empty() || Geometry::moves_along(term.place, geometry_.rows));
      const bool may_hold =
          geometry_.is_resident && (is_own || (term.kind == Kind::line && term.cost >= worth_holding));
      if (!facts.is_wide || !(is_needed[index] || (may_hold && is_own && pass == 0))) continue;
      if (may_hold && facts.first_pass >= 0) {
        facts.is_held = true;
        continue;
      }
      facts.first_pass = pass;
      needs.push_back(index);
      for (const int operand : term.operands) is_needed[operand] = true;
    }
    return {needs.rbegin(), needs.rend()};
  }

  /// A term's value in the current lane.
  std::string value(int index) const {
    const Term& term = nest_[index];
    const Facts& facts = facts_[index];
    if (term.kind == Kind::phrase) return code(index);
    if (term.has_place() && !reads_memory(term)) {
      if (!NestIndices::is_indexed(term.place)) return facts.parameter;
      const bool moves = geometry_.lanes > 1 && geometry_.lane_stride(term.place) != 0;
      return text('(', facts.parameter, " + ", indices_.offset(term.place),
                  moves ? " + lane * " + indices_.lane_stride(term.place) : "", ')');
    }
    if (!facts.is_wide) return facts.name + (geometry_.lanes_in_rows ? "[lane]" : "[0]");
    return facts.name + (facts.is_held || reads_memory(term) ? "[turn][lane]" : "");
  }

  std::string code(int index) const {
    const Term& term = nest_[index];
    return filled_in(term.pattern, [&](int operand) { return value(term.operands.begin()[operand]); });
  }

  static std::string pack_type(DType dtype, int lanes) {
    return text("Pack<", type_name(dtype), ", ", lanes, '>');
  }

  std::string load(int index, int lanes) const {
    const Place& place = nest_[index].place;
    const std::string first = facts_[index].parameter + " + " + indices_.offset(place);
    if (lanes == 1 || geometry_.lane_stride(place) == 0) return text("splat<", lanes, ">(*(", first, "))");
    const char* count = geometry_.is_ragged ? ", count" : "";
    return geometry_.is_packed(place)
               ? text("load<", lanes, ">(", first, count, ')')
               : text("load_strided<", lanes, ">(", first, ", ", indices_.lane_stride(place), count, ')');
  }

  void write_store(std::size_t index, int lanes) {
    const Outlet& outlet = nest_.outlets[index];
    const Place& place = *outlet.place;
    std::string first = targets_[index] + " + " + indices_.offset(place);
    if (outlet.part_stride != 0)
      first += " + part * " + indices_.size(text("part_stride", index), outlet.part_stride);
    const char* count = geometry_.is_ragged && lanes > 1 ? ", count" : "";
    if (lanes == 1 || geometry_.is_packed(place, outlet.part_stride))
      return source_.say("store(", first, ", out", index, count, ");");
    source_.say("store_strided(", first, ", ", indices_.lane_stride(place), ", out", index, count, ");");
  }

  void write_body() {
    indices_.write_row();
    for (int index = 0; index < nest_.size(); ++index) {
      const Term& term = nest_[index];
      const Facts& facts = facts_[index];
      if (facts.is_held)
        source_.say(pack_type(term.dtype, geometry_.lanes), ' ', facts.name, '[', geometry_.turns, "];");
      if (!facts.is_wide && reads_memory(term))
        source_.say("const auto ", facts.name, " = ", load(index, geometry_.row_lanes()), ';');
    }
    write_narrow_lines(0);
    for (int pass = 0; pass < passes_; ++pass) {
      write_pass(pass);
      write_narrow_lines(pass + 1);
    }
    for (std::size_t index = 0; index < nest_.outlets.size(); ++index) {
      const Outlet& outlet = nest_.outlets[index];
      if (is_wide(outlet)) continue;
      source_.open("if (is_live && member == 0)");
      write_narrow(outlet.place->dtype, text("out", index), value(outlet.term));
      write_store(index, geometry_.row_lanes());
      source_.close();
    }
  }

  void write_narrow(DType dtype, const std::string& name, const std::string& each) {
    const int lanes = geometry_.row_lanes();
    source_.say(pack_type(dtype, lanes), ' ', name, "; EACH(lane, ", lanes, ") ", name, "[lane] = ", each,
                ';');
  }

  void write_narrow_lines(int ready) {
    for (int index = 0; index < nest_.size(); ++index) {
      const Facts& facts = facts_[index];
      if (nest_[index].kind == Kind::line && !facts.is_wide && facts.ready == ready)
        write_narrow(nest_[index].dtype, facts.name, code(index));
    }
  }

  void write_pass(int pass) {
    const Geometry& g = geometry_;
    std::vector<int> reductions;
    for (int index = 0; index < nest_.size(); ++index) {
      if (!ends_with(index, pass)) continue;
      reductions.push_back(index);
      write_narrow(nest_[index].dtype, facts_[index].name, nest_[index].identity);
    }
    const std::string start = text("part * ", g.chunk());
    if (g.is_resident) {
      source_.open("if (const Size first = ", start, "; first < columns)");
    } else {
      source_.open("for (Size first = ", start, "; first < columns; first += ", g.parts > 1 ? "parts * " : "",
                   g.chunk(), ')');
    }
    const std::vector<int>& needs = needs_.begin()[pass];
    write_loads(needs);
    write_turns(needs, reductions, pass == passes_ - 1);
    source_.close();
    for (const int index : reductions) {
      if (g.column_threads == 1) break;
      source_.say("combine_across<", g.column_threads, ", ", g.lanes_in_rows ? g.row_threads : 1, ", ",
                  g.threads(), ">(", facts_[index].name, ", [](auto a, auto b) { return ",
                  combined(index, "a", "b"), "; });");
    }
  }

  std::string combined(int reduction, const std::string& a, const std::string& b) const {
    return filled_in(nest_[reduction].pattern, [&](int operand) { return operand == 0 ? a : b; });
  }

  void write_loads(std::vector<int> loads) {
    std::erase_if(loads, [&](int index) { return !reads_memory(nest_[index]); });
    if (loads.empty()) return;
    for (const int index : loads) {
      if (!facts_[index].is_held)
        source_.say(pack_type(nest_[index].dtype, geometry_.lanes), ' ', facts_[index].name, '[',
                    geometry_.turns, "];");
    }
    indices_.open_turns("first");
    for (const int index : loads)
      source_.say(facts_[index].name, "[turn] = ", load(index, geometry_.lanes), ';');
    source_.close();
  }

  void write_turns(const std::vector<int>& needs, const std::vector<int>& reductions, bool is_last) {
    std::vector<std::size_t> outlets;
    for (std::size_t index = 0; is_last && index < nest_.outlets.size(); ++index) {
      if (is_wide(nest_.outlets[index])) outlets.push_back(index);
    }
    indices_.open_turns("first");
    for (const std::size_t index : outlets) {
      if (const auto& place = nest_.outlets[index].place)
        source_.say(pack_type(place->dtype, geometry_.lanes), " out", index, ';');
    }
    source_.open("EACH(lane, ", geometry_.lanes, ')');
    if (geometry_.is_ragged) source_.say("if (lane >= count) continue;");
    for (const int index : needs) {
      const Term& term = nest_[index];
      if (term.kind == Kind::line)
        source_.say(facts_[index].is_held ? "" : text("const ", type_name(term.dtype), ' '), value(index),
                    " = ", code(index), ';');
    }
    for (const int index : reductions)
      source_.say(value(index), " = ", combined(index, value(index), value(nest_[index].operands[0])), ';');
    for (const std::size_t index : outlets) {
      const Outlet& outlet = nest_.outlets[index];
      source_.say(outlet.place ? text("out", index, "[lane] = ") : "", value(outlet.term), ';');
    }
    source_.close();
    for (const std::size_t index : outlets) {
      if (nest_.outlets[index].place) write_store(index, geometry_.lanes);
    }
    source_.close();
  }

  const Nest& nest_;
  const Geometry& geometry_;
  KernelSource& source_;
  NestIndices indices_;
  List<Facts> facts_;
  std::vector<std::string> targets_;  // by outlet
  int passes_ = 0;
  std::vector<std::vector<int>> needs_;  // by pass
};

}  // namespace weft::detail::gpu
