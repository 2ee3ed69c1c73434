#pragma once

#include <array>
#include <cstddef>
#include <span>

// Stands in for <mdspan>, which is C++23: as much of it as weft and the tests use.
namespace support::stand_in {

template <class I, std::size_t... Each>
struct extents {
  using index_type = I;
  static constexpr std::array<std::size_t, sizeof...(Each)> declared{Each...};
  std::array<I, sizeof...(Each)> given;

  constexpr explicit extents(auto... each) : given{static_cast<I>(each)...} {}
};

template <class Extents>
struct StridedMapping {
  using I = typename Extents::index_type;
  Extents shape;
  decltype(Extents::given) strides;

  constexpr StridedMapping(Extents given, decltype(strides) steps) : shape(given), strides(steps) {}
  constexpr I stride(std::size_t axis) const { return strides[axis]; }
  constexpr I operator()(auto... indices) const {
    I offset = 0;
    std::size_t axis = 0;
    ((offset += indices * strides[axis++]), ...);
    return offset;
  }
};

template <bool Left>
struct DenseLayout {
  template <class Extents>
  struct mapping : StridedMapping<Extents> {
    constexpr explicit mapping(Extents given) : StridedMapping<Extents>(given, {}) {
      typename Extents::index_type stride = 1;
      for (std::size_t at = 0; at < given.given.size(); ++at) {
        const std::size_t axis = Left ? at : given.given.size() - 1 - at;
        this->strides[axis] = stride;
        stride *= given.given[axis];
      }
    }
  };
};

using layout_left = DenseLayout<true>;
using layout_right = DenseLayout<false>;

struct layout_stride {
  template <class Extents>
  using mapping = StridedMapping<Extents>;
};

template <class T>
struct default_accessor {
  using element_type = T;
  using reference = T&;
  using data_handle_type = T*;

  constexpr T& access(T* data, std::size_t index) const { return data[index]; }
};

template <class T, class Extents, class Layout = layout_right, class Accessor = default_accessor<T>>
class mdspan {
 public:
  using element_type = T;
  using extents_type = Extents;
  using index_type = typename Extents::index_type;
  using mapping_type = typename Layout::template mapping<Extents>;
  using accessor_type = Accessor;
  using reference = typename Accessor::reference;

  mdspan(T* data, mapping_type mapping) : data_(data), mapping_(mapping) {}
  mdspan(T* data, Extents shape) : data_(data), mapping_(shape) {}

  static constexpr std::size_t rank() { return Extents::declared.size(); }
  static constexpr std::size_t static_extent(std::size_t axis) { return Extents::declared[axis]; }
  static constexpr bool is_always_strided() { return true; }
  index_type extent(std::size_t axis) const { return mapping_.shape.given[axis]; }
  index_type stride(std::size_t axis) const { return mapping_.stride(axis); }
  T* const& data_handle() const { return data_; }
  const mapping_type& mapping() const { return mapping_; }

 private:
  T* data_;
  mapping_type mapping_;
};

}  // namespace support::stand_in
