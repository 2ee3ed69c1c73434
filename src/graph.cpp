#include <array>

#include <weft/graph/builder_impl.hpp>
#include <weft/graph/gradients_impl.hpp>
#include <weft/graph/inference_impl.hpp>
#include <weft/graph/names_impl.hpp>

namespace weft::detail {

WEFT_COMPILED_COMPOSITES();

const GraphOp& listed_graph_op(int position) {
  static constexpr auto table = []<class... Op>(OpSet<Op...>) {
    return std::array{&graph_op_of<Op>...};
  }(ListedOps{});
  return *table[static_cast<std::size_t>(position)];
}

}  // namespace weft::detail
