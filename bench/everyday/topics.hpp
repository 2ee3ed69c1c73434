#pragma once

// Everyday numerical code, with weft in its natural spelling. Each topic is a file that times its own cases.
namespace bench::everyday {

void points();
void points_without_extents();
void small_matrices();
void single_samples();
void session_samples();
void filters();
void stencils();
void integrators();

}  // namespace bench::everyday
