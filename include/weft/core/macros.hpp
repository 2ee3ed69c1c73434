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
// `x.hpp` ends by including `x_impl.hpp`, and the functions are templates that take no arguments, so that
// only the files which call them pay to compile them.
#ifdef WEFT_COMPILED
#define WEFT_SHARED
#else
#define WEFT_SHARED template <class...>
#endif
