#pragma once

// Each compares one family of functions with what a user would write without weft.
namespace bench {

void compare_scatters();
void compare_sorts();
void compare_random_arrays();

}  // namespace bench
