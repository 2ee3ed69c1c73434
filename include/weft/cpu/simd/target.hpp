#pragma once

#include <xsimd/config/xsimd_config.hpp>

#include <weft/core/macros.hpp>

#if XSIMD_VERSION_MAJOR < 13 || (XSIMD_VERSION_MAJOR == 13 && XSIMD_VERSION_MINOR < 2)
#include <weft needs xsimd 13.2 or later>
#endif

// GCC 12 warns, wrongly, about the undefined registers inside its own AVX-512 intrinsics.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop
#else
#include <xsimd/xsimd.hpp>
#endif

// Code that holds kernels lives in an inline namespace named for the instruction set, so that the linker
// never hands one file's AVX2 body to a caller built for SSE2.
#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define WEFT_ISA avx512
#elif defined(__AVX2__) && defined(__FMA__)
#define WEFT_ISA avx2_fma
#elif defined(__AVX2__)
#define WEFT_ISA avx2
#elif defined(__AVX__)
#define WEFT_ISA avx
#elif defined(__SSE4_1__)
#define WEFT_ISA sse4
#elif defined(__SSE2__)
#define WEFT_ISA sse2
#elif defined(__aarch64__)
#define WEFT_ISA neon
#else
#error "weft has kernels for x86-64 and AArch64 only"
#endif
