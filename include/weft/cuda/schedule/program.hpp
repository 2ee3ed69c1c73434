#pragma once

#include <map>
#include <string>
#include <vector>

#include <weft/cuda/runtime/modules.hpp>
#include <weft/cuda/runtime/per_stream.hpp>
#include <weft/cuda/schedule/task_list.hpp>
#include <weft/cuda/source/device_math.hpp>
#include <weft/cuda/source/device_threads.hpp>
#include <weft/cuda/source/nest_writer.hpp>
#include <weft/plan/memory.hpp>
#include <weft/session/accelerator.hpp>

namespace weft::cuda {

/// What one evaluation runs.
struct Kernels {
  std::string source;  ///< All that NVRTC is given.
  int launches = 0;
  int library_calls = 0;  ///< Of cuBLAS and cuDNN.
  Index bytes_moved =
      0;  ///< By the fused kernels, to and from the device's memory, if each reads an element once.

  friend std::ostream& operator<<(std::ostream& stream, const Kernels& kernels) {
    return stream << kernels.source;
  }
};

}  // namespace weft::cuda

namespace weft::detail::gpu {

/// Tasks that are ready to run: their kernels are one module, and their temporaries lie in one workspace. It
/// holds no addresses, and belongs to one thread at a time.
class Program {
 public:
  /// `misalignments` are by argument, as for a Geometry.
  Program(TaskList list, std::vector<Index> misalignments)
      : context_(list.context), arguments_(static_cast<int>(misalignments.size())) {
    misalignments.resize(list.storages.size());
    drop_unread_stores(list);
    const std::vector<Index> offsets = plan_memory(list);
    std::map<std::string, std::string> names;  // of kernels, by their nameless definitions
    std::string definitions;
    for (Task& task : list.tasks) {
      Launch& launch =
          launches_.emplace_back(Launch{.call = std::move(task.call), .finished_node = task.finished_node});
      if (task.finished_node >= 0) launch.finished = task.operands[0];
      if (task.nest || !task.routine.empty()) {
        const KernelSource kernel =
            task.nest ? NestWriter::write(*task.nest, {*task.nest, misalignments}) : routine_kernel(task);
        if (kernel.blocks >= Index{1} << 31)
          fail<DeviceError>("cuda: a kernel would need ", kernel.blocks, " blocks, which is too many");
        const auto [known, is_new] = names.try_emplace(kernel.definition(""), text("kernel", names.size()));
        if (is_new) definitions += '\n' + kernel.definition(known->second);
        launch.name = known->second;
        launch.blocks = static_cast<unsigned>(kernel.blocks);
        launch.threads = static_cast<unsigned>(kernel.threads);
        task.operands = kernel.arguments;
      }
      for (const Place& place : task.operands) launch.parameters.push_back(parameter(place, offsets));
      words_.resize((std::max)(words_.size(), task.operands.size()));
      count(task, launch);
    }
    for (std::byte*& word : words_) pointers_.push_back(static_cast<void*>(&word));
    if (!definitions.empty()) kernels_.source = whole_source(list, definitions);
  }

  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  const cuda::Kernels& kernels() const { return kernels_; }

  /// `bases` has an address or a number's bits for each argument, and room for two more.
  void run(std::span<Index> bases, int piece, const DeviceRun::Watcher& watcher) {
    const Context::Current current(context_);
    if (!is_loaded_) load();
    const Scratch scratch;  // which keeps the thread's workspace alive
    bases.begin()[arguments_] =
        workspace_bytes_ > 0 ? address_of(workspace(context_, workspace_bytes_, piece)) : 0;
    bases.begin()[arguments_ + 1] = 0;
    for (const Launch& launch : launches_) {
      for (auto word = words_.begin(); const Parameter& each : launch.parameters)
        *word++ = reinterpret_cast<std::byte*>(bases.begin()[each.base] +
                                               each.offset);  // NOLINT(performance-no-int-to-ptr)
      if (launch.function != nullptr) {
        driver().launch(launch.function, launch.blocks, 1, 1, launch.threads, 1, 1, 0, current_stream(),
                        pointers_.data(), nullptr);
      } else if (launch.call) {
        launch.call(context_, words_);
      } else if (watcher) {
        driver().wait_for_stream(current_stream());
        const Place& made = launch.finished;
        watcher(launch.finished_node,
                [&] { return fetched({{words_[0], made.dtype, made.shape, made.strides}, context_.index}); });
      }
    }
  }

 private:
  /// The sum of one of a run's bases and an offset. A narrower parameter takes its first bytes.
  struct Parameter {
    int base;
    Index offset;
  };

  struct Launch {
    std::string name{};
    void* function = nullptr;
    unsigned blocks = 0;
    unsigned threads = 0;
    std::vector<Parameter> parameters{};
    HostCall call{};
    int finished_node = -1;
    Place finished{};
  };

  /// Those are the stores that joining has made needless.
  void drop_unread_stores(TaskList& list) const {
    List<bool> is_read(static_cast<int>(list.storages.size()), false);
    for (auto task = list.tasks.rbegin(); task != list.tasks.rend(); ++task) {
      if (task->nest) {
        std::erase_if(task->nest->outlets, [&](const Outlet& outlet) {
          return outlet.place && outlet.place->storage >= arguments_ && !is_read[outlet.place->storage];
        });
        task->nest->prune();
      }
      const bool may_read_all = !task->nest || task->nest->writes_through_addresses();
      task->for_each_storage([&](int storage, bool writes) { is_read[storage] |= !writes || may_read_all; });
    }
    std::erase_if(list.tasks, [](const Task& task) { return task.nest && task.nest->outlets.empty(); });
  }

  /// By storage. Temporaries share memory by lifetime.
  std::vector<Index> plan_memory(TaskList& list) {
    constexpr Index boundary = 256;
    const auto size_of_storage = [&](int storage) {
      return round_up(greater(list.storage(storage).bytes, 1), boundary);
    };
    for (int index = 0; const Task& task : list.tasks) {
      task.for_each_storage([&](int storage, bool /*writes*/) { list.storage(storage).last_user = index; });
      ++index;
    }
    const Scratch scratch;
    OffsetAllocator allocator(static_cast<int>(list.storages.size()), *scratch);
    std::vector<Index> offsets(list.storages.size(), -1);
    for (int index = 0; const Task& task : list.tasks) {
      task.for_each_storage([&](int storage, bool /*writes*/) {
        if (Index& offset = offsets.begin()[storage]; storage >= arguments_ && offset < 0)
          offset = allocator.take(size_of_storage(storage));
      });
      task.for_each_storage([&](int storage, bool /*writes*/) {
        if (storage < arguments_ || list.storage(storage).last_user != index) return;
        allocator.release(offsets.begin()[storage], size_of_storage(storage));
        list.storage(storage).last_user = -1;
      });
      ++index;
    }
    workspace_bytes_ = allocator.bytes();
    return offsets;
  }

  static KernelSource routine_kernel(const Task& task) {
    KernelSource kernel;
    kernel.blocks = task.blocks;
    kernel.threads = task.threads;
    kernel.say(filled_in(call_pattern(task.routine, task.operands.size()),
                         [&](int i) { return kernel.parameter(task.operands.begin()[i]); }),
               ';');
    return kernel;
  }

  Parameter parameter(const Place& place, const std::vector<Index>& offsets) const {
    if (place.origin == Origin::constant) return {arguments_ + 1, place.offset};
    const Index offset = place.offset * place.element_size();
    if (place.storage < arguments_) return {place.storage, offset};
    return {arguments_, offsets.begin()[place.storage] + offset};
  }

  void count(const Task& task, const Launch& launch) {
    kernels_.launches += launch.name.empty() ? 0 : 1;
    kernels_.library_calls += task.calls_library ? 1 : 0;
    if (!task.nest) return;
    Nest::for_each_place(*task.nest, [&](const Place& place, bool /*writes*/, bool /*is_plain*/) {
      kernels_.bytes_moved += reach_of(place, task.nest->shape) * place.element_size();
    });
    for (const Outlet& outlet : task.nest->outlets) {
      if (outlet.part_stride != 0)
        kernels_.bytes_moved +=
            (task.nest->parts - 1) * reach_of(*outlet.place, task.nest->shape) * outlet.place->element_size();
    }
  }

  static std::string whole_source(const TaskList& list, const std::string& definitions) {
    std::string source = text("namespace weft {\n", device_arithmetic, device_special_functions,
                              device_random_numbers, device_threads);
    for (const std::string_view code : list.device_code) source += code;
    return source + definitions + "\n}\n";
  }

  void load() {
    void* module = kernels_.source.empty() ? nullptr : module_of(context_, kernels_.source);
    for (Launch& launch : launches_) {
      if (!launch.name.empty()) driver().get_function(&launch.function, module, launch.name.c_str());
    }
    is_loaded_ = true;
  }

  const Context& context_;
  int arguments_;
  std::vector<Launch> launches_;
  Index workspace_bytes_ = 0;
  cuda::Kernels kernels_;
  bool is_loaded_ = false;
  std::vector<std::byte*> words_;  // the next launch's parameters
  std::vector<void*> pointers_;    // to each word
};

}  // namespace weft::detail::gpu
