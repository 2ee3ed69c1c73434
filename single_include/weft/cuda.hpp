// Generated from include/weft by `./dev single`. Do not edit.
//
// MIT License
//
// Copyright (c) 2026 The weft authors
//
// Permission is hereby granted, free of charge, to any person obtaining a copy
// of this software and associated documentation files (the "Software"), to deal
// in the Software without restriction, including without limitation the rights
// to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
// copies of the Software, and to permit persons to whom the Software is
// furnished to do so, subject to the following conditions:
//
// The above copyright notice and this permission notice shall be included in all
// copies or substantial portions of the Software.
//
// THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
// IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
// FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
// AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
// LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
// OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
// SOFTWARE.

#pragma once

#include "weft.hpp"

// ---- weft/cuda.hpp
#ifndef WEFT_CUDA_HPP
#define WEFT_CUDA_HPP

// Expressions, Sessions and models on NVIDIA's GPUs. It builds with the ordinary compiler, and opens CUDA's
// libraries when they are first needed.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

// First, so that a compile error does not start with a long chain of includes.
// Next, for the same reason.
// The rest.

// ---- weft/cuda/eval.hpp
#ifndef WEFT_CUDA_EVAL_HPP
#define WEFT_CUDA_EVAL_HPP

#include <optional>
#include <tuple>
#include <utility>

// ---- weft/cuda/formula.hpp
#ifndef WEFT_CUDA_FORMULA_HPP
#define WEFT_CUDA_FORMULA_HPP

#include <vector>

// ---- weft/cuda/array.hpp
#ifndef WEFT_CUDA_ARRAY_HPP
#define WEFT_CUDA_ARRAY_HPP

#include <utility>

// ---- weft/cuda/runtime/tensor_copies.hpp
#ifndef WEFT_CUDA_RUNTIME_TENSOR_COPIES_HPP
#define WEFT_CUDA_RUNTIME_TENSOR_COPIES_HPP

#include <algorithm>
#include <list>
#include <mutex>

// ---- weft/cuda/runtime/memory.hpp
#ifndef WEFT_CUDA_RUNTIME_MEMORY_HPP
#define WEFT_CUDA_RUNTIME_MEMORY_HPP

#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

// ---- weft/cuda/runtime/context.hpp
#ifndef WEFT_CUDA_RUNTIME_CONTEXT_HPP
#define WEFT_CUDA_RUNTIME_CONTEXT_HPP

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <vector>

// ---- weft/cuda/api/driver.hpp
#ifndef WEFT_CUDA_API_DRIVER_HPP
#define WEFT_CUDA_API_DRIVER_HPP

#include <cstddef>
#include <string>

// ---- weft/cuda/api/library.hpp
#ifndef WEFT_CUDA_API_LIBRARY_HPP
#define WEFT_CUDA_API_LIBRARY_HPP

#include <initializer_list>
#include <string>
#include <string_view>

#include <dlfcn.h>

// NVIDIA's libraries are opened when they are first needed, so a program builds and starts without them. The
// headers beside this one declare the few functions that weft calls. In those, any handle is a `void*`, and
// any enumeration an `int`.
namespace weft::detail::gpu {

/// It stays loaded until the program ends.
class Library {
 public:
  /// Opens the first of `files` that the loader finds.
  Library(std::string_view title, std::initializer_list<const char*> files) : title_(title) {
    std::string reasons;
    for (const char* file : files) {
      handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      reasons += text(reasons.empty() ? "" : "; ", dlerror());
    }
    fail<DeviceError>("cuda: ", title, " was not found; install it, or add its folder to LD_LIBRARY_PATH (",
                      reasons, ')');
  }

  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  void* find(const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    if (address == nullptr) fail<DeviceError>("cuda: ", title_, " is too old: it has no ", symbol);
    return address;
  }

  /// What a status other than 0 means.
  virtual std::string explain(int status) const = 0;

 private:
  std::string_view title_;
  void* handle_ = nullptr;
};

/// A library's function. Those that return a status throw unless it is 0.
template <Name Symbol, class Signature>
class Function;

template <Name Symbol, class Result, class... Parameters>
class Function<Symbol, Result(Parameters...)> {
 public:
  static constexpr std::string_view symbol = Symbol.view();
  Result (*const unchecked)(Parameters...);

  explicit Function(const Library* library)
      : unchecked(reinterpret_cast<Result (*)(Parameters...)>(library->find(Symbol.letters))),
        library_(library) {}

  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }

  void check(int status) const {
    if (status != 0) fail<DeviceError>("cuda: ", symbol, " failed: ", library_->explain(status));
  }

 private:
  const Library* library_;
};

/// The program's one `Api`. It is never destroyed, so that it serves at exit too.
template <class Api>
const Api& loaded() {
  static const Api* const api = new Api;
  return *api;
}

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// A place in a device's memory.
using Address = unsigned long long;  // NOLINT(google-runtime-int): CUdeviceptr

/// `CUmemPoolProps`, for pinned memory on a device.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int device = 0;
  void* unused[9]{};
};

/// What weft uses of cuda.h.
struct Driver final : Library {
  static constexpr int out_of_memory = 2;
  static constexpr int stub_library = 34;
  static constexpr int no_device = 100;
  static constexpr int capability_major = 75;
  static constexpr int capability_minor = 76;
  static constexpr int pointer_device_ordinal = 9;
  static constexpr int pool_release_threshold = 4;

  Driver() : Library("NVIDIA's driver", {"libcuda.so.1"}) {}

  std::string explain(int status) const override {
    const char* words = nullptr;
    return error_string.unchecked(status, &words) == 0 ? words : text("error ", status);
  }

  Function<"cuGetErrorString", int(int, const char**)> error_string{this};
  Function<"cuInit", int(unsigned)> start{this};
  Function<"cuDeviceGetCount", int(int*)> count_devices{this};
  Function<"cuDeviceGet", int(int*, int)> get_device{this};
  Function<"cuDeviceGetName", int(char*, int, int)> get_name{this};
  Function<"cuDeviceGetAttribute", int(int*, int, int)> get_attribute{this};
  Function<"cuDevicePrimaryCtxRetain", int(void**, int)> retain_context{this};
  Function<"cuCtxGetCurrent", int(void**)> get_context{this};
  Function<"cuCtxPushCurrent_v2", int(void*)> push_context{this};
  Function<"cuCtxPopCurrent_v2", int(void**)> pop_context{this};
  Function<"cuCtxSynchronize", int()> wait_for_context{this};
  Function<"cuStreamSynchronize", int(void*)> wait_for_stream{this};
  Function<"cuMemGetInfo_v2", int(std::size_t*, std::size_t*)> get_free_memory{this};
  Function<"cuMemPoolCreate", int(void**, const PoolProperties*)> create_pool{this};
  Function<"cuMemPoolSetAttribute", int(void*, int, void*)> set_pool_attribute{this};
  Function<"cuMemPoolTrimTo", int(void*, std::size_t)> trim_pool{this};
  Function<"cuMemAllocFromPoolAsync", int(Address*, std::size_t, void*, void*)> allocate{this};
  Function<"cuMemFreeAsync", int(Address, void*)> release{this};
  Function<"cuMemsetD8Async", int(Address, unsigned char, std::size_t, void*)> fill_bytes{this};
  Function<"cuMemcpyHtoDAsync_v2", int(Address, const void*, std::size_t, void*)> upload{this};
  Function<"cuMemcpyDtoHAsync_v2", int(void*, Address, std::size_t, void*)> download{this};
  Function<"cuMemcpyDtoDAsync_v2", int(Address, Address, std::size_t, void*)> copy{this};
  Function<"cuPointerGetAttribute", int(void*, int, Address)> get_pointer_attribute{this};
  Function<"cuModuleLoadData", int(void**, const void*)> load_module{this};
  Function<"cuModuleGetFunction", int(void**, void*, const char*)> get_function{this};
  Function<"cuLaunchKernel", int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 void*, void**, void**)>
      launch{this};
};

inline const Driver& driver() { return loaded<Driver>(); }

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// Where this thread's work goes. Null is the default stream.
inline void*& current_stream() {
  static constinit thread_local void* stream = nullptr;
  return stream;
}

/// Starts the driver, and throws unless it has a device.
inline int count_devices() {
  static const int count = [] {
    const int status = driver().start.unchecked(0);
    if (status == Driver::stub_library)
      fail<DeviceError>("cuda: NVIDIA's driver was not found; libcuda.so.1 is only the toolkit's stub");
    int found = 0;
    if (status != Driver::no_device) {
      driver().start.check(status);
      driver().count_devices(&found);
    }
    if (found == 0)
      fail<DeviceError>("cuda: there is no device; the driver sees no GPU, or CUDA_VISIBLE_DEVICES hides it");
    return found;
  }();
  return count;
}

/// One GPU's primary context, which other libraries in the program share. It lasts until the program ends.
class Context {
 public:
  int index;
  std::string name;
  int architecture = 0;  ///< 90 for `sm_90`.
  void* handle = nullptr;
  void* pool = nullptr;  ///< It keeps freed memory for the next allocation.

  static const Context& of(int index) {
    static auto* const all =
        new std::vector<std::atomic<const Context*>>(static_cast<std::size_t>(count_devices()));
    if (index < 0 || index >= std::ssize(*all))
      fail<DeviceError>("cuda: there is no device ", index, "; they count from 0, and there are ",
                        all->size());
    std::atomic<const Context*>& known = all->begin()[index];
    if (known == nullptr) {
      static std::mutex making;
      const std::lock_guard lock(making);
      if (known == nullptr) known = new Context(index);
    }
    return *known;
  }

  /// While it lives, this thread's calls go to the context. The caller's own is then put back.
  class Current {
   public:
    explicit Current(const Context& context) {
      void* now = nullptr;
      // Destructors come here too, perhaps after the driver has shut down. A failure shows in the next call.
      is_pushed_ = driver().get_context.unchecked(&now) == 0 && now != context.handle &&
                   driver().push_context.unchecked(context.handle) == 0;
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current() {
      void* popped = nullptr;
      if (is_pushed_) driver().pop_context.unchecked(&popped);
    }

   private:
    bool is_pushed_;
  };

 private:
  explicit Context(int ordinal) : index(ordinal) {
    const Driver& api = driver();
    int device = 0;
    api.get_device(&device, index);
    std::array<char, 256> letters{};
    api.get_name(letters.data(), int{letters.size()}, device);
    name = letters.data();
    for (const int attribute : {Driver::capability_major, Driver::capability_minor}) {
      int digit = 0;
      api.get_attribute(&digit, attribute, device);
      architecture = 10 * architecture + digit;
    }
    api.retain_context(&handle, device);
    const Current current(*this);
    const PoolProperties properties{.device = index};
    api.create_pool(&pool, &properties);
    std::uint64_t kept = (std::numeric_limits<std::uint64_t>::max)();
    api.set_pool_attribute(pool, Driver::pool_release_threshold, &kept);
  }
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

inline Address as_address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// A block of a device's memory. It is allocated and freed in the order of a stream, which takes no wait.
class Memory {
 public:
  Memory() = default;

  Memory(const Context& context, Index bytes) : context_(&context), bytes_(bytes), stream_(current_stream()) {
    if (bytes == 0) return;
    const Context::Current current(context);
    Address address = 0;
    const int status =
        driver().allocate.unchecked(&address, static_cast<std::size_t>(bytes), context.pool, stream_);
    if (status == Driver::out_of_memory) {
      std::size_t left = 0;
      std::size_t total = 0;
      driver().get_free_memory(&left, &total);
      fail<DeviceError>("cuda: device ", context.index, " is out of memory: ", bytes,
                        " bytes were asked for, and ", left, " of ", total, " are free");
    }
    driver().allocate.check(status);
    data_ = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  Memory(Memory&& other) noexcept { swap(other); }
  Memory& operator=(Memory&& other) noexcept {
    Memory(std::move(other)).swap(*this);
    return *this;
  }

  ~Memory() {
    if (data_ == nullptr) return;
    const Context::Current current(*context_);
    if (stream_ != current_stream()) driver().wait_for_context.unchecked();
    driver().release.unchecked(as_address(data_), current_stream());
  }

  /// Null unless it was made on a device.
  const Context* context() const { return context_; }
  Index bytes() const { return bytes_; }

  /// For work on the current stream. If the last was on another, which may be gone by now, this waits for the
  /// whole device.
  std::byte* use() const {
    if (data_ != nullptr && stream_ != current_stream()) {
      const Context::Current current(*context_);
      driver().wait_for_context();
      stream_ = current_stream();
    }
    return data_;
  }

 private:
  void swap(Memory& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    stream_ = other.stream_.exchange(stream_);
  }

  const Context* context_ = nullptr;
  std::byte* data_ = nullptr;
  Index bytes_ = 0;
  mutable std::atomic<void*> stream_ = nullptr;
};

// Both wait, so that the host's bytes are the caller's again when they return.

inline void upload(const Memory& to, const void* from) {
  if (to.bytes() == 0) return;
  const Context::Current current(*to.context());
  driver().upload(as_address(to.use()), from, static_cast<std::size_t>(to.bytes()), current_stream());
  driver().wait_for_stream(current_stream());
}

inline void download(void* to, const Context& context, const std::byte* from, Index bytes) {
  if (bytes == 0) return;
  const Context::Current current(context);
  driver().download(to, as_address(from), static_cast<std::size_t>(bytes), current_stream());
  driver().wait_for_stream(current_stream());
}

/// Copies an array with any strides to the host, in row-major order.
inline void download(void* to, const Resident& from) {
  const Index size = from.element_size();
  const Index count = element_count(from.shape);
  if (count == 0) return;
  if (is_row_major(from.shape, from.strides))
    return download(to, Context::of(from.device), from.data, count * size);
  const ByteRange range = addresses(from);
  const Index first = address_of(from.data) - range.begin;
  std::vector<std::byte> spanned(static_cast<std::size_t>(range.end - range.begin));
  download(spanned.data(), Context::of(from.device), from.data - first, std::ssize(spanned));
  auto* next = static_cast<std::byte*>(to);
  for_each_offset(from.shape, from.strides, [&](Index offset) {
    std::memcpy(std::exchange(next, next + size), spanned.data() + first + offset * size,
                static_cast<std::size_t>(size));
  });
}

inline Tensor fetched(const Resident& array) {
  Tensor copy(array.dtype, array.shape);
  if (array.device != Resident::host) {
    download(copy.bytes().data(), array);
  } else if (copy.size() > 0) {
    std::memcpy(copy.bytes().data(), array.data, copy.bytes().size());  // which are row-major
  }
  return copy;
}

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// A Tensor's elements on devices. They move only when the side that asks for them has a stale copy.
class TensorCopies final : public Mirror {
 public:
  static TensorCopies& of(const Tensor& tensor) { return mirror_of(tensor).get_or_make<TensorCopies>(); }

  /// Where the device holds the tensor. Unless it `is_read`, the elements there may be stale.
  std::byte* place_on(const Context& context, const Tensor& tensor, bool is_read) {
    const std::lock_guard lock(mutex_);
    auto copy = find(context);
    if (copy == copies_.end())
      copy = copies_.insert(copy,
                            {Memory(context, tensor.size() * static_cast<Index>(size_of(tensor.dtype())))});
    if (is_read && !copy->is_current) {
      upload(copy->memory, tensor.bytes().data());
      copy->is_current = true;
    }
    return copy->memory.use();
  }

  /// Null unless the device's copy is up to date.
  const std::byte* current_on(const Context& context) {
    const std::lock_guard lock(mutex_);
    const auto copy = find(context);
    return copy != copies_.end() && copy->is_current ? copy->memory.use() : nullptr;
  }

  void note_written_on(const Context& context) {
    const std::lock_guard lock(mutex_);
    for (Copy& copy : copies_) copy.is_current = copy.memory.context() == &context;
    is_host_current_ = false;
  }

  void yield_to_host(std::byte* elements, bool may_change) override {
    const std::lock_guard lock(mutex_);
    for (Copy& copy : copies_) {
      if (!is_host_current_ && copy.is_current) {
        download(elements, *copy.memory.context(), copy.memory.use(), copy.memory.bytes());
        is_host_current_ = true;
      }
      copy.is_current = copy.is_current && !may_change;
    }
  }

 private:
  struct Copy {
    Memory memory;
    bool is_current = false;
  };

  std::list<Copy>::iterator find(const Context& context) {
    return std::ranges::find(copies_, &context, [](const Copy& copy) { return copy.memory.context(); });
  }

  std::recursive_mutex mutex_;  // an upload asks the tensor for its bytes, which comes back here
  std::list<Copy> copies_;
  bool is_host_current_ = true;
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/view.hpp
#ifndef WEFT_CUDA_VIEW_HPP
#define WEFT_CUDA_VIEW_HPP

#include <type_traits>

// ---- weft/core/dlpack.hpp
#ifndef WEFT_CORE_DLPACK_HPP
#define WEFT_CORE_DLPACK_HPP

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

// Reads and checks the caller's DLPack structs.
namespace weft::detail::dlpack {

// The values of dlpack.h's constants.
enum Device : std::uint8_t { cpu = 1, cuda = 2, cuda_host = 3, rocm_host = 11, cuda_managed = 13 };
enum Code : std::uint8_t { signed_integer = 0, unsigned_integer = 1, floating = 2, bfloat = 4, boolean = 6 };
inline constexpr unsigned major_version = 1;
inline constexpr unsigned read_only_flag = 1;

/// A `DLTensor`.
template <class D>
concept Plain = requires(const D& tensor) { tensor.byte_offset; };

/// A `DLManagedTensor` or a `DLManagedTensorVersioned`.
template <class D>
concept Managed = Plain<decltype(D::dl_tensor)>;

template <class D>
concept Versioned = Managed<D> && requires(const D& tensor) { tensor.version; };

constexpr Code code_of(DType dtype) {
  if (dtype == DType::boolean) return boolean;
  if (dtype == DType::bfloat16) return bfloat;
  if (!is_integer(dtype)) return floating;
  return dtype < DType::uint8 ? signed_integer : unsigned_integer;
}

constexpr int bits_of(DType dtype) { return 8 * static_cast<int>(size_of(dtype)); }

inline std::string type_name(int code, int bits) {
  for (std::size_t index = 0; index < dtype_facts.size(); ++index) {
    const auto dtype = static_cast<DType>(index);
    if (code_of(dtype) == code && bits_of(dtype) == bits) return text(dtype);
  }
  return text(bits, "-bit elements of type code ", code);
}

inline void expect_device(int device, bool wants_gpu) {
  if (device == cuda_managed ||
      (wants_gpu ? device == cuda : device == cpu || device == cuda_host || device == rocm_host))
    return;
  fail<ValueError>("from_dlpack: the tensor is on a device of type ", device,
                   wants_gpu        ? "; copy it to a CUDA device first, or view it with weft::from_dlpack"
                   : device == cuda ? "; copy it to the CPU first, or view it with weft::cuda::from_dlpack"
                                    : "; copy it to the CPU first");
}

void expect_elements(const Plain auto& tensor, DType dtype) {
  if (tensor.dtype.lanes != 1)
    fail<TypeError>("from_dlpack: the tensor's elements have ", int{tensor.dtype.lanes}, " lanes, not 1");
  if (tensor.dtype.code != code_of(dtype) || tensor.dtype.bits != bits_of(dtype)) {
    fail<TypeError>("from_dlpack: the tensor holds ", type_name(tensor.dtype.code, tensor.dtype.bits),
                    ", not ", dtype);
  }
}

Shape shape_of(const Plain auto& tensor, int rank) {
  if (tensor.ndim < 0 || tensor.ndim > max_rank)
    fail<ShapeError>("from_dlpack: the tensor has ", tensor.ndim, " axes; weft handles 0 to ", int{max_rank});
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail<ValueError>("from_dlpack: the tensor's shape is null");
  Shape shape;
  for (int axis = 0; axis < tensor.ndim; ++axis) shape.push_back(tensor.shape[axis]);
  if (!is_known(shape)) fail<ShapeError>("from_dlpack: shape ", shape, " has a negative extent");
  if (rank != dynamic && rank != shape.size())
    fail<ShapeError>("from_dlpack: a tensor of shape ", shape, " does not have rank ", rank);
  return shape;
}

template <class D>
concept Readable = Plain<std::remove_pointer_t<D>> || Managed<std::remove_pointer_t<D>>;

template <class T, int Rank, class D>
View<T, Rank> view_of(const D& tensor, bool wants_gpu) {
  if constexpr (Versioned<D>) {
    if (tensor.version.major != major_version) {
      fail<ValueError>("from_dlpack: the tensor is of DLPack version ", tensor.version.major, ", not ",
                       major_version);
    }
    if (!std::is_const_v<T> && (tensor.flags & read_only_flag) != 0)
      fail<ValueError>("from_dlpack: the tensor is read-only; ask for const elements");
  }
  if constexpr (Managed<D>) {
    return view_of<T, Rank>(tensor.dl_tensor, wants_gpu);
  } else {
    expect_device(static_cast<int>(tensor.device.device_type), wants_gpu);
    expect_elements(tensor, dtype_of<T>);
    const Shape shape = shape_of(tensor, Rank);
    const bool is_empty = element_count(shape) == 0;
    Dims strides = row_major_strides(shape);
    if (is_empty) return {nullptr, shape, strides};
    if (tensor.data == nullptr) fail<ValueError>("from_dlpack: the tensor's data is null");
    std::byte* first = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
    if (address_of(first) % Index{alignof(T)} != 0)
      fail<ValueError>("from_dlpack: the tensor's elements are not aligned to ", alignof(T), " bytes");
    for (int axis = 0; tensor.strides != nullptr && axis < shape.size(); ++axis)
      strides[axis] = tensor.strides[axis];
    return {reinterpret_cast<T*>(first), shape, strides};
  }
}

template <class T, int Rank, class D>
View<T, Rank> view_of(D* tensor, bool wants_gpu) {
  if (tensor == nullptr) fail<ValueError>("from_dlpack: the tensor is null");
  return view_of<T, Rank>(*tensor, wants_gpu);
}

}  // namespace weft::detail::dlpack
#endif

// ---- weft/cuda/device.hpp
#ifndef WEFT_CUDA_DEVICE_HPP
#define WEFT_CUDA_DEVICE_HPP

#include <concepts>
#include <string>
#include <utility>

namespace weft {
namespace detail::gpu {

/// A template, so that only a program that runs Graphs on a GPU compiles the table of all ops.
template <class Dependent>
const Accelerator& accelerator_of(const Context& context);

}  // namespace detail::gpu

namespace cuda {

/// One GPU. It converts to a `weft::Device`, for a Session or a model.
class Device {
 public:
  /// Throws a DeviceError if there is no driver, or no such device.
  explicit Device(int index = 0) : context_(&detail::gpu::Context::of(index)) {}

  /// It is 0 if there is no driver.
  static int count() try { return detail::gpu::count_devices(); } catch (const DeviceError&) {
    return 0;
  }

  int index() const { return context_->index; }
  const std::string& name() const { return context_->name; }

  /// Waits for all work on it, and throws if some failed.
  void synchronize() const {
    const detail::gpu::Context::Current current(*context_);
    detail::gpu::driver().wait_for_context();
  }

  /// Gives the memory of freed arrays back to the driver, for other programs.
  void release_memory() const {
    synchronize();
    const detail::gpu::Context::Current current(*context_);
    detail::gpu::driver().trim_pool(context_->pool, 0);
  }

  template <std::same_as<weft::Device> Any>
  operator Any() const {  // NOLINT(google-explicit-constructor)
    return {&detail::gpu::accelerator_of<Any>(*context_)};
  }

  friend bool operator==(const Device&, const Device&) = default;
  friend const detail::gpu::Context& context_of(const Device& device) { return *device.context_; }

 private:
  const detail::gpu::Context* context_;
};

/// While it lives, this thread's work goes to the caller's `cudaStream_t` or `CUstream`.
class [[nodiscard]] OnStream {
 public:
  explicit OnStream(void* stream) : outer_(std::exchange(detail::gpu::current_stream(), stream)) {}
  OnStream(const OnStream&) = delete;
  OnStream& operator=(const OnStream&) = delete;
  ~OnStream() { detail::gpu::current_stream() = outer_; }

 private:
  void* outer_;
};

}  // namespace cuda
}  // namespace weft
#endif

namespace weft {

/// The base of device arrays. It lies in this namespace so that unqualified calls find weft's functions.
template <class T, int Rank, bool Owns>
struct OnDevice {
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = Rank;
  static constexpr bool is_on_device = true;
  static constexpr bool owns_elements = Owns;
};

namespace cuda {

/// Elements in a GPU's memory that someone else owns. Strides count elements, and may be zero or negative.
template <Element T, int Rank = dynamic>
class View : public OnDevice<T, Rank, false> {
 public:
  using OnHost =
      std::conditional_t<Rank == dynamic, xt::xarray<std::remove_const_t<T>>,
                         xt::xtensor<std::remove_const_t<T>, std::size_t{detail::greater(Rank, 0)}>>;

  View(const weft::View<T, Rank>& elements, Device device)
      : elements_{detail::erase_type(elements), device.index()} {}

  /// A device pointer.
  T* data() const { return elements_.as<T>(); }
  const Shape& shape() const { return elements_.shape; }
  const Dims& strides() const { return elements_.strides; }
  Device device() const { return Device(elements_.device); }

  /// Waits for the current stream.
  OnHost to_host() const {
    auto extents = xtl::make_sequence<typename OnHost::shape_type>(static_cast<std::size_t>(shape().size()));
    for (int axis = 0; auto& extent : extents) extent = static_cast<std::size_t>(shape()[axis++]);
    auto copy = OnHost::from_shape(extents);
    detail::gpu::download(copy.data(), elements_);
    return copy;
  }

  friend const detail::Resident& resident(const View& view) { return view.elements_; }
  friend std::ostream& operator<<(std::ostream& stream, const View& view) { return stream << view.to_host(); }

 private:
  detail::Resident elements_;
};

}  // namespace cuda

namespace detail::gpu {

/// Asks the driver which device the elements are on.
template <class T, int Rank>
cuda::View<T, Rank> located_view(const View<T, Rank>& elements) {
  count_devices();
  int device = 0;
  if (element_count(elements.shape) > 0 &&
      driver().get_pointer_attribute.unchecked(&device, Driver::pointer_device_ordinal,
                                               as_address(elements.data)) != 0) {
    fail<ValueError>(
        "cuda::view: the pointer is not to a device's memory; copy host elements there with cuda::Array");
  }
  return {elements, cuda::Device(device)};
}

}  // namespace detail::gpu

namespace cuda {

// As `weft::view`, for a pointer to a device's memory.

template <Element T, std::size_t N>
View<T, int{N}> view(T* data, const detail::Integer (&shape)[N]) {
  return detail::gpu::located_view(weft::view(data, shape));
}

template <Element T, std::size_t N>
View<T, int{N}> view(T* data, const detail::Integer (&shape)[N], const detail::Integer (&strides)[N]) {
  return detail::gpu::located_view(weft::view(data, shape, strides));
}

template <Element T, std::convertible_to<Dims> Extents>
auto view(T* data, const Extents& shape) {
  return detail::gpu::located_view(weft::view(data, shape));
}

template <Element T, std::convertible_to<Dims> Extents>
auto view(T* data, const Extents& shape, const Dims& strides) {
  return detail::gpu::located_view(weft::view(data, shape, strides));
}

/// As `weft::from_dlpack`, for a tensor on a CUDA device.
template <Element T, int Rank = dynamic, detail::dlpack::Readable D>
View<T, Rank> from_dlpack(const D& tensor) {
  return detail::gpu::located_view(detail::dlpack::view_of<T, Rank>(tensor, true));
}

}  // namespace cuda
}  // namespace weft
#endif

namespace weft::cuda {

/// An owning, row-major array in a GPU's memory. Copies are deep.
template <Element T, int Rank = dynamic>
class Array : public OnDevice<T, Rank, true> {
 public:
  /// It has no elements and no device until it is assigned to.
  Array() = default;

  /// A copy of an array on the host.
  template <detail::Array A>
  explicit Array(const A& array, Device device = Device()) {
    static_assert(
        dtype_of<typename detail::ViewOf<const A>::value_type> == dtype_of<T>,
        "weft: the host's array and the device's have different element types; convert with weft::cast<T>");
    const detail::Strided given = detail::strided_of(array);
    *this = uninitialized(given.shape, device);
    if (detail::is_row_major(given.shape, given.strides)) {
      detail::gpu::upload(memory_, given.data);
    } else {
      detail::gpu::upload(memory_, Tensor(array).bytes().data());
    }
  }

  /// The result of a Session on that device is copied there, and not through the host.
  explicit Array(const Tensor& tensor, Device device = Device())
      : Array(uninitialized(tensor.shape(), device)) {
    const bool may_be_there = mirror_of(tensor).get() != nullptr && tensor.dtype() == dtype_of<T>;
    const std::byte* there =
        may_be_there ? detail::gpu::TensorCopies::of(tensor).current_on(context_of(device)) : nullptr;
    there != nullptr ? copy_from(there) : detail::gpu::upload(memory_, tensor.data<T>());
  }

  static Array uninitialized(const Shape& shape, Device device = Device()) {
    if (!detail::is_known(shape))
      detail::fail<ShapeError>("cuda::Array: shape ", shape, " has a negative extent");
    if (Rank != dynamic && shape.size() != Rank)
      detail::fail<ShapeError>("cuda::Array: shape ", shape, " does not have rank ", Rank);
    Array array;
    array.memory_ = {context_of(device), detail::element_count(shape) * Index{sizeof(T)}};
    array.shape_ = shape;
    return array;
  }

  static Array zeros(const Shape& shape, Device device = Device()) {
    Array array = uninitialized(shape, device);
    const detail::gpu::Context::Current current(context_of(device));
    if (array.size() > 0)
      detail::gpu::driver().fill_bytes(detail::gpu::as_address(array.data()), 0, array.byte_count(),
                                       detail::gpu::current_stream());
    return array;
  }

  Array(const Array& other) {
    if (!other.has_device()) return;
    *this = uninitialized(other.shape_, other.device());
    copy_from(other.memory_.use());
  }
  Array(Array&& other) noexcept
      : memory_(std::move(other.memory_)), shape_(std::exchange(other.shape_, empty_shape)) {}
  Array& operator=(Array other) noexcept {
    memory_ = std::move(other.memory_);
    shape_ = other.shape_;
    return *this;
  }
  ~Array() = default;

  /// A device pointer.
  T* data() { return reinterpret_cast<T*>(elements()); }
  const T* data() const { return reinterpret_cast<const T*>(elements()); }
  const Shape& shape() const { return shape_; }
  Index size() const { return memory_.bytes() / Index{sizeof(T)}; }
  bool has_device() const { return memory_.context() != nullptr; }
  Device device() const { return Device(has_device() ? memory_.context()->index : 0); }

  View<T, Rank> view() { return {{data(), shape_, detail::row_major_strides(shape_)}, device()}; }
  View<const T, Rank> view() const { return {{data(), shape_, detail::row_major_strides(shape_)}, device()}; }

  /// An `xt::xtensor`, or an `xt::xarray` if the rank is dynamic. It waits for the current stream.
  auto to_host() const { return view().to_host(); }

  friend detail::Resident resident(const Array& array) {
    return {detail::row_major(array.elements(), dtype_of<T>, array.shape_),
            array.has_device() ? array.memory_.context()->index : 0};
  }
  friend std::ostream& operator<<(std::ostream& stream, const Array& array) { return stream << array.view(); }

 private:
  static constexpr Shape empty_shape = Shape::filled(Rank == dynamic ? 1 : Rank, 0);

  std::size_t byte_count() const { return static_cast<std::size_t>(memory_.bytes()); }

  std::byte* elements() const {
    if (Rank == 0 && !has_device())
      detail::fail<ValueError>("cuda::Array: a scalar is read before it is assigned to");
    return memory_.use();
  }

  void copy_from(const std::byte* source) {
    namespace gpu = detail::gpu;
    const gpu::Context::Current current(*memory_.context());
    if (size() > 0)
      gpu::driver().copy(gpu::as_address(data()), gpu::as_address(source), byte_count(),
                         gpu::current_stream());
  }

  detail::gpu::Memory memory_;
  Shape shape_ = empty_shape;
};

template <detail::Array A>
Array(const A&, Device = Device())
    -> Array<typename detail::ViewOf<const A>::value_type, detail::ViewOf<const A>::rank>;

}  // namespace weft::cuda
#endif

// ---- weft/cuda/schedule/runner.hpp
#ifndef WEFT_CUDA_SCHEDULE_RUNNER_HPP
#define WEFT_CUDA_SCHEDULE_RUNNER_HPP

#include <deque>
#include <map>
#include <optional>
#include <vector>

// ---- weft/cuda/schedule/piece_runner.hpp
#ifndef WEFT_CUDA_SCHEDULE_PIECE_RUNNER_HPP
#define WEFT_CUDA_SCHEDULE_PIECE_RUNNER_HPP

#include <algorithm>
#include <list>
#include <span>
#include <tuple>
#include <vector>

// ---- weft/cuda/schedule/program.hpp
#ifndef WEFT_CUDA_SCHEDULE_PROGRAM_HPP
#define WEFT_CUDA_SCHEDULE_PROGRAM_HPP

#include <map>
#include <string>
#include <vector>

// ---- weft/cuda/runtime/modules.hpp
#ifndef WEFT_CUDA_RUNTIME_MODULES_HPP
#define WEFT_CUDA_RUNTIME_MODULES_HPP

#include <map>
#include <mutex>
#include <string>
#include <utility>

// ---- weft/cuda/runtime/compiler.hpp
#ifndef WEFT_CUDA_RUNTIME_COMPILER_HPP
#define WEFT_CUDA_RUNTIME_COMPILER_HPP

#include <array>
#include <memory>
#include <string>
#include <vector>

// ---- weft/cuda/api/nvrtc.hpp
#ifndef WEFT_CUDA_API_NVRTC_HPP
#define WEFT_CUDA_API_NVRTC_HPP

#include <cstddef>
#include <string>

namespace weft::detail::gpu {

/// What weft uses of nvrtc.h.
struct Nvrtc final : Library {
  Nvrtc() : Library("NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12"}) {}

  std::string explain(int status) const override { return error_string.unchecked(status); }

  Function<"nvrtcGetErrorString", const char*(int)> error_string{this};
  Function<"nvrtcVersion", int(int*, int*)> get_version{this};
  Function<"nvrtcCreateProgram",
           int(void**, const char*, const char*, int, const char* const*, const char* const*)>
      create{this};
  Function<"nvrtcDestroyProgram", int(void**)> destroy{this};
  Function<"nvrtcCompileProgram", int(void*, int, const char* const*)> compile{this};
  Function<"nvrtcGetProgramLogSize", int(void*, std::size_t*)> get_log_size{this};
  Function<"nvrtcGetProgramLog", int(void*, char*)> get_log{this};
  Function<"nvrtcGetCUBINSize", int(void*, std::size_t*)> get_binary_size{this};
  Function<"nvrtcGetCUBIN", int(void*, char*)> get_binary{this};
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// A plan chooses its own multiply-adds, so that one value has the same bits wherever it is computed. The
/// warnings that are off are for unused variables.
inline constexpr std::array compile_options{"--std=c++17", "-default-device", "--fmad=false",
                                            "--diag-suppress=177,550"};

inline std::string architecture_option(int architecture) {
  return text("--gpu-architecture=sm_", architecture);
}

/// All that decides what `compile` gives.
inline std::string describe_compilation(const std::string& source, int architecture) {
  int first = 0;
  int second = 0;
  loaded<Nvrtc>().get_version(&first, &second);
  std::string description = text("NVRTC ", first, '.', second, ' ', architecture_option(architecture));
  for (const char* option : compile_options) description += text(' ', option);
  return description + '\n' + source;
}

/// Gives a cubin, since an older driver refuses newer PTX.
inline std::string compile(const std::string& source, int architecture) {
  const auto& api = loaded<Nvrtc>();
  void* program = nullptr;
  api.create(&program, source.c_str(), "weft.cu", 0, nullptr, nullptr);
  const std::shared_ptr<void> owner(program, [&](void* handle) { api.destroy.unchecked(&handle); });
  const std::string target = architecture_option(architecture);
  std::vector<const char*> options(compile_options.begin(), compile_options.end());
  options.push_back(target.c_str());
  const auto ask = [&](const auto& get_size, const auto& get) {
    std::size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    get(program, bytes.data());
    return bytes;
  };
  if (const int status = api.compile.unchecked(program, static_cast<int>(options.size()), options.data());
      status != 0) {
    fail<DeviceError>("cuda: a kernel did not compile for sm_", architecture, " (", api.explain(status),
                      "):\n", ask(api.get_log_size, api.get_log).c_str());
  }
  return ask(api.get_binary_size, api.get_binary);
}

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/runtime/disk_cache.hpp
#ifndef WEFT_CUDA_RUNTIME_DISK_CACHE_HPP
#define WEFT_CUDA_RUNTIME_DISK_CACHE_HPP

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

namespace weft::detail::gpu {

/// A file that keeps one compiled module between runs: its whole key, the binary, and a checksum of both. The
/// cache only saves time, so a file that cannot be read or written is no error.
class CacheEntry {
 public:
  explicit CacheEntry(std::string key) : key_(std::move(key) + '\0') {
    Hash hash = 0;
    for (const char letter : key_) hash = mix(hash, letter);
    if (const std::filesystem::path folder = find_folder(); !folder.empty())
      path_ = folder / text(&std::hex, hash, ".kernels");
  }

  /// Empty if the entry is missing or damaged.
  std::optional<std::string> read() const try {
    if (path_.empty()) return std::nullopt;
    const std::string bytes = read_file(path_);
    if (bytes.size() < key_.size() + checksum_size) return std::nullopt;
    std::string binary = bytes.substr(key_.size(), bytes.size() - key_.size() - checksum_size);
    return bytes == contents(binary) ? std::optional(std::move(binary)) : std::nullopt;
  } catch (const FileError&) {
    return std::nullopt;
  }

  /// Returns whether it was kept.
  bool write(const std::string& binary) const try {
    if (path_.empty()) return false;
    std::error_code ignored;
    std::filesystem::create_directories(path_.parent_path(), ignored);
    write_file(path_, contents(binary));
    return true;
  } catch (const FileError&) {
    return false;
  }

 private:
  static constexpr std::size_t checksum_size = 4;

  static std::filesystem::path find_folder() {
    if (const char* chosen = std::getenv("WEFT_CUDA_CACHE")) return chosen;
    if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches != nullptr && *caches != '\0')
      return std::filesystem::path(caches) / "weft";
    const char* home = std::getenv("HOME");
    return home == nullptr ? "" : std::filesystem::path(home) / ".cache/weft";
  }

  std::string contents(const std::string& binary) const {
    std::string bytes = key_ + binary;
    const std::uint32_t checksum = crc32c(bytes);
    return bytes.append(reinterpret_cast<const char*>(&checksum), checksum_size);
  }

  std::string key_;
  std::filesystem::path path_;
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// The module with this source, loaded into the current context for good.
inline void* module_of(const Context& context, const std::string& source) {
  struct Module {
    std::mutex loading;
    void* handle = nullptr;
  };
  struct Modules {
    std::mutex finding;
    std::map<std::pair<int, std::string>, Module> by_source;
  };
  static auto* const all = new Modules;
  std::unique_lock finding(all->finding);
  auto& [loading, module] = all->by_source[{context.index, source}];
  finding.unlock();
  const std::lock_guard lock(loading);
  if (module != nullptr) return module;
  const CacheEntry entry(describe_compilation(source, context.architecture));
  void* made = nullptr;
  if (const auto kept = entry.read(); !kept || driver().load_module.unchecked(&made, kept->data()) != 0) {
    const std::string binary = compile(source, context.architecture);
    driver().load_module(&made, binary.data());
    entry.write(binary);
  }
  return module = made;
}

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/runtime/per_stream.hpp
#ifndef WEFT_CUDA_RUNTIME_PER_STREAM_HPP
#define WEFT_CUDA_RUNTIME_PER_STREAM_HPP

#include <memory>
#include <vector>

// ---- weft/cuda/runtime/recent.hpp
#ifndef WEFT_CUDA_RUNTIME_RECENT_HPP
#define WEFT_CUDA_RUNTIME_RECENT_HPP

#include <algorithm>
#include <cstddef>
#include <list>

namespace weft::detail::gpu {

/// Keeps the few items that were last asked for.
template <class T, std::size_t Most>
class Recent {
 public:
  /// If none `matches`, `add(items)` puts a new one at the front of the list.
  T& find_or_add(auto matches, auto add) {
    if (const auto found = std::ranges::find_if(items_, matches); found != items_.end()) {
      items_.splice(items_.begin(), items_, found);
    } else {
      add(items_);
      if (items_.size() > Most) items_.pop_back();
    }
    return items_.front();
  }

 private:
  std::list<T> items_;
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// This thread's `T` for a device and the current stream, so that streams never share scratch memory. Only
/// the last few are kept.
template <class T>
T& per_stream(const Context& context) {
  struct Entry {
    const Context* context;
    void* stream;
    T object{};
  };
  const auto matches = [&](const Entry& entry) {
    return entry.context == &context && entry.stream == current_stream();
  };
  const auto add = [&](auto& entries) { entries.push_front({&context, current_stream()}); };
  return ThreadObjects::get<Recent<Entry, 16>>().find_or_add(matches, add).object;
}

/// Room for the temporaries of one piece of a formula: a loop's body runs while the formula's are in use. It
/// only grows.
inline std::byte* workspace(const Context& context, Index bytes, int piece) {
  auto& all = per_stream<std::vector<Memory>>(context);
  if (piece >= std::ssize(all)) all.resize(static_cast<std::size_t>(piece) + 1);
  Memory& memory = all.begin()[piece];
  if (memory.bytes() < bytes) {
    memory = {};
    memory = {context, bytes};
  }
  return memory.use();
}

/// A handle of cuBLAS or cuDNN that works on the current stream. The context must be current.
template <class Api>
void* handle_of(const Context& context) {
  struct Handle {
    std::shared_ptr<void> owned;
  };
  std::shared_ptr<void>& handle = per_stream<Handle>(context).owned;
  if (!handle) {
    void* made = nullptr;
    loaded<Api>().create(&made);
    handle.reset(made, [&context](void* old) {
      const Context::Current current(context);
      loaded<Api>().destroy.unchecked(old);
    });
  }
  // Each time, since a new stream may have the address of one that is gone.
  loaded<Api>().set_stream(handle.get(), current_stream());
  return handle.get();
}

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/schedule/task_list.hpp
#ifndef WEFT_CUDA_SCHEDULE_TASK_LIST_HPP
#define WEFT_CUDA_SCHEDULE_TASK_LIST_HPP

#include <functional>
#include <span>
#include <string>
#include <vector>

// ---- weft/cuda/schedule/joining.hpp
#ifndef WEFT_CUDA_SCHEDULE_JOINING_HPP
#define WEFT_CUDA_SCHEDULE_JOINING_HPP

// ---- weft/cuda/schedule/nest.hpp
#ifndef WEFT_CUDA_SCHEDULE_NEST_HPP
#define WEFT_CUDA_SCHEDULE_NEST_HPP

#include <algorithm>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

// ---- weft/cuda/schedule/place.hpp
#ifndef WEFT_CUDA_SCHEDULE_PLACE_HPP
#define WEFT_CUDA_SCHEDULE_PLACE_HPP

#include <cstdint>
#include <cstring>

namespace weft::detail::gpu {

/// Where an array's elements come from.
enum class Origin : std::uint8_t {
  memory,
  number,     ///< A scalar of the host's, which each launch passes by value.
  constant,   ///< The same, but known ahead. Its bits are in `offset`.
  positions,  ///< Each element is its own offset, so there is nothing to read.
};

/// An array while a program is put together, before anything has an address. A *storage* is an argument of
/// the run, or a temporary. The offset and the strides count elements.
struct Place {
  Origin origin = Origin::memory;
  int storage = -1;
  Index offset = 0;
  DType dtype = DType::float32;
  Shape shape{};
  Dims strides{};

  friend bool operator==(const Place&, const Place&) = default;

  template <class T>
  static Place constant(T value) {
    Index bits = 0;
    std::memcpy(&bits, &value, sizeof(T));
    return {Origin::constant, -1, bits, dtype_of<T>};
  }

  static Place constant(DType dtype, Index value) {
    return visit_dtype(dtype, [&]<class T>(T) { return constant(static_cast<T>(value)); });
  }

  static Place positions(const Shape& shape) {
    return {Origin::positions, -1, 0, DType::int64, shape, row_major_strides(shape)};
  }

  int rank() const { return shape.size(); }
  Index size() const { return element_count(shape); }
  Index element_size() const { return static_cast<Index>(size_of(dtype)); }
  bool is_dense() const { return origin == Origin::memory && is_row_major(shape, strides); }

  /// The part that a view shows.
  Place seen(const Placement& placement, const Shape& part) const {
    const bool moves = origin == Origin::memory || origin == Origin::positions;
    return {origin, storage, offset + (moves ? placement.offset : 0), dtype, part, placement.strides};
  }

  Place broadcast(const Shape& to) const { return seen({broadcast_strides(shape, strides, to.size())}, to); }

  /// Of a dense one.
  Place with_shape(const Shape& other) const { return seen({row_major_strides(other)}, other); }

  /// `count` elements of an axis, `step` apart.
  Place slice(int axis, Index first, Index count, Index step = 1) const {
    Place part = seen({strides, first * strides[axis]}, shape);
    part.shape[axis] = count;
    part.strides[axis] *= step;
    return part;
  }

  Place reversed(int axis) const { return slice(axis, shape[axis] - 1, shape[axis], -1); }

  Place with_axis_at(int axis, int position) const {
    return without_axis(axis).with_new_axis(position, shape[axis], strides[axis]);
  }

  /// Its first elements along that axis.
  Place without_axis(int axis) const {
    Place rest = *this;
    rest.shape.erase(axis);
    rest.strides.erase(axis);
    return rest;
  }

  Place with_new_axis(int position, Index extent = 1, Index stride = 0) const {
    Place more = *this;
    more.shape.insert(position, extent);
    more.strides.insert(position, stride);
    return more;
  }
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/source/spelling.hpp
#ifndef WEFT_CUDA_SOURCE_SPELLING_HPP
#define WEFT_CUDA_SOURCE_SPELLING_HPP

#include <array>
#include <charconv>
#include <string>
#include <string_view>

// Types, numbers and patterns as CUDA source. In a *pattern*, `$0`, `$1` and so on stand for operands.
namespace weft::detail::gpu {

/// The device code defines the integers under NumPy's names.
constexpr std::string_view type_name(DType dtype) {
  return dtype == DType::float32 ? "float" : dtype == DType::float64 ? "double" : name_of(dtype);
}

/// Reads back as the same value.
inline std::string spell_number(double value) {
  std::array<char, 32> letters{};
  std::string digits(letters.data(),
                     std::to_chars(letters.data(), letters.data() + letters.size(), value).ptr);
  if (digits.ends_with("nan")) return "not_a_number()";
  if (digits.ends_with("inf")) return digits + "inity()";
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

inline std::string spell_number(Index value) {
  const bool is_short = value > -(Index{1} << 31) && value < Index{1} << 31;
  return is_short ? text(value) : text(static_cast<std::uint64_t>(value), "ULL");
}

inline std::string spell_literal(DType dtype, Literal literal) {
  return text(type_name(dtype), '(',
              is_floating(dtype) ? spell_number(literal.as<double>()) : spell_number(literal.bits), ')');
}

/// `function($0, $1, ...)`, with `count` operands.
inline std::string call_pattern(std::string_view function, std::size_t count,
                                std::string_view brackets = "()") {
  std::string pattern = text(function, brackets[0]);
  for (std::size_t i = 0; i < count; ++i) pattern += text(i > 0 ? ", $" : "$", i);
  return pattern + brackets[1];
}

/// Puts `operand(i)` in the place of each `$i`.
std::string filled_in(std::string_view pattern, const auto& operand) {
  std::string code;
  for (const char *next = pattern.data(), *end = next + pattern.size(); next != end;) {
    if (const char letter = *next++; letter != '$') {
      code += letter;
      continue;
    }
    int position = 0;
    next = std::from_chars(next, end, position).ptr;
    code += operand(position);
  }
  return code;
}

}  // namespace weft::detail::gpu
#endif

// A *nest* is the work of one kernel: a graph of *terms* for each element of a shape, and the *outlets* that
// store some of them. All its reductions run along the same axes. Those are its *columns*, and the others its
// *rows*. A term may read a reduction's result, as a softmax's do.
namespace weft::detail::gpu {

struct Term {
  enum class Kind : std::uint8_t {
    load,
    address,  ///< A pointer to the element, through which a line may reach others.
    line,
    phrase,  ///< As a line, but spelt out wherever it is used, so it may be of any type.
    reduction,
  };

  Kind kind = Kind::line;
  DType dtype = DType::float32;
  std::string pattern{};  ///< That of a reduction combines `$0` and `$1`.
  std::vector<int> operands{};
  int cost = 1;
  Place place{};  ///< With the nest's axes.
  bool writes = false;
  std::string identity{};

  bool has_place() const { return kind == Kind::load || kind == Kind::address; }
  friend bool operator==(const Term&, const Term&) = default;
};

struct Outlet {
  int term = 0;
  std::optional<Place> place{};  ///< With none, the term is a statement that writes through addresses.
  Index part_stride = 0;         ///< Where a reduction is split: from one part's results to the next's.
};

/// How a reduction combines its elements.
struct Combination {
  std::string pattern;
  std::string identity;

  static Combination sum(DType dtype) { return {"add($0, $1)", spell_literal(dtype, {})}; }
};

class Nest {
 public:
  /// Of a line that loops or reaches far into memory. A thread takes one turn of such a nest.
  static constexpr int heavy = 200;

  Shape shape;
  AxisSet reduced;
  std::vector<Term> terms;
  std::vector<Outlet> outlets;
  bool runs_across_rows = false;  ///< Neighbours in memory belong to different rows.
  Index parts = 1;                ///< How many blocks share each row's reduction.

  explicit Nest(const Shape& domain, AxisSet along = {}) : shape(domain) {
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (along.has(axis) && shape[axis] != 1) reduced.add(axis);
    }
  }

  bool reduces() const { return reduced.bits != 0; }
  /// Such a nest joins no other.
  bool writes_through_addresses() const { return std::ranges::any_of(terms, &Term::writes); }
  const Term& operator[](int term) const { return terms[static_cast<std::size_t>(term)]; }
  int size() const { return static_cast<int>(terms.size()); }

  Index column_count() const {
    Index count = 1;
    for (int axis = 0; axis < shape.size(); ++axis) count *= reduced.has(axis) ? shape[axis] : 1;
    return count;
  }

  // Places broadcast to the nest's shape.

  int load(const Place& place) {
    return add({.kind = Term::Kind::load, .dtype = place.dtype, .place = spread(place)});
  }

  int address(const Place& place, bool writes = false) {
    return add({.kind = Term::Kind::address, .dtype = place.dtype, .place = spread(place), .writes = writes});
  }

  int number(Index value) { return load(Place::constant(value)); }

  /// The element's position along one axis.
  int coordinate(int axis) {
    Dims strides = Dims::filled(shape.size(), 0);
    strides[axis] = 1;
    return load(Place::positions(shape).seen({strides}, shape));
  }

  int line(DType dtype, std::string pattern, std::vector<int> operands = {}, int cost = 1) {
    return add({Term::Kind::line, dtype, std::move(pattern), std::move(operands), cost});
  }

  /// A line that calls a function of the device code.
  int call(DType dtype, std::string_view function, const std::vector<int>& operands, int cost = 1) {
    return line(dtype, call_pattern(function, operands.size()), operands, cost);
  }

  /// A struct of the device code.
  int aggregate(std::string_view type, const std::vector<int>& members) {
    return add({Term::Kind::phrase, {}, call_pattern(type, members.size(), "{}"), members});
  }

  int reduce(int term, const Combination& how) {
    if (!reduces()) return term;
    return add({.kind = Term::Kind::reduction,
                .dtype = (*this)[term].dtype,
                .pattern = how.pattern,
                .operands = {term},
                .identity = how.identity});
  }

  void store(const Place& place, int term) { outlets.push_back({term, spread(place)}); }

  /// Stores one element for each row. Leaving extents of 1 aside, the place has the rows' axes.
  void store_by_row(const Place& place, int term) {
    Dims strides = Dims::filled(shape.size(), 0);
    for (int axis = 0, own = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1 || reduced.has(axis)) continue;
      while (place.shape[own] == 1) ++own;
      strides[axis] = place.strides[own++];
    }
    store(place.seen({strides}, shape), term);
  }

  /// Calls a function of the device code for what it writes.
  void perform(std::string_view function, const std::vector<int>& operands) {
    outlets.push_back(
        {add({Term::Kind::phrase, {}, call_pattern(function, operands.size()), operands, heavy})});
  }

  /// Equal terms are one. Constants are not, so that the source does not depend on their values.
  int add(Term term) {
    if (!term.has_place() || term.place.origin != Origin::constant) {
      const Hash hash = hash_of(term);
      for (auto [known, end] = index_.equal_range(hash); known != end; ++known) {
        if ((*this)[known->second] == term) return known->second;
      }
      index_.emplace(hash, size());
    }
    terms.push_back(std::move(term));
    return size() - 1;
  }

  /// Calls `visit(place, is written, is reached only element by element)`.
  static void for_each_place(auto& nest, auto visit) {
    for (auto& term : nest.terms) {
      if (term.has_place()) visit(term.place, term.writes, term.kind == Term::Kind::load);
    }
    for (auto& outlet : nest.outlets) {
      if (outlet.place) visit(*outlet.place, true, true);
    }
  }

  void drop_single_axes() {
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      if (shape[axis] != 1) continue;
      shape.erase(axis);
      const unsigned below = (1U << axis) - 1;
      reduced.bits = (reduced.bits & below) | (reduced.bits >> 1 & ~below);
      for_each_place(*this, [&](Place& place, bool, bool) { place.strides.erase(axis); });
    }
  }

  /// Drops the terms that no outlet needs.
  void prune() {
    List<int> moved(size(), -1);
    for (const Outlet& outlet : outlets) moved[outlet.term] = 0;
    for (int term = size() - 1; term >= 0; --term) {
      if (moved[term] < 0) continue;
      for (const int operand : (*this)[term].operands) moved[operand] = 0;
    }
    index_.clear();
    for (int index = 0; Term & term : std::exchange(terms, {})) {
      for (int& operand : term.operands) operand = moved[operand];
      if (moved[index] >= 0) moved[index] = add(std::move(term));
      ++index;
    }
    for (Outlet& outlet : outlets) outlet.term = moved[outlet.term];
  }

 private:
  /// Not of the strides, whose axes may change.
  static Hash hash_of(const Term& term) {
    Hash hash = mix(mix(std::hash<std::string>{}(term.pattern), term.place.storage), term.place.offset);
    for (const int operand : term.operands) hash = mix(hash, operand);
    return hash;
  }

  Place spread(const Place& place) const {
    return place.seen({broadcast_strides(place.shape, place.strides, shape.size())}, {});
  }

  std::unordered_multimap<Hash, int> index_;  // of the terms
};

}  // namespace weft::detail::gpu
#endif

// Makes one kernel of two nests. The later may go over the same elements as the earlier, or over its rows.
// Where it loads what the earlier stores, it takes that term instead. So the passes of a softmax become one,
// and an update in place needs no copy.
namespace weft::detail::gpu {

/// Gives a nest over another's rows that one's axes. Returns false if its shape is not theirs.
inline bool spread_over_columns(Nest& nest, const Nest& whole) {
  Shape rows;
  for (int axis = 0; axis < whole.shape.size(); ++axis) {
    if (!whole.reduced.has(axis)) rows.push_back(whole.shape[axis]);
  }
  if (nest.reduces() || whole.parts > 1 || nest.shape != rows) return false;
  Nest::for_each_place(nest, [&](Place& place, bool, bool) {
    for (int axis = 0; axis < whole.shape.size(); ++axis) {
      if (whole.reduced.has(axis)) place.strides.insert(axis, 0);
    }
  });
  nest.shape = whole.shape;
  return true;
}

/// Whether a thread of one might read or write an element that another thread of the other writes.
inline bool might_race(const Nest& first, const Nest& second) {
  bool races = first.writes_through_addresses() || second.writes_through_addresses();
  Nest::for_each_place(first, [&](const Place& a, bool writes_a, bool is_plain_a) {
    Nest::for_each_place(second, [&](const Place& b, bool writes_b, bool is_plain_b) {
      const bool meet = a.origin == Origin::memory && a.storage == b.storage && (writes_a || writes_b);
      races = races || (meet && !(is_plain_a && is_plain_b && a == b));
    });
  });
  return races;
}

/// Returns false, and changes nothing, if they cannot be one.
inline bool join(Nest& into, Nest next) {
  constexpr int most_terms = 1024;
  constexpr std::size_t most_outlets = 128;
  if (into.size() + next.size() > most_terms || into.outlets.size() + next.outlets.size() > most_outlets)
    return false;
  if (next.shape != into.shape && !spread_over_columns(next, into)) return false;
  if (into.reduces() && next.reduces() &&
      (into.reduced.bits != next.reduced.bits || into.parts != next.parts))
    return false;
  if (might_race(into, next)) return false;
  if (!into.reduces()) {
    into.reduced = next.reduced;
    into.runs_across_rows = next.runs_across_rows;
    into.parts = next.parts;
  }
  const auto outlet_at = [&](const Place& place) {
    return std::ranges::find(into.outlets, std::optional(place), &Outlet::place);
  };
  List<int> moved;
  for (Term& term : next.terms) {
    for (int& operand : term.operands) operand = moved[operand];
    const auto stored = term.kind == Term::Kind::load ? outlet_at(term.place) : into.outlets.end();
    moved.push(stored != into.outlets.end() ? stored->term : into.add(std::move(term)));
  }
  for (Outlet& outlet : next.outlets) {
    outlet.term = moved[outlet.term];
    if (const auto earlier = outlet_at(*outlet.place); earlier != into.outlets.end())
      into.outlets.erase(earlier);
    into.outlets.push_back(outlet);
  }
  return true;
}

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/schedule/splitting.hpp
#ifndef WEFT_CUDA_SCHEDULE_SPLITTING_HPP
#define WEFT_CUDA_SCHEDULE_SPLITTING_HPP

#include <cstdlib>

// A reduction with too few rows to fill a GPU runs in two phases. Each of several blocks reduces a part of a
// row, and a second nest reduces those results. The parts follow from the sizes alone, so every run gives the
// same bits.
namespace weft::detail::gpu {

/// How many elements of memory a nest reaches through a place.
inline Index reach_of(const Place& place, const Shape& shape) {
  Index count = place.origin == Origin::memory ? 1 : 0;
  for (int axis = 0; axis < shape.size(); ++axis) count *= place.strides[axis] != 0 ? shape[axis] : 1;
  return count;
}

/// A nest's axes, from the greatest stride to the least. The strides are those of the largest array that it
/// stores or, if it reduces, that it loads.
inline Dims memory_order(const Nest& nest) {
  Dims guide = row_major_strides(nest.shape);
  Index most = 1;
  Nest::for_each_place(nest, [&](const Place& place, bool writes, bool is_plain) {
    const Index reach = reach_of(place, nest.shape);
    if (!is_plain || writes == nest.reduces() || reach <= most) return;
    most = reach;
    guide = place.strides;
  });
  Dims order;
  for (int axis = 0; axis < guide.size(); ++axis) order.push_back(axis);
  std::ranges::sort(order, {}, [&](Index axis) {
    const Index stride = std::abs(guide[static_cast<int>(axis)]);
    return std::tuple(stride != 0, -stride, axis);
  });
  return order;
}

inline bool runs_across_rows(const Nest& nest) {
  return !nest.reduced.has(static_cast<int>(memory_order(nest).back()));
}

/// Sets how a reducing nest meets memory, and in how many parts.
inline void choose_parts(Nest& nest) {
  constexpr Index enough_blocks = 1024;
  const Index columns = nest.column_count();
  const Index rows = element_count(nest.shape) / columns;
  nest.runs_across_rows = runs_across_rows(nest);
  if (nest.runs_across_rows) {
    const Index blocks = ceil_div(rows, 128);
    if (2 * blocks <= enough_blocks && columns >= 256 && rows * columns >= Index{1} << 17)
      nest.parts = lesser(enough_blocks / blocks, lesser(columns / 32, rows * columns / 4096));
  } else if (rows < 128 && columns > 16384) {
    nest.parts = lesser(ceil_div(enough_blocks, rows), ceil_div(columns, 4096));
  }
}

/// Has a nest store each part's results, in a place from `make_temporary(dtype, shape)`. Returns the nest
/// that finishes them. No reduction may depend on another.
Nest take_second_phase(Nest& nest, auto make_temporary) {
  Shape shape = nest.shape;
  int part_axis = -1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!nest.reduced.has(axis)) continue;
    shape[axis] = 1;
    part_axis = axis;
  }
  shape[part_axis] = nest.parts;
  Nest second(shape, nest.reduced);
  second.outlets = std::exchange(nest.outlets, {});
  List<int> moved;
  for (int index = 0; index < nest.size(); ++index) {
    Term term = nest[index];
    for (int& operand : term.operands) operand = moved[operand];
    if (term.kind == Term::Kind::reduction) {
      const Place partial = make_temporary(term.dtype, shape);
      nest.store(partial.slice(part_axis, 0, 1), index);
      nest.outlets.back().part_stride = partial.strides[part_axis];
      term.operands = {second.load(partial)};
    }
    moved.push(second.add(std::move(term)));
  }
  for (Outlet& outlet : second.outlets) outlet.term = moved[outlet.term];
  return second;
}

}  // namespace weft::detail::gpu
#endif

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
#endif

// ---- weft/cuda/source/device_math.hpp
#ifndef WEFT_CUDA_SOURCE_DEVICE_MATH_HPP
#define WEFT_CUDA_SOURCE_DEVICE_MATH_HPP

#include <string_view>

// Device code: the arithmetic that ops are spelt in. Each function gives what its namesake in cpu/simd does,
// to within rounding.
namespace weft::detail::gpu {

inline constexpr std::string_view device_arithmetic = R"cuda(
using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, float> || is_same<T, double>;
template <class T> constexpr bool is_signed = T(-1) < T(1) && !is_same<T, bool>;
template <bool First, class A, class B> struct Either { using type = A; };
template <class A, class B> struct Either<false, A, B> { using type = B; };
template <class T> using Bits = typename Either<sizeof(T) == 8, uint64, uint32>::type;
// Integers wrap around.
template <class T> using Wrapping = typename Either<is_float<T>, T, Bits<T>>::type;
// For long sums that one thread adds up.
template <class T> using Total = typename Either<is_float<T>, double, Bits<T>>::type;

inline float infinity() { return __int_as_float(0x7f800000); }
inline float not_a_number() { return __int_as_float(0x7fc00000); }
inline uint32 to_bits(float x) { return uint32(__float_as_int(x)); }
inline uint64 to_bits(double x) { return uint64(__double_as_longlong(x)); }

#define UNARY(name, builtin) \
  inline float name(float x) { return ::builtin##f(x); } \
  inline double name(double x) { return ::builtin(x); }
#define BINARY(name) \
  inline float name(float a, float b) { return ::name##f(a, b); } \
  inline double name(double a, double b) { return ::name(a, b); }
#define BUILTIN(name) UNARY(name, name)
#define ROUNDING(name, builtin) UNARY(name, builtin) template <class T> T name(T x) { return x; }
BUILTIN(exp) BUILTIN(exp2) BUILTIN(expm1) BUILTIN(log) BUILTIN(log2) BUILTIN(log10) BUILTIN(log1p)
BUILTIN(sqrt) BUILTIN(rsqrt) BUILTIN(cbrt) BUILTIN(sin) BUILTIN(cos) BUILTIN(tan) BUILTIN(asin) BUILTIN(acos)
BUILTIN(atan) BUILTIN(sinh) BUILTIN(cosh) BUILTIN(tanh) BUILTIN(asinh) BUILTIN(acosh) BUILTIN(atanh)
BUILTIN(erf) BUILTIN(erfc) BUILTIN(erfinv) BUILTIN(lgamma) UNARY(ndtr, normcdf) UNARY(ndtri, normcdfinv)
UNARY(abs, fabs) BINARY(atan2) BINARY(copysign) BINARY(fmod) BINARY(nextafter) BINARY(pow)
ROUNDING(floor, floor) ROUNDING(ceil, ceil) ROUNDING(trunc, trunc) ROUNDING(round, rint)
inline float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return ::fma(a, b, c); }

template <class T> T add(T a, T b) { return T(Wrapping<T>(a) + Wrapping<T>(b)); }
template <class T> T sub(T a, T b) { return T(Wrapping<T>(a) - Wrapping<T>(b)); }
template <class T> T mul(T a, T b) { return T(Wrapping<T>(a) * Wrapping<T>(b)); }
template <class T> T negate(T x) { if constexpr (is_float<T>) return -x; else return sub(T(0), x); }
template <class T> T fma(T a, T b, T c) { return add(mul(a, b), c); }
template <class T> T fms(T a, T b, T c) { return fma(a, b, negate(c)); }
template <class T> T fnma(T a, T b, T c) { return fma(negate(a), b, c); }
template <class T> T divide(T a, T b) {
  if constexpr (is_float<T>) return a / b;
  else return b == T(0) ? T(0) : is_signed<T> && b == T(-1) ? negate(a) : T(a / b);
}
template <class T> T reciprocal(T x) { return divide(T(1), x); }

template <class T> bool equal(T a, T b) { return a == b; }
template <class T> bool not_equal(T a, T b) { return a != b; }
template <class T> bool less(T a, T b) { return a < b; }
template <class T> bool less_equal(T a, T b) { return a <= b; }
template <class T> bool greater(T a, T b) { return a > b; }
template <class T> bool greater_equal(T a, T b) { return a >= b; }
template <class T> T select(bool condition, T a, T b) { return condition ? a : b; }
template <class T> T bitwise_and(T a, T b) { return T(a & b); }
template <class T> T bitwise_or(T a, T b) { return T(a | b); }
template <class T> T bitwise_xor(T a, T b) { return T(a ^ b); }
template <class T> T invert(T x) { return T(~x); }
inline bool invert(bool x) { return !x; }
template <class T> T left_shift(T x, T by) { return uint64(by) < 8 * sizeof(T) ? T(Bits<T>(x) << by) : T(0); }
template <class T> T right_shift(T x, T by) { return uint64(by) < 8 * sizeof(T) ? T(x >> by) : T(-int(less(x, T(0)))); }

template <class T> T abs(T x) { return less(x, T(0)) ? negate(x) : x; }
template <class T> bool is_nan(T x) { return not_equal(x, x); }
template <class T> bool is_inf(T x) { if constexpr (is_float<T>) return abs(x) == T(infinity()); else return false; }
template <class T> bool is_finite(T x) { return !is_nan(x) && !is_inf(x); }
template <class T> bool has_sign_bit(T x) {
  if constexpr (is_float<T>) return to_bits(x) >> (8 * sizeof(T) - 1) != 0; else return less(x, T(0));
}
template <class T> T minimum(T a, T b) { return b < a || is_nan(b) ? b : a; }
template <class T> T maximum(T a, T b) { return b > a || is_nan(b) ? b : a; }
template <class T> T clip(T x, T low, T high) { return minimum(maximum(x, low), high); }
template <class T> T positive_part(T x) { return maximum(x, T(0)); }
template <class T> T sign(T x) { return is_nan(x) ? x : T(int(x > T(0)) - int(less(x, T(0)))); }
// CUDA's own overflows at the greatest number.
template <class T> T hypot(T a, T b) {
  const T larger = maximum(abs(a), abs(b));
  if (larger > T(0x1p30) * minimum(abs(a), abs(b))) return larger;
  if constexpr (is_same<T, float>) return ::hypotf(a, b); else return ::hypot(a, b);
}
template <class T> T round_half_away(T x) { return abs(x - trunc(x)) == T(0.5) ? trunc(x) + sign(x) : round(x); }

template <class T> T power(T base, T exponent) {
  if constexpr (is_float<T>) {
    return exponent == T(2) ? base * base : exponent == T(3) ? base * base * base : pow(base, exponent);
  } else {
    if (less(exponent, T(0))) return abs(base) != T(1) ? T(0) : (exponent & 1) != 0 ? base : T(1);
    T result = 1;
    for (; exponent != 0; exponent >>= 1, base = mul(base, base)) {
      if ((exponent & 1) != 0) result = mul(result, base);
    }
    return result;
  }
}

// A float that does not fit gives what x86 does: the lowest signed integer, or the highest unsigned one.
template <class To, class From> To convert(From x) {
  if constexpr (!is_float<From> || is_float<To> || is_same<To, bool>) {
    return To(x);
  } else if constexpr (sizeof(To) < 4) {
    return To(convert<int32>(x));
  } else {
    constexpr Bits<To> top = Bits<To>(1) << (8 * sizeof(To) - 1);
    constexpr From end = From(top) * (is_signed<To> ? 1 : 2);
    return x > (is_signed<To> ? -end : From(-1)) && x < end ? To(x) : is_signed<To> ? To(top) : ~To(0);
  }
}
)cuda";

inline constexpr std::string_view device_special_functions = R"cuda(
constexpr double pi = 3.141592653589793;
constexpr double root_half = 0.7071067811865476;

template <class T> T sigmoid(T x) {
  const T tail = exp(-abs(x));
  return (x < 0 ? tail : T(1)) / (1 + tail);
}
template <class T> T softplus(T x) { return positive_part(x) + log1p(exp(-abs(x))); }
template <class T> T gelu(T x) { return maximum(x, T(-40)) * ndtr(x); }
// Far to the left the sigmoid is subnormal before the product is.
template <class T> T silu(T x) { return x < -80 ? maximum(x, T(-2000)) * exp(x / 2) * exp(x / 2) : x * sigmoid(x); }
template <class T> T tanh_slope(T x) {
  const T tail = exp(-2 * abs(x));
  return 4 * tail / fma(tail, tail + 2, T(1));
}

// The rest are worked out in double.
template <class T> T log_ndtr(T given) {
  const double x = given;
  return T(x < 0 ? log(::erfcx(-x * root_half) / 2) - x / 2 * x : log1p(-ndtr(-x)));
}
template <class T> T log_ndtr_slope(T given) {
  constexpr double peak = 0.3989422804014327;
  const double x = minimum(double(given), 40.0), square = x * x;
  return T(x < 0 ? 2 * peak / ::erfcx(-x * root_half) : peak * exp(-square / 2) * (1 - fms(x, x, square) / 2) / ndtr(x));
}

// A derivative of lgamma, less one in order. The argument is raised to 12, where Stirling's series holds.
template <int Order> double polygamma(double x) {
  const double bernoulli[]{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510};
  double y = x < 0 ? 1 - x : x, passed = 0, series = 0;
  for (; y < 12; y += 1) passed += Order == 0 ? 1 / y : Order == 1 ? 1 / (y * y) : 2 / (y * y * y);
  const double r = 1 / y;
#pragma unroll
  for (int k = 7; k >= 0; --k)
    series = (series + bernoulli[k] * (Order == 0 ? 0.5 / (k + 1) : Order == 1 ? 1 : 2 * k + 3)) * r * r;
  const double direct = Order == 0 ? log(y) - r / 2 - series - passed
                        : Order == 1 ? (1 + r / 2 + series) * r + passed : -((1 + r + series) * r * r + passed);
  if (!(x < 0)) return direct;
  const double rest = x - round(x), cotangent = pi * ::cospi(rest) / ::sinpi(rest), pole = pi * pi + cotangent * cotangent;
  if (Order == 0) return rest == 0 ? not_a_number() : direct - cotangent;
  return Order == 1 ? pole - direct : direct - 2 * cotangent * pole;
}
template <class T> T digamma(T x) { return T(polygamma<0>(x)); }
template <class T> T trigamma(T x) { return T(polygamma<1>(x)); }
template <class T> T tetragamma(T x) { return T(polygamma<2>(x)); }
)cuda";

/// cpu/simd/random.hpp describes the methods.
inline constexpr std::string_view device_random_numbers = R"cuda(
inline int64 random_bits(int64 key, int64 position) {
  const uint32 first = uint32(uint64(key) >> 32), second = uint32(key);
  const uint32 schedule[]{first, second, first ^ second ^ 0x1BD11BDAU};
  const int turns[]{13, 15, 26, 6, 17, 29, 16, 24};
  uint32 high = uint32(uint64(position) >> 32) + first, low = uint32(position) + second;
#pragma unroll
  for (int i = 0; i < 20; ++i) {
    high += low;
    low = (low << turns[i % 8] | low >> (32 - turns[i % 8])) ^ high;
    if (i % 4 != 3) continue;
    high += schedule[(i / 4 + 1) % 3];
    low += schedule[(i / 4 + 2) % 3] + uint32(i / 4 + 1);
  }
  return int64(uint64(high) << 32 | low);
}
inline float as_fraction(uint32 bits) { return __int_as_float(int(bits >> 9 | 0x3f800000U)) - 1; }
inline double as_fraction(uint64 bits) { return __longlong_as_double(int64(bits >> 12 | 0x3ffULL << 52)) - 1; }
inline int64 bits_below(int64 bits, int64 bound) { return int64(__umul64hi(uint64(bits), uint64(bound))); }

template <class T> T bits_to_fraction(int64 bits) {
  return as_fraction(Bits<T>(sizeof(T) == 4 ? uint64(bits) >> 32 ^ uint64(bits) : uint64(bits)));
}
template <class T> T bits_to_normal(int64 given) {
  const uint64 bits = uint64(given);
  const T tail = sizeof(T) == 4 ? T(fma(float(uint32(bits >> 32)), 0x1p-32f, 0x1p-33f)) : T(as_fraction(bits >> 24 << 24) + 0x1p-41);
  const Bits<T> angle = Bits<T>(sizeof(T) == 4 ? bits : bits << 40 | 1ULL << 39);
  const T quadrant = as_fraction(Bits<T>(angle << 1)) / 2;
  const T size = sqrt(-2 * log(tail)) * (sizeof(T) == 4 ? T(::cospif(float(quadrant))) : T(::cospi(double(quadrant))));
  return angle >> (8 * sizeof(T) - 1) != 0 ? -size : size;
}
)cuda";

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/source/device_threads.hpp
#ifndef WEFT_CUDA_SOURCE_DEVICE_THREADS_HPP
#define WEFT_CUDA_SOURCE_DEVICE_THREADS_HPP

#include <string_view>

// Device code: how a thread moves a pack of neighbouring elements, and how a block's threads combine theirs.
namespace weft::detail::gpu {

inline constexpr std::string_view device_threads = R"cuda(
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < count; ++index)

template <class T, int Lanes>
struct alignas(sizeof(T) * Lanes < 16 ? sizeof(T) * Lanes : 16) Pack {
  T lanes[Lanes];
  T& operator[](int lane) { return lanes[lane]; }
  const T& operator[](int lane) const { return lanes[lane]; }
};

template <int Lanes, class T> __forceinline__ Pack<T, Lanes> splat(T value) {
  Pack<T, Lanes> pack;
  EACH(lane, Lanes) pack[lane] = value;
  return pack;
}

// Only the first `count` lanes are in memory.
template <int Lanes, class T> __forceinline__ Pack<T, Lanes> load_strided(const T* first, int64 stride, int count = Lanes) {
  Pack<T, Lanes> pack;
  EACH(lane, Lanes) pack[lane] = lane < count ? first[lane * stride] : T(0);
  return pack;
}
template <int Lanes, class T> __forceinline__ Pack<T, Lanes> load(const T* first, int count = Lanes) {
  return count == Lanes ? *reinterpret_cast<const Pack<T, Lanes>*>(first) : load_strided<Lanes>(first, 1, count);
}
template <int Lanes, class T> __forceinline__ void store_strided(T* first, int64 stride, const Pack<T, Lanes>& pack, int count = Lanes) {
  EACH(lane, Lanes) if (lane < count) first[lane * stride] = pack[lane];
}
template <int Lanes, class T> __forceinline__ void store(T* first, const Pack<T, Lanes>& pack, int count = Lanes) {
  if (count == Lanes) *reinterpret_cast<Pack<T, Lanes>*>(first) = pack;
  else store_strided(first, 1, pack, count);
}

template <class T, int Count> __forceinline__ T* shared_array() {
  __shared__ T items[Count];
  return items;
}

// Gives each of a team's threads the combination of all their packs, in a fixed order. The members' numbers
// lie `Step` apart. Every thread of the block must call it.
template <int Members, int Step, int Threads, class T, int Lanes, class Combine>
__forceinline__ void combine_across(Pack<T, Lanes>& pack, Combine combine) {
  constexpr int span = Members * Step;
  __syncwarp();
#pragma unroll
  for (int distance = Step; distance < span && distance < 32; distance *= 2) {
    EACH(lane, Lanes) pack[lane] = combine(pack[lane], T(__shfl_xor_sync(0xffffffffU, +pack[lane], distance)));
  }
  if constexpr (span > 32) {
    constexpr int apart = Step > 32 ? Step : 32;
    Pack<T, Lanes>* const packs = shared_array<Pack<T, Lanes>, Threads>();
    packs[threadIdx.x] = pack;
    __syncthreads();
    const int first = threadIdx.x / span * span + threadIdx.x % Step;
    pack = packs[first];
#pragma unroll
    for (int other = apart; other < span; other += apart) {
      const Pack<T, Lanes> theirs = packs[first + other];
      EACH(lane, Lanes) pack[lane] = combine(pack[lane], theirs[lane]);
    }
    __syncthreads();
  }
}
)cuda";

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/source/nest_writer.hpp
#ifndef WEFT_CUDA_SOURCE_NEST_WRITER_HPP
#define WEFT_CUDA_SOURCE_NEST_WRITER_HPP

#include <string>
#include <vector>

// ---- weft/cuda/source/nest_indices.hpp
#ifndef WEFT_CUDA_SOURCE_NEST_INDICES_HPP
#define WEFT_CUDA_SOURCE_NEST_INDICES_HPP

#include <string>
#include <vector>

// ---- weft/cuda/schedule/geometry.hpp
#ifndef WEFT_CUDA_SCHEDULE_GEOMETRY_HPP
#define WEFT_CUDA_SCHEDULE_GEOMETRY_HPP

#include <bit>
#include <span>
#include <vector>

// How a nest is laid over threads. A block takes `row_threads` rows, and a *team* of `column_threads` shares
// each. A thread moves a *pack* of `lanes` neighbouring elements in one access, and takes several *turns*
// along its row before it computes, so that their loads overlap. A nest with no reduction is one long row, of
// which each block takes a part.
namespace weft::detail::gpu {

/// Axes that every array crosses at one stride, which is that of `axis`.
struct Loop {
  Index extent;
  int axis;
};

class Geometry {
 public:
  std::vector<Loop> rows;  ///< Outermost first.
  std::vector<Loop> columns;
  Index row_count = 1;
  Index column_count = 1;
  bool lanes_in_rows;
  int lanes = 1;
  bool is_ragged = false;  ///< A row's last pack is not full.
  int row_threads = 1;
  int column_threads = 1;
  int turns = 1;
  bool is_resident =
      true;  ///< The turns cover a thread's share, so registers can hold it between reductions.
  Index parts;
  bool needs_64_bits = false;

  /// `misalignments` are by storage: how far its first byte lies past a multiple of 16.
  Geometry(const Nest& nest, std::span<const Index> misalignments)
      : lanes_in_rows(nest.runs_across_rows), parts(nest.parts), nest_(nest), misalignments_(misalignments) {
    for (const Term& term : nest.terms) cost_ += term.cost;
    make_loops();
    choose_lanes();
    if (!nest.reduces()) {
      lay_out_map();
    } else {
      lanes_in_rows ? lay_out_across_rows() : lay_out_along_rows();
    }
    while (threads() < warp) row_threads *= 2;
    check_indices();
  }

  int threads() const { return row_threads * column_threads; }
  int row_lanes() const { return lanes_in_rows ? lanes : 1; }
  int column_lanes() const { return lanes_in_rows ? 1 : lanes; }
  Index row_blocks() const { return ceil_div(row_count, Index{row_threads} * row_lanes()); }
  /// The columns that a team's turns cover.
  Index chunk() const { return Index{column_threads} * column_lanes() * turns; }

  Index lane_stride(const Place& place) const {
    const std::vector<Loop>& loops = lanes_in_rows ? rows : columns;
    return loops.empty() ? 0 : place.strides[loops.back().axis];
  }

  static bool moves_along(const Place& place, const std::vector<Loop>& loops) {
    return std::ranges::any_of(loops, [&](const Loop& loop) { return place.strides[loop.axis] != 0; });
  }

  /// Whether each pack is one aligned access.
  bool is_packed(const Place& place, Index part_stride = 0) const {
    if (lanes == 1) return true;
    if (place.origin != Origin::memory || lane_stride(place) != 1 || part_stride % lanes != 0) return false;
    const int lane_axis = (lanes_in_rows ? rows : columns).back().axis;
    for (const std::vector<Loop>* loops : {&rows, &columns}) {
      for (const Loop& loop : *loops) {
        if (loop.axis != lane_axis && place.strides[loop.axis] % lanes != 0) return false;
      }
    }
    const Index size = place.element_size();
    return (misalignments_.begin()[place.storage] + place.offset * size) % (lanes * size) == 0;
  }

 private:
  static constexpr int warp = 32;
  static constexpr int usual_threads = 256;
  static constexpr int largest_team = 512;
  static constexpr Index enough_threads = Index{1} << 17;

  static int power_of_two(Index at_least, Index limit) {
    return static_cast<int>(
        lesser(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(at_least))), limit));
  }

  /// The axis along which a transposed operand of a map is dense, or -1. As a row axis, it lets a block use
  /// whole cache lines of both.
  int find_crossing_axis(int innermost) const {
    for (const Term& term : nest_.terms) {
      if (term.kind != Term::Kind::load || term.place.origin != Origin::memory ||
          std::abs(term.place.strides[innermost]) < 16)
        continue;
      for (int axis = 0; axis < nest_.shape.size(); ++axis) {
        if (term.place.strides[axis] == 1 && nest_.shape[axis] >= 16) return axis;
      }
    }
    return -1;
  }

  void make_loops() {
    const Dims order = memory_order(nest_);
    const int crossing =
        nest_.reduces() || order.empty() ? -1 : find_crossing_axis(static_cast<int>(order.back()));
    for (const Index each : order) {
      const int axis = static_cast<int>(each);
      const bool is_column = nest_.reduces() ? nest_.reduced.has(axis) : axis != crossing;
      std::vector<Loop>& loops = is_column ? columns : rows;
      const Index extent = nest_.shape[axis];
      (is_column ? column_count : row_count) *= extent;
      bool merges = !loops.empty();
      Nest::for_each_place(nest_, [&](const Place& place, bool, bool) {
        merges = merges && place.strides[loops.back().axis] == place.strides[axis] * extent;
      });
      if (!merges) loops.push_back({1, axis});
      loops.back() = {loops.back().extent * extent, axis};
    }
  }

  // As many as make 16 bytes of the widest type, or fewer if the stores need that.
  void choose_lanes() {
    const std::vector<Loop>& loops = lanes_in_rows ? rows : columns;
    if (loops.empty()) return;
    Index widest = cost_ > 32 ? 4 : 1;
    Nest::for_each_place(nest_, [&](const Place& place, bool, bool is_plain) {
      if (is_plain && place.origin == Origin::memory && lane_stride(place) != 0)
        widest = greater(widest, place.element_size());
    });
    for (lanes = static_cast<int>(16 / widest); lanes > 1; lanes /= 2) {
      is_ragged = loops.back().extent % lanes != 0;
      bool fits = !is_ragged || (loops.size() == 1 && !lanes_in_rows);
      bool gains = false;
      Nest::for_each_place(nest_, [&](const Place& place, bool writes, bool is_plain) {
        gains = gains || (is_plain && is_packed(place));
        fits = fits && (!writes || !moves_along(place, columns) || (is_plain && is_packed(place)));
      });
      if (fits && gains) return;
    }
    is_ragged = false;
  }

  /// The bytes that a thread loads in one turn, from arrays that move along all these loops.
  Index bytes_per_turn(bool only_streaming) const {
    Index bytes = 0;
    for (const Term& term : nest_.terms) {
      if (term.kind != Term::Kind::load || term.place.origin != Origin::memory ||
          !moves_along(term.place, columns))
        continue;
      if (!only_streaming || reach_of(term.place, nest_.shape) == element_count(nest_.shape))
        bytes += lanes * greater(term.place.element_size(), 4);
    }
    return greater(bytes, 4);
  }

  /// Enough turns to keep that many bytes on their way.
  int turns_for(Index bytes, int most) const {
    return cost_ >= Nest::heavy ? 1
                                : static_cast<int>(std::clamp<Index>(bytes / bytes_per_turn(true), 1, most));
  }

  /// How many turns a thread can keep in registers.
  Index most_resident_turns() const {
    return std::clamp<Index>(256 / (bytes_per_turn(false) + 4 * Index{lanes}), 1, 8);
  }

  void lay_out_map() {
    const Index packs = ceil_div(column_count, lanes);
    row_threads = power_of_two(row_count, warp);
    column_threads = power_of_two(packs, usual_threads / row_threads);
    turns = packs * row_count < 2 * enough_threads ? 1 : turns_for(32, lanes == 1 ? 8 : 2);
    parts = ceil_div(column_count, chunk());
  }

  void lay_out_along_rows() {
    const Index packs = ceil_div(column_count, lanes);
    const Index most = most_resident_turns();
    is_resident = parts == 1 && packs <= largest_team * most;
    if (is_resident) {
      const Index wanted = std::clamp<Index>(row_count * packs / enough_threads, 1, lesser(most, 4));
      column_threads = power_of_two(greater(ceil_div(packs, wanted), packs < 8 ? 1 : 8), largest_team);
      turns = static_cast<int>(ceil_div(packs, column_threads));
      row_threads = power_of_two(row_count, greater(128 / column_threads, 1));
    } else {
      column_threads = parts > 1 ? usual_threads : largest_team;
      turns = turns_for(64, 4);
    }
  }

  void lay_out_across_rows() {
    const Index packs = row_count / lanes;
    // Narrower blocks where there would be few, but never less than a sector of memory.
    const Index widest = packs >= enough_threads
                             ? usual_threads
                             : std::clamp<Index>(packs * parts / 128, lanes == 1 ? 8 : 2, warp);
    row_threads = power_of_two(lesser(packs, widest), usual_threads);
    column_threads = power_of_two(column_count, usual_threads / row_threads);
    const Index share = ceil_div(column_count, column_threads);
    is_resident = parts == 1 && share <= most_resident_turns();
    turns = is_resident ? static_cast<int>(share) : turns_for(64, 4);
  }

  void check_indices() {
    Index furthest = greater(row_count, column_count) + parts * (nest_.reduces() ? chunk() : 0);
    Nest::for_each_place(nest_, [&](const Place& place, bool, bool) {
      Index reach = 0;
      for (int axis = 0; axis < nest_.shape.size(); ++axis)
        reach += nest_.shape[axis] * std::abs(place.strides[axis]);
      furthest = greater(furthest, reach);
    });
    needs_64_bits = furthest >= (Index{1} << 31) - (Index{1} << 20);
  }

  const Nest& nest_;
  std::span<const Index> misalignments_;
  int cost_ = 0;
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/source/kernel_source.hpp
#ifndef WEFT_CUDA_SOURCE_KERNEL_SOURCE_HPP
#define WEFT_CUDA_SOURCE_KERNEL_SOURCE_HPP

#include <string>
#include <vector>

namespace weft::detail::gpu {

/// One kernel as it is written. Extents and strides are among its parameters, so that it serves many sizes.
class KernelSource {
 public:
  Index blocks = 1;
  int threads = 0;
  std::vector<Place> arguments;

  /// Adds a parameter: a pointer to memory, or else a number. Returns its name.
  std::string parameter(const Place& place, std::string name = {}) {
    const bool is_pointer = place.origin == Origin::memory;
    if (name.empty()) name = text(is_pointer ? "array" : "number", arguments.size());
    parameters_ += text(arguments.empty() ? "" : ", ", type_name(place.dtype), is_pointer ? "* " : " ", name);
    arguments.push_back(place);
    return name;
  }

  void say(const auto&... parts) { body_ += text(std::string(2 * depth_, ' '), parts..., '\n'); }

  void open(const auto&... parts) {
    say(parts..., " {");
    ++depth_;
  }

  void close() {
    --depth_;
    say('}');
  }

  std::string definition(std::string_view name) const {
    return text("extern \"C\" __global__ void __launch_bounds__(", threads, ") ", name, '(', parameters_,
                ") {\n", body_, "}\n");
  }

 private:
  std::string parameters_;
  std::string body_;
  std::size_t depth_ = 1;
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// Writes how a thread finds its row, its columns and its elements' offsets. Arrays with equal strides share
/// a *layout*, whose offset is worked out once. The compiler drops what a loop does not use.
class NestIndices {
 public:
  NestIndices(const Nest& nest, const Geometry& geometry, KernelSource& source)
      : geometry_(geometry), source_(source), is_shared_(!nest.reduces() || geometry.parts > 1) {
    Nest::for_each_place(nest, [&](const Place& place, bool, bool) {
      if (is_indexed(place) && layout_of(place) == layouts_.size()) layouts_.push_back(place.strides);
    });
    size("columns", geometry.column_count);
    if (!geometry.rows.empty()) size("rows", geometry.row_count);
    if (!geometry.rows.empty() && is_shared_) size("row_blocks", geometry.row_blocks());
    if (is_shared_ && nest.reduces()) size("parts", geometry.parts);
    add_parameters("row", geometry.rows);
    add_parameters("column", geometry.columns);
  }

  std::string size(const std::string& name, Index value) {
    return source_.parameter(Place::constant(geometry_.needs_64_bits ? DType::uint64 : DType::uint32, value),
                             name);
  }

  /// A thread past the last row reads the first, and writes nothing.
  void write_row() {
    const Geometry& g = geometry_;
    source_.say("using Size = ", g.needs_64_bits ? "uint64" : "uint32",
                "; using Offset = ", g.needs_64_bits ? "int64" : "int32", ';');
    const std::string member = g.lanes_in_rows ? text("/ ", g.row_threads) : text("% ", g.column_threads);
    const std::string team = g.lanes_in_rows ? text("% ", g.row_threads) : text("/ ", g.column_threads);
    source_.say("const Size member = threadIdx.x ", member, ", team = threadIdx.x ", team, ';');
    source_.say("const Size part = ",
                !is_shared_      ? "0"
                : g.rows.empty() ? "blockIdx.x"
                                 : "blockIdx.x / row_blocks",
                ';');
    if (g.rows.empty()) return source_.say("const bool is_live = team == 0;");
    source_.say("const Size own_row = (Size(blockIdx.x", is_shared_ ? " % row_blocks" : "", ") * ",
                g.row_threads, " + team) * ", g.row_lanes(), ';');
    source_.say("const bool is_live = own_row < rows;");
    source_.say("const Size row = is_live ? own_row : 0;");
    write_coordinates("row", g.rows);
    for (std::size_t layout = 0; layout < layouts_.size(); ++layout)
      source_.say("const Size start", layout, " = ", sum_along("row", g.rows, layout), ';');
  }

  /// Opens a loop over a chunk's turns, which begins at the column `first`.
  void open_turns(std::string_view first) {
    const Geometry& g = geometry_;
    source_.open("EACH(turn, ", g.turns, ')');
    source_.say("const Size column = ", first, " + (turn * ", g.column_threads, " + member) * ",
                g.column_lanes(), ';');
    source_.say("if (!is_live || column >= columns) continue;");
    if (g.is_ragged) source_.say("const int count = int(minimum(columns - column, Size(", g.lanes, ")));");
    write_coordinates("column", g.columns);
  }

  /// Of a pack's first element.
  std::string offset(const Place& place) const {
    const std::size_t layout = layout_of(place);
    const bool by_row = Geometry::moves_along(place, geometry_.rows);
    const bool by_column = Geometry::moves_along(place, geometry_.columns);
    return text("Offset(", by_row ? text("start", layout) : "", by_row && by_column ? " + " : "",
                by_row && !by_column ? "" : sum_along("column", geometry_.columns, layout), ')');
  }

  std::string lane_stride(const Place& place) const {
    const bool in_rows = geometry_.lanes_in_rows;
    const Index stride = geometry_.lane_stride(place);
    if (stride == 0 || stride == 1) return text(stride);
    const std::size_t last = (in_rows ? geometry_.rows : geometry_.columns).size() - 1;
    return text("Offset(", stride_name(in_rows ? "row" : "column", last, layout_of(place)), ')');
  }

  static bool is_indexed(const Place& place) {
    return place.origin == Origin::memory || place.origin == Origin::positions;
  }

 private:
  std::size_t layout_of(const Place& place) const {
    return static_cast<std::size_t>(std::ranges::find(layouts_, place.strides) - layouts_.begin());
  }

  static std::string stride_name(std::string_view group, std::size_t loop, std::size_t layout) {
    return text(group, loop, "_stride", layout);
  }

  void add_parameters(std::string_view group, const std::vector<Loop>& loops) {
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      if (loop > 0) size(text(group, loop, "_extent"), loops[loop].extent);
      for (std::size_t layout = 0; layout < layouts_.size(); ++layout) {
        const Index stride = layouts_[layout][loops[loop].axis];
        if (stride != 0 && stride != 1) size(stride_name(group, loop, layout), stride);
      }
    }
  }

  void write_coordinates(std::string_view group, const std::vector<Loop>& loops) {
    std::string rest(group);
    for (std::size_t loop = loops.size(); loop-- > 0;) {
      const std::string extent = text(group, loop, "_extent");
      source_.say("const Size ", group, loop, " = ", rest, loop > 0 ? " % " + extent : "", ';');
      rest += " / " + extent;
    }
  }

  // Unsigned arithmetic wraps, so negative strides come out right.
  std::string sum_along(std::string_view group, const std::vector<Loop>& loops, std::size_t layout) const {
    std::string sum;
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      const Index stride = layouts_[layout][loops[loop].axis];
      if (stride != 0)
        sum += text(sum.empty() ? "" : " + ", group, loop,
                    stride == 1 ? "" : " * " + stride_name(group, loop, layout));
    }
    return sum.empty() ? "0" : sum;
  }

  const Geometry& geometry_;
  KernelSource& source_;
  bool is_shared_;  // several blocks take one row
  std::vector<Dims> layouts_;
};

}  // namespace weft::detail::gpu
#endif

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
#endif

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
#endif

// ---- weft/cuda/schedule/task_maker.hpp
#ifndef WEFT_CUDA_SCHEDULE_TASK_MAKER_HPP
#define WEFT_CUDA_SCHEDULE_TASK_MAKER_HPP

#include <map>
#include <string>
#include <vector>

// ---- weft/cuda/ops/mapped.hpp
#ifndef WEFT_CUDA_OPS_MAPPED_HPP
#define WEFT_CUDA_OPS_MAPPED_HPP

#include <optional>
#include <vector>

// ---- weft/cuda/ops/codes.hpp
#ifndef WEFT_CUDA_OPS_CODES_HPP
#define WEFT_CUDA_OPS_CODES_HPP

#include <string>
#include <utility>

// ---- weft/cuda/ops/convolution.hpp
#ifndef WEFT_CUDA_OPS_CONVOLUTION_HPP
#define WEFT_CUDA_OPS_CONVOLUTION_HPP

#include <array>
#include <memory>

// ---- weft/cuda/api/cudnn.hpp
#ifndef WEFT_CUDA_API_CUDNN_HPP
#define WEFT_CUDA_API_CUDNN_HPP

#include <array>
#include <cstddef>
#include <string>

namespace weft::detail::gpu {

/// `cudnnConvolutionFwdAlgoPerf_t`, and its like for the two gradients.
struct AlgorithmRating {
  int algorithm;
  int status;
  float time;
  std::size_t memory;
  int determinism;
  int math_type;
  int unused[3];
};

/// What weft uses of cudnn.h.
struct Cudnn final : Library {
  static constexpr int nchw = 0;
  static constexpr int float32 = 0;
  static constexpr int float64 = 1;
  static constexpr int cross_correlation = 1;
  static constexpr int default_math = 0;
  static constexpr int fma_math = 3;  ///< Rules out TF32.
  static constexpr int deterministic = 1;
  // The algorithms that go through Fourier's or Winograd's transforms.
  static constexpr std::array transforming_forward{4, 5, 6, 7};
  static constexpr std::array transforming_by_data{2, 3, 4, 5};
  static constexpr std::array transforming_by_filter{2, 6, 4, 5};

  /// Each takes the handle, the two operands' descriptors, the convolution's and the result's.
  using Rate = int(void*, void*, void*, void*, void*, int, int*, AlgorithmRating*);
  using Measure = int(void*, void*, void*, void*, void*, int, std::size_t*);
  using Convolve = int(void*, const void*, void*, const void*, void*, const void*, void*, int, void*,
                       std::size_t, const void*, void*, void*);

  Cudnn() : Library("cuDNN", {"libcudnn.so.9"}) {}

  std::string explain(int status) const override { return error_string.unchecked(status); }

  Function<"cudnnGetErrorString", const char*(int)> error_string{this};
  Function<"cudnnCreate", int(void**)> create{this};
  Function<"cudnnDestroy", int(void*)> destroy{this};
  Function<"cudnnSetStream", int(void*, void*)> set_stream{this};
  Function<"cudnnCreateTensorDescriptor", int(void**)> create_tensor{this};
  Function<"cudnnDestroyTensorDescriptor", int(void*)> destroy_tensor{this};
  Function<"cudnnSetTensor4dDescriptor", int(void*, int, int, int, int, int, int)> set_tensor{this};
  Function<"cudnnCreateFilterDescriptor", int(void**)> create_filter{this};
  Function<"cudnnDestroyFilterDescriptor", int(void*)> destroy_filter{this};
  Function<"cudnnSetFilter4dDescriptor", int(void*, int, int, int, int, int, int)> set_filter{this};
  Function<"cudnnCreateConvolutionDescriptor", int(void**)> create_convolution{this};
  Function<"cudnnDestroyConvolutionDescriptor", int(void*)> destroy_convolution{this};
  Function<"cudnnSetConvolution2dDescriptor", int(void*, int, int, int, int, int, int, int, int)>
      set_convolution{this};
  Function<"cudnnSetConvolutionGroupCount", int(void*, int)> set_groups{this};
  Function<"cudnnSetConvolutionMathType", int(void*, int)> set_math_type{this};
  Function<"cudnnGetConvolutionForwardAlgorithm_v7", Rate> rate_forward{this};
  Function<"cudnnGetConvolutionBackwardDataAlgorithm_v7", Rate> rate_by_data{this};
  Function<"cudnnGetConvolutionBackwardFilterAlgorithm_v7", Rate> rate_by_filter{this};
  Function<"cudnnGetConvolutionForwardWorkspaceSize", Measure> measure_forward{this};
  Function<"cudnnGetConvolutionBackwardDataWorkspaceSize", Measure> measure_by_data{this};
  Function<"cudnnGetConvolutionBackwardFilterWorkspaceSize", Measure> measure_by_filter{this};
  Function<"cudnnConvolutionForward", Convolve> forward{this};
  Function<"cudnnConvolutionBackwardData", Convolve> by_data{this};
  Function<"cudnnConvolutionBackwardFilter", Convolve> by_filter{this};
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/ops/pooling.hpp
#ifndef WEFT_CUDA_OPS_POOLING_HPP
#define WEFT_CUDA_OPS_POOLING_HPP

// ---- weft/cuda/ops/op_code.hpp
#ifndef WEFT_CUDA_OPS_OP_CODE_HPP
#define WEFT_CUDA_OPS_OP_CODE_HPP

#include <span>
#include <string>

// ---- weft/cuda/source/symbol_math.hpp
#ifndef WEFT_CUDA_SOURCE_SYMBOL_MATH_HPP
#define WEFT_CUDA_SOURCE_SYMBOL_MATH_HPP

// ---- weft/cuda/source/symbol.hpp
#ifndef WEFT_CUDA_SOURCE_SYMBOL_HPP
#define WEFT_CUDA_SOURCE_SYMBOL_HPP

#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

// An elementwise op's `compute` becomes CUDA source by being called on *symbols*, which note what is done to
// them. They take the operators and functions of an xsimd batch, so a user's op needs no second definition.
// Each becomes a call of the function of that name in device_math.hpp.
namespace weft::detail::gpu {
namespace symbolic {

/// A call on other phrases, or with none, an operand or a number.
struct Phrase {
  std::string head;
  std::vector<std::shared_ptr<const Phrase>> operands{};
  bool is_number = false;
};

#define WEFT_SYMBOL_OPERATOR(symbol, Result, function)                        \
  friend Symbol<Result> operator symbol(const Symbol & a, const Symbol & b) { \
    return Symbol<Result>::call(function, a, b);                              \
  }
#define WEFT_SYMBOL_ARITHMETIC(symbol, function) \
  WEFT_SYMBOL_OPERATOR(symbol, T, function)      \
  Symbol& operator symbol##=(const Symbol & other) { return *this = *this symbol other; }

template <class T>
class Symbol {
 public:
  using value_type = T;
  using batch_bool_type = Symbol<bool>;

  std::shared_ptr<const Phrase> phrase;

  Symbol() : Symbol(0) {}
  explicit Symbol(Phrase given) : phrase(std::make_shared<const Phrase>(std::move(given))) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Symbol(Number number)  // NOLINT(google-explicit-constructor)
      : Symbol(
            std::is_same_v<T, bool>
                ? Phrase{number == Number{} ? "false" : "true"}
                : Phrase{spell_number(std::conditional_t<std::is_floating_point_v<T>, double, Index>(number)),
                         {},
                         true}) {}

  /// 1 where the mask holds, and 0 elsewhere.
  template <std::same_as<bool> Mask>
  explicit Symbol(const Symbol<Mask>& mask) : Symbol(call("select", mask, Symbol(1), Symbol(0))) {}

  static Symbol broadcast(T number) { return number; }

  static Symbol call(std::string function, const auto&... operands) {
    return Symbol(Phrase{std::move(function), {operands.phrase...}});
  }

  WEFT_SYMBOL_ARITHMETIC(+, "add")
  WEFT_SYMBOL_ARITHMETIC(-, "sub")
  WEFT_SYMBOL_ARITHMETIC(*, "mul")
  WEFT_SYMBOL_ARITHMETIC(/, "divide")
  WEFT_SYMBOL_ARITHMETIC(&, "bitwise_and")
  WEFT_SYMBOL_ARITHMETIC(|, "bitwise_or")
  WEFT_SYMBOL_ARITHMETIC(^, "bitwise_xor")
  WEFT_SYMBOL_ARITHMETIC(<<, "left_shift")
  WEFT_SYMBOL_ARITHMETIC(>>, "right_shift")
  WEFT_SYMBOL_OPERATOR(&&, T, "bitwise_and")
  WEFT_SYMBOL_OPERATOR(||, T, "bitwise_or")
  WEFT_SYMBOL_OPERATOR(==, bool, "equal")
  WEFT_SYMBOL_OPERATOR(!=, bool, "not_equal")
  WEFT_SYMBOL_OPERATOR(<, bool, "less")
  WEFT_SYMBOL_OPERATOR(<=, bool, "less_equal")
  WEFT_SYMBOL_OPERATOR(>, bool, "greater")
  WEFT_SYMBOL_OPERATOR(>=, bool, "greater_equal")

  Symbol operator+() const { return *this; }
  Symbol operator-() const { return call("negate", *this); }
  Symbol operator~() const { return call("invert", *this); }
  Symbol<bool> operator!() const { return *this == Symbol(0); }
};

#undef WEFT_SYMBOL_ARITHMETIC
#undef WEFT_SYMBOL_OPERATOR

template <class T>
Symbol<T> select(const Symbol<bool>& condition, const Symbol<T>& a,
                 const std::type_identity_t<Symbol<T>>& b) {
  return Symbol<T>::call("select", condition, a, b);
}

/// Thrown where an op asks for a symbol's value.
struct Branches {};

template <class T>
bool any(const Symbol<T>& /*mask*/) {
  throw Branches{};
}
template <class T>
bool all(const Symbol<T>& mask) {
  return any(mask);
}
template <class T>
bool none(const Symbol<T>& mask) {
  return any(mask);
}

}  // namespace symbolic

using symbolic::Phrase;
using symbolic::Symbol;

/// Writes a phrase as a pattern, whose numbers have the given type.
class PatternWriter {
 public:
  static std::string write(const Phrase& whole, DType dtype) {
    PatternWriter writer(dtype);
    writer.count_uses(whole);
    const std::string result = writer.spell(whole);
    return writer.names_.empty() ? result : text("[&] { ", writer.statements_, "return ", result, "; }()");
  }

 private:
  explicit PatternWriter(DType dtype) : dtype_(dtype) {}

  void count_uses(const Phrase& phrase) {
    if (uses_[&phrase]++ > 0) return;
    for (const auto& operand : phrase.operands) count_uses(*operand);
  }

  // A call that is used twice gets a name.
  std::string spell(const Phrase& phrase) {
    if (phrase.operands.empty())
      return phrase.is_number ? text(type_name(dtype_), '(', phrase.head, ')') : phrase.head;
    if (const auto named = names_.find(&phrase); named != names_.end()) return named->second;
    std::string code = phrase.head + '(';
    for (const auto& operand : phrase.operands)
      code += (&operand == phrase.operands.data() ? "" : ", ") + spell(*operand);
    code += ')';
    if (uses_[&phrase] == 1) return code;
    const std::string name = text('t', names_.size());
    statements_ += text("const auto ", name, " = ", code, "; ");
    return names_[&phrase] = name;
  }

  DType dtype_;
  std::map<const Phrase*, int> uses_;
  std::map<const Phrase*, std::string> names_;
  std::string statements_;
};

}  // namespace weft::detail::gpu
#endif

// The functions of symbols: those of `Math<V>`, for weft's own ops, and those of xsimd, for users'.
namespace weft::detail {

#define WEFT_AS_CALL(Result, function) \
  static auto function(const auto&... operands) { return gpu::Symbol<Result>::call(#function, operands...); }

template <class T>
struct Math<gpu::Symbol<T>> {
  WEFT_AS_CALL(T, abs)
  WEFT_AS_CALL(T, acos)
  WEFT_AS_CALL(T, acosh)
  WEFT_AS_CALL(T, add)
  WEFT_AS_CALL(T, asin)
  WEFT_AS_CALL(T, asinh)
  WEFT_AS_CALL(T, atan)
  WEFT_AS_CALL(T, atan2)
  WEFT_AS_CALL(T, atanh)
  WEFT_AS_CALL(T, bits_below)
  WEFT_AS_CALL(T, cbrt)
  WEFT_AS_CALL(T, ceil)
  WEFT_AS_CALL(T, copysign)
  WEFT_AS_CALL(T, cos)
  WEFT_AS_CALL(T, cosh)
  WEFT_AS_CALL(T, digamma)
  WEFT_AS_CALL(T, divide)
  WEFT_AS_CALL(T, erf)
  WEFT_AS_CALL(T, erfc)
  WEFT_AS_CALL(T, erfinv)
  WEFT_AS_CALL(T, exp)
  WEFT_AS_CALL(T, exp2)
  WEFT_AS_CALL(T, expm1)
  WEFT_AS_CALL(T, floor)
  WEFT_AS_CALL(T, fma)
  WEFT_AS_CALL(T, fmod)
  WEFT_AS_CALL(T, fnma)
  WEFT_AS_CALL(T, gelu)
  WEFT_AS_CALL(T, hypot)
  WEFT_AS_CALL(T, left_shift)
  WEFT_AS_CALL(T, lgamma)
  WEFT_AS_CALL(T, log)
  WEFT_AS_CALL(T, log10)
  WEFT_AS_CALL(T, log1p)
  WEFT_AS_CALL(T, log2)
  WEFT_AS_CALL(T, log_ndtr)
  WEFT_AS_CALL(T, log_ndtr_slope)
  WEFT_AS_CALL(T, maximum)
  WEFT_AS_CALL(T, minimum)
  WEFT_AS_CALL(T, mul)
  WEFT_AS_CALL(T, ndtr)
  WEFT_AS_CALL(T, ndtri)
  WEFT_AS_CALL(T, negate)
  WEFT_AS_CALL(T, nextafter)
  WEFT_AS_CALL(T, positive_part)
  WEFT_AS_CALL(T, power)
  WEFT_AS_CALL(T, random_bits)
  WEFT_AS_CALL(T, right_shift)
  WEFT_AS_CALL(T, round)
  WEFT_AS_CALL(T, rsqrt)
  WEFT_AS_CALL(T, select)
  WEFT_AS_CALL(T, sigmoid)
  WEFT_AS_CALL(T, sign)
  WEFT_AS_CALL(T, silu)
  WEFT_AS_CALL(T, sin)
  WEFT_AS_CALL(T, sinh)
  WEFT_AS_CALL(T, softplus)
  WEFT_AS_CALL(T, sqrt)
  WEFT_AS_CALL(T, sub)
  WEFT_AS_CALL(T, tan)
  WEFT_AS_CALL(T, tanh)
  WEFT_AS_CALL(T, tanh_slope)
  WEFT_AS_CALL(T, tetragamma)
  WEFT_AS_CALL(T, trigamma)
  WEFT_AS_CALL(T, trunc)
  WEFT_AS_CALL(bool, has_sign_bit)
  WEFT_AS_CALL(bool, is_finite)
  WEFT_AS_CALL(bool, is_inf)
  WEFT_AS_CALL(bool, is_nan)

  template <class To>
  static auto convert(const gpu::Symbol<T>& x) {
    return giving<To>("convert", x);
  }

  template <class To>
  static auto bits_to_fraction(const gpu::Symbol<T>& x) {
    return giving<To>("bits_to_fraction", x);
  }

  template <class To>
  static auto bits_to_normal(const gpu::Symbol<T>& x) {
    return giving<To>("bits_to_normal", x);
  }

 private:
  template <class To>
  static auto giving(const char* function, const gpu::Symbol<T>& x) {
    return gpu::Symbol<To>::call(text(function, '<', gpu::type_name(dtype_of<To>), '>'), x);
  }
};

#undef WEFT_AS_CALL

}  // namespace weft::detail

// Each is also declared in xsimd's namespace, since an op may name that in its calls.
#define WEFT_LIKE_XSIMD(name)              \
  namespace xsimd {                        \
  using weft::detail::gpu::symbolic::name; \
  }
#define WEFT_RENAMED(Result, name, function)                           \
  namespace weft::detail::gpu::symbolic {                              \
  template <class T, class... Rest>                                    \
  Symbol<Result> name(const Symbol<T>& first, const Rest&... rest) {   \
    return Symbol<Result>::call(#function, first, Symbol<T>(rest)...); \
  }                                                                    \
  }                                                                    \
  WEFT_LIKE_XSIMD(name)
#define WEFT_SAME(name) WEFT_RENAMED(T, name, name)

WEFT_LIKE_XSIMD(select)
WEFT_LIKE_XSIMD(any)
WEFT_LIKE_XSIMD(all)
WEFT_LIKE_XSIMD(none)
WEFT_SAME(abs)
WEFT_SAME(acos)
WEFT_SAME(acosh)
WEFT_SAME(add)
WEFT_SAME(asin)
WEFT_SAME(asinh)
WEFT_SAME(atan)
WEFT_SAME(atan2)
WEFT_SAME(atanh)
WEFT_SAME(cbrt)
WEFT_SAME(ceil)
WEFT_SAME(clip)
WEFT_SAME(copysign)
WEFT_SAME(cos)
WEFT_SAME(cosh)
WEFT_SAME(erf)
WEFT_SAME(erfc)
WEFT_SAME(exp)
WEFT_SAME(exp2)
WEFT_SAME(expm1)
WEFT_SAME(floor)
WEFT_SAME(fma)
WEFT_SAME(fmod)
WEFT_SAME(fms)
WEFT_SAME(fnma)
WEFT_SAME(hypot)
WEFT_SAME(lgamma)
WEFT_SAME(log)
WEFT_SAME(log10)
WEFT_SAME(log1p)
WEFT_SAME(log2)
WEFT_SAME(mul)
WEFT_SAME(nextafter)
WEFT_SAME(reciprocal)
WEFT_SAME(rsqrt)
WEFT_SAME(sign)
WEFT_SAME(sin)
WEFT_SAME(sinh)
WEFT_SAME(sqrt)
WEFT_SAME(sub)
WEFT_SAME(tan)
WEFT_SAME(tanh)
WEFT_SAME(trunc)
WEFT_RENAMED(T, div, divide)
WEFT_RENAMED(T, fabs, abs)
WEFT_RENAMED(T, fmax, maximum)
WEFT_RENAMED(T, fmin, minimum)
WEFT_RENAMED(T, max, maximum)
WEFT_RENAMED(T, min, minimum)
WEFT_RENAMED(T, nearbyint, round)
WEFT_RENAMED(T, neg, negate)
WEFT_RENAMED(T, pow, power)
WEFT_RENAMED(T, rint, round)
WEFT_RENAMED(T, round, round_half_away)
WEFT_RENAMED(bool, isfinite, is_finite)
WEFT_RENAMED(bool, isinf, is_inf)
WEFT_RENAMED(bool, isnan, is_nan)

#undef WEFT_SAME
#undef WEFT_RENAMED
#undef WEFT_LIKE_XSIMD
#endif

namespace weft::detail::gpu {

/// What an array op is given to add its tasks. Its operands may have any strides, and its result is
/// row-major.
struct OpCall {
  TaskList& tasks;
  const OpInfo& op;
  const Index* words;
  std::span<const Place> in;  ///< One that gives only a shape has nothing else.
  Place result;
  bool adds = false;  ///< To what the result holds. Only for an op that `accumulates`.
  /// For an op with indices: where a kernel notes one outside [0, extent). The run throws before it stores
  /// anything.
  std::function<Place(std::string_view op, const char* noun, Index extent)> fault_note{};
};

/// How a GPU computes an array op. Each specialisation has `static void add(attributes, const OpCall&)`. An
/// op with none has no GPU kernel.
template <class Op>
struct ArrayTasks {};

/// From a reduction's `Rule`.
template <class Rule>
Combination combination_of(DType dtype) {
  const Literal identity =
      visit_dtype(dtype, []<class T>(T) { return Literal::of(Rule::template identity<T>()); });
  using Value = Symbol<double>;
  return {PatternWriter::write(*Rule::combine(Value(Phrase{"$0"}), Value(Phrase{"$1"})).phrase, dtype),
          spell_literal(dtype, identity)};
}

/// An array as three axes: those before one, that one, and those after it.
inline Shape around_axis(const Shape& shape, int axis) {
  return {extent_product(shape, 0, axis), shape[axis], extent_product(shape, axis + 1, shape.size())};
}

inline AxisSet only_axis(int axis) { return {1U << axis}; }

}  // namespace weft::detail::gpu
#endif

// Pooling and its gradients, with a thread for each element of the result. The *fine* images are those that
// are pooled, and the *coarse* ones have a pixel for each window.
namespace weft::detail::gpu {

/// Images of either layout, with one or two spatial axes, as (count, channels, height, width).
inline Place as_planes(const Place& images, const ImageAxes& axes) {
  const Place planes = images.with_axis_at(axes.channel, 1);
  return axes.spatial_count == 2 ? planes : planes.with_new_axis(2);
}

inline constexpr std::string_view device_pooling = R"cuda(
struct Sliding {
  int64 extent, places, size, stride, before, after;

  // Of a window: its pixels inside the image, and how many count in an average.
  int begin(int place) const { return maximum(place * int(stride) - int(before), 0); }
  int end(int place) const { return minimum(place * int(stride) - int(before) + int(size), int(extent)); }
  int counted(int place, bool with_padding) const {
    return with_padding ? minimum(int(size), int(extent + after + before) - place * int(stride)) : end(place) - begin(place);
  }
  // Of a pixel: the windows that cover it.
  int first_over(int pixel) const { return maximum(pixel + int(before - size + stride), 0) / int(stride); }
  int end_over(int pixel) const { return minimum((pixel + int(before)) / int(stride) + 1, int(places)); }
};

template <class T> struct Plane {
  const T* first;
  int64 row_stride, column_stride;
  T operator()(int row, int column) const { return first[row * row_stride + column * column_stride]; }
};

// The first maximum of a window, or its last NaN, as row * width + column.
template <class T> int64 place_of_maximum(Sliding rows, Sliding columns, int row, int column, Plane<T> fine) {
  int64 place = rows.begin(row) * columns.extent + columns.begin(column);
  T best = T(-infinity());
  for (int y = rows.begin(row); y < rows.end(row); ++y) {
    for (int x = columns.begin(column); x < columns.end(column); ++x) {
      const T pixel = fine(y, x);
      if (pixel > best || is_nan(pixel)) place = y * columns.extent + x;
      best = maximum(best, pixel);
    }
  }
  return place;
}

template <class T> T pixel_at(Sliding, Sliding columns, int, int, Plane<T> fine, int64 place) {
  return fine(int(place / columns.extent), int(place % columns.extent));
}

template <class T> T window_maximum(Sliding rows, Sliding columns, int row, int column, Plane<T> fine) {
  T best = T(-infinity());
  for (int y = rows.begin(row); y < rows.end(row); ++y) {
    for (int x = columns.begin(column); x < columns.end(column); ++x) best = maximum(best, fine(y, x));
  }
  return best;
}

template <bool WithPadding, class T> T window_average(Sliding rows, Sliding columns, int row, int column, Plane<T> fine) {
  Total<T> sum = 0;
  for (int y = rows.begin(row); y < rows.end(row); ++y) {
    for (int x = columns.begin(column); x < columns.end(column); ++x) sum += fine(y, x);
  }
  return T(sum) / (T(rows.counted(row, WithPadding)) * T(columns.counted(column, WithPadding)));
}

template <class T> T from_maxima(Sliding rows, Sliding columns, int y, int x, Plane<T> coarse, Plane<int64> places) {
  T sum = 0;
  for (int row = rows.first_over(y); row < rows.end_over(y); ++row) {
    for (int column = columns.first_over(x); column < columns.end_over(x); ++column) {
      if (places(row, column) == y * columns.extent + x) sum += coarse(row, column);
    }
  }
  return sum;
}

template <bool WithPadding, class T> T from_averages(Sliding rows, Sliding columns, int y, int x, Plane<T> coarse) {
  T sum = 0;
  for (int row = rows.first_over(y); row < rows.end_over(y); ++row) {
    for (int column = columns.first_over(x); column < columns.end_over(x); ++column)
      sum += coarse(row, column) / (T(rows.counted(row, WithPadding)) * T(columns.counted(column, WithPadding)));
  }
  return sum;
}
)cuda";

class Windows {
 public:
  Windows(const PoolingAttributes& options, const OpCall& call, const Shape& fine, const Shape& coarse)
      : tasks_(call.tasks),
        axes_(call.op.name, fine, options.layout),
        window_(PoolingOp::window(options, axes_, fine)),
        fine_(planes(Place::positions(fine)).shape),
        coarse_(planes(Place::positions(coarse)).shape) {
    tasks_.use(device_pooling);
    if (greater(fine_[2], fine_[3]) >= Index{1} << 29)
      fail<DeviceError>("cuda: images of shape ", fine, " are too large to pool");
  }

  Place planes(const Place& images) const { return as_planes(images, axes_); }

  /// Stores `function(rows, columns, row, column, sources..., element)` for each pixel of `to`. All are
  /// planes, and there need be no element.
  void add(const Place& to, std::string_view function, std::initializer_list<Place> sources,
           const Place* element = nullptr) const {
    Nest nest(to.shape);
    std::vector operands{sliding(nest, window_.rows, 2), sliding(nest, window_.columns, 3),
                         nest.coordinate(2), nest.coordinate(3)};
    for (const Place& given : sources) {
      const Place source = tasks_.in_memory(given);
      operands.push_back(nest.aggregate(text("Plane<", type_name(source.dtype), '>'),
                                        {nest.address(source.slice(2, 0, 1).slice(3, 0, 1)),
                                         nest.number(source.strides[2]), nest.number(source.strides[3])}));
    }
    if (element != nullptr) operands.push_back(nest.load(*element));
    nest.store(to, nest.call(to.dtype, function, operands, Nest::heavy));
    tasks_.add(std::move(nest));
  }

  Place places_of_maxima(const Place& images) const {
    const Place places = tasks_.temporary(DType::int64, coarse_);
    add(places, "place_of_maximum", {planes(images)});
    return places;
  }

 private:
  int sliding(Nest& nest, const Sliding& window, int axis) const {
    std::vector<int> members;
    for (const Index each :
         {fine_[axis], coarse_[axis], window.size, window.stride, window.pad_before, window.pad_after})
      members.push_back(nest.number(each));
    return nest.aggregate("Sliding", members);
  }

  TaskList& tasks_;
  ImageAxes axes_;
  Window window_;
  Shape fine_;
  Shape coarse_;
};

template <bool Max>
struct ArrayTasks<Pooling<Max>> {
  static void add(const PoolingAttributes& options, const OpCall& call) {
    const Windows windows(options, call, call.in[0].shape, call.result.shape);
    const Place fine = windows.planes(call.in[0]);
    const Place coarse = windows.planes(call.result);
    if (!options.global) {
      return windows.add(coarse,
                         Max                         ? "window_maximum"
                         : options.count_include_pad ? "window_average<true>"
                                                     : "window_average<false>",
                         {fine});
    }
    Nest nest(fine.shape, {only_axis(2).bits | only_axis(3).bits});
    const int total = nest.reduce(
        nest.load(fine), Max ? combination_of<Selecting<true>>(fine.dtype) : Combination::sum(fine.dtype));
    nest.store(coarse, Max ? total
                           : nest.call(fine.dtype, "divide",
                                       {total, nest.load(Place::constant(fine.dtype, nest.column_count()))}));
    call.tasks.add(std::move(nest));
  }
};

template <bool Max, bool Back>
struct ArrayTasks<PoolingGradient<Max, Back>> {
  static void add(const PoolingAttributes& options, const OpCall& call) {
    const Windows windows(options, call, call.in[1].shape, (Back ? call.in[0] : call.result).shape);
    const Place to = windows.planes(call.result);
    const Place from = windows.planes(call.in[0]);
    if (!Max)
      return windows.add(to, options.count_include_pad ? "from_averages<true>" : "from_averages<false>",
                         {from});
    const Place places = windows.places_of_maxima(call.in[1]);
    Back ? windows.add(to, "from_maxima", {from, places}) : windows.add(to, "pixel_at", {from}, &places);
  }
};

}  // namespace weft::detail::gpu
#endif

// Convolutions and their gradients, by cuDNN. It is given dense NCHW arrays, which its kernels in full
// precision are made for.
namespace weft::detail::gpu {

/// One factor of one convolution, described to cuDNN, with the algorithm that will compute it.
class CudnnPlan {
 public:
  std::size_t workspace_bytes = 0;

  CudnnPlan(const Context& context, Factor wanted, Factors<Place> arrays, const Window& window, Index groups)
      : api_(loaded<Cudnn>()), wanted_(wanted), is_double_(arrays.y.dtype == DType::float64) {
    const Context::Current current(context);
    const int type = is_double_ ? Cudnn::float64 : Cudnn::float32;
    const auto narrow = [](Index value) { return static_cast<int>(value); };
    for (auto descriptor = descriptors_.begin(); const Place* each : {&arrays.y, &arrays.x, &arrays.w}) {
      const Shape& shape = each->shape;
      if (each->size() >= Index{1} << 31)
        fail<DeviceError>("cuda: shape ", shape, " has too many elements for cuDNN; use smaller batches");
      if (each == &arrays.w) {
        *descriptor = make(api_.create_filter, api_.destroy_filter);
        api_.set_filter(descriptor++->get(), type, Cudnn::nchw, narrow(shape[0]), narrow(shape[1]),
                        narrow(shape[2]), narrow(shape[3]));
      } else {
        *descriptor = make(api_.create_tensor, api_.destroy_tensor);
        api_.set_tensor(descriptor++->get(), Cudnn::nchw, type, narrow(shape[0]), narrow(shape[1]),
                        narrow(shape[2]), narrow(shape[3]));
      }
    }
    const auto& [rows, columns] = window;
    convolution_ = make(api_.create_convolution, api_.destroy_convolution);
    api_.set_convolution(convolution_.get(), narrow(rows.pad_before), narrow(columns.pad_before),
                         narrow(rows.stride), narrow(columns.stride), narrow(rows.dilation),
                         narrow(columns.dilation), Cudnn::cross_correlation, type);
    api_.set_groups(convolution_.get(), narrow(groups));
    api_.set_math_type(convolution_.get(), Cudnn::fma_math);
    choose_algorithm(handle_of<Cudnn>(context));
  }

  /// In the order y, x, w: the factor that is computed, and the two that cuDNN takes, as it takes them.
  static constexpr std::array<std::size_t, 3> roles(Factor wanted) {
    return wanted == Factor::y   ? std::array<std::size_t, 3>{0, 1, 2}
           : wanted == Factor::x ? std::array<std::size_t, 3>{1, 2, 0}
                                 : std::array<std::size_t, 3>{2, 1, 0};
  }

  /// The operands are as `roles` gives them, and then the workspace.
  void run(const Context& context, std::span<std::byte* const> at) const {
    const std::array<float, 2> floats{1, 0};
    const std::array<double, 2> doubles{1, 0};
    const auto scale = [&](std::size_t i) {
      return is_double_ ? static_cast<const void*>(&doubles[i]) : &floats[i];
    };
    pick(api_.forward, api_.by_data, api_.by_filter, [&](const auto& convolve) {
      convolve(handle_of<Cudnn>(context), scale(0), descriptor(1), at[1], descriptor(2), at[2],
               convolution_.get(), algorithm_, at[3], workspace_bytes, scale(1), descriptor(0), at[0]);
    });
  }

 private:
  using Descriptor = std::shared_ptr<void>;

  static Descriptor make(const auto& create, const auto& destroy) {
    void* made = nullptr;
    create(&made);
    return {made, destroy.unchecked};
  }

  void* descriptor(std::size_t role) const { return descriptors_[roles(wanted_)[role]].get(); }

  void pick(const auto& for_y, const auto& for_x, const auto& for_w, auto use) const {
    wanted_ == Factor::y ? use(for_y) : wanted_ == Factor::x ? use(for_x) : use(for_w);
  }

  /// In those, one infinity or NaN spoils results that it has no part in.
  bool transforms(int algorithm) const {
    const auto& algorithms = wanted_ == Factor::y   ? Cudnn::transforming_forward
                             : wanted_ == Factor::x ? Cudnn::transforming_by_data
                                                    : Cudnn::transforming_by_filter;
    return std::ranges::count(algorithms, algorithm) > 0;
  }

  // The first by cuDNN's own rating that keeps full precision and gives the same bits on every run. Nothing
  // is timed, since then the choice could differ between runs.
  void choose_algorithm(void* handle) {
    constexpr std::size_t most_workspace = std::size_t{1} << 30;
    std::array<AlgorithmRating, 32> ratings{};
    int count = 0;
    pick(api_.rate_forward, api_.rate_by_data, api_.rate_by_filter, [&](const auto& rate) {
      rate(handle, descriptor(1), descriptor(2), convolution_.get(), descriptor(0), int{ratings.size()},
           &count, ratings.data());
    });
    for (const AlgorithmRating& rating : std::span(ratings).first(static_cast<std::size_t>(count))) {
      const bool uses_tensor_cores =
          rating.math_type != Cudnn::fma_math && rating.math_type != Cudnn::default_math;
      if (rating.status != 0 || rating.determinism != Cudnn::deterministic || uses_tensor_cores ||
          transforms(rating.algorithm))
        continue;
      int status = 0;
      pick(api_.measure_forward, api_.measure_by_data, api_.measure_by_filter, [&](const auto& measure) {
        status = measure.unchecked(handle, descriptor(1), descriptor(2), convolution_.get(), descriptor(0),
                                   rating.algorithm, &workspace_bytes);
      });
      algorithm_ = rating.algorithm;
      if (status == 0 && workspace_bytes <= most_workspace) return;
    }
    fail<DeviceError>(
        "cuda: cuDNN has no algorithm for this convolution that is repeatable and in full precision");
  }

  const Cudnn& api_;
  Factor wanted_;
  bool is_double_;
  std::array<Descriptor, 3> descriptors_;  // of y, x and w
  Descriptor convolution_;
  int algorithm_ = 0;
};

/// cuDNN pads both sides alike. Where that gives other windows, it gets images that are padded or cut
/// already.
class PaddedImages {
 public:
  Window window;
  Shape shape;
  bool is_needed = false;

  PaddedImages(const Window& given, const Shape& x, const Shape& y) : window(given), shape(x), shared_(x) {
    for (const auto& [sliding, axis] : {std::pair(&window.rows, 2), std::pair(&window.columns, 3)}) {
      const Index room = x[axis] + 2 * sliding->pad_before - sliding->span();
      if (room >= 0 && room / sliding->stride + 1 == y[axis]) continue;
      is_needed = true;
      shape[axis] = sliding->reach(y[axis]);
      before_[axis] = std::exchange(sliding->pad_before, 0);
      shared_[axis] = std::clamp<Index>(shape[axis] - before_[axis], 0, x[axis]);
    }
  }

  // The pixels that both have.
  Place in_given(const Place& given) const { return given.seen({given.strides}, shared_); }
  Place in_padded(const Place& padded) const {
    return padded.slice(2, before_[2], shared_[2]).slice(3, before_[3], shared_[3]);
  }

 private:
  Shape shared_;
  Dims before_{0, 0, 0, 0};
};

inline void add_convolution(const OpCall& call, const ConvolutionOptions& options, Factor wanted,
                            Factors<Place> given) {
  TaskList& tasks = call.tasks;
  if (call.in[0].size() == 0 || call.in[1].size() == 0) return call.adds ? void() : tasks.clear(call.result);
  const ImageAxes axes("Convolution", given.x.shape, options.layout);
  std::array planes{as_planes(given.y, axes), as_planes(given.x, axes), as_planes(given.w, axes)};
  const PaddedImages padded(axes.window([&](int axis) {
    return ConvolvingOp::sliding(options, axes, axis, given.w.shape,
                                 given.x.shape[axes.first_spatial + axis]);
  }),
                            planes[1].shape, planes[0].shape);

  const auto [made, first, second] = CudnnPlan::roles(wanted);
  const Place target = planes[made];
  if (padded.is_needed) {
    const Place images = std::exchange(planes[1], tasks.temporary(target.dtype, padded.shape));
    if (wanted != Factor::x) tasks.clear(planes[1]);
    if (wanted != Factor::x) tasks.copy(padded.in_padded(planes[1]), padded.in_given(images));
  }
  for (const std::size_t operand : {first, second}) planes[operand] = tasks.dense(planes[operand]);
  if (planes[made] == target && (call.adds || !target.is_dense()))
    planes[made] = tasks.temporary(target.dtype, target.shape);

  const auto plan = std::make_shared<const CudnnPlan>(tasks.context, wanted,
                                                      Factors<Place>{planes[0], planes[1], planes[2]},
                                                      padded.window, options.num_group);
  tasks.add(
      Task{.operands = {planes[made], planes[first], planes[second],
                        tasks.temporary(DType::uint8, {plan->workspace_bytes})},
           .written = 1,
           .call = [plan](const Context& context, std::span<std::byte* const> at) { plan->run(context, at); },
           .calls_library = true});
  if (planes[made] == target) return;
  const Place computed = wanted == Factor::x ? padded.in_padded(planes[made]) : planes[made];
  const Place reached = wanted == Factor::x ? padded.in_given(target) : target;
  if (!call.adds && reached != target) tasks.clear(target);
  call.adds ? tasks.add_to(reached, computed) : tasks.copy(reached, computed);
}

template <bool Transposed>
struct ArrayTasks<Convolving<Transposed>> {
  static void add(const ConvolutionOptions& options, const OpCall& call) {
    const Place& result = call.result;
    add_convolution(call, options, Transposed ? Factor::x : Factor::y,
                    {Transposed ? call.in[0] : result, Transposed ? result : call.in[0], call.in[1]});
    if (call.in.size() < 3) return;
    Place bias = call.in[2];
    while (options.layout == Layout::nchw && bias.rank() < result.rank() - 1) bias = bias.with_new_axis(1);
    call.tasks.add_to(result, bias);
  }
};

template <Factor Wanted>
struct ArrayTasks<Partial<ConvolvingOp, Wanted>> {
  static void add(const ConvolutionOptions& options, const OpCall& call) {
    add_convolution(call, options, Wanted,
                    Partial<ConvolvingOp, Wanted>::factors(call.in[0], call.in[1], call.result));
  }
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/ops/index.hpp
#ifndef WEFT_CUDA_OPS_INDEX_HPP
#define WEFT_CUDA_OPS_INDEX_HPP

#include <concepts>

// ---- weft/cuda/ops/sort.hpp
#ifndef WEFT_CUDA_OPS_SORT_HPP
#define WEFT_CUDA_OPS_SORT_HPP

#include <concepts>
#include <utility>

// A stable merge sort of unsigned *keys*, with each one's first position beside it. An element finds its
// place in a merged run by a binary search of the other run. Runs up to a tile's length are merged in shared
// memory.
namespace weft::detail::gpu {

inline constexpr Index sort_tile = 1024;

inline constexpr std::string_view device_sort = R"cuda(
// All NaNs are equal and come last, and both zeros are equal.
template <class T> Bits<T> sort_key(T x) {
  constexpr Bits<T> top = Bits<T>(1) << (8 * sizeof(Bits<T>) - 1);
  if constexpr (is_float<T>) return is_nan(x) ? ~Bits<T>(0) : x < 0 ? ~to_bits(x) : to_bits(x) | top;
  else return is_signed<T> ? Bits<T>(x) ^ top : Bits<T>(x);
}

// How many of a sorted line's elements come before a key, or with `or_equal` do not come after it.
template <class T, class Key, class Count> Count count_before(const T* line, int64 stride, Count length, Key key, bool or_equal) {
  Count low = 0;
  while (length > 0) {
    const Count half = length / 2;
    const Key middle = sort_key(line[(low + half) * stride]);
    const bool is_before = middle < key || (or_equal && middle == key);
    low += is_before ? half + 1 : 0;
    length = is_before ? length - half - 1 : half;
  }
  return low;
}

template <class Key>
void merge_runs(Key* keys, int32* order, const Key* old_keys, const int32* old_order, uint32 at, uint32 length, uint32 run) {
  const uint32 own = at & ~(run - 1), other = own ^ run;
  const uint32 others = other < length ? minimum(run, length - other) : 0;
  const uint32 place = at - (own & run) + count_before(old_keys + minimum(other, length), 1, others, old_keys[at], other < own);
  keys[place] = old_keys[at];
  order[place] = old_order[at];
}

// A block takes as many whole lines as fit in a tile, or one tile of a longer line.
template <int Tile, class Key> void sort_tiles(Key* keys, int32* order, const Key* given, int64 total, int64 length) {
  __shared__ Key tile_keys[2][Tile];
  __shared__ int32 tile_order[2][Tile];
  const int64 tiles = (length + Tile - 1) / Tile, start = blockIdx.x % tiles * Tile;
  const int width = int(minimum(length - start, int64(Tile))), step = tiles > 1 ? width : Tile / width * width;
  const int64 first = tiles > 1 ? blockIdx.x / tiles * length + start : int64(blockIdx.x) * step;
  const int count = int(minimum(total - first, int64(step)));
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    tile_keys[0][i] = given[first + i];
    tile_order[0][i] = int32(start) + i % width;
  }
  int side = 0;
  for (int run = 1; run < width; run *= 2, side ^= 1) {
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      const int line = i / width * width;
      merge_runs(tile_keys[side ^ 1] + line, tile_order[side ^ 1] + line, tile_keys[side] + line, tile_order[side] + line, i - line, width, run);
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    keys[first + i] = tile_keys[side][i];
    order[first + i] = tile_order[side][i];
  }
}
)cuda";

/// Both have the shape of what was sorted, and a stride of 1 along its axis.
struct Sorted {
  Place keys;
  Place order;
};

/// Sorts the keys that `make_key(nest)` gives for the elements of a shape.
Sorted sort_keys(TaskList& tasks, const Shape& shape, int axis, DType key_type, auto make_key) {
  tasks.use(device_sort);
  const Index length = shape[axis];
  if (length >= Index{1} << 31)
    fail<DeviceError>("cuda: lines of ", length, " elements are too long to sort; the limit is 2^31");
  const Index total = element_count(shape);
  const int last = shape.size() - 1;
  const Shape by_lines = Place::positions(shape).with_axis_at(axis, last).shape;
  const auto unarranged = [&](const Place& lines) {
    return lines.with_shape(by_lines).with_axis_at(last, axis);
  };
  const Shape flat{total / length, length};
  const auto make_room = [&] {
    return Sorted{tasks.temporary(key_type, flat), tasks.temporary(DType::int32, flat)};
  };

  const Place given = tasks.temporary(key_type, flat);
  Nest nest(shape);
  nest.store(unarranged(given), make_key(nest));
  tasks.add(std::move(nest));
  if (length == 1)
    return {unarranged(given), unarranged(tasks.dense(Place::constant(DType::int32, 0).broadcast(flat)))};

  Sorted done = make_room();
  tasks.add(Task{.operands = {done.keys, done.order, given, Place::constant(total), Place::constant(length)},
                 .written = 2,
                 .routine = text("sort_tiles<", sort_tile, '>'),
                 .blocks = length > sort_tile ? flat[0] * ceil_div(length, sort_tile)
                                              : ceil_div(flat[0], sort_tile / length),
                 .threads = total <= 128 ? 32 : 256});
  for (Index run = sort_tile; run < length; run *= 2) {
    const Sorted old = std::exchange(done, make_room());
    Nest merge(flat);
    const auto line = [&](const Place& place, bool writes) {
      return merge.address(place.slice(1, 0, 1), writes);
    };
    merge.perform("merge_runs",
                  {line(done.keys, true), line(done.order, true), line(old.keys, false),
                   line(old.order, false), merge.coordinate(1), merge.number(length), merge.number(run)});
    tasks.add(std::move(merge));
  }
  return {unarranged(done.keys), unarranged(done.order)};
}

inline DType key_type_of(DType dtype) { return size_of(dtype) == 8 ? DType::uint64 : DType::uint32; }

/// The positions along an axis that put `x` in order.
inline Place order_of(TaskList& tasks, const Place& x, int axis, bool descending) {
  const DType key_type = key_type_of(x.dtype);
  return sort_keys(tasks, x.shape, axis, key_type,
                   [&](Nest& nest) {
                     return nest.line(key_type, descending ? "~sort_key($0)" : "sort_key($0)",
                                      {nest.load(x)});
                   })
      .order;
}

template <>
struct ArrayTasks<ArgSort> {
  static void add(const Ordering& how, const OpCall& call) {
    call.tasks.copy(call.result, order_of(call.tasks, call.in[0], how.only(call.op.name, call.result.rank()),
                                          how.descending));
  }
};

template <>
struct ArrayTasks<TopIndices> {
  static void add(const Selection& top, const OpCall& call) {
    const int axis = top.only(call.op.name, call.result.rank());
    if (top.number <= 16 && size_of(call.in[0].dtype) <= 4 && call.in[0].shape[axis] >> 32 == 0)
      return add_rounds(call, axis);
    call.tasks.copy(call.result, order_of(call.tasks, call.in[0], axis, true).slice(axis, 0, top.number));
  }

 private:
  /// A key and its position fit one word, and each round finds the least word after the last round's. The
  /// rounds become one kernel where rows allow.
  static void add_rounds(const OpCall& call, int axis) {
    call.tasks.use(device_sort);
    const Place& x = call.in[0];
    std::vector<Place> rounds;  // each holds what it found, plus 1
    Place least = Place::constant(DType::uint64, 0);
    for (Index rank = 0; rank < call.result.shape[axis]; ++rank) {
      Nest nest(x.shape, only_axis(axis));
      const int word = nest.line(DType::uint64, "uint64(~sort_key($0)) << 32 | uint64($1)",
                                 {nest.load(x), nest.coordinate(axis)});
      const int left = nest.line(DType::uint64, "$0 >= $1 ? $0 : ~0ULL", {word, nest.load(least)});
      const int found = nest.reduce(left, combination_of<Selecting<false>>(DType::uint64));
      nest.store(least = call.tasks.temporary(DType::uint64, x.slice(axis, 0, 1).shape),
                 nest.line(DType::uint64, "$0 + 1", {found}));
      rounds.push_back(least);
      call.tasks.add(std::move(nest));
    }
    for (Index rank = 0; const Place& after : rounds) {
      Nest nest(after.shape);
      nest.store(call.result.slice(axis, rank++, 1),
                 nest.line(DType::int64, "uint32($0 - 1)", {nest.load(after)}));
      call.tasks.add(std::move(nest));
    }
  }
};

template <>
struct ArrayTasks<Sort> {
  static void add(const Ordering& how, const OpCall& call) {
    const int axis = how.only(call.op.name, call.result.rank());
    const Place x = call.tasks.in_memory(call.in[0]);
    const Place order = order_of(call.tasks, x, axis, how.descending);
    Nest nest(x.shape);
    nest.store(call.result, nest.line(x.dtype, "$0[$1 * $2]",
                                      {nest.address(x.slice(axis, 0, 1)), nest.load(order),
                                       nest.number(x.strides[axis])}));
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<SearchSorted> {
  static void add(const SearchSorted::Attributes& options, const OpCall& call) {
    if (call.in[0].size() == 0) return call.tasks.clear(call.result);
    call.tasks.use(device_sort);
    const Place sorted = call.tasks.in_memory(call.in[0]);
    Nest nest(call.result.shape);
    nest.store(call.result, nest.line(DType::int64,
                                      text("count_before($0, $1, $2, sort_key($3), ",
                                           options.side == Side::right ? "true" : "false", ')'),
                                      {nest.address(sorted.without_axis(0)), nest.number(sorted.strides[0]),
                                       nest.number(sorted.shape[0]), nest.load(call.in[1])},
                                      Nest::heavy));
    call.tasks.add(std::move(nest));
  }
};

}  // namespace weft::detail::gpu
#endif

// Ops that pick elements by index, or put them back. Putting back sorts the indices, so that the updates to
// one place form a *segment*. Those are taken in order, and so every run gives the same bits.
namespace weft::detail::gpu {

inline constexpr std::string_view device_indexing = R"cuda(
// An index that is out of range is noted, and read as 0.
inline int64 checked(int64 index, int64 extent, uint64* fault) {
  if (uint64(index) < uint64(extent)) return index;
  atomicMax(fault, uint64(index));
  return 0;
}

// For integers, whose sum does not depend on the order.
template <class T> void add_atomically(T* line, int64 stride, int64 place, T update) {
  atomicAdd(reinterpret_cast<Bits<T>*>(line + place * stride), Bits<T>(update));
}
)cuda";

inline constexpr std::string_view device_segments = R"cuda(
// One line's sorted indices, and its updates.
template <class Key, class T> struct Updates {
  const Key* places;
  const int32* order;
  int64 count;
  const T* first;
  int64 stride;

  T operator[](int64 at) const { return first[order[at] * stride]; }
};

template <class Key, class T> void write_segment(T* line, int64 stride, Updates<Key, T> updates, int64 at) {
  if (at + 1 == updates.count || updates.places[at + 1] != updates.places[at]) line[updates.places[at] * stride] = updates[at];
}

template <class Key, class T> void add_segment(T* line, int64 stride, Updates<Key, T> updates, int64 at) {
  const Key place = updates.places[at];
  if (at > 0 && updates.places[at - 1] == place) return;
  Total<T> sum = line[place * stride];
  for (; at < updates.count && updates.places[at] == place; ++at) sum += updates[at];
  line[place * stride] = T(sum);
}

// One thread's share of a long segment.
template <class Key, class T> T sum_share(Updates<Key, T> updates, int64 place, int64 share, int64 shares) {
  const int64 end = count_before(updates.places, 1, updates.count, Key(place), true);
  Total<T> sum = 0;
  for (int64 at = count_before(updates.places, 1, end, Key(place), false) + share; at < end; at += shares) sum += updates[at];
  return T(sum);
}
)cuda";

/// What an op that picks with `Op`'s indices, or puts back, knows of them.
template <class Op>
class Picks {
 public:
  int axis;

  Picks(const typename Op::Attributes& attributes, const OpCall& call, const Shape& whole)
      : axis(axis_of(attributes, whole)), call_(call), extent_(whole[axis]) {
    const std::string_view name = picks_labels ? PickLabel::function
                                  : call.op.meaning == Meaning::overwrites || call.op.name == ScatterAdd::name
                                      ? call.op.name
                                      : Op::name;
    if (extent_ == 0) fail<ValueError>(name, ": an index is out of range [0, 0)");
    call.tasks.use(device_indexing);
    fault_ = call.fault_note(name, picks_labels ? "label" : "index", extent_);
  }

  /// The note is not marked as written: that is atomic, and so need not keep nests apart.
  int checked(Nest& nest, const Place& indices) const {
    return nest.call(DType::int64, "checked",
                     {nest.load(indices), nest.number(extent_), nest.address(fault_)});
  }

  void pick() const {
    const Place whole = call_.tasks.in_memory(call_.in[0]);
    Place lines = whole.without_axis(axis);
    Place indices = call_.in[1];
    if constexpr (picks_labels) {
      if (indices.rank() > lines.rank()) indices = indices.without_axis(axis);
    } else {
      for (int added = 0; added < (shares_indices ? call_.in[1].rank() : 1); ++added)
        lines = lines.with_new_axis(axis);
      for (int after = axis + 1; shares_indices && after < whole.rank(); ++after)
        indices = indices.with_new_axis(indices.rank());
    }
    // An index that many elements share is checked once.
    const bool checks_ahead = 16 * indices.size() <= call_.result.size();
    if (checks_ahead) {
      Nest check(indices.shape);
      const int index = checked(check, indices);
      check.store(indices = call_.tasks.temporary(DType::int64, indices.shape), index);
      call_.tasks.add(std::move(check));
    }
    Nest nest(call_.result.shape);
    const int index = checks_ahead ? nest.load(indices) : checked(nest, indices);
    nest.store(call_.result, nest.line(whole.dtype, "$0[$1 * $2]",
                                       {nest.address(lines), index, nest.number(whole.strides[axis])}, 8));
    call_.tasks.add(std::move(nest));
  }

  /// Changes the result where the indices point.
  void put(bool adds) const {
    TaskList& tasks = call_.tasks;
    const Place total = call_.result.with_shape(around_axis(call_.result.shape, axis));
    const Shape shape{total.shape[0], call_.in[0].size() / (total.shape[0] * total.shape[2]), total.shape[2]};
    const Index count = shape[1];
    const Place updates = tasks.reshaped(call_.in[0], shape);
    const Place indices = tasks.reshaped(call_.in[1], shares_indices ? Shape{1, count, 1} : shape);
    if (adds && is_integer(total.dtype) && total.element_size() >= 4) {
      Nest nest(shape);
      nest.perform("add_atomically", {nest.address(total.slice(1, 0, 1), true), nest.number(total.strides[1]),
                                      checked(nest, indices), nest.load(updates)});
      return tasks.add(std::move(nest));
    }
    const DType key_type = extent_ >> 32 != 0 ? DType::uint64 : DType::uint32;
    const Sorted sorted = sort_keys(tasks, indices.shape, 1, key_type, [&](Nest& nest) {
      return nest.line(key_type, "$0", {checked(nest, indices)});
    });
    tasks.use(device_segments);
    const Place stored = tasks.in_memory(updates);

    // Where places have many updates each, several threads share a segment.
    const Index shares = adds && count > 16 * extent_
                             ? lesser(count / (8 * extent_), greater((Index{1} << 18) / total.size(), 1))
                             : 0;
    Nest nest(shares > 0 ? total.with_new_axis(3, shares).shape : shape, only_axis(3));
    const auto line = [&](const Place& place, bool writes = false) {
      return nest.address(shares > 0 ? place.slice(1, 0, 1).with_new_axis(3) : place.slice(1, 0, 1), writes);
    };
    const int segments =
        nest.aggregate(text("Updates<", type_name(key_type), ", ", type_name(total.dtype), '>'),
                       {line(sorted.keys), line(sorted.order), nest.number(count), line(stored),
                        nest.number(stored.strides[1])});
    if (shares > 0) {
      const int share =
          nest.call(total.dtype, "sum_share",
                    {segments, nest.coordinate(1), nest.coordinate(3), nest.number(shares)}, Nest::heavy);
      const int sum = nest.reduce(share, Combination::sum(total.dtype));
      nest.store_by_row(total, nest.call(total.dtype, "add", {nest.load(total.with_new_axis(3)), sum}));
    } else {
      nest.perform(adds ? "add_segment" : "write_segment",
                   {line(total, true), nest.number(total.strides[1]), segments, nest.coordinate(1)});
    }
    tasks.add(std::move(nest));
  }

 private:
  static constexpr bool picks_labels = std::is_same_v<Op, PickLabel>;
  static constexpr bool shares_indices = std::is_same_v<Op, Gather>;

  static int axis_of(const Axes& along, const Shape& whole) { return along.only(Op::name, whole.size()); }
  static int axis_of(NoAttributes /*none*/, const Shape& whole) { return whole.size() - 1; }

  const OpCall& call_;
  Index extent_;
  Place fault_;
};

template <class Op>
  requires std::derived_from<Op, Picking<Op, typename Op::Attributes>>
struct ArrayTasks<Op> {
  static void add(const typename Op::Attributes& attributes, const OpCall& call) {
    Picks<Op>(attributes, call, call.in[0].shape).pick();
  }
};

template <class Op>
struct ArrayTasks<Overwrite<Op>> {
  static void add(const Axes& along, const OpCall& call) {
    if (call.result != call.in[2]) call.tasks.copy(call.result, call.in[2]);
    if (call.in[0].size() > 0) Picks<Op>(along, call, call.result.shape).put(false);
  }
};

template <class Op>
struct ArrayTasks<AddBack<Op>> {
  static void add(const typename Op::Attributes& attributes, const OpCall& call) {
    if (call.in[0].size() == 0) return call.adds ? void() : call.tasks.clear(call.result);
    const Picks<Op> picks(attributes, call, call.result.shape);
    if constexpr (std::is_same_v<Op, PickLabel>) {
      add_at_labels(picks, call);
    } else {
      if (!call.adds) call.tasks.clear(call.result);
      picks.put(true);
    }
  }

 private:
  /// A row has one update, so each element can see whether that is its own, and the op fuses.
  static void add_at_labels(const Picks<Op>& picks, const OpCall& call) {
    const Place& total = call.result;
    const Place& labels = call.in[1];
    Nest nest(total.shape);
    const int label =
        picks.checked(nest, labels.rank() == total.rank() ? labels : labels.with_new_axis(picks.axis));
    const int term =
        nest.line(total.dtype, "$0 == $1 ? $2 : 0",
                  {label, nest.coordinate(picks.axis), nest.load(call.in[0].with_new_axis(picks.axis))});
    nest.store(total, call.adds ? nest.call(total.dtype, "add", {nest.load(total), term}) : term);
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<ScatterAdd> : ArrayTasks<AddBack<Gather>> {};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/ops/linalg.hpp
#ifndef WEFT_CUDA_OPS_LINALG_HPP
#define WEFT_CUDA_OPS_LINALG_HPP

#include <concepts>

// ---- weft/cuda/source/device_linalg.hpp
#ifndef WEFT_CUDA_SOURCE_DEVICE_LINALG_HPP
#define WEFT_CUDA_SOURCE_DEVICE_LINALG_HPP

#include <string_view>

// Device code: factors of matrices, in double. A *team* takes one matrix, and is one thread or a whole block.
// Every member makes each small decision for itself, such as a pivot, and they share the updates. The signs,
// the packing and the special values are those of cpu/linalg.
namespace weft::detail::gpu {

inline constexpr std::string_view device_matrices = R"cuda(
struct Matrix {
  double* first;
  int64 row_step, column_step;
  int rows, columns;

  double& operator()(int i, int j) const { return first[i * row_step + j * column_step]; }
  Matrix transposed() const { return {first, column_step, row_step, columns, rows}; }
  Matrix part(int top, int height) const { return {first + top * row_step, row_step, column_step, height, columns}; }
  Matrix from(int i, int j) const { return part(i, rows - i).transposed().part(j, columns - j).transposed(); }
  Matrix upside_down() const { return {first + (rows - 1) * row_step, -row_step, column_step, rows, columns}; }
  Matrix half_turned() const { return upside_down().transposed().upside_down().transposed(); }
};

struct Team {
  int member, size;

  // Each waits for the whole team first and last.
  template <class Visit> void each(int64 count, Visit visit) const {
    if (size > 1) __syncthreads();
    for (int64 i = member; i < count; i += size) visit(i);
    if (size > 1) __syncthreads();
  }
  template <class Visit> void each(Matrix x, Visit visit) const {
    each(int64(x.rows) * x.columns, [&](int64 at) { visit(int(at / x.columns), int(at % x.columns)); });
  }
  bool any(bool mine) const { return size > 1 ? __syncthreads_or(mine) != 0 : mine; }
};

inline void exchange(double& a, double& b) {
  const double old = a;
  a = b;
  b = old;
}

inline void set_identity(Team team, Matrix x) { team.each(x, [&](int i, int j) { x(i, j) = i == j; }); }

// A power of two near a size.
inline double unit_of(double size) { return size > 0 && is_finite(size) ? ::ldexp(1.0, maximum(::ilogb(size), -1000)) : 1; }

// The matrices of one thread lie with their batch innermost, and those of a block are row-major.
template <class Method>
void for_each_matrix(double* results, double* as, double* spares, int64 count, int64 rows, int64 columns, int64 result_rows,
                     int64 result_columns, bool is_solo) {
  const int64 index = is_solo ? int64(blockIdx.x) * blockDim.x + threadIdx.x : blockIdx.x;
  const auto own = [&](double* all, int64 height, int64 width) {
    return is_solo ? Matrix{all + index, width * count, count, int(height), int(width)}
                   : Matrix{all + index * height * width, width, 1, int(height), int(width)};
  };
  if (index >= count) return;
  Method::run(is_solo ? Team{0, 1} : Team{int(threadIdx.x), int(blockDim.x)}, own(results, result_rows, result_columns),
              own(as, rows, columns), own(spares, 2, minimum(rows, columns)));
}
)cuda";

inline constexpr std::string_view device_elimination = R"cuda(
// Makes `a` upper triangular, and does the same to the rows of `x`. Returns the sign of the permutation.
inline double eliminate(Team team, Matrix a, Matrix x) {
  double sign = 1;
  for (int k = 0; k < a.rows - 1; ++k) {
    int best = k;
    for (int i = k + 1; i < a.rows; ++i) best = abs(a(i, k)) > abs(a(best, k)) ? i : best;
    const double pivot = a(best, k) == 0 ? 1 : a(best, k);
    if (best != k) {
      sign = -sign;
      team.each(a.columns + x.columns, [&](int j) {
        j < a.columns ? exchange(a(k, j), a(best, j)) : exchange(x(k, j - a.columns), x(best, j - a.columns));
      });
    }
    const Matrix rest = a.from(k + 1, k + 1), sides = x.from(k + 1, 0);
    team.each(rest.rows, [&](int i) { a(k + 1 + i, k) /= pivot; });
    team.each(rest, [&](int i, int j) { rest(i, j) = fnma(a(k + 1 + i, k), a(k, k + 1 + j), rest(i, j)); });
    team.each(sides, [&](int i, int j) { sides(i, j) = fnma(a(k + 1 + i, k), x(k, j), sides(i, j)); });
  }
  return sign;
}

// Replaces `x` with the solution for the lower triangle of `a`.
inline void substitute(Team team, Matrix a, Matrix x) {
  for (int k = 0; k < a.rows; ++k) {
    const Matrix below = x.from(k + 1, 0);
    team.each(x.columns, [&](int j) { x(k, j) /= a(k, k); });
    team.each(below, [&](int i, int j) { below(i, j) = fnma(a(k + 1 + i, k), x(k, j), below(i, j)); });
  }
}

// The product of a diagonal, as mantissa * 2^exponent.
struct Pivots {
  double mantissa;
  int exponent = 0;

  Pivots(Matrix a, double sign, bool skips_zeros) : mantissa(sign) {
    for (int i = 0; i < a.rows; ++i) {
      int own = 0, carried = 0;
      if (a(i, i) != 0 || !skips_zeros) mantissa = ::frexp(mantissa * ::frexp(a(i, i), &own), &carried);
      exponent += own + carried;
    }
  }
  double times(double x) const { return ::ldexp(mantissa * x, exponent); }
};

// The result holds the right-hand sides at first.
struct Solve {
  static void run(Team team, Matrix x, Matrix a, Matrix) {
    eliminate(team, a, x);
    substitute(team, a.half_turned(), x.upside_down());
  }
};
struct SolveLower { static void run(Team team, Matrix x, Matrix a, Matrix) { substitute(team, a, x); } };
struct SolveUpper { static void run(Team team, Matrix x, Matrix a, Matrix) { substitute(team, a.half_turned(), x.upside_down()); } };
struct Inverse {
  static void run(Team team, Matrix x, Matrix a, Matrix spare) {
    set_identity(team, x);
    Solve::run(team, x, a, spare);
  }
};

struct Determinant {
  static void run(Team team, Matrix result, Matrix a, Matrix) {
    const Pivots pivots(a, eliminate(team, a, a.from(0, a.columns)), false);
    if (team.member != 0) return;
    result(0, 0) = result.columns == 1 ? pivots.times(1) : sign(pivots.mantissa);
    if (result.columns == 2) result(0, 1) = log(abs(2 * pivots.mantissa)) + (pivots.exponent - 1) * 0.6931471805599453;
  }
};
using LogDeterminant = Determinant;

// A pivot of 0 clears the rows before it and the right-hand sides after it, in place of a division.
struct Adjugate {
  static void run(Team team, Matrix result, Matrix given, Matrix) {
    set_identity(team, result);
    const Pivots pivots(given, eliminate(team, given, result), true);
    const Matrix a = given.half_turned(), x = result.upside_down();
    team.each(x.columns, [&](int j) {
      bool is_past_zero = false;
      for (int i = 0; i < a.rows; ++i) {
        const bool is_zero = a(i, i) == 0;
        double rest = is_past_zero ? 0 : x(i, j);
        for (int k = 0; k < i; ++k) {
          rest = fnma(a(i, k), x(k, j), rest);
          if (is_zero) x(k, j) = 0;
        }
        x(i, j) = is_zero ? rest : rest / a(i, i);
        is_past_zero = is_past_zero || is_zero;
      }
      for (int i = 0; i < a.rows; ++i) x(i, j) = pivots.times(x(i, j));
    });
  }
};

struct Cholesky {
  static void run(Team team, Matrix factor, Matrix a, Matrix) {
    for (int k = 0; k < a.rows; ++k) {
      const double root = a(k, k) > 0 ? sqrt(a(k, k)) : not_a_number();
      const Matrix rest = a.from(k + 1, k + 1);
      team.each(a.rows, [&](int i) { factor(i, k) = i < k ? 0 : i == k ? root : a(i, k) / root; });
      team.each(rest, [&](int i, int j) { rest(i, j) = fnma(factor(k + 1 + i, k), factor(k + 1 + j, k), rest(i, j)); });
    }
  }
};
)cuda";

inline constexpr std::string_view device_spectra = R"cuda(
// The tail of the reflection's vector is in the first column of `v`.
inline void reflect_columns(Team team, Matrix x, Matrix v, double weight) {
  team.each(x.columns, [&](int j) {
    double along = x(0, j);
    for (int i = 1; i < x.rows; ++i) along = fma(v(i, 0), x(i, j), along);
    along *= weight;
    x(0, j) -= along;
    for (int i = 1; i < x.rows; ++i) x(i, j) = fnma(along, v(i, 0), x(i, j));
  });
}

// By Householder's reflections. It leaves R in the upper triangle of `a`.
inline void find_qr(Team team, Matrix a, Matrix q, Matrix weights) {
  for (int k = 0; k < q.columns; ++k) {
    const Matrix rest = a.from(k, k);
    double largest = 0, squares = 0;
    for (int i = 0; i < rest.rows; ++i) largest = maximum(largest, abs(rest(i, 0)));
    const double unit = unit_of(largest), head = rest(0, 0) / unit;
    for (int i = 1; i < rest.rows; ++i) squares = fma(rest(i, 0) / unit, rest(i, 0) / unit, squares);
    const double image = squares == 0 ? head : (head < 0 ? 1 : -1) * sqrt(fma(head, head, squares));
    const double weight = squares == 0 ? 0 : (image - head) / image;
    team.each(rest.rows, [&](int i) {
      rest(i, 0) = i == 0 ? image * unit : squares == 0 ? 0 : rest(i, 0) / unit / (head - image);
      if (i == 0) weights(0, k) = weight;
    });
    reflect_columns(team, rest.from(0, 1), rest, weight);
  }
  set_identity(team, q);
  for (int k = q.columns - 1; k >= 0; --k) reflect_columns(team, q.from(k, k), a.from(k, k), weights(0, k));
}

struct Qr {
  static void run(Team team, Matrix result, Matrix a, Matrix spare) {
    find_qr(team, a, result.part(0, a.rows), spare);
    const Matrix lower = result.part(a.rows, a.columns);
    team.each(lower, [&](int i, int j) { lower(i, j) = j <= i ? a(j, i) : 0; });
  }
};

// The rotation that makes the symmetric matrix {{first, off}, {off, second}} diagonal, or none if it nearly is.
struct Rotation {
  double sine = 0, half_tangent = 0;

  static Rotation of(double first, double second, double off, double tolerance) {
    if (!(off * off > fma(abs(first * second), tolerance * tolerance, 0x1p-1022))) return {};
    const double gap = (second - first) / 2, tangent = off / (gap + copysign(sqrt(fma(gap, gap, off * off)), gap + 0.0));
    const double secant = sqrt(fma(tangent, tangent, 1.0));
    return {tangent / secant, tangent / (secant + 1)};
  }
  void turn_columns(Matrix x, int p, int q) const {
    for (int i = 0; sine != 0 && i < x.rows; ++i) {
      const double u = x(i, p), v = x(i, q);
      x(i, p) = fnma(sine, fma(half_tangent, u, v), u);
      x(i, q) = fma(sine, fnma(half_tangent, v, u), v);
    }
  }
};

// Jacobi's sweeps. In each round the columns meet in pairs, as in a tournament, so that the pairs are independent.
// `first(p, q)` returns whether it turned them, and `second(p, q)` follows once all have.
template <class First, class Second> void sweep(Team team, int columns, First first, Second second) {
  const int rounds = columns - 1 + columns % 2;
  bool has_turned = true;
  for (int left = 60; left > 0 && team.any(has_turned); --left) {
    has_turned = false;
    for (int round = 0; round < rounds; ++round) {
      for (int half = 0; half < 2; ++half) {
        team.each((rounds + 1) / 2, [&](int pair) {
          const int p = (round + pair) % rounds, q = pair == 0 ? rounds : (round + rounds - pair) % rounds;
          if (q == columns) return;
          if (half == 0) has_turned |= first(p, q); else second(p, q);
        });
      }
    }
  }
}

// Scales a matrix to about 1. Returns what its values must be multiplied by, or NaN if it is not finite.
inline double normalise(Team team, Matrix a) {
  double largest = 0;
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < a.columns; ++j) largest = maximum(largest, abs(a(i, j)));
  }
  const double unit = unit_of(largest);
  team.each(a, [&](int i, int j) { a(i, j) /= unit; });
  return unit + 0 * largest;
}

// By the last row.
inline void sort_columns(Team team, Matrix x, double direction) {
  const int last = x.rows - 1;
  for (int p = 0; p < x.columns; ++p) {
    int best = p;
    for (int q = p + 1; q < x.columns; ++q) best = direction * x(last, q) < direction * x(last, best) ? q : best;
    if (best != p) team.each(x.rows, [&](int i) { exchange(x(i, p), x(i, best)); });
  }
}

// Makes each vector's largest element from row `first` on positive, and scales the values in the last row.
inline void finish(Team team, Matrix x, int first, double unit) {
  const int last = x.rows - 1;
  team.each(x.columns, [&](int j) {
    double largest = 0;
    for (int i = first; i < last; ++i) largest = abs(x(i, j)) > abs(largest) ? x(i, j) : largest;
    for (int i = 0; i <= last; ++i) x(i, j) = x(i, j) * (i == last ? unit : largest < 0 ? -1 : 1) + 0 * unit;
  });
}

struct Eigh {
  static void run(Team team, Matrix result, Matrix a, Matrix spare) {
    const Matrix vectors = result.part(0, result.rows - 1);
    team.each(a, [&](int i, int j) { if (j > i) a(i, j) = a(j, i); });
    const double unit = normalise(team, a);
    set_identity(team, vectors);
    sweep(team, a.columns, [&](int p, int q) {
      const Rotation rotation = Rotation::of(a(p, p), a(q, q), a(q, p), 0x1p-53);
      spare(0, p) = rotation.sine;
      spare(1, p) = rotation.half_tangent;
      rotation.turn_columns(a, p, q);
      rotation.turn_columns(vectors, p, q);
      return rotation.sine != 0;
    }, [&](int p, int q) {
      Rotation{spare(0, p), spare(1, p)}.turn_columns(a.transposed(), p, q);
      if (spare(0, p) != 0) a(p, q) = a(q, p) = 0;
    });
    team.each(a.columns, [&](int j) { result(vectors.rows, j) = a(j, j); });
    sort_columns(team, result, 1);
    finish(team, result, 0, unit);
  }
};
using Eigenvalues = Eigh;

struct Svd {
  static void run(Team team, Matrix result, Matrix given, Matrix spare) {
    const bool is_tall = given.rows >= given.columns, has_vectors = result.rows > 1;
    const Matrix a = is_tall ? given : given.transposed();
    const Matrix turns = result.part(is_tall && has_vectors ? a.rows : 0, has_vectors ? a.columns : 0);
    const auto product = [&](int p, int q) {
      double total = 0;
      for (int i = 0; i < a.rows; ++i) total = fma(a(i, p), a(i, q), total);
      return total;
    };
    const double unit = normalise(team, a);
    set_identity(team, turns);
    sweep(team, a.columns, [&](int p, int q) {
      const Rotation rotation = Rotation::of(product(p, p), product(q, q), product(p, q), 0x1p-52 * (1 + sqrt(double(a.rows))));
      rotation.turn_columns(a, p, q);
      rotation.turn_columns(turns, p, q);
      return rotation.sine != 0;
    }, [](int, int) {});
    const Matrix directions = result.part(is_tall || !has_vectors ? 0 : a.columns, has_vectors ? a.rows : 0);
    team.each(a.columns, [&](int j) { result(result.rows - 1, j) = sqrt(product(j, j)); });
    team.each(directions, [&](int i, int j) { directions(i, j) = a(i, j); });
    sort_columns(team, result, -1);
    if (has_vectors) {
      // QR gives the columns a length of 1, and finds a direction for those that have none.
      team.each(a, [&](int i, int j) { a(i, j) = directions(i, j); });
      find_qr(team, a, directions, spare);
      team.each(turns, [&](int i, int j) { if (a(j, j) < 0) turns(i, j) = -turns(i, j); });
    }
    finish(team, result, given.rows, unit);
  }
};
using SingularValues = Svd;
)cuda";

}  // namespace weft::detail::gpu
#endif

// Systems and factors. The device code has a method of each op's name, which works on copies in double.
namespace weft::detail::gpu {

inline void add_matrix_method(const OpCall& call, int result_axes) {
  TaskList& tasks = call.tasks;
  for (const std::string_view code : {device_matrices, device_elimination, device_spectra}) tasks.use(code);
  const Place& given = call.in[0];
  const Index rows = given.shape[given.rank() - 2];
  const Index columns = given.shape.back();

  // The result and the right-hand sides, as matrices.
  const bool has_vectors = call.in.size() == 2 && are_vectors(given.rank(), call.in[1].rank());
  Place result = has_vectors ? call.result.with_new_axis(call.result.rank()) : call.result;
  for (int axes = result_axes; axes < 2; ++axes) result = result.with_new_axis(result.rank() - axes);
  const MatrixShape shape(call.op.name, result.shape);
  const Index count = element_count(shape.batch);
  const bool is_solo = rows * columns <= (count >= 4096 ? 256 : 16);

  const auto make_room = [&](Index height, Index width) {
    const Place room = tasks.temporary(DType::float64, shape.with({height, width}));
    if (!is_solo) return room;
    Shape innermost_batch = shape.batch;
    innermost_batch.insert(0, width);
    innermost_batch.insert(0, height);
    return room.with_shape(innermost_batch).with_axis_at(0, room.rank() - 1).with_axis_at(0, room.rank() - 1);
  };
  const Place a = make_room(rows, columns);
  const Place made = make_room(shape.rows, shape.columns);
  tasks.copy(a, given);
  if (call.in.size() == 2)
    tasks.copy(made, has_vectors ? call.in[1].with_new_axis(call.in[1].rank()) : call.in[1]);
  const int threads = is_solo ? 64 : rows * columns <= 1024 ? 32 : 256;
  tasks.add(Task{.operands = {made, a, make_room(2, lesser(rows, columns)), Place::constant(count),
                              Place::constant(rows), Place::constant(columns), Place::constant(shape.rows),
                              Place::constant(shape.columns), Place::constant(is_solo)},
                 .written = 3,
                 .routine = text("for_each_matrix<", call.op.name, '>'),
                 .blocks = is_solo ? ceil_div(count, threads) : count,
                 .threads = threads});
  tasks.copy(result, made);
}

template <class Op>
  requires(std::derived_from<Op, MatrixOp> && !std::same_as<Op, AsPseudoInverse>)
struct ArrayTasks<Op> {
  static void add(NoAttributes /*none*/, const OpCall& call) { add_matrix_method(call, Op::result_axes); }
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/ops/per_element.hpp
#ifndef WEFT_CUDA_OPS_PER_ELEMENT_HPP
#define WEFT_CUDA_OPS_PER_ELEMENT_HPP

// ---- weft/cuda/ops/shape.hpp
#ifndef WEFT_CUDA_OPS_SHAPE_HPP
#define WEFT_CUDA_OPS_SHAPE_HPP

#include <concepts>
#include <vector>

// Ops that join, pad, repeat or roll arrays, and that send a gradient back through a view.
namespace weft::detail::gpu {

inline constexpr std::string_view device_padding = R"cuda(
// The modes are reflect, symmetric, wrap and edge.
template <int Mode> int64 period_of(int64 extent) { return Mode == 2 ? extent : Mode == 1 ? 2 * extent : 2 * extent - 2; }

// Where a position of an axis that goes on for ever lies.
template <int Mode> int64 folded(int64 position, int64 extent) {
  if (Mode == 3 || extent == 1) return clip(position, 0LL, extent - 1);
  const int64 period = period_of<Mode>(extent);
  const int64 phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase - Mode;
}

// The sum of a padded line's elements that are copies of one.
template <int Mode, class T> T sum_of_copies(const T* line, int64 stride, int64 own, int64 before, int64 extent, int64 after) {
  const int64 total = before + extent + after, first = before + own;
  Total<T> sum = 0;
  if (Mode == 3 || extent == 1) {
    for (int64 at = own == 0 ? 0 : first; at < (own == extent - 1 ? total : first + 1); ++at) sum += line[at * stride];
    return T(sum);
  }
  const int64 period = period_of<Mode>(extent), mirror = Mode == 2 ? own : period - own - Mode;
  for (int64 at = first % period; at < total; at += period) sum += line[at * stride];
  if (mirror % period == own) return T(sum);
  for (int64 at = (before + mirror) % period; at < total; at += period) sum += line[at * stride];
  return T(sum);
}
)cuda";

template <class Op>
  requires(Op::kind == Kind::array && Places<Op>)
struct ArrayTasks<Op> {
  static void add(const typename Op::Attributes& /*attributes*/, const OpCall& call) { add_any_view(call); }

  /// One function serves the gradients of all views, since it asks the op where to look.
  static void add_any_view(const OpCall& call) {
    std::vector<Shape> shapes;
    for (const Place& operand : call.in.subspan(1)) shapes.push_back(operand.shape);
    const Place& term = call.in[0];
    const Place part =
        call.result.seen(*call.op.place(call.words, shapes, call.result.strides, term.shape), term.shape);
    if (call.adds) return call.tasks.add_to(part, term);
    call.tasks.clear(call.result);
    call.tasks.copy(part, term);
  }
};

template <>
struct ArrayTasks<Concat> {
  static void add(const Axes& axes, const OpCall& call) {
    const int axis = axes.only(Concat::name, call.result.rank());
    for (Index first = 0; const Place& part : call.in) {
      call.tasks.copy(call.result.slice(axis, first, part.shape[axis]), part);
      first += part.shape[axis];
    }
  }
};

inline Place checked_constant(std::string_view op, DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(T) { return Place::constant(checked_number<T>(op, value)); });
}

template <>
struct ArrayTasks<Pad> {
  static void add(const PadOptions& padding, const OpCall& call) {
    const Place& result = call.result;
    call.tasks.copy(result, checked_constant(Pad::name, result.dtype, padding.value));
    call.tasks.copy(result.seen(Unpad::place(padding, {}, result.strides, {}), call.in[0].shape), call.in[0]);
  }
};

/// Takes an array to the result one axis at a time. `change(to, from, axis)` is called for each that differs,
/// with both `around_axis`.
void change_each_axis(const OpCall& call, Place from, auto change) {
  while (from.rank() < call.result.rank()) from = from.with_new_axis(0);
  Shape wanted = call.result.shape;
  while (wanted.size() < from.rank()) wanted.insert(0, 1);
  if (from.shape == wanted) return call.tasks.copy(call.result.with_shape(wanted), from);
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from.shape[axis] == wanted[axis]) continue;
    Shape shape = from.shape;
    shape[axis] = wanted[axis];
    const Place to =
        shape == wanted ? call.result.with_shape(shape) : call.tasks.temporary(from.dtype, shape);
    change(to.with_shape(around_axis(shape, axis)), call.tasks.reshaped(from, around_axis(from.shape, axis)),
           axis);
    from = to;
  }
}

/// Splits the middle one of three axes, with the copies of a `length` outside it or inside it.
inline Place as_copies(const Place& place, Index length, int copy_axis) {
  const Index count = place.shape[1] / length;
  return copy_axis == 1 ? place.slice(1, 0, length).with_new_axis(1, count, length * place.strides[1])
                        : place.slice(1, 0, length, count).with_new_axis(2, count, place.strides[1]);
}

template <class Op>
  requires std::same_as<Op, Tile> || std::same_as<Op, RepeatEach>
struct ArrayTasks<Op> {
  static void add(const typename Op::Attributes& /*attributes*/, const OpCall& call) {
    constexpr int copy_axis = std::same_as<Op, Tile> ? 1 : 2;
    change_each_axis(call, call.in[0], [&](const Place& to, const Place& from, int /*axis*/) {
      call.tasks.copy(as_copies(to, from.shape[1], copy_axis), from.with_new_axis(copy_axis));
    });
  }
};

template <class Op>
  requires std::same_as<Op, TileGradient> || std::same_as<Op, RepeatGradient>
struct ArrayTasks<Op> {
  static void add(const typename Op::Attributes& /*attributes*/, const OpCall& call) {
    constexpr int copy_axis = std::same_as<Op, TileGradient> ? 1 : 2;
    if (call.in[0].size() == 0) return call.tasks.clear(call.result);
    change_each_axis(call, call.in[0], [&](const Place& to, const Place& from, int /*axis*/) {
      call.tasks.sum(to, as_copies(from, to.shape[1], copy_axis), only_axis(copy_axis));
    });
  }
};

/// Stores the elements of `from` that lie `shift(nest, axis)` further back along some axes, which go on past
/// their ends as the mode says.
void add_shifted(const OpCall& call, PadMode mode, AxisSet along, auto shift) {
  call.tasks.use(device_padding);
  Place from = call.tasks.in_memory(call.in[0]);
  Nest nest(call.result.shape);
  int offset = nest.line(DType::int64, "0");
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (!along.has(axis)) continue;
    offset = nest.line(DType::int64, text("$0 + folded<", static_cast<int>(mode), ">($1 - $2, $3) * $4"),
                       {offset, nest.coordinate(axis), shift(nest, axis), nest.number(from.shape[axis]),
                        nest.number(from.strides[axis])},
                       20);
    from = from.slice(axis, 0, 1);
  }
  nest.store(call.result, nest.line(from.dtype, "$0[$1]", {nest.address(from), offset}));
  call.tasks.add(std::move(nest));
}

template <>
struct ArrayTasks<Roll> {
  static void add(const Axes& axes, const OpCall& call) {
    add_shifted(call, PadMode::wrap, axes.resolve(Roll::name, call.result.rank()), [&](Nest& nest, int axis) {
      return nest.line(DType::int64, "$0 % $1",
                       {nest.load(call.in[1].seen({}, {})), nest.number(call.result.shape[axis])});
    });
  }
};

template <>
struct ArrayTasks<Extend> {
  static void add(const Extension& by, const OpCall& call) {
    AxisSet padded;
    by.for_each_padded_axis([&](int axis, Index /*before*/, Index /*after*/) { padded.add(axis); });
    const Dims starts = by.starts(call.result.rank());
    add_shifted(call, by.mode, padded, [&](Nest& nest, int axis) { return nest.number(-starts[axis]); });
  }
};

template <>
struct ArrayTasks<ExtendGradient> {
  static void add(const Extension& by, const OpCall& call) {
    call.tasks.use(device_padding);
    const Dims starts = by.starts(call.result.rank());
    change_each_axis(
        call, call.tasks.in_memory(call.in[0]), [&](const Place& to, const Place& from, int axis) {
          const Index before = -starts[axis];
          Nest nest(to.shape);
          nest.store(to, nest.call(to.dtype, text("sum_of_copies<", static_cast<int>(by.mode), '>'),
                                   {nest.address(from.slice(1, 0, 1)), nest.number(from.strides[1]),
                                    nest.coordinate(1), nest.number(before), nest.number(to.shape[1]),
                                    nest.number(from.shape[1] - before - to.shape[1])},
                                   Nest::heavy));
          call.tasks.add(std::move(nest));
        });
  }
};

template <class Op>
  requires std::same_as<Op, Diag> || std::same_as<Op, DiagGradient>
struct ArrayTasks<Op> {
  static void add(const WhichDiagonal& which, const OpCall& call) {
    const auto diagonal_of = [&](const Place& matrix, const Shape& shape) {
      return matrix.seen(Diagonal::place(which, {}, matrix.strides, shape), shape);
    };
    if (call.result.rank() == 1)
      return call.tasks.copy(call.result, diagonal_of(call.in[0], call.result.shape));
    call.tasks.clear(call.result);
    call.tasks.copy(diagonal_of(call.result, call.in[0].shape), call.in[0]);
  }
};

template <>
struct ArrayTasks<AsPseudoInverse> {
  static void add(NoAttributes /*none*/, const OpCall& call) { call.tasks.copy(call.result, call.in[0]); }
};

}  // namespace weft::detail::gpu
#endif

// Array ops that are one line for each element of their result, so that they fuse with what follows.
namespace weft::detail::gpu {

template <class Result>
struct ArrayTasks<OneHot<Result>> {
  static void add(const OneHotOptions& options, const OpCall& call) {
    const Place& result = call.result;
    const int axis = resolve_axis(call.op.name, options.axis, result.rank());
    Nest nest(result.shape);
    nest.store(result,
               nest.line(result.dtype, "$0 == $1 ? $2 : $3",
                         {nest.load(call.in[0].with_new_axis(axis)), nest.coordinate(axis),
                          nest.load(checked_constant(call.op.name, result.dtype, options.on_value)),
                          nest.load(checked_constant(call.op.name, result.dtype, options.off_value))}));
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<RandomUniform> {
  /// The same bits as cpu/ops/random.hpp gives.
  static constexpr std::string_view device_code = R"cuda(
inline uint64 split_mix(uint64 state) {
  uint64 bits = state + 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
  return bits ^ bits >> 31;
}
inline uint32 scramble(uint32 bits, uint32 factor) { return (bits ^ bits >> 16) * factor; }
inline float hashed_fraction(int64 seed, int64 position) {
  const uint64 key = split_mix(split_mix(uint64(seed)) + uint64(position >> 12));
  const uint32 first = scramble(uint32(position & 4095) + uint32(key), 0x85EBCA6BU) + uint32(key >> 32);
  return float(scramble(scramble(first, 0xC2B2AE35U), 0x9E3779B1U) >> 8) * 0x1p-24f;
}
)cuda";

  static void add(NoAttributes /*none*/, const OpCall& call) {
    call.tasks.use(device_code);
    Nest nest(call.result.shape);
    nest.store(call.result,
               nest.call(call.result.dtype, "hashed_fraction",
                         {nest.load(call.in[1].seen({}, {})), nest.load(Place::positions(nest.shape))}, 30));
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<RoundNarrow> {
  static constexpr std::string_view device_code = R"cuda(
template <int Digits, int TopExponent> double round_narrow(double x) {
  if (!is_finite(x) || x == 0) return x;
  const int unit = maximum(::ilogb(x), 1 - TopExponent) + 1 - Digits;
  x = ::ldexp(round(::ldexp(x, -unit)), unit);
  return abs(x) >= ::ldexp(1.0, TopExponent + 1) ? copysign(double(infinity()), x) : x;
}
)cuda";

  static void add(const RoundNarrow::Attributes& to, const OpCall& call) {
    call.tasks.use(device_code);
    Nest nest(call.result.shape);
    nest.store(call.result,
               nest.call(call.result.dtype, to.is_bfloat16 ? "round_narrow<8, 127>" : "round_narrow<11, 15>",
                         {nest.load(call.in[0])}, 40));
    call.tasks.add(std::move(nest));
  }
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/ops/products.hpp
#ifndef WEFT_CUDA_OPS_PRODUCTS_HPP
#define WEFT_CUDA_OPS_PRODUCTS_HPP

#include <optional>
#include <utility>

// ---- weft/cuda/api/cublas.hpp
#ifndef WEFT_CUDA_API_CUBLAS_HPP
#define WEFT_CUDA_API_CUBLAS_HPP

#include <cstdint>
#include <string>

namespace weft::detail::gpu {

/// What weft uses of cublas_v2.h. A new handle computes in the operands' full precision.
struct Cublas final : Library {
  static constexpr int plain = 0;
  static constexpr int transposed = 1;

  using Extent = std::int64_t;
  using Step = long long;  // NOLINT(google-runtime-int)
  template <class T>
  using Gemm = int(void*, int, int, Extent, Extent, Extent, const T*, const T*, Extent, Step, const T*,
                   Extent, Step, const T*, T*, Extent, Step, Extent);

  Cublas() : Library("cuBLAS", {"libcublas.so.13", "libcublas.so.12"}) {}

  std::string explain(int status) const override { return error_string.unchecked(status); }

  Function<"cublasGetStatusString", const char*(int)> error_string{this};
  Function<"cublasCreate_v2", int(void**)> create{this};
  Function<"cublasDestroy_v2", int(void*)> destroy{this};
  Function<"cublasSetStream_v2", int(void*, void*)> set_stream{this};
  Function<"cublasSgemmStridedBatched_64", Gemm<float>> multiply_floats{this};
  Function<"cublasDgemmStridedBatched_64", Gemm<double>> multiply_doubles{this};
};

}  // namespace weft::detail::gpu
#endif

// Matrix products and their gradients. Each is brought to one batch of products, for cuBLAS. Those of
// integers, and large batches of tiny matrices, are a nest instead.
namespace weft::detail::gpu {

/// A batch of matrices as cuBLAS sees it, which is column-major, and so transposed.
struct BlasOperand {
  int operation;
  Index leading;
  Index step;

  /// Empty if cuBLAS cannot read it where it lies.
  static std::optional<BlasOperand> of(const Place& x) {
    if (x.origin != Origin::memory || (x.shape[0] > 1 && x.strides[0] < 0)) return std::nullopt;
    for (const auto& [inner, outer] : {std::pair(2, 1), std::pair(1, 2)}) {
      const Index leading = x.shape[outer] == 1 ? x.shape[inner] : x.strides[outer];
      if ((x.shape[inner] == 1 || x.strides[inner] == 1) && leading >= x.shape[inner])
        return BlasOperand{inner == 2 ? Cublas::plain : Cublas::transposed, leading,
                           x.shape[0] == 1 ? 0 : x.strides[0]};
    }
    return std::nullopt;
  }
};

/// `c` is (batch, rows, columns) and row-major. `a` and `b` have its batch.
inline void add_batched_product(TaskList& tasks, const Place& c, Place a, Place b, bool adds) {
  const Index inner = a.shape[2];
  if (inner == 0) return adds ? void() : tasks.clear(c);
  if (!is_floating(c.dtype) || (c.shape[0] >= 64 && greater(inner, greater(c.shape[1], c.shape[2])) <= 4)) {
    Nest nest(c.with_new_axis(3, inner).shape, only_axis(3));
    const int product = nest.call(
        c.dtype, "mul", {nest.load(a.with_new_axis(2)), nest.load(b.with_axis_at(1, 2).with_new_axis(1))});
    const int sum = nest.reduce(product, Combination::sum(c.dtype));
    nest.store_by_row(c, adds ? nest.call(c.dtype, "add", {nest.load(c.with_new_axis(3)), sum}) : sum);
    return tasks.add(std::move(nest));
  }
  for (Place* operand : {&a, &b}) {
    if (!BlasOperand::of(*operand)) *operand = tasks.dense(*operand);
  }
  const auto call = [left = *BlasOperand::of(a), right = *BlasOperand::of(b), shape = c.shape,
                     dtype = c.dtype, inner, adds](const Context& context, std::span<std::byte* const> at) {
    const auto multiply = [&]<class T>(const auto& gemm, T one) {
      const T kept = adds ? one : T{0};
      gemm(handle_of<Cublas>(context), right.operation, left.operation, shape[2], shape[1], inner, &one,
           reinterpret_cast<const T*>(at[2]), right.leading, right.step, reinterpret_cast<const T*>(at[1]),
           left.leading, left.step, &kept, reinterpret_cast<T*>(at[0]), shape[2], shape[1] * shape[2],
           shape[0]);
    };
    const auto& api = loaded<Cublas>();
    dtype == DType::float32 ? multiply(api.multiply_floats, 1.0F) : multiply(api.multiply_doubles, 1.0);
  };
  loaded<Cublas>();  // so that its absence shows before anything is stored
  tasks.add(Task{.operands = {c, a, b}, .written = 1, .call = call, .calls_library = true});
}

/// An operand of a contraction, and the label of each of its axes. An axis of extent 1 counts as absent.
struct Labelled {
  Place place;
  Dims labels;

  int axis_of(Index label) const {
    for (int axis = 0; axis < labels.size(); ++axis) {
      if (labels[axis] == label && place.shape[axis] != 1) return axis;
    }
    return -1;
  }
  bool has(Index label) const { return axis_of(label) >= 0; }

  /// With three axes, each made of a group of labels.
  Place grouped(TaskList& tasks, const std::array<Dims, 3>& groups,
                const std::array<Index, Contraction::most_labels>& extents) const {
    Place arranged = place.seen({}, {});
    Shape shape{1, 1, 1};
    for (int group = 0; const Dims& members : groups) {
      for (const Index label : members) {
        const Index extent = extents.begin()[label];
        arranged =
            arranged.with_new_axis(arranged.rank(), extent, has(label) ? place.strides[axis_of(label)] : 0);
        shape[group] *= extent;
      }
      ++group;
    }
    return tasks.reshaped(arranged, shape);
  }
};

inline void add_contraction(TaskList& tasks, const Labelled& result, Labelled left, Labelled right,
                            bool adds) {
  std::array<Index, Contraction::most_labels> extents{};
  Dims batch;
  Dims summed;
  for (const Labelled* each : std::array<const Labelled*, 3>{&result, &left, &right}) {
    for (int axis = 0; axis < each->labels.size(); ++axis) {
      const Index label = each->labels[axis];
      if (each->place.shape[axis] == 1 || (each != &result && result.has(label)) ||
          (each == &right && left.has(label)))
        continue;
      extents.begin()[label] = each->place.shape[axis];
      (each == &result ? batch : summed).push_back(label);
    }
  }
  // The result's last labels are its columns and its rows, as far as only one operand has them.
  if (!batch.empty() && !right.has(batch.back())) std::swap(left, right);
  const auto take_unshared = [&](const Labelled& other, int most) {
    Dims taken;
    for (; !batch.empty() && !other.has(batch.back()) && taken.size() < most; batch.erase(batch.size() - 1))
      taken.insert(0, batch.back());
    return taken;
  };
  const Dims columns = take_unshared(left, 1);
  const Dims rows = take_unshared(right, max_rank);
  const Place a = left.grouped(tasks, {batch, rows, summed}, extents);
  const Place b = right.grouped(tasks, {batch, summed, columns}, extents);
  add_batched_product(tasks, result.place.with_shape({a.shape[0], a.shape[1], b.shape[2]}), a, b, adds);
}

/// Adds the product that gives the factor `Wanted`. `labels` are those of y, x and w.
template <Factor Wanted>
void add_factor(const OpCall& call, const Contraction& labels, Factors<Place> places) {
  const std::array<Labelled, 3> all{
      {{places.y, labels.result}, {places.x, labels.left}, {places.w, labels.right}}};
  constexpr auto wanted = static_cast<std::size_t>(Wanted);
  add_contraction(call.tasks, all[wanted], all[(wanted + 1) % 3], all[(wanted + 2) % 3], call.adds);
}

template <Factor Wanted>
struct ArrayTasks<Partial<MatMul, Wanted>> {
  static void add(const MatmulOptions& options, const OpCall& call) {
    const Factors<Place> places = Partial<MatMul, Wanted>::factors(call.in[0], call.in[1], call.result);
    add_factor<Wanted>(call, *MatMul::labels(options, places.x.rank(), places.w.rank()), places);
  }
};

template <>
struct ArrayTasks<MatMul> : ArrayTasks<Partial<MatMul, Factor::y>> {};

template <Factor Wanted>
struct ArrayTasks<Partial<FullyConnected, Wanted>> {
  static void add(const FullyConnectedOptions& /*options*/, const OpCall& call) {
    const auto [y, x, w] = Partial<FullyConnected, Wanted>::factors(call.in[0], call.in[1], call.result);
    const Index samples = extent_product(y.shape, 0, y.rank() - 1);
    add_factor<Wanted>(
        call, {{0, 1}, {0, 2}, {1, 2}},
        {call.tasks.reshaped(y, {samples, w.shape[0]}), call.tasks.reshaped(x, {samples, w.shape[1]}), w});
  }
};

template <>
struct ArrayTasks<FullyConnected> {
  static void add(const FullyConnectedOptions& options, const OpCall& call) {
    ArrayTasks<Partial<FullyConnected, Factor::y>>::add(options, call);
    if (call.in.size() > 2) call.tasks.add_to(call.result, call.in[2]);
  }
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/ops/reduce.hpp
#ifndef WEFT_CUDA_OPS_REDUCE_HPP
#define WEFT_CUDA_OPS_REDUCE_HPP

#include <array>

// ---- weft/cuda/ops/scan.hpp
#ifndef WEFT_CUDA_OPS_SCAN_HPP
#define WEFT_CUDA_OPS_SCAN_HPP

#include <concepts>

// Running totals and products. A thread takes a line, or a *chunk* of one.
namespace weft::detail::gpu {

inline constexpr std::string_view device_scans = R"cuda(
template <class T> struct Line {
  T* first;
  int64 stride;
  T& operator[](int64 at) const { return first[at * stride]; }
};

template <class T> Total<T> sum_of(Line<T> x, int64 count) {
  Total<T> sum = 0;
#pragma unroll 4
  for (int64 at = 0; at < count; ++at) sum += x[at];
  return sum;
}

template <bool Exclusive, class T> void running_sum(Line<T> y, Line<T> x, int64 count, Total<T> before) {
  Total<T> sum = before;
#pragma unroll 4
  for (int64 at = 0; at < count; ++at) {
    const Total<T> next = sum + x[at];
    y[at] = T(Exclusive ? sum : next);
    sum = next;
  }
}

template <class T> void running_product(Line<T> y, Line<T> x, int64 count) {
  T last = 1;
  for (int64 at = 0; at < count; ++at) y[at] = last = mul(last, x[at]);
}

template <int Lag, class T> void recurrence(Line<T> y, Line<T> factors, Line<T> terms, int64 count) {
  T last = y[0] = terms[0];
  for (int64 at = 1; at < count; ++at) y[at] = last = last == 0 ? terms[at] : fma(last, factors[at - Lag], terms[at]);
}
)cuda";

/// The `Line` that starts at every `chunk`-th element of an axis.
inline int lines_of(Nest& nest, const Place& place, int axis, Index chunk, bool writes = false) {
  const int first = nest.address(place.slice(axis, 0, ceil_div(place.shape[axis], chunk), chunk), writes);
  return nest.aggregate(text("Line<", type_name(place.dtype), '>'),
                        {first, nest.number(place.strides[axis])});
}

/// A nest over the chunks of a place's lines.
inline Nest over_chunks(const Place& place, int axis, Index chunk) {
  return Nest(place.slice(axis, 0, ceil_div(place.shape[axis], chunk)).shape);
}

inline int chunk_length(Nest& nest, const Place& place, int axis, Index chunk) {
  return nest.line(DType::int64, "minimum($0, $1 - $2 * $0)",
                   {nest.number(chunk), nest.number(place.shape[axis]), nest.coordinate(axis)});
}

/// Where lines are few and long, the chunks' own totals are scanned first, to give each its start.
inline void add_running_sums(TaskList& tasks, const Place& y, const Place& x, int axis, bool exclusive) {
  const Index length = x.shape[axis];
  const bool has_enough_lines = x.size() / length >= Index{1} << 16 && std::abs(x.strides[axis]) != 1;
  const Index chunk = has_enough_lines || length <= 32 ? length : 16;
  const DType total_type = is_floating(x.dtype) ? DType::float64 : x.dtype;
  Place starts = Place::constant(total_type, 0);
  if (chunk < length) {
    Nest nest = over_chunks(x, axis, chunk);
    const Place totals = tasks.temporary(total_type, nest.shape);
    nest.store(totals,
               nest.call(total_type, "sum_of",
                         {lines_of(nest, x, axis, chunk), chunk_length(nest, x, axis, chunk)}, Nest::heavy));
    tasks.add(std::move(nest));
    starts = tasks.temporary(total_type, totals.shape);
    add_running_sums(tasks, starts, totals, axis, true);
  }
  Nest nest = over_chunks(x, axis, chunk);
  nest.perform(exclusive ? "running_sum<true>" : "running_sum<false>",
               {lines_of(nest, y, axis, chunk, true), lines_of(nest, x, axis, chunk),
                chunk_length(nest, x, axis, chunk), nest.load(starts)});
  tasks.add(std::move(nest));
}

template <bool Flipped>
struct ArrayTasks<Cumsum<Flipped>> {
  static void add(const Scanning& scan, const OpCall& call) {
    call.tasks.use(device_scans);
    const int axis = Axes{scan.axis}.only(call.op.name, call.result.rank());
    const auto in_order = [&](const Place& place) {
      return scan.reverse != Flipped ? place.reversed(axis) : place;
    };
    add_running_sums(call.tasks, in_order(call.result), in_order(call.tasks.in_memory(call.in[0])), axis,
                     scan.exclusive);
  }
};

/// A line is taken in order, so that a product overflows where NumPy's does.
template <class Op>
  requires std::derived_from<Op, ScanningOp<Op>>
struct ArrayTasks<Op> {
  static void add(const Axes& along, const OpCall& call) {
    constexpr bool is_backwards = std::is_same_v<Op, Recurrence<true>>;
    call.tasks.use(device_scans);
    const int axis = along.only(Op::name, call.result.rank());
    const Index length = call.result.shape[axis];
    Nest nest = over_chunks(call.result, axis, length);
    const auto lines = [&](const Place& place, bool writes) {
      return lines_of(nest, is_backwards ? place.reversed(axis) : place, axis, length, writes);
    };
    std::vector operands{lines(call.result, true)};
    for (const Place& operand : call.in) operands.push_back(lines(call.tasks.in_memory(operand), false));
    operands.push_back(nest.number(length));
    nest.perform(std::is_same_v<Op, Cumprod> ? "running_product"
                 : is_backwards              ? "recurrence<1>"
                                             : "recurrence<0>",
                 operands);
    call.tasks.add(std::move(nest));
  }
};

}  // namespace weft::detail::gpu
#endif

// The reductions that a plan does not fuse: the place of an extreme, and products.
namespace weft::detail::gpu {

/// The shape of a reduction's result, with extents of 1 for its axes.
inline Shape shape_of_rows(Shape shape, AxisSet reduced) {
  for (int axis = 0; axis < shape.size(); ++axis) shape[axis] = reduced.has(axis) ? 1 : shape[axis];
  return shape;
}

/// It is the least position that holds the extreme. The two reductions become one kernel where rows allow.
template <bool Greatest, Reduced Form>
struct ArrayTasks<ArgExtreme<Greatest, Form>> {
  static void add(const Axes& axes, const OpCall& call) {
    const Place& x = call.in[0];
    const AxisSet reduced = axes.resolve(call.op.name, x.rank());
    const Place extremes = call.tasks.temporary(x.dtype, shape_of_rows(x.shape, reduced));
    Nest first(x.shape, reduced);
    first.store(extremes, first.reduce(first.load(x), combination_of<Selecting<Greatest>>(x.dtype)));
    call.tasks.add(std::move(first));

    Nest second(x.shape, reduced);
    const int position = second.load(Place::positions(shape_of_rows(x.shape, {~reduced.bits})));
    const int found = second.line(DType::int64, "$0 == $1 || is_nan($0) ? $2 : $3",
                                  {second.load(x), second.load(extremes), position, second.number(x.size())});
    second.store_by_row(call.result, second.reduce(found, combination_of<Selecting<false>>(DType::int64)));
    call.tasks.add(std::move(second));
  }
};

/// Products of floats along some axes, which overflow or vanish only if the whole does. Mantissas are
/// multiplied a chunk at a time, exponents are summed, and zeros, infinities and NaNs are counted.
class ScaledProducts {
 public:
  ScaledProducts(TaskList& tasks, const Place& x, AxisSet reduced) {
    tasks.use(device_scans);
    tasks.use(device_code);
    const Shape rows = shape_of_rows(x.shape, reduced);
    Nest nest(x.shape, reduced);
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      sums_[i] = tasks.temporary(DType::int64, rows);
      nest.store(sums_[i], nest.reduce(nest.line(DType::int64, summed[i], {nest.load(x)}),
                                       Combination::sum(DType::int64)));
    }
    tasks.add(std::move(nest));

    Place arranged = x;
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      if (reduced.has(axis)) arranged = arranged.with_axis_at(axis, x.rank() - 1);
    }
    const Index count = element_count(rows);
    mantissas_ = multiply_chunks(tasks, tasks.in_memory(tasks.reshaped(arranged, {count, x.size() / count})));
    while (mantissas_.shape[1] > 1) {
      const Place exponents = sums_[0].with_shape({count, 1});
      Nest more(mantissas_.shape, only_axis(1));
      const int sum = more.reduce(more.line(DType::int64, summed[0], {more.load(mantissas_)}),
                                  Combination::sum(DType::int64));
      more.store(exponents, more.call(DType::int64, "add", {more.load(exponents), sum}));
      tasks.add(std::move(more));
      mantissas_ = multiply_chunks(tasks, mantissas_);
    }
    mantissas_ = mantissas_.with_shape(rows);
  }

  /// The product of each row, but for the element `left_out`.
  int without(Nest& nest, int left_out) const {
    std::vector operands{left_out, nest.load(mantissas_)};
    for (const Place& sum : sums_) operands.push_back(nest.load(sum));
    return nest.call(nest[left_out].dtype, "product_without", operands, 40);
  }

 private:
  static constexpr std::array summed{"exponent_of($0)", "$0 == 0", "is_inf($0)", "is_nan($0)"};
  static constexpr std::string_view device_code = R"cuda(
inline int64 exponent_of(double x) { return x == 0 || !is_finite(x) ? 0 : ::ilogb(x); }
inline double mantissa_of(double x) { return x == 0 || !is_finite(x) ? copysign(1.0, x) : ::ldexp(x, -::ilogb(x)); }

template <class T> double product_of_mantissas(Line<T> x, int64 count) {
  double product = 1;
  for (int64 at = 0; at < count; ++at) product *= mantissa_of(x[at]);
  return product;
}

inline double product_without(double own, double mantissa, int64 exponent, int64 zeros, int64 infinities, int64 nans) {
  const bool has_zero = zeros > (own == 0), has_infinity = infinities > is_inf(own);
  if (nans > is_nan(own) || (has_zero && has_infinity)) return not_a_number();
  mantissa /= mantissa_of(own);
  if (has_zero || has_infinity) return mantissa * (has_zero ? 0 : infinity());
  return ::ldexp(mantissa, int(clip(exponent - exponent_of(own), -4000LL, 4000LL)));
}
)cuda";

  static Place multiply_chunks(TaskList& tasks, const Place& rows) {
    constexpr Index chunk = 64;
    Nest nest = over_chunks(rows, 1, chunk);
    const Place products = tasks.temporary(DType::float64, nest.shape);
    nest.store(products,
               nest.call(DType::float64, "product_of_mantissas",
                         {lines_of(nest, rows, 1, chunk), chunk_length(nest, rows, 1, chunk)}, Nest::heavy));
    tasks.add(std::move(nest));
    return products;
  }

  std::array<Place, summed.size()> sums_;
  Place mantissas_;
};

template <Reduced Form>
struct ArrayTasks<Prod<Form>> {
  static void add(const Axes& axes, const OpCall& call) {
    const Place& x = call.in[0];
    const Place one = Place::constant(x.dtype, 1);
    if (x.size() == 0) return call.tasks.copy(call.result, one);
    const AxisSet reduced = axes.resolve(call.op.name, x.rank());
    const bool is_scaled = is_floating(x.dtype);
    Nest nest(is_scaled ? shape_of_rows(x.shape, reduced) : x.shape, reduced);
    nest.store_by_row(call.result, is_scaled
                                       ? ScaledProducts(call.tasks, x, reduced).without(nest, nest.load(one))
                                       : nest.reduce(nest.load(x), {"mul($0, $1)", "1"}));
    call.tasks.add(std::move(nest));
  }
};

template <>
struct ArrayTasks<ProdGradient> {
  static void add(const Axes& axes, const OpCall& call) {
    const Place& x = call.in[0];
    Nest nest(x.shape);
    nest.store(call.result,
               ScaledProducts(call.tasks, x, axes.resolve("Prod", x.rank())).without(nest, nest.load(x)));
    call.tasks.add(std::move(nest));
  }
};

}  // namespace weft::detail::gpu
#endif

// A GPU's code for each op, made from the op's struct.
namespace weft::detail::gpu {

/// An op with no GPU kernel has none of these.
struct OpCode {
  std::string (*spell)(DType operand_type) = nullptr;  ///< The pattern of an elementwise op.
  Combination (*combine)(DType operand_type) = nullptr;
  void (*add_tasks)(const OpCall& call) = nullptr;
};

template <class Op, class T, int I>
using OperandSymbol = Symbol<TypeOf<type_for(Op::role(I), dtype_of<T>)>>;

template <class Op, class T, int... I>
consteval OpCode elementwise_code(std::integer_sequence<int, I...> /*operands*/) {
  if constexpr (requires { Op::compute(std::declval<OperandSymbol<Op, T, I>>()...).phrase; }) {
    return {.spell = [](DType dtype) {
      return PatternWriter::write(*Op::compute(OperandSymbol<Op, T, I>(Phrase{text('$', I)})...).phrase,
                                  dtype);
    }};
  } else {
    return {};
  }
}

/// `T` is the type of the symbols. That matters only to a user's op that looks at their `value_type`.
template <class Op, class T>
inline constexpr OpCode op_code = []() -> OpCode {
  if constexpr (requires { requires Op::is_cpu_only; }) {
    return {};
  } else if constexpr (Op::kind == Kind::elementwise) {
    return elementwise_code<Op, T>(std::make_integer_sequence<int, read_count<Op>()>{});
  } else if constexpr (Op::kind == Kind::reduction) {
    return {.combine = combination_of<typename Op::Rule>};
  } else if constexpr (requires { ArrayTasks<Op>::add; }) {
    return {.add_tasks = [](const OpCall& call) {
      ArrayTasks<Op>::add(decode<typename Op::Attributes>(call.words), call);
    }};
  } else {
    return {};
  }
}();

/// For an AnnotatedTrace.
struct GpuBackEnd {
  using Code = const OpCode*;
  template <class Op, class T>
  static constexpr Code code_of = &op_code<Op, T>;
};

}  // namespace weft::detail::gpu
#endif

// Array ops under `vmap` (see expr/mapped_op.hpp). A product or a join takes all items at once, and any other
// op adds its tasks for each.
namespace weft::detail::gpu {

inline Index batch_extent(const OpCall& call, int axis) {
  for (const Place& operand : call.in) {
    if (operand.shape[axis] != 1) return operand.shape[axis];
  }
  return call.result.shape[axis];
}

inline void add_for_each_item(const OpCode& code, const OpCall& call) {
  if (call.op.mapped_axes == 0) return code.add_tasks(call);
  for (Index item = 0; item < batch_extent(call, 0); ++item) {
    const auto item_of = [&](const Place& all) {
      return all.slice(0, all.shape[0] == 1 ? 0 : item, 1).without_axis(0);
    };
    std::vector<Place> operands;
    for (const Place& operand : call.in) operands.push_back(item_of(operand));
    add_for_each_item(code, {call.tasks, *call.op.of_item, call.words, operands, item_of(call.result),
                             call.adds, call.fault_note});
  }
}

/// `code` is that of the op itself.
inline void add_mapped(const OpCode& code, OpCall call) {
  std::vector<Shape> shapes;
  for (const Place& operand : call.in) shapes.push_back(operand.shape);
  if (const auto product = call.op.has_contraction ? call.op.contraction(call.words, shapes) : std::nullopt) {
    return add_contraction(call.tasks, {call.result, product->result}, {call.in[0], product->left},
                           {call.in[1], product->right}, false);
  }
  if (call.op.meaning == Meaning::joins)
    return ArrayTasks<Concat>::add(
        {{std::countr_zero(call.op.cut_axes(call.words, call.result.rank()).bits)}}, call);
  for (int axis = 0; axis < call.op.mapped_axes; ++axis)
    call.adds |= batch_extent(call, axis) != call.result.shape[axis];
  if (call.adds) call.tasks.clear(call.result);
  std::optional<Place> note;  // one for all the items
  call.fault_note = [&note, make = call.fault_note](auto... about) {
    return note ? *note : note.emplace(make(about...));
  };
  add_for_each_item(code, call);
}

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/schedule/index_checks.hpp
#ifndef WEFT_CUDA_SCHEDULE_INDEX_CHECKS_HPP
#define WEFT_CUDA_SCHEDULE_INDEX_CHECKS_HPP

#include <string_view>
#include <vector>

namespace weft::detail::gpu {

/// Kernels note an index that is out of range in a word of memory, and go on. The host reads all the words
/// once, after the last such kernel. So a run with indices waits for the device there.
class IndexChecks {
 public:
  IndexChecks(TaskList& tasks, std::size_t most) : tasks_(tasks), most_(most) {}

  /// The word for one op.
  Place add(std::string_view op, const char* noun, Index extent) {
    if (bounds_.empty()) {
      notes_ = tasks_.temporary(DType::uint64, {most_});
      const auto clear = [bytes = most_ * sizeof(Index)](const Context& /*context*/,
                                                         std::span<std::byte* const> at) {
        driver().fill_bytes(as_address(at[0]), 0, bytes, current_stream());
      };
      tasks_.add(Task{.operands = {notes_}, .written = 1, .call = clear});
    }
    bounds_.push_back({op, noun, extent});
    return notes_.slice(0, std::ssize(bounds_) - 1, 1).without_axis(0);
  }

  void finish() {
    if (bounds_.empty()) return;
    auto check = [bounds = bounds_, found = std::vector<Index>(bounds_.size())](
                     const Context& context, std::span<std::byte* const> at) mutable {
      download(found.data(), context, at[0], std::ssize(found) * Index{sizeof(Index)});
      for (auto index = found.begin(); const auto& [op, noun, extent] : bounds) {
        if (*index != 0) fail<ValueError>(op, ": ", noun, ' ', *index, " is out of range [0, ", extent, ')');
        ++index;
      }
    };
    tasks_.add(Task{.operands = {notes_}, .call = std::move(check)});
    tasks_.fence();
  }

 private:
  struct Bound {
    std::string_view op;
    const char* noun;
    Index extent;
  };

  TaskList& tasks_;
  std::size_t most_;
  Place notes_;
  std::vector<Bound> bounds_;
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/schedule/loop_call.hpp
#ifndef WEFT_CUDA_SCHEDULE_LOOP_CALL_HPP
#define WEFT_CUDA_SCHEDULE_LOOP_CALL_HPP

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

namespace weft::detail::gpu {

/// Runs one of a formula's pieces on its inputs and then its outputs.
using RunPiece = std::function<void(int piece, const Context& context, std::span<const Resident> arrays)>;

/// A loop is a HostCall that launches its body's kernels for each turn. States and sums are changed in place.
/// It waits for the device only to read a limit, or whether to go on.
class LoopCall {
 public:
  /// `operands` are a RunLoop's. `outputs` are dense, one for each of its body's, and `count` is its own
  /// result.
  static void add(TaskList& tasks, const LoopLayout& layout, std::span<const Place> operands,
                  const std::vector<Place>& outputs, const Place& count, RunPiece run_piece) {
    const std::span<const Place> inputs = operands.subspan(first_body_operand);
    std::vector<Place> places = outputs;
    for (int i = 0; const Place& output : outputs) {
      if (i < layout.carried()) tasks.copy(output, inputs.begin()[i]);
      if (i++ >= layout.carried() && (layout.is_limited || layout.goes_on >= 0)) tasks.clear(output);
    }
    places.push_back(count);
    for (const Place& input : inputs.subspan(static_cast<std::size_t>(layout.carried())))
      places.push_back(tasks.in_memory(input));
    if (layout.is_limited) places.push_back(tasks.in_memory(operands[1]));
    LoopCall call(layout, operands[0].shape[0], std::move(run_piece));
    for (int i = 0; i < layout.carried(); ++i) call.add_array(places, i, false);
    for (int i = 0; i < std::ssize(inputs) - layout.carried(); ++i)
      call.add_array(places, static_cast<int>(outputs.size()) + 1 + i, i < layout.items);
    for (int i = 0; i < std::ssize(outputs); ++i) call.add_array(places, i, i >= layout.carried());
    call.count_at_ = outputs.size();
    call.limit_at_ = places.size() - 1;
    tasks.add(Task{.operands = std::move(places), .written = outputs.size() + 1, .call = std::move(call)});
  }

  void operator()(const Context& context, std::span<std::byte* const> at) {
    Index limit = -1;
    if (layout_.is_limited) download(&limit, context, at[limit_at_], sizeof(limit));
    const Index count = limit < 0 ? length_ : lesser(limit, length_);
    Index taken = 0;
    for (; taken < count && goes_on(context, at); ++taken) {
      for (auto array = arrays_.begin(); const auto& [operand, step] : ways_) {
        array->device = context.index;
        array++->data = at[operand] + (layout_.reversed ? count - 1 - taken : taken) * step;
      }
      run_piece_(layout_.body, context, arrays_);
    }
    if (layout_.goes_on < 0) return;  // and then nothing reads the count
    driver().upload(as_address(at[count_at_]), &taken, sizeof(taken), current_stream());
    driver().wait_for_stream(current_stream());
  }

 private:
  /// How one of the body's arrays moves through one of the task's operands.
  struct Way {
    std::size_t operand;
    Index step;  // bytes
  };

  LoopCall(const LoopLayout& layout, Index length, RunPiece run_piece)
      : layout_(layout), length_(length), run_piece_(std::move(run_piece)) {}

  void add_array(const std::vector<Place>& places, int operand, bool moves) {
    const Place& whole = places.begin()[operand];
    const Place seen = moves ? whole.without_axis(0) : whole;
    if (std::ssize(arrays_) == layout_.goes_on) flags_.resize(static_cast<std::size_t>(seen.size()));
    arrays_.push_back({{nullptr, seen.dtype, seen.shape, seen.strides}});
    ways_.push_back({static_cast<std::size_t>(operand), moves ? whole.strides[0] * whole.element_size() : 0});
  }

  bool goes_on(const Context& context, std::span<std::byte* const> at) {
    if (layout_.goes_on < 0) return true;
    download(flags_.data(), context, at.begin()[layout_.goes_on], std::ssize(flags_));
    return std::ranges::count(flags_, std::byte{}) < std::ssize(flags_);
  }

  LoopLayout layout_;
  Index length_;
  RunPiece run_piece_;
  std::vector<Resident> arrays_;  // the body's inputs and then its outputs
  std::vector<Way> ways_;         // the same
  std::vector<std::byte> flags_;
  std::size_t count_at_ = 0;  // among the task's operands
  std::size_t limit_at_ = 0;
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/schedule/spelt_plan.hpp
#ifndef WEFT_CUDA_SCHEDULE_SPELT_PLAN_HPP
#define WEFT_CUDA_SCHEDULE_SPELT_PLAN_HPP

#include <string>
#include <utility>
#include <vector>

namespace weft::detail::gpu {

/// A GPU computes a value twice sooner than it stores and loads it. A kernel's parameters are limited, and a
/// long one is slow to compile.
inline constexpr Target gpu_target{.lanes = 4, .has_fma = true, .worth_storing = 100, .most_fused = 1000};

/// The Plan of a Trace whose shapes are known, with a GPU's code for its ops.
class SpeltPlan {
 public:
  /// `codes` are by traced node, and null where there is none.
  SpeltPlan(const Trace& trace, const List<int>& outputs, std::vector<const OpCode*> codes, bool fuses)
      : tables_(Planner(trace, outputs, gpu_target, fuses).plan()),
        plan_(refer_to(tables_)),
        shapes_(trace.known_shapes.begin(), trace.known_shapes.end()),
        codes_(std::move(codes)),
        patterns_(trace.size()),
        is_view_(plan_.stored.size(), false),
        fuses_(fuses) {
    for (const Instruction& line : plan_.instructions) {
      if (line.form == Form::op)
        patterns_[line.node] = spell(trace.nodes[line.node], codes_.begin()[line.node]);
    }
    for (const Sink& sink : plan_.sinks) {
      if (sink.reduces && codes_.begin()[sink.node] == nullptr) refuse(*sink.op);
    }
    for (const Step& step : plan_.steps) {
      if (step.kind == Kind::view) is_view_[step.result] = true;
      if (step.kind != Kind::array || is_known_ahead(*step.op)) continue;
      const OpCode* code = codes_.begin()[step.node];
      if (!is_loop_part(step.op->meaning) && (code == nullptr || code->add_tasks == nullptr))
        refuse(*step.op);
      throwing_steps_ += may_throw(step) ? 1U : 0U;
    }
    const Scratch scratch;
    last_throwing_step_ = find_last_throwing_step(Arguments(plan_, *scratch), *scratch);
  }

  SpeltPlan(const SpeltPlan&) = delete;
  SpeltPlan& operator=(const SpeltPlan&) = delete;
  ~SpeltPlan() = default;

  /// Whether an array op's result follows from shapes alone, and so needs no kernel.
  static bool is_known_ahead(const OpInfo& op) {
    return op.id == id_of<Positions> || op.id == id_of<PositionsAlong> || op.id == id_of<Count>;
  }

  const Plan& plan() const { return plan_; }
  bool fuses() const { return fuses_; }
  std::size_t throwing_steps() const { return throwing_steps_; }
  int last_throwing_step() const { return last_throwing_step_; }
  bool is_view(int stored) const { return is_view_[stored]; }
  const OpCode& code_of(int node) const { return *codes_.begin()[node]; }
  const Index* words_of(AttributeRef attributes) const {
    return plan_.words.begin() + attributes.words.first;
  }

  /// By class.
  Items<const Shape> shapes() const { return shapes_; }
  const Shape& shape_of(int stored) const { return shapes()[plan_.stored[stored].shape]; }

  std::vector<Shape> shapes_of(Range classes) const {
    std::vector<Shape> found;
    for (const int each : plan_.links[classes]) found.push_back(shapes()[each]);
    return found;
  }

  std::string pattern_of(const Instruction& line) const {
    switch (line.form) {
      case Form::constant: return spell_literal(line.dtype, line.literal);
      case Form::copy: return "$0";
      case Form::fma: return "fma($0, $1, $2)";
      case Form::fms: return "fms($0, $1, $2)";
      case Form::fnma: return "fnma($0, $1, $2)";
      default: return patterns_[line.node];
    }
  }

 private:
  [[noreturn]] static void refuse(const OpInfo& op, const char* why = "") {
    fail<DeviceError>("cuda: the op ", op.name, " has no GPU kernel", why);
  }

  static std::string spell(const Trace::Node& node, const OpCode* code) try {
    if (code == nullptr) refuse(*node.op, "; include <weft/cuda.hpp> in the file that adds it to the Graph");
    if (code->spell == nullptr)
      refuse(*node.op, ", since it is_cpu_only, or its compute() takes only xsimd batches");
    return code->spell(node.operand_type);
  } catch (const symbolic::Branches&) {
    refuse(*node.op, ", since its compute() branches on its operands; use select");
  }

  PlanDraft tables_;
  Plan plan_;
  std::vector<Shape> shapes_;
  std::vector<const OpCode*> codes_;
  List<std::string> patterns_;  // by traced node
  List<bool> is_view_;          // by stored array
  bool fuses_;
  std::size_t throwing_steps_ = 0;
  int last_throwing_step_ = -1;
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// An input or an output of a run, with all that its tasks depend on.
struct Argument {
  Place place;
  bool is_alone = true;     ///< No other argument shares its memory.
  bool is_tangled = false;  ///< One does, and has another storage.
};

/// Turns a plan's steps into tasks. A result goes straight to its output only if nothing can still need what
/// is there, and nothing can still throw. Otherwise it is copied at the end, which mostly joins the kernel
/// that made it.
class TaskMaker {
 public:
  static TaskList make(const SpeltPlan& spelt, const Context& context, std::span<const Argument> arguments,
                       const RunPiece& run_piece) {
    TaskMaker maker(spelt, context, arguments);
    maker.run_piece_ = run_piece;
    maker.add_steps();
    maker.add_outputs();
    return std::move(maker.tasks_);
  }

 private:
  TaskMaker(const SpeltPlan& spelt, const Context& context, std::span<const Argument> arguments)
      : spelt_(spelt),
        plan_(spelt.plan()),
        outputs_(arguments.last(static_cast<std::size_t>(plan_.results.size()))),
        tasks_(context, arguments.size(), spelt.fuses()),
        checks_(tasks_, spelt.throwing_steps()),
        places_(plan_.stored.size()) {
    for (int stored = 0; stored < plan_.stored.size(); ++stored) {
      if (const int slot = plan_.stored[stored].slot; slot >= 0)
        places_[stored] = arguments.begin()[slot].place;
    }
  }

  void add_steps() {
    for (step_ = 0; step_ < plan_.steps.size(); ++step_) {
      const Step& step = plan_.steps[step_];
      if (step.kind == Kind::view) add_view(step);
      if (step.kind == Kind::array && step.op->meaning != Meaning::loop_result) add_array_op(step);
      if (step.kind == Kind::elementwise) add_stage(step);
      if (step_ == spelt_.last_throwing_step()) checks_.finish();
    }
  }

  void add_outputs() {
    for (const bool tangled : {false, true}) {
      for (int i = 0; const Argument& output : outputs_) {
        const Place& result = places_[plan_.results[i++].stored];
        if (output.is_tangled != tangled || result == output.place) continue;
        if (tangled) tasks_.fence();
        tasks_.copy(output.place, result);
      }
    }
  }

  const Place& place_result(int stored, bool must_be_dense) {
    const Shape& shape = spelt_.shape_of(stored);
    // A run that is not fused may be watched, and its watcher may throw at any step.
    const bool may_still_throw = step_ <= spelt_.last_throwing_step() || !spelt_.fuses();
    if (const int index = plan_.stored[stored].output; index >= 0 && !may_still_throw) {
      const Argument& output = outputs_.begin()[index];
      if (output.is_alone && output.place.shape == shape && (!must_be_dense || output.place.is_dense()))
        return places_[stored] = output.place;
    }
    return places_[stored] = tasks_.temporary(plan_.stored[stored].dtype, shape);
  }

  void mark(int stored) {
    if (!spelt_.fuses() && places_[stored].size() > 0)
      tasks_.add(Task{.operands = {places_[stored]}, .finished_node = plan_.stored[stored].node});
  }

  void add_view(const Step& step) {
    const std::vector<Shape> shapes = spelt_.shapes_of(step.shapes);
    const Shape& shape = spelt_.shape_of(step.result);
    Place source = places_[plan_.read(step, 0)];
    const auto place = [&] {
      return step.op->place(spelt_.words_of(step.attributes), shapes, source.strides, shape);
    };
    if (!place()) source = tasks_.dense(source);
    places_[step.result] = source.seen(*place(), shape);
  }

  /// Whether an op may change an operand, since that is a temporary which nothing else reads.
  bool may_take_over(const Step& step, int stored, std::span<const Place> operands) const {
    const Stored& array = plan_.stored[stored];
    const Place& place = places_[stored];
    const bool is_own_temporary =
        array.slot < 0 && array.output < 0 && !spelt_.is_view(stored) && place.is_dense();
    return is_own_temporary && array.last_reader == step_ && place.shape == spelt_.shape_of(step.result) &&
           std::ranges::count(operands, place.storage, &Place::storage) == 1;
  }

  void add_array_op(const Step& step) {
    const Shape& shape = spelt_.shape_of(step.result);
    const Index* words = spelt_.words_of(step.attributes);
    const std::vector<Shape> shapes = spelt_.shapes_of(step.shapes);
    if (SpeltPlan::is_known_ahead(*step.op)) {
      const DType dtype = plan_.stored[step.result].dtype;
      places_[step.result] = step.op->id == id_of<Count>
                                 ? Place::constant(dtype, Count::of(decode<Axes>(words), shapes[0]))
                                 : Place::positions(shape);
      return;
    }

    std::vector<Place> operands;
    for (int i = 0; const int stored : plan_.links[step.reads]) {
      operands.push_back(stored >= 0 ? places_[stored] : Place::positions(shapes.begin()[i]));
      ++i;
    }
    if (step.op->meaning == Meaning::loop) return add_loop(step, operands);
    const int last = plan_.read(step, step.reads.count - 1);
    const bool in_place =
        (step.adds || step.op->meaning == Meaning::overwrites) && may_take_over(step, last, operands);
    const Place result = in_place ? places_[step.result] = places_[last] : place_result(step.result, true);
    if (step.adds && !in_place) tasks_.copy(result, operands.back());
    if (step.adds) operands.pop_back();
    // Updates that have no place to go are an error, which the op reports.
    const bool has_updates = step.op->may_throw && step.op->shape_like == 2 && operands[0].size() > 0;
    if (result.size() == 0 && !has_updates) return;
    const auto fault_note = [&](std::string_view op, const char* noun, Index extent) {
      return checks_.add(op, noun, extent);
    };
    const OpCall call{tasks_, *step.op, words, operands, result, step.adds, fault_note};
    runs_by_items(*step.op) ? add_mapped(spelt_.code_of(step.node), call)
                            : spelt_.code_of(step.node).add_tasks(call);
    mark(step.result);
  }

  // A loop also writes the results of the later steps that stand for them.
  void add_loop(const Step& step, std::span<const Place> operands) {
    const auto layout = decode<LoopLayout>(spelt_.words_of(step.attributes));
    std::vector<Place> outputs(static_cast<std::size_t>(layout.states));
    std::vector<int> results;
    for (const Step& later : plan_.steps) {
      if (!gives_result_of(plan_, later, step)) continue;
      const auto position = static_cast<std::size_t>(*spelt_.words_of(later.attributes));
      outputs.resize((std::max)(outputs.size(), position + 1));
      outputs[position] = place_result(results.emplace_back(later.result), true);
    }
    for (int state = 0; state < layout.states; ++state) {
      const Place& start = operands.begin()[first_body_operand + state];
      if (Place& output = outputs.begin()[state]; output.storage < 0)
        output = tasks_.temporary(start.dtype, start.shape);
    }
    LoopCall::add(tasks_, layout, operands, outputs, place_result(step.result, true), run_piece_);
    for (const int result : results) mark(result);
  }

  /// Returns the term of each line.
  List<int> add_lines(const Step& step, Nest& nest) const {
    List<int> terms;
    for (const Instruction& line : plan_.instructions[step.instructions]) {
      std::vector<int> operands;
      for (int i = 0; i < line.operand_count; ++i) operands.push_back(terms[line.operands[i]]);
      if (line.form == Form::load) {
        terms.push(nest.load(places_[plan_.read(step, terms.size())]));
      } else if (const std::string pattern = spelt_.pattern_of(line);
                 pattern == "$0" && nest[operands[0]].dtype == line.dtype) {
        terms.push(operands[0]);
      } else {
        terms.push(nest.line(line.dtype, pattern, operands, line.form == Form::op ? line.op->cost : 1));
      }
    }
    return terms;
  }

  // A nest reduces along one set of axes and has a bounded number of outlets, so a stage may become several.
  // Reductions along the last axis go first, since the stores most likely belong with them.
  void add_stage(const Step& step) {
    constexpr std::size_t most_sinks = 64;
    enum Turn : std::uint8_t { along_rows, stores, others };
    const Items<const Sink> sinks = plan_.sinks[step.sinks];
    const Shape& domain = spelt_.shapes()[sinks[0].domain];
    std::map<std::pair<Turn, unsigned>, std::vector<const Sink*>> groups;
    for (const Sink& sink : sinks) {
      AxisSet axes;
      if (sink.reduces)
        axes = Nest(domain,
                    sink.op->reduced_axes(spelt_.words_of(sink.attributes), spelt_.shapes_of(sink.shapes)))
                   .reduced;
      groups[{axes.bits == 0                ? stores
              : axes.has(domain.size() - 1) ? along_rows
                                            : others,
              axes.bits}]
          .push_back(&sink);
    }
    for (const auto& [kind, members] : groups) {
      for (std::size_t first = 0; first < members.size(); first += most_sinks) {
        Nest nest(domain, {kind.second});
        const List<int> terms = add_lines(step, nest);
        for (std::size_t i = first; i < (std::min)(first + most_sinks, members.size()); ++i)
          add_sink(*members[i], terms[members[i]->instruction], nest);
        tasks_.add(std::move(nest));
      }
    }
    for (const Sink& sink : sinks) mark(sink.stored);
  }

  void add_sink(const Sink& sink, int term, Nest& nest) {
    const Place& result = place_result(sink.stored, false);
    if (result.size() == 0) return;
    if (!sink.reduces) return nest.store(result, term);
    const DType dtype = nest[term].dtype;
    const Combination how = spelt_.code_of(sink.node).combine(dtype);
    const Place count = Place::constant(dtype, nest.column_count());
    const auto finished = [&](Nest& in, int total) {
      return sink.op->meaning == Meaning::averages ? in.call(dtype, "divide", {total, in.load(count)})
             : dtype != result.dtype               ? in.line(result.dtype, "$0", {total})
                                                   : total;
    };
    if (element_count(nest.shape) > 0)
      return nest.store_by_row(result, finished(nest, nest.reduce(term, how)));
    Nest of_nothing(result.shape);
    of_nothing.store(result, finished(of_nothing, of_nothing.line(dtype, how.identity)));
    tasks_.add(std::move(of_nothing));
  }

  const SpeltPlan& spelt_;
  const Plan& plan_;
  std::span<const Argument> outputs_;
  TaskList tasks_;
  IndexChecks checks_;
  List<Place> places_;  // by stored array
  int step_ = 0;
  RunPiece run_piece_;
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// Runs a plan on arrays: its inputs, and then its outputs. An input on the host is a scalar. It keeps a
/// Program for each of the last few ways in which they were laid out, aligned and overlapped.
class PieceRunner {
 public:
  PieceRunner(const Trace& trace, const List<int>& outputs, std::vector<const OpCode*> codes, bool fuses,
              int piece, RunPiece run_piece)
      : spelt_(trace, outputs, std::move(codes), fuses), piece_(piece), run_piece_(std::move(run_piece)) {}

  const Shape& result_shape(int index) const { return spelt_.shape_of(spelt_.plan().results[index].stored); }

  void run(const Context& context, std::span<const Resident> arrays, const DeviceRun::Watcher& watcher = {}) {
    Program& program = program_for(context, arrays);
    bases_.assign(arrays.size() + 2, 0);
    for (auto base = bases_.begin(); const Resident& array : arrays) {
      if (array.device == Resident::host) {
        std::memcpy(&*base++, array.data, size_of(array.dtype));
      } else {
        *base++ = address_of(array.data);
      }
    }
    program.run(bases_, piece_, watcher);
  }

  Program& program_for(const Context& context, std::span<const Resident> arrays) {
    find_sharing(arrays);
    key_.assign(1, context.index);
    for (auto shared = sharing_.begin(); const Resident& array : arrays) {
      key_.insert(key_.end(), {array.device, misalignment(array), shared->storage, Index{shared->is_alone},
                               Index{shared->is_tangled}, array.shape.size()});
      key_.insert(key_.end(), array.shape.begin(), array.shape.end());
      key_.insert(key_.end(), array.strides.begin(), array.strides.end());
      ++shared;
    }
    const auto matches = [&](const Kept& each) { return each.key == key_; };
    return kept_.find_or_add(matches, [&](auto& kept) { add_program(kept, context, arrays); }).program;
  }

 private:
  struct Kept {
    std::vector<Index> key;
    Program program;

    Kept(std::vector<Index> given, TaskList tasks, std::vector<Index> misalignments)
        : key(std::move(given)), program(std::move(tasks), std::move(misalignments)) {}
  };

  struct Sharing {
    int storage;
    bool is_alone = true;
    bool is_tangled = false;
  };

  struct Reach {
    ByteRange bytes;
    int array;
  };

  static Index misalignment(const Resident& array) {
    return array.device == Resident::host ? 0 : address_of(array.data) % 16;
  }

  /// Arrays that start at one address with one type are one storage. Any other overlap is a tangle.
  void find_sharing(std::span<const Resident> arrays) {
    sharing_.clear();
    reaches_.clear();
    for (int index = 0; const Resident& array : arrays) {
      sharing_.push_back({index});
      if (const ByteRange bytes = addresses(array); array.device != Resident::host && bytes.end > bytes.begin)
        reaches_.push_back({bytes, index});
      ++index;
    }
    std::ranges::sort(reaches_, {},
                      [](const Reach& reach) { return std::pair(reach.bytes.begin, reach.array); });
    for (auto first = reaches_.begin(), last = first; first != reaches_.end(); first = last) {
      bool is_tangled = false;
      Index end = first->bytes.end;
      for (++last; last != reaches_.end() && last->bytes.begin < end; ++last) {
        end = greater(end, last->bytes.end);
        const Resident& array = arrays.begin()[last->array];
        const Resident& previous = arrays.begin()[last[-1].array];
        const bool is_twin = array.data == previous.data && array.dtype == previous.dtype;
        if (is_twin) sharing_.begin()[last->array].storage = sharing_.begin()[last[-1].array].storage;
        is_tangled = is_tangled || !is_twin;
      }
      for (auto each = first; last - first > 1 && each != last; ++each) {
        sharing_.begin()[each->array].is_alone = false;
        sharing_.begin()[each->array].is_tangled = is_tangled;
      }
    }
  }

  void add_program(std::list<Kept>& kept, const Context& context, std::span<const Resident> arrays) {
    std::vector<Argument> arguments;
    std::vector<Index> misalignments;
    for (auto shared = sharing_.begin(); const Resident& array : arrays) {
      const bool is_number = array.device == Resident::host;
      if (!is_number && array.device != context.index && element_count(array.shape) > 0) {
        fail<ValueError>("cuda: arrays on devices ", context.index, " and ", array.device,
                         " cannot meet; copy one over with cuda::Array(array.to_host(), device)");
      }
      arguments.push_back({{is_number ? Origin::number : Origin::memory, shared->storage, 0, array.dtype,
                            array.shape, array.strides},
                           shared->is_alone,
                           shared->is_tangled});
      misalignments.push_back(misalignment(array));
      ++shared;
    }
    kept.emplace_front(key_, TaskMaker::make(spelt_, context, arguments, run_piece_),
                       std::move(misalignments));
  }

  SpeltPlan spelt_;
  int piece_;
  RunPiece run_piece_;
  Recent<Kept, 16> kept_;  // as many alignments as the items of a loop can have
  // Of the current run. They keep their memory, so that the next allocates nothing.
  std::vector<Sharing> sharing_;
  std::vector<Reach> reaches_;
  std::vector<Index> key_;
  std::vector<Index> bases_;
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// Runs a trace with known shapes on arrays: its inputs, and then its outputs. One with transforms is lowered
/// first, and has a PieceRunner for the body of each loop too.
class Runner {
 public:
  /// `codes` are by node, and null where there is none.
  Runner(const Trace& trace, const List<int>& outputs, std::vector<const OpCode*> codes, bool fuses) {
    if (!needs_lowering(trace)) {
      pieces_.emplace_back(trace, outputs, std::move(codes), fuses, 0, RunPiece());
      return;
    }
    const Pieces<KnownTrace>& lowered = *lowered_.emplace(trace, outputs);
    const CodesByOp known = by_op(trace, codes);
    const auto run_piece = [this](int piece, const Context& context, std::span<const Resident> arrays) {
      pieces_.begin()[piece].run(context, arrays);
    };
    for (int index = 0; index < lowered.size(); ++index) {
      const Piece<KnownTrace>& piece = lowered[index];
      pieces_.emplace_back(piece.trace, piece.outputs, codes_of(piece.trace, known), fuses || index > 0,
                           index, run_piece);
    }
  }

  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() = default;

  const Shape& result_shape(int index) const { return pieces_[0].result_shape(index); }
  Program& program_for(const Context& context, std::span<const Resident> arrays) {
    return pieces_[0].program_for(context, arrays);
  }

  void run(const Context& context, std::span<const Resident> arrays, const DeviceRun::Watcher& watcher = {}) {
    if (!lowered_ || !watcher) return pieces_[0].run(context, arrays, watcher);
    pieces_[0].run(context, arrays, [&](int node, const auto& elements) {
      watcher((**lowered_)[0].trace.origin(node), elements);
    });
  }

 private:
  using CodesByOp = std::map<std::pair<const OpInfo*, DType>, const OpCode*>;

  /// With those of the ops that lowering may add.
  static CodesByOp by_op(const Trace& trace, const std::vector<const OpCode*>& codes) {
    CodesByOp known;
    for (auto code = codes.begin(); const Trace::Node& node : trace.nodes)
      known[{node.op, node.operand_type}] = *code++;
    for (const DType dtype : {DType::float32, DType::float64}) {
      known[{&op_info<Add>, dtype}] = &op_code<Add, double>;
      known[{&op_info<BroadcastLike>, dtype}] = &op_code<BroadcastLike, double>;
      known[{&op_info<SumLike>, dtype}] = &op_code<SumLike, double>;
    }
    return known;
  }

  static std::vector<const OpCode*> codes_of(const Trace& piece, const CodesByOp& known) {
    std::vector<const OpCode*> codes;
    for (const Trace::Node& node : piece.nodes) {
      const auto found = known.find({&unmapped(*node.op), node.operand_type});
      codes.push_back(found == known.end() ? nullptr : found->second);
    }
    return codes;
  }

  std::optional<KnownPieces> lowered_;
  std::deque<PieceRunner> pieces_;
};

}  // namespace weft::detail::gpu
#endif

// ---- weft/cuda/shaped_trace.hpp
#ifndef WEFT_CUDA_SHAPED_TRACE_HPP
#define WEFT_CUDA_SHAPED_TRACE_HPP

#include <algorithm>
#include <span>
#include <vector>

namespace weft::detail::gpu {

/// An expression's run-time values, by slot. An input on the host is a scalar.
struct Operands {
  std::vector<Resident> inputs;
  std::vector<Index> words;
  std::vector<Range> attributes;  ///< In `words`.

  /// Whether two inputs surely hold the same.
  bool are_twins(int first, int second) const {
    const Resident& a = inputs.begin()[first];
    const Resident& b = inputs.begin()[second];
    if (a.device != b.device || a.dtype != b.dtype) return false;
    return a.device == Resident::host ? same_array(a.data, b.data, a.element_size()) : same_elements(a, b);
  }
};

/// An expression's Trace, copied with the shapes and attributes of one call. Parts that `auto` copied become
/// one again, since inputs that hold the same are one node.
class ShapedTrace {
 public:
  Trace trace;
  List<int> outputs;
  std::vector<const OpCode*> codes;        ///< By node.
  std::vector<std::pair<int, int>> twins;  ///< The slots that were taken to hold the same.

  /// `code_of(node)` gives the code of one of the source's nodes.
  ShapedTrace(const Trace& source, const List<int>& wanted, const std::function<const OpCode*(int)>& code_of,
              const Operands& operands)
      : source_(source), operands_(operands), copies_(source.size(), -1) {
    for (int slot = 0; slot < source.slots.size(); ++slot) add_slot(slot);
    List<bool> is_needed(source.size(), false);
    for (const int node : wanted) is_needed[node] = true;
    for (int node = source.size() - 1; node >= 0; --node) {
      for (const int operand : source.operands(node)) is_needed[operand] |= is_needed[node];
    }
    for (int node = 0; node < source.size(); ++node) {
      if (!is_needed[node] || copies_[node] >= 0) continue;
      const Trace::Node& traced = source.nodes[node];
      copies_[node] =
          traced.op->kind == Kind::constant ? trace.constant(traced.dtype, traced.literal) : add_op(node);
      codes.resize(static_cast<std::size_t>(trace.size()), code_of(node));
    }
    codes.resize(static_cast<std::size_t>(trace.size()));
    for (const int node : wanted) outputs.push(copies_[node]);
    trace.known_shapes = shapes_;
  }

 private:
  int class_of(const Shape& shape) {
    const auto known = static_cast<int>(std::ranges::find(shapes_, shape) - shapes_.begin());
    if (known == std::ssize(shapes_)) shapes_.push_back(shape);
    return known;
  }

  void add_slot(int slot) {
    const auto& [name, node] = source_.slots[slot];
    int twin = copies_[node] >= 0 ? source_.nodes[node].slot : 0;
    if (copies_[node] >= 0 && !operands_.are_twins(twin, slot))
      fail<ValueError>("the name \"", name, "\" is given to two different arrays");
    while (twin < slot && !operands_.are_twins(twin, slot)) ++twin;
    if (twin < slot) {
      twins.emplace_back(twin, slot);
      copies_[node] = trace.slots[twin].node;
    } else {
      const Resident& input = operands_.inputs.begin()[slot];
      copies_[node] = trace.nodes.push({&input_info,
                                        input.dtype,
                                        input.dtype,
                                        input.shape.size(),
                                        class_of(input.shape),
                                        {},
                                        {},
                                        {},
                                        slot});
    }
    trace.slots.push({name, copies_[node]});
  }

  int add_op(int node) {
    Trace::Node copy = source_.nodes[node];
    std::vector<int> operands;
    std::vector<Shape> in;
    for (const int operand : source_.operands(node)) {
      operands.push_back(copies_[operand]);
      in.push_back(shapes_.begin()[trace.nodes[operands.back()].shape_class]);
    }
    const AttributeRef given = copy.attributes;
    const Range range = given.slot >= 0 ? operands_.attributes.begin()[given.slot] : given.words;
    const Index* words = (given.slot >= 0 ? operands_.words.data() : source_.words.begin()) + range.first;
    const Shape shape = on_behalf_of(copy.composite, [&] { return copy.op->result_shape(words, in); });
    const bool may_pass =
        copy.op->meaning == Meaning::passes || copy.op->id == id_of<SumLike> || copy.op->id == id_of<Seed>;
    if (may_pass && shape == in[0]) return operands[0];
    copy.rank = shape.size();
    copy.shape_class = class_of(shape);
    copy.attributes = {{trace.words.size(), range.count}};
    for (int word = 0; word < range.count; ++word) trace.words.push(words[word]);
    return trace.append_known(copy, operands, true);
  }

  const Trace& source_;
  const Operands& operands_;
  List<int> copies_;  // by the source's node
  std::vector<Shape> shapes_{Shape{}};
};

}  // namespace weft::detail::gpu
#endif

namespace weft::detail::gpu {

/// What a thread keeps of one expression type: its Trace, the values of the current call, and a Runner for
/// each of the last few sets of shapes.
class Formula {
 public:
  Operands operands;

  template <class Node>
  static Formula& of() {
    Formula& formula = ThreadObjects::get<Formula, Node>();
    if (!formula.trace_) formula.replay<Node>();
    return formula;
  }

  /// Once `operands` are set. It throws if they do not fit the formula.
  Runner& runner() {
    key_ = operands.words;
    for (const Resident& input : operands.inputs) {
      key_.push_back(input.shape.size());
      key_.insert(key_.end(), input.shape.begin(), input.shape.end());
    }
    const auto matches = [&](const Kept& each) {
      return each.key == key_ && std::ranges::all_of(each.twins, [&](const auto& pair) {
               return operands.are_twins(pair.first, pair.second);
             });
    };
    const auto add = [&](auto& kept) {
      kept.emplace_front(key_, ShapedTrace(*trace_, outputs_, code_of_, operands));
    };
    return kept_.find_or_add(matches, add).runner;
  }

 private:
  struct Kept {
    std::vector<Index> key;
    std::vector<std::pair<int, int>> twins;
    Runner runner;

    Kept(std::vector<Index> given, const ShapedTrace& shaped)
        : key(std::move(given)),
          twins(shaped.twins),
          runner(shaped.trace, shaped.outputs, shaped.codes, true) {}
  };

  template <class Node>
  void replay() {
    const auto trace = std::make_shared<TraceFor<Node, GpuBackEnd>>();
    for_each_result(Node::replay(*trace, nullptr), [&](int node) { outputs_.push(node); });
    code_of_ = [annotated = trace.get()](int node) { return annotated->code(node); };
    trace_ = trace;
  }

  std::shared_ptr<const Trace> trace_;
  List<int> outputs_;
  std::function<const OpCode*(int)> code_of_;
  std::vector<Index> key_;
  Recent<Kept, 16> kept_;
};

}  // namespace weft::detail::gpu
#endif

// `eval` and `assign` on device arrays. An expression is traced and planned at run time, when its shapes are
// known. At compile time it is only checked.
namespace weft {
namespace detail {
namespace gpu {

/// Gathers an expression's run-time values.
class Binder {
 public:
  /// Unless it `runs_lists`, a list of a run-time length gets room, but is not computed.
  Binder(Operands& operands, bool runs_lists) : operands_(operands), runs_lists_(runs_lists) {
    operands.inputs.clear();
    operands.words.clear();
    operands.attributes.clear();
  }

  void add_input(const Resident& array) { operands_.inputs.push_back(array); }
  void add_input(const Compact<0>& number) { operands_.inputs.push_back({number}); }

  template <class A>
  void add_attributes(const A& attributes) {
    const auto first = static_cast<int>(operands_.words.size());
    encode(attributes, [&](Index word) { operands_.words.push_back(word); });
    operands_.attributes.push_back({first, static_cast<int>(operands_.words.size()) - first});
  }

  // These three are as those of the CPU's Bindings.

  template <class Node>
  void add_repeated_input(const std::vector<Expression<Node>>& terms) {
    for (const auto& term : terms) {
      if (!term.node.equals(terms[0].node))
        fail<ValueError>("the name \"", Node::label, "\" is given to two different arrays");
    }
    add_input(terms[0].node.elements());
    using T = typename Node::Types;
    add_input(
        Resident{row_major(&(scratch_->take<T>(1)[0] = static_cast<T>(terms.size())), dtype_of<T>, {})});
  }

  template <class Node>
  void add_sum(const std::vector<Expression<Node>>& terms) {
    Shape shape;
    for (const auto& term : terms)
      shape = broadcast_shapes("accumulate_n", shape, DeviceCall<Node>::shape_of(term.node));
    auto total = add_list(terms[0].node, shape);
    if (!runs_lists_) return;
    weft::assign(total, 0);
    for (const auto& term : terms) weft::assign(total, total + term);
  }

  template <class Node>
  void add_joined(const std::vector<Expression<Node>>& parts, const Axes& along) {
    const Items<Shape> shapes = scratch_->take<Shape>(parts.size());
    for (int i = 0; const auto& part : parts) shapes[i++] = DeviceCall<Node>::shape_of(part.node);
    const auto whole = add_list(parts[0].node, Concat::shape(along, {shapes.begin(), shapes.end()}));
    if (!runs_lists_) return;
    const int axis = along.only(Concat::name, whole.shape().size());
    auto* next = whole.data();
    for (int i = 0; const auto& part : parts) {
      weft::assign(decltype(whole)({next, shapes[i], whole.strides()}, whole.device()), part);
      next += shapes[i++][axis] * whole.strides()[axis];
    }
  }

 private:
  template <class Node, class T = typename Node::Types>
  cuda::View<T> add_list(const Node& first, const Shape& shape) {
    const cuda::Device device(DeviceCall<Node>::device_of(first));
    auto* data = reinterpret_cast<T*>(
        lists_.emplace_back(context_of(device), element_count(shape) * Index{sizeof(T)}).use());
    const cuda::View<T> list(weft::view(data, shape), device);
    add_input(resident(list));
    return list;
  }

  Operands& operands_;
  bool runs_lists_;
  std::vector<Memory> lists_;
  Scratch scratch_;  // which also keeps the thread's Formulas alive
};

/// Where one result goes. As on the CPU, an Array of another shape is replaced only after the run.
template <class A, class T, int Rank, bool MayResize>
class Target {
 public:
  explicit Target(A& target) : target_(target) {}

  /// The device that it is on already, if any.
  std::optional<int> device() const {
    if constexpr (is_array) {
      if (!target_.has_device()) return std::nullopt;
    }
    return elements().device;
  }

  Resident open(const Shape& shape, int device) {
    if constexpr (is_array && MayResize) {
      const bool can_take = A::rank == dynamic || A::rank == shape.size();
      if (can_take && (!target_.has_device() || target_.shape() != shape))
        return resident(replacement_.emplace(A::uninitialized(shape, cuda::Device(device))));
    }
    const Resident found = elements();
    expect_fits("assign", shape, found);
    return found;
  }

  void close() {
    if constexpr (is_array && MayResize) {
      if (replacement_) target_ = std::move(*replacement_);
    }
  }

 private:
  static constexpr bool is_array = requires { requires A::owns_elements; };

  Resident elements() const {
    if constexpr (DeviceArray<A>) {
      report_destination<!std::is_const_v<typename A::element_type> && !(is_array && std::is_const_v<A>),
                         dtype_of<typename A::value_type> == dtype_of<T>,
                         A::rank == dynamic || Rank <= A::rank>();
      return resident(target_);
    } else {
      using Node = decltype(target_.node);
      report_assigned_formula<ViewOfInput<Node>::is_one>();
      report_destination<true, std::is_same_v<typename Node::Types, T>, true>();
      return ViewOfInput<Node>::elements(target_.node);
    }
  }

  A& target_;
  std::optional<std::conditional_t<is_array, std::remove_const_t<A>, bool>> replacement_;
};

}  // namespace gpu

template <class Node>
struct DeviceCall {
  static Shape shape_of(const Node& node) { return Bound(node, false).runner.result_shape(0); }

  /// That of its first array.
  static int device_of(const Node& node) { return Bound(node, false).device().value_or(0); }

  template <bool MayResize, class... Arrays>
  static void assign(const Node& node, Arrays&... arrays) {
    with_arrays<MayResize>(
        node, std::index_sequence_for<Arrays...>{}, true,
        [](gpu::Runner& runner, const auto&... call) { runner.run(call...); }, arrays...);
  }

  static auto evaluate(const Node& node) {
    auto results = new_results(Results{});
    if constexpr (!Node::facts.reads_host)
      std::apply([&](auto&... each) { assign<true>(node, each...); }, results);
    if constexpr (is_tuple<typename Node::Types>) {
      return results;
    } else {
      return std::move(std::get<0>(results));
    }
  }

  static cuda::Kernels kernels_of(const Node& node) {
    cuda::Kernels found;
    auto results = new_results(Results{});
    const auto describe = [&](gpu::Runner& runner, const auto&... call) {
      found = runner.program_for(call...).kernels();
    };
    std::apply([&](auto&... each) { with_arrays<true>(node, Results{}, false, describe, each...); }, results);
    return found;
  }

 private:
  using Results = std::make_index_sequence<result_count<Node>>;

  struct Checked {
    Mistake mistake;
    std::array<int, result_count<Node>> ranks;
  };

  static constexpr Checked checked = [] {
    report_variable<Node::facts.has_data>();
    Checked found{};
    if constexpr (Node::facts.has_data) {
      TraceFor<Node> trace;
      auto rank = found.ranks.begin();
      for_each_result(Node::replay(trace, nullptr), [&](int node) { *rank++ = trace.nodes[node].rank; });
      found.mistake = trace.mistake;
    }
    return found;
  }();

  struct Bound {
    gpu::Formula& formula = gpu::Formula::of<Node>();
    gpu::Binder binder;
    gpu::Runner& runner;

    Bound(const Node& node, bool runs_lists)
        : binder(formula.operands, runs_lists), runner((node.bind(binder), formula.runner())) {
      report<checked.mistake>();
    }

    std::optional<int> device() const {
      std::optional<int> found;
      for (const Resident& input : formula.operands.inputs) {
        if (input.device == Resident::host) continue;
        if (element_count(input.shape) > 0) return input.device;
        found = input.device;
      }
      return found;
    }
  };

  template <std::size_t... I>
  static auto new_results(std::index_sequence<I...> /*results*/) {
    return std::tuple<cuda::Array<ResultType<Node, I>, checked.ranks[I]>...>();
  }

  /// Calls `use(runner, context, inputs and outputs)`.
  template <bool MayResize, std::size_t... I, class... Arrays>
  static void with_arrays(const Node& node, std::index_sequence<I...> /*results*/, bool runs, auto use,
                          Arrays&... arrays) {
    std::tuple<gpu::Target<Arrays, ResultType<Node, I>, checked.ranks[I], MayResize>...> targets(arrays...);
    Bound bound(node, runs);
    std::optional<int> device = bound.device();
    ((device = device ? device : std::get<I>(targets).device()), ...);
    std::vector<Resident>& all = bound.formula.operands.inputs;
    (all.push_back(std::get<I>(targets).open(bound.runner.result_shape(I), device.value_or(0))), ...);
    use(bound.runner, gpu::Context::of(device.value_or(0)), all);
    (std::get<I>(targets).close(), ...);
  }
};

}  // namespace detail

namespace cuda {

/// What `eval` would run for these formulas on device arrays. Nothing is compiled or launched.
template <detail::Operand... Formulas>
Kernels kernels_of(Formulas&&... formulas) {
  const auto& whole = detail::one_expression(std::forward<Formulas>(formulas)...);
  using Node = decltype(whole.node);
  detail::report_mixed_memory<Node::facts.reads_host, false>();
  return detail::DeviceCall<Node>::kernels_of(whole.node);
}

// These never change the destination's shape.
#define WEFT_COMPOUND_ASSIGNMENT(symbol, Op)                                          \
  template <detail::DeviceArray Out, detail::Operand X>                               \
  Out&& operator symbol(Out && out, X && x) {                                         \
    detail::assign_all<false>(weft::apply<detail::Op>(out, std::forward<X>(x)), out); \
    return std::forward<Out>(out);                                                    \
  }
WEFT_COMPOUND_ASSIGNMENT(+=, Add)
WEFT_COMPOUND_ASSIGNMENT(-=, Sub)
WEFT_COMPOUND_ASSIGNMENT(*=, Mul)
WEFT_COMPOUND_ASSIGNMENT(/=, Div)
#undef WEFT_COMPOUND_ASSIGNMENT

}  // namespace cuda
}  // namespace weft
#endif

// ---- weft/cuda/session.hpp
#ifndef WEFT_CUDA_SESSION_HPP
#define WEFT_CUDA_SESSION_HPP

#include <map>
#include <memory>
#include <vector>

// ---- weft/cuda/ops/table.hpp
#ifndef WEFT_CUDA_OPS_TABLE_HPP
#define WEFT_CUDA_OPS_TABLE_HPP

#include <map>
#include <mutex>

// ---- weft/ops/all_ops.hpp
#ifndef WEFT_OPS_ALL_OPS_HPP
#define WEFT_OPS_ALL_OPS_HPP

// The ops that are in neither list of ops.hpp. The CPU compiles these only where they are added to a Graph.
namespace weft::detail {

using UnlistedLinalgOps =
    OpSet<GroupAxes<Moving::to_end>, GroupAxes<Moving::to_end, true>, ColumnAxis<true>, ColumnAxis<false>,
          Solve, SolveTriangular<true>, SolveTriangular<false>, Inverse, Cholesky, Adjugate,
          Determinant<false>, Determinant<true>, FactorRows, ViewGradient<FactorRows>, Qr, Eigh<true>,
          Eigh<false>, Svd<true>, Svd<false>, AsPseudoInverse>;

using OtherUnlistedOps =
    OpSet<SplitPart<0>, ViewGradient<SplitPart<0>>, ViewGradient<Diagonal>, Outline, Holding, Positions,
          PositionsAlong, RandomBits, BitsToFraction<float>, BitsToFraction<double>, BitsToNormal<float>,
          BitsToNormal<double>, BitsBelow, BroadcastTo, BroadcastAcross, Flip, MoveAxis<false>,
          MoveAxis<true>, Roll, RepeatEach, RepeatGradient, Extend, ExtendGradient, Diagonal, Diag,
          DiagGradient, Trim<true>, Trim<false>, ViewGradient<Trim<true>>, ViewGradient<Trim<false>>, Cumprod,
          Recurrence<true>, Recurrence<false>, ScatterAdd, Overwrite<Gather>, Overwrite<TakeAlong>,
          SegmentsOutline, Sort, ArgSort, SearchSorted>;

using AllUnlistedOps = decltype(UnlistedElementwiseOps{} + OtherUnlistedOps{} + UnlistedLinalgOps{});
using AllOps = decltype(ListedOps{} + AllUnlistedOps{});

// By parts, since Clang limits the length of a fold.
template <class Op>
inline constexpr bool is_own_op =
    position_in_list<Op>(ListedOps{}) >= 0 || position_in_list<Op>(AllUnlistedOps{}) >= 0;

}  // namespace weft::detail
#endif

// Where a Session on a GPU finds an op's code: among weft's own ops, or else those that enrolled.
namespace weft::detail {
namespace gpu {

/// Users' ops, as they are added to Graphs. It is never destroyed, so that it serves at exit too.
class EnrolledCodes {
 public:
  [[gnu::visibility("default")]] static EnrolledCodes& of_program() {
    static auto* const all = new EnrolledCodes;
    return *all;
  }

  bool add(const OpInfo& op, const OpCode& for_floats, const OpCode& for_doubles,
           const OpCode& for_integers) {
    const std::lock_guard lock(mutex_);
    return codes_.try_emplace(&op, std::array{&for_floats, &for_doubles, &for_integers}).second;
  }

  const OpCode* find(const OpInfo& op, DType dtype) {
    const std::lock_guard lock(mutex_);
    const auto found = codes_.find(&op);
    return found == codes_.end() ? nullptr
                                 : found->second[dtype == DType::float32   ? 0
                                                 : dtype == DType::float64 ? 1
                                                                           : 2];
  }

 private:
  std::mutex mutex_;
  std::map<const OpInfo*, std::array<const OpCode*, 3>> codes_;
};

/// Returns null if there is none.
template <class... Op>
const OpCode* find_code(const OpInfo& op, DType dtype, OpSet<Op...> /*own*/) {
  static constexpr OpCode view_gradient{.add_tasks = ArrayTasks<ViewGradient<Slice>>::add_any_view};
  static const auto* const own =
      new std::map<const OpInfo*, const OpCode*>{{&op_info<Op>, &op_code<Op, double>}...};
  if (op.kind == Kind::array && op.has_place) return &view_gradient;
  const auto found = own->find(&op);
  return found != own->end() ? found->second : EnrolledCodes::of_program().find(op, dtype);
}

template <class Op>
bool enrol_once() {
  constexpr bool takes_floats = Op::types != Types::integers && Op::types != Types::bools;
  using Integer = std::conditional_t<Op::types == Types::floats, double, Index>;
  static const bool is_enrolled = EnrolledCodes::of_program().add(
      op_info<Op>, op_code<Op, std::conditional_t<takes_floats, float, Index>>,
      op_code<Op, std::conditional_t<takes_floats, double, Index>>, op_code<Op, Integer>);
  return is_enrolled;
}

// Also before `main`: the linker may keep the code that adds the op from a file that lacks this header.
template <class Op>
inline const bool enrolled_at_start = enrol_once<Op>();

}  // namespace gpu

template <class Op>
  requires(Op::kind == Kind::elementwise && !is_own_op<Op>)
void enrol(EnrollingOnDevices<Op> /*op*/) {
  if (!gpu::enrolled_at_start<Op>) gpu::enrol_once<Op>();
}

}  // namespace weft::detail
#endif

// A GPU, as a Session sees it.
namespace weft::detail::gpu {

class SessionRun final : public DeviceRun {
 public:
  SessionRun(const Context& context, const Trace& trace, const List<int>& outputs,
             std::vector<const OpCode*> codes, bool fuses)
      : context_(context), runner_(trace, outputs, std::move(codes), fuses) {}

  void run(Items<const Resident> feeds, Items<const Tensor* const> tensors, Items<Tensor* const> outputs,
           const Watcher& watcher) override {
    arrays_.clear();
    uploads_.resize(static_cast<std::size_t>(feeds.size()));
    for (auto room = uploads_.begin(); const Resident& feed : feeds)
      arrays_.push_back(on_device(feed, *room++));
    for (const Tensor* tensor : tensors) arrays_.push_back(on_device(*tensor, true));
    for (const Tensor* tensor : outputs) arrays_.push_back(on_device(*tensor, false));
    runner_.run(context_, arrays_, watcher);
    for (const Tensor* tensor : outputs) TensorCopies::of(*tensor).note_written_on(context_);
  }

 private:
  Resident on_device(const Resident& feed, Memory& room) const {
    if (feed.device != Resident::host || feed.shape.empty()) return feed;
    if (room.context() == nullptr) room = {context_, element_count(feed.shape) * feed.element_size()};
    upload(room, feed.data);
    return {row_major(room.use(), feed.dtype, feed.shape), context_.index};
  }

  Resident on_device(const Tensor& tensor, bool is_read) const {
    return {row_major(TensorCopies::of(tensor).place_on(context_, tensor, is_read), tensor.dtype(),
                      tensor.shape()),
            context_.index};
  }

  const Context& context_;
  Runner runner_;
  std::vector<Memory> uploads_;  // by feed
  std::vector<Resident> arrays_;
};

template <class Ops>
class GpuAccelerator final : public Accelerator {
 public:
  explicit GpuAccelerator(const Context& context) : context_(context) {}

  std::unique_ptr<DeviceRun> prepare(const Trace& trace, const List<int>& outputs,
                                     bool fuses) const override {
    std::vector<const OpCode*> codes;
    for (const Trace::Node& node : trace.nodes)
      codes.push_back(find_code(*node.op, node.operand_type, Ops{}));
    return std::make_unique<SessionRun>(context_, trace, outputs, std::move(codes), fuses);
  }

  Tensor fetch(const Resident& array) const override { return fetched(array); }

 private:
  const Context& context_;
};

template <class Dependent>
const Accelerator& accelerator_of(const Context& context) {
  using Own = GpuAccelerator<std::conditional_t<true, AllOps, Dependent>>;
  static auto* const all = new std::pair<std::mutex, std::map<int, Own>>;
  const std::lock_guard lock(all->first);
  return all->second.try_emplace(context.index, context).first->second;
}

}  // namespace weft::detail::gpu
#endif

#pragma pop_macro("max")
#pragma pop_macro("min")
#endif
