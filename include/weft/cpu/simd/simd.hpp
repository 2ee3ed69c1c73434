#pragma once

#include <weft/cpu/simd/convert.hpp>
#include <weft/cpu/simd/erf.hpp>
#include <weft/cpu/simd/fmod.hpp>
#include <weft/cpu/simd/pow.hpp>
#include <weft/cpu/simd/random.hpp>
#include <weft/cpu/simd/shuffle.hpp>
#include <weft/cpu/simd/sqrt.hpp>
#include <weft/cpu/simd/trigonometry.hpp>
