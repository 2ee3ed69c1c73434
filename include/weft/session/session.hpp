#pragma once

#include <memory>
#include <vector>

#include <weft/explain/report.hpp>
#include <weft/session/feed.hpp>
#include <weft/session/kernels.hpp>
#include <weft/session/options.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {
class PreparedRuns;
}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Runs a Graph. The first run with certain fetches and shapes prepares them, and later ones allocate
/// nothing. A Session belongs to one thread at a time, and any number may share a graph and its tensors. It
/// keeps the graph's nodes alive, and sees those added later.
class Session {
 public:
  WEFT_SHARED Session(const Graph& graph, const SessionOptions& options, Kernels kernels);

  /// With every kernel.
  WEFT_SHARED explicit Session(const Graph& graph, const SessionOptions& options = {});

  /// One tensor for each fetch, valid until the next run. Any node may be fed, and what it depends on is then
  /// not run. A run that throws stores none of its updates.
  WEFT_SHARED const std::vector<Tensor>& run(detail::ListOf<Feed> feeds, detail::ListOf<NodeRef> fetches,
                                             detail::ListOf<Update> updates = {});

  /// The same, but each result goes into the caller's array, which may also be a feed. If an op throws on its
  /// operands' values, some of the arrays may have been written.
  WEFT_SHARED void run_into(detail::ListOf<Feed> feeds, detail::ListOf<OutputArray> outputs,
                            detail::ListOf<Update> updates = {});

  /// Prepares a run with these arguments for good, and reserves its memory, so that no such run allocates,
  /// on any thread. It tries the run out, but stores no updates. As a run does, it ends the last results.
  WEFT_SHARED void prepare(detail::ListOf<Feed> feeds, detail::ListOf<NodeRef> fetches,
                           detail::ListOf<Update> updates = {});

  /// With `profile` set, the nodes that the last run computed, in order. See `SummaryWriter::add_timings`.
  WEFT_SHARED std::vector<Timing> timings() const;

  friend detail::PreparedRuns& runs_of(const Session& session) { return *session.runs_; }

 private:
  std::unique_ptr<detail::PreparedRuns, void (*)(detail::PreparedRuns*)> runs_;
};

/// The passes of a Session's last run.
WEFT_SHARED Explanation explain(const Session& session);

/// Those of a run with these arguments, which it prepares and does not start.
WEFT_SHARED Explanation explain(Session& session, detail::ListOf<Feed> feeds, detail::ListOf<NodeRef> fetches,
                                detail::ListOf<Update> updates = {});

/// The same, with the time of each pass. A run that updates anything is made once. Any other is made several
/// times, and the median one counts.
WEFT_SHARED Explanation profile(Session& session, detail::ListOf<Feed> feeds, detail::ListOf<NodeRef> fetches,
                                detail::ListOf<Update> updates = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/session/session_impl.hpp>
#endif
