#pragma once

#include <weft/nn/trainer.hpp>

namespace fuzz {

/// Has every kind of state that a checkpoint holds.
struct Trainee {
  weft::Sequential model{weft::Dense{2}, weft::BatchNorm{}, weft::Dropout{0.2}, weft::Dense{1}};
  weft::Sgd optimizer{{.momentum = 0.9}};
  weft::Trainer<weft::Sgd> trainer{model, optimizer, weft::loss::mean_squared_error};
};

}  // namespace fuzz
