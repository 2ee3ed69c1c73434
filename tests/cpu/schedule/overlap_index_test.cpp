#include <algorithm>

#include <weft/cpu/schedule/overlap_index.hpp>

#include "support/arrays.hpp"

TEST_CASE("the index of ranges finds just those that comparing with each would") {
  using weft::detail::ByteRange;
  weft::Random random(1);
  const auto any_range = [&] {
    const auto begin = static_cast<weft::Index>(1 + random() % 500);
    return ByteRange{begin, begin + 1 + static_cast<weft::Index>(random() % (random() % 8 == 0 ? 200 : 8))};
  };
  for (int count = 0; count < 40; ++count) {
    const weft::detail::Scratch scratch;
    weft::detail::OverlapIndex index(count, *scratch);
    std::vector<ByteRange> ranges;
    for (int i = 0; i < count; ++i) index.add(ranges.emplace_back(i == 3 ? ByteRange{} : any_range()), i);
    index.finish();
    for (int query = 0; query < 20; ++query) {
      const ByteRange range = any_range();
      std::vector<int> expected;
      for (int i = 0; const ByteRange& each : ranges) {
        if (each.overlaps(range)) expected.push_back(i);
        ++i;
      }
      CHECK(std::ranges::is_permutation(index.overlapping(range), expected));
    }
  }
}
