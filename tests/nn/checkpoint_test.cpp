#include <thread>

#include "support/models.hpp"

using namespace support;

namespace {

/// Everything that a run must get back: momentum, dropout's random state, statistics, and the place in the
/// data.
struct Run {
  weft::Sequential model{weft::Dense{6}, weft::BatchNorm{}, weft::Dropout{0.2}, weft::Dense{1}};
  weft::Sgd optimizer;
  weft::Trainer<weft::Sgd> trainer;

  explicit Run(const weft::SgdOptions& options = {}, std::uint64_t seed = 0)
      : optimizer(options), trainer(model, optimizer, weft::loss::mean_squared_error, seed) {
    model.seed(seed);
  }

  void train_until(weft::Index steps) {
    trainer.fit(random_array<float>({30, 3}, 1), random_array<float>({30}, 2),
                {.epochs = 100, .batch_size = 4, .max_steps = steps, .progress_bar = nullptr});
  }
};

/// Its first layer cannot be applied without its input's shape, and makes a parameter for each column.
weft::Sequential column_model() {
  return weft::Sequential(
      [](weft::Value x, weft::LayerContext& context) {
        for (weft::Index column = x.shape()->back(); column-- > 0;)
          x = x + context.parameter("shift" + std::to_string(column), x.dtype(), {}, {weft::init::normal(1)});
        return x;
      },
      weft::Dense{1});
}

void load_tensors(const std::map<std::string, weft::Tensor>& tensors, weft::Sequential& model) {
  std::stringstream stream;
  weft::write_safetensors(stream, {tensors});
  weft::load(stream, model);
}

std::map<std::string, weft::Tensor> tensors_of(const weft::Sequential& model) {
  std::map<std::string, weft::Tensor> tensors;
  for (const weft::Parameter& parameter : model.parameters()) tensors[parameter.name] = *parameter.value;
  return tensors;
}

}  // namespace

TEST_CASE("tensors follow each other in one stream, and replace their targets") {
  const xt::xtensor<short, 2> matrix{{1, 2, 3}, {4, 5, 6}};
  const weft::Tensor half(weft::DType::bfloat16, {2});
  std::stringstream stream;
  weft::save(stream, weft::view(matrix.data() + 1, {2, 2}, {1, 3}));
  weft::save(stream, weft::Tensor());
  weft::save(stream, half);
  weft::Tensor target(1.0);
  weft::load(stream, target);
  check_values(target, {2, 2}, {2, 5, 3, 6});
  weft::load(stream, target);
  CHECK(!target.defined());
  weft::load(stream, target);
  CHECK(target == half);
  CHECK_THROWS_AS(weft::load(stream, target), weft::FileError);
  CHECK(target == half);
}

TEST_CASE("ten steps, a checkpoint and ten more give the bits of twenty") {
  const weft::SgdOptions options{.learning_rate = 0.05, .momentum = 0.9};
  Run straight(options, 7);
  straight.train_until(10);
  const std::string halfway = saved_bytes(straight.trainer);
  straight.train_until(20);

  Run resumed;
  for (int attempt = 0; attempt < 2; ++attempt) {
    load_bytes(halfway, resumed.trainer);
    resumed.train_until(20);
    CHECK(saved_bytes(resumed.trainer) == saved_bytes(straight.trainer));
  }

  load_bytes(halfway, resumed.trainer);
  resumed.optimizer = weft::Sgd(options);
  resumed.train_until(20);
  CHECK(resumed.model.parameter("0.weight") != straight.model.parameter("0.weight"));
}

TEST_CASE("a load that fails names the key, and changes nothing") {
  Run run({.momentum = 0.5});
  run.train_until(1);
  std::istringstream early(saved_bytes(run.trainer));
  const weft::SafeTensors good = weft::read_safetensors(early);
  run.train_until(2);
  const std::string before = saved_bytes(run.trainer);
  const auto check_refused = [&](auto spoil, const char* message) {
    weft::SafeTensors spoiled = good;
    spoil(spoiled);
    std::stringstream stream;
    weft::write_safetensors(stream, spoiled);
    CHECK_THROWS_WITH(weft::load(stream, run.trainer), ContainsSubstring(message));
    CHECK(saved_bytes(run.trainer) == before);
  };
  using weft::DType;
  using Saved = weft::SafeTensors&;
  check_refused([](Saved s) { s.tensors["3.weight"] = {DType::float32, {1, 7}}; },
                R"("3.weight" is float32 (1, 7) in the checkpoint, but must be float32 (1, 6))");
  check_refused([](Saved s) { s.tensors["3.bias"] = {DType::int32, {1}}; },
                R"("3.bias" is int32 (1,) in the checkpoint, but must be float32 (1,))");
  check_refused([](Saved s) { s.tensors["3.bias"] = weft::Tensor(std::vector{1e300}); },
                R"(element 0 of "3.bias" is 1e+300, which does not fit float32)");
  check_refused([](Saved s) { s.tensors["optimizer.3.bias.momentum_buffer"] = {DType::float32, {2}}; },
                "momentum_buffer\" is float32 (2,)");
  check_refused([](Saved s) { s.tensors.erase("1.running_var"); }, R"(no "1.running_var")");
  check_refused([](Saved s) { s.tensors["4.bias"] = {}; }, R"("4.bias", which the model lacks)");
  check_refused([](Saved s) { s.metadata["weft.optimizer"] = "Adam"; }, "is Adam, not SGD");
  check_refused([](Saved s) { s.metadata["weft.trainer.position"] = "-1"; }, R"(cannot be "-1")");
  check_refused([](Saved s) { s.metadata["weft.version"] = "2"; }, "format version 2");
}

TEST_CASE("a model whose layers read shapes loads its own checkpoint, used or fresh") {
  const auto x = random_array<float>({3, 2}, 1);
  auto model = column_model();
  const weft::Tensor expected = model.seed(3)(x);
  const std::string saved = saved_bytes(model);
  *model.parameter("0.shift1").data<float>() += 1;
  load_bytes(saved, model);
  CHECK(model(x) == expected);
  CHECK(model.reflect().size() > 0);

  auto fresh = column_model();
  load_bytes(saved, fresh);
  CHECK(saved_bytes(fresh) == saved);
  CHECK(fresh(x) == expected);
  CHECK(std::ranges::equal(fresh.parameters(), model.parameters(), {}, &weft::Parameter::name,
                           &weft::Parameter::name));
}

TEST_CASE("what a fresh model cannot check while it loads is checked at its first use") {
  const auto x = random_array<float>({3, 2}, 1);
  auto model = column_model();
  const weft::Tensor expected = model.seed(3)(x);
  const auto changed = [&](const char* name, bool is_there) {
    auto tensors = tensors_of(model);
    tensors[name] = weft::Tensor(1.0F);
    if (!is_there) tensors.erase(name);
    return tensors;
  };
  auto fresh = column_model();
  CHECK_THROWS_WITH(load_tensors(changed("1.bias", false), fresh), ContainsSubstring(R"(no "1.bias")"));
  CHECK_THROWS_WITH(load_tensors(changed("2.bias", true), fresh), ContainsSubstring("which the model lacks"));
  load_tensors(changed("0.shift1", false), fresh);
  CHECK_THROWS_WITH(fresh(x), ContainsSubstring(R"(no "0.shift1")"));
  load_tensors(changed("0.shift2", true), fresh);
  CHECK_THROWS_WITH(fresh(x), ContainsSubstring(R"("0.shift2", which the model lacks)"));
  load_tensors(tensors_of(model), fresh);
  CHECK(fresh(x) == expected);
  CHECK_THROWS_WITH(load_tensors(changed("0.shift2", true), fresh),
                    ContainsSubstring("which the model lacks"));
}

TEST_CASE("a parameter that only training uses is loaded if it was made") {
  const auto make = [] {
    return weft::Sequential(weft::Dense{2}, [](weft::Value x, weft::LayerContext& context) {
      return context.mode() == weft::Mode::training ? context.apply("extra", weft::Dense{2}, x) : x;
    });
  };
  auto model = make();
  for (const weft::Mode mode : {weft::Mode::inference, weft::Mode::training}) {
    model(random_array<float>({3, 2}, 1), mode);
    auto fresh = make();
    load_bytes(saved_bytes(model), fresh);
    load_bytes(saved_bytes(model), model);
    CHECK(tensors_of(fresh) == tensors_of(model));
    CHECK(model.parameters().size() == (mode == weft::Mode::training ? 4 : 2));
  }
}

TEST_CASE("weights of any precision load into a model of either, with or without the count of batches") {
  using weft::DType;
  const auto filled = [](DType dtype, const weft::Shape& shape, std::uint16_t half_bits) {
    weft::Tensor tensor(dtype, shape);
    std::memcpy(tensor.bytes().data(), &half_bits, sizeof half_bits);
    return tensor;
  };
  const std::map<std::string, weft::Tensor> state_dict{
      {"0.weight", filled(DType::float16, {1, 1}, 0x4000)},  // 2
      {"0.bias", filled(DType::bfloat16, {1}, 0x4040)},      // 3
      {"1.weight", weft::Tensor(std::vector{0.1})},
      {"1.bias", weft::Tensor(std::vector{0.0F})},
      {"1.running_mean", weft::Tensor(std::vector{1.0})},
      {"1.running_var", weft::Tensor(std::vector{1.0})}};
  const auto check_loads = [&](const weft::Tensor& x, double tolerance) {
    for (const bool is_used : {false, true}) {
      weft::Sequential model(weft::Dense{1}, weft::BatchNorm{.epsilon = 0});
      if (is_used) model(x);
      load_tensors(state_dict, model);
      CHECK_THROWS_AS(model(random_array<float>({1, 2}, 1)), weft::ShapeError);
      check_values(model(x), {1, 1}, {(2 * 4 + 3 - 1) * 0.1}, tolerance);
      CHECK(model.parameter("1.weight").dtype() == x.dtype());
      check_values(model.parameter("1.num_batches_tracked"), {}, {0});
    }
  };
  check_loads(weft::Tensor(xt::xtensor<float, 2>{{4}}), 1e-6);
  check_loads(weft::Tensor(xt::xtensor<double, 2>{{4}}), 1e-15);
}

TEST_CASE("a run in double goes on in float") {
  Run wide({.momentum = 0.5});
  wide.trainer.step(weft::Tensor(random_array({4, 3}, 1)), random_array({4}, 2));
  Run narrow;
  load_bytes(saved_bytes(wide.trainer), narrow.trainer);
  const double loss = narrow.trainer.step(random_array<float>({4, 3}, 1), random_array<float>({4}, 2));
  check_close({loss}, {wide.trainer.step(weft::Tensor(random_array({4, 3}, 1)), random_array({4}, 2))}, 1e-5);
  check_close(values(narrow.model.parameter("0.weight")), values(wide.model.parameter("0.weight")), 1e-5);
}

TEST_CASE("a model runs and loads in a destructor, after its scratch memory is gone") {
  struct AtEnd {
    std::function<void()> work;
    ~AtEnd() { work(); }
  };
  const auto x = random_array<float>({3, 2}, 1);
  auto model = column_model();
  weft::Tensor early;
  weft::Tensor late;
  std::thread([&] {
    thread_local const AtEnd at_end{[&] {
      load_bytes(saved_bytes(model), model);
      late = model(x);
    }};
    early = model(x);
  }).join();
  CHECK((early.defined() && late == early));
}

TEST_CASE("a checkpoint of format version 1 opens whole") {
  const auto path = std::filesystem::path(__FILE__).parent_path() / "version_1.safetensors";
  Run run;
  weft::load(path, run.trainer);
  const weft::TrainingProgress& progress = run.trainer.progress();
  CHECK((progress.steps == 10 && progress.epochs == 1 && progress.position == 8));
  CHECK((run.optimizer.steps() == 10 && run.optimizer.options.momentum == 0.9));
  std::istringstream again(saved_bytes(run.trainer));
  const weft::SafeTensors kept = weft::read_safetensors(again);
  const weft::SafeTensors stored = weft::read_safetensors(path);
  CHECK(kept.tensors == stored.tensors);
  for (const char* key : {"weft.model.seed", "weft.model.random", "weft.trainer.seed"})
    CHECK(kept.metadata.at(key) == stored.metadata.at(key));
}
