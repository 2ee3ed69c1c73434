#pragma once

#include <weft/cpu/simd/basic.hpp>
#include <weft/cpu/simd/batch.hpp>
#include <weft/cpu/simd/convert.hpp>
#include <weft/cpu/simd/erf.hpp>
#include <weft/cpu/simd/exp.hpp>
#include <weft/cpu/simd/fmod.hpp>
#include <weft/cpu/simd/log.hpp>
#include <weft/cpu/simd/memory.hpp>
#include <weft/cpu/simd/pack.hpp>
#include <weft/cpu/simd/pow.hpp>
#include <weft/cpu/simd/shuffle.hpp>
#include <weft/cpu/simd/sqrt.hpp>
#include <weft/cpu/simd/trigonometry.hpp>
