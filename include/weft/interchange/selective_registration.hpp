#pragma once

#include <set>
#include <string>
#include <string_view>

#include <weft/core/macros.hpp>

namespace weft {

/// A C++ header whose macros say which ops and kernels to compile. The kernel of the op `X` is `XOp`.
/// `default_ops` lists further `op:kernel` pairs, or is `all` for a header that keeps everything.
WEFT_SHARED std::string selective_registration_header(
    std::set<std::string> ops, std::string_view default_ops = "NoOp:NoOp,_Recv:RecvOp,_Send:SendOp");

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/selective_registration_impl.hpp>
#endif
