#pragma once

// A missing header stops the compiler at once, where #error would be followed by hundreds of other errors.
#if __cplusplus < 202002L
#include <weft needs C++20 or later: pass -std=c++20>
#endif
