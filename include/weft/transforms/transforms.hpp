#pragma once

#include <weft/transforms/derivatives.hpp>
#include <weft/transforms/loops.hpp>
#include <weft/transforms/vmap.hpp>
#include <weft/transforms/with_gradient.hpp>
