#pragma once

#include <weft/session/prepared_runs.hpp>
#include <weft/session/session.hpp>

namespace weft::inline WEFT_ISA {

WEFT_SHARED Session::Session(const Graph& graph, const SessionOptions& options, Kernels kernels)
    : runs_(new detail::PreparedRuns(graph, options, kernels),
            [](detail::PreparedRuns* runs) { delete runs; }) {}

WEFT_SHARED Session::Session(const Graph& graph, const SessionOptions& options)
    : Session(graph, options, Kernels::of<>()) {}

WEFT_SHARED const std::vector<Tensor>& Session::run(detail::ListOf<Feed> feeds,
                                                    detail::ListOf<NodeRef> fetches,
                                                    detail::ListOf<Update> updates) {
  return runs_->run(feeds, fetches, updates);
}

WEFT_SHARED void Session::run_into(detail::ListOf<Feed> feeds, detail::ListOf<OutputArray> outputs,
                                   detail::ListOf<Update> updates) {
  runs_->run_into(feeds, outputs, updates);
}

WEFT_SHARED void Session::prepare(detail::ListOf<Feed> feeds, detail::ListOf<NodeRef> fetches,
                                  detail::ListOf<Update> updates) {
  runs_->prepare_ahead(feeds, fetches, updates);
}

WEFT_SHARED std::vector<Timing> Session::timings() const { return runs_->timings(); }

WEFT_SHARED Explanation explain(const Session& session) { return runs_of(session).explain(); }

WEFT_SHARED Explanation explain(Session& session, detail::ListOf<Feed> feeds, detail::ListOf<NodeRef> fetches,
                                detail::ListOf<Update> updates) {
  return runs_of(session).explain(feeds, fetches, updates, false);
}

WEFT_SHARED Explanation profile(Session& session, detail::ListOf<Feed> feeds, detail::ListOf<NodeRef> fetches,
                                detail::ListOf<Update> updates) {
  return runs_of(session).explain(feeds, fetches, updates, true);
}

}  // namespace weft::inline WEFT_ISA
