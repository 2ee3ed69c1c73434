#pragma once

#include <type_traits>

#include <weft/core/view.hpp>

namespace support {

/// Whether an array's type tells these extents, with the first `Outer` axes row-major.
template <class A, int Outer, weft::Index... Each>
inline constexpr bool tells =
    std::is_same_v<weft::detail::ExtentsOf<A>, weft::detail::Extents<Outer, Each...>>;

}  // namespace support
