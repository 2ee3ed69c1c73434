#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <weft/cpu/interpreter/tile_passes.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Places the values of a stage in its scratch memory, which starts with a spare tile.
class TileLayout {
 public:
  struct Home {
    Index offset = 0;
    int mask = 0;  // as in a TileOperand
  };

  Index tile_elements = 0;
  Index bytes = 0;
  List<Home> homes;  // by line

  WEFT_SHARED TileLayout(const Step& step, const TilePasses& passes) : homes(step.instructions.count) {
    const Index widest = step.has_wide_lanes ? 8 : 4;
    const Index group_bytes = tile_group * widest;
    const Index share = all_tiles_bytes / (1 + most_alive(step, passes));
    bytes = std::clamp(share / group_bytes * group_bytes, 2 * group_bytes, largest_tile_bytes);
    tile_elements = bytes / widest;
    Pool tiles{bytes};
    Pool blocks{RunningBlock::bytes};
    for (int line = 0; line < step.start_of(Section::body); ++line)
      homes[line] = {std::exchange(bytes, bytes + tile_group * Index{sizeof(double)}), 0};
    // The values that a pass reads and writes never share a tile, since their elements may differ in size.
    for (const TilePass& pass : passes.body) {
      for (int line = pass.lines.first; line < pass.lines.end(); ++line) {
        const int last_use = passes.last_use[line];
        if (passes.kept[line] == Kept::tile) homes[line] = {take(tiles, pass.lines.first, last_use), -1};
        if (passes.kept[line] == Kept::block)
          homes[line] = {take(blocks, line, last_use), pass.code->block_mask};
      }
    }
  }

 private:
  static constexpr Index largest_tile_bytes = 2048;
  static constexpr Index all_tiles_bytes = 24 * Index{1024};

  struct Lease {
    Index offset;
    int last_use;
  };

  struct Pool {
    Index bytes_each;
    std::vector<Lease> leases{};
  };

  WEFT_SHARED static int most_alive(const Step& step, const TilePasses& passes) {
    List<int> ending(step.instructions.count + 1, 0);
    int alive = 0;
    int most = 0;
    for (int line = step.start_of(Section::body); line < step.instructions.count; ++line) {
      most = std::max(most, ++alive);
      ++ending[passes.last_use[line]];
      alive -= ending[line];
    }
    return most;
  }

  WEFT_SHARED Index take(Pool& pool, int first_use, int last_use) {
    constexpr std::size_t most_searched = 256;  // which keeps the time linear
    for (Lease& lease : std::span(pool.leases).last(std::min(pool.leases.size(), most_searched))) {
      if (lease.last_use >= first_use) continue;
      lease.last_use = last_use;
      return lease.offset;
    }
    pool.leases.push_back({bytes, last_use});
    return std::exchange(bytes, bytes + pool.bytes_each);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
