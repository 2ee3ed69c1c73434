#pragma once

#include <weft/core/standard.hpp>

#ifdef __OPTIMIZE__
#define WEFT_INLINE [[gnu::always_inline]] inline
#define WEFT_INLINE_LAMBDA __attribute__((always_inline))
#else
#define WEFT_INLINE inline
#define WEFT_INLINE_LAMBDA
#endif
#define WEFT_NOINLINE [[gnu::noinline]]

// Shared code is the same for every formula: the Session, the schedule, the file formats. A header `x.hpp`
// declares it, `x_impl.hpp` defines it, and both mark it WEFT_SHARED.
//
// The target weft::compiled defines WEFT_COMPILED and builds the definitions once, from src/. Without it,
// `x.hpp` ends by including `x_impl.hpp`, and WEFT_SHARED makes each function a template of no arguments.
// A compiler instantiates all that a plain inline function uses, even if nothing calls it, but leaves such a
// template alone. For that reason the larger inline functions behind an `x_impl.hpp` have the mark too.
#ifdef WEFT_COMPILED
#define WEFT_SHARED
#else
#define WEFT_SHARED template <class...>
#endif
