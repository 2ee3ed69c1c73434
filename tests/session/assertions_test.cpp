// An imported assertion on data is checked at every run, and does not have the run prepared again.

#include <array>
#include <limits>

#include <weft/tensorflow.hpp>

#include "support/sessions.hpp"

TEST_CASE("an assertion on data needs one preparation") {
  weft::GraphDef def;
  def.node = {{"x", "Placeholder"},
              {"is_finite", "IsFinite", {"x"}},
              {"check", "Assert", {"is_finite"}},
              {"y", "Neg", {"x", "^check"}}};
  def.node[0].attr["dtype"].type = weft::DataType::DT_FLOAT;
  weft::Graph graph;
  import_graph_def(graph, def);
  weft::Session session(graph);
  const auto negated = [&](float x) { return *session.run({{"x", x}}, {"y"})[0].data<float>(); };
  CHECK(negated(1) == -1);
  CHECK(negated(2) == -2);
  const std::size_t before = support::allocation_count();
  const std::array results{negated(3), negated(4)};
  const std::size_t allocated = support::allocation_count() - before;
  CHECK(results == std::array{-3.0F, -4.0F});
  CHECK(allocated == 0);
  CHECK_THROWS_WITH(negated(std::numeric_limits<float>::infinity()),
                    Catch::Matchers::ContainsSubstring("assertion failed"));
  CHECK(negated(5) == -5);
}
