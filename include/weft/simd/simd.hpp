#pragma once

#include <weft/simd/basic.hpp>
#include <weft/simd/batch.hpp>
#include <weft/simd/convert.hpp>
#include <weft/simd/erf.hpp>
#include <weft/simd/exp.hpp>
#include <weft/simd/log.hpp>
#include <weft/simd/memory.hpp>
#include <weft/simd/pack.hpp>
#include <weft/simd/pow.hpp>
#include <weft/simd/shuffle.hpp>
#include <weft/simd/sqrt.hpp>
#include <weft/simd/trigonometry.hpp>
