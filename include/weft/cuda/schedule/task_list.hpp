#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <weft/cuda/runtime/context.hpp>
#include <weft/cuda/schedule/joining.hpp>
#include <weft/cuda/schedule/splitting.hpp>
#include <weft/ops/shape/reshape.hpp>

namespace weft::detail::gpu {

/// Work that the host does, such as a call of cuBLAS. It gets the addresses of its task's operands.
using HostCall = std::function<void(const Context& context, std::span<std::byte* const> operands)>;

/// One launch or call: a nest, a function of the device code that takes its own care of its threads, a
/// HostCall, or a mark for whoever watches the run.
struct Task {
  std::optional<Nest> nest{};
  std::vector<Place> operands{};
  std::size_t written = 0;  ///< How many of the operands, counted from the first.
  std::string routine{};
  Index blocks = 0;
  int threads = 0;
  HostCall call{};
  bool calls_library = false;
  int finished_node = -1;

  /// Calls `visit(storage, is written)`.
  void for_each_storage(auto visit) const {
    const auto each = [&](const Place& place, bool writes, bool /*is_plain*/) {
      if (place.origin == Origin::memory) visit(place.storage, writes);
    };
    if (nest) Nest::for_each_place(*nest, each);
    for (std::size_t i = 0; i < operands.size(); ++i) each(operands[i], i < written, false);
  }
};

/// Collects a program's tasks in order. A nest joins an earlier one if they share memory and it can.
class TaskList {
 public:
  struct Storage {
    Index bytes = -1;  ///< Of a temporary.
    int last_writer = -1;
    int last_user = -1;
  };

  const Context& context;
  std::vector<Task> tasks;
  std::vector<Storage> storages;  ///< The arguments come first.
  std::vector<std::string_view> device_code;

  TaskList(const Context& device, std::size_t arguments, bool joins)
      : context(device), storages(arguments), joins_(joins) {}

  Storage& storage(int index) { return storages[static_cast<std::size_t>(index)]; }

  /// Adds source that the kernels need, once.
  void use(std::string_view code) {
    if (std::ranges::count(device_code, code) == 0) device_code.push_back(code);
  }

  Place temporary(DType dtype, const Shape& shape) {
    storages.push_back({element_count(shape) * static_cast<Index>(size_of(dtype))});
    return {Origin::memory, static_cast<int>(storages.size()) - 1, 0, dtype, shape, row_major_strides(shape)};
  }

  /// No later task runs before an earlier one.
  void fence() { first_open_ = static_cast<int>(tasks.size()); }

  void add(Task task) {
    tasks.push_back(std::move(task));
    note_uses(tasks.back(), static_cast<int>(tasks.size()) - 1);
  }

  void add(Nest nest) {
    if (element_count(nest.shape) == 0) return;
    nest.prune();
    nest.drop_single_axes();
    if (nest.reduces()) choose_parts(nest);
    if (nest.parts == 1) return place(std::move(nest));
    Nest second =
        take_second_phase(nest, [&](DType dtype, const Shape& shape) { return temporary(dtype, shape); });
    nest.prune();
    place(std::move(nest));
    second.prune();
    second.drop_single_axes();
    second.runs_across_rows = runs_across_rows(second);
    place(std::move(second));
  }

  /// `from` broadcasts, and is converted.
  void copy(const Place& to, const Place& from) {
    Nest nest(to.shape);
    const int element = nest.load(from);
    nest.store(to, from.dtype == to.dtype
                       ? element
                       : nest.call(to.dtype, text("convert<", type_name(to.dtype), '>'), {element}));
    add(std::move(nest));
  }

  void clear(const Place& place) { copy(place, Place::constant(place.dtype, 0)); }

  void add_to(const Place& total, const Place& term) {
    Nest nest(total.shape);
    nest.store(total, nest.call(total.dtype, "add", {nest.load(total), nest.load(term)}));
    add(std::move(nest));
  }

  /// Leaving extents of 1 aside, `to` has the axes that are not `along`.
  void sum(const Place& to, const Place& from, AxisSet along) {
    if (from.size() == 0) return clear(to);
    Nest nest(from.shape, along);
    nest.store_by_row(to, nest.reduce(nest.load(from), Combination::sum(from.dtype)));
    add(std::move(nest));
  }

  // These copy only if they must.

  Place dense(const Place& place) {
    if (place.is_dense()) return place;
    const Place made = temporary(place.dtype, place.shape);
    copy(made, place);
    return made;
  }

  Place in_memory(const Place& place) { return place.origin == Origin::memory ? place : dense(place); }

  Place reshaped(const Place& place, const Shape& shape) {
    const std::optional<Placement> placement = restride(place.shape, place.strides, shape);
    return placement ? place.seen(*placement, shape) : dense(place).with_shape(shape);
  }

 private:
  void note_uses(const Task& task, int index) {
    task.for_each_storage([&](int used, bool writes) {
      Storage& each = storage(used);
      each.last_user = (std::max)(each.last_user, index);
      if (writes) each.last_writer = (std::max)(each.last_writer, index);
    });
  }

  // A nest may move up to the last task that it must follow, and into it.
  void place(Nest nest) {
    Task task{std::move(nest)};
    int earliest = first_open_;
    std::vector<int> sharers;
    task.for_each_storage([&](int used, bool writes) {
      const Storage& each = storage(used);
      earliest = (std::max)(earliest, writes ? each.last_user : each.last_writer);
      sharers.insert(sharers.end(), {each.last_writer, each.last_user});
    });
    std::ranges::sort(sharers);
    sharers.erase(std::unique(sharers.begin(), sharers.end()), sharers.end());
    for (const int index : sharers) {
      if (!joins_ || index < earliest) continue;
      if (std::optional<Nest>& other = tasks[static_cast<std::size_t>(index)].nest;
          other && join(*other, *task.nest))
        return note_uses(task, index);
    }
    add(std::move(task));
  }

  bool joins_;
  int first_open_ = 0;
};

}  // namespace weft::detail::gpu
