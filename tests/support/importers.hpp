#pragma once

// What the importers' tests share, as their precompiled header.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <weft/graph/gradients.hpp>
#include <weft/mxnet.hpp>
#include <weft/tensorflow.hpp>
