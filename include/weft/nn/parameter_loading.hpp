#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/convert.hpp>
#include <weft/nn/checkpoint.hpp>
#include <weft/nn/layer_context.hpp>

// Matching a checkpoint's tensors to a model's layers.
//
// A *survey* applies the layers to a stand-in for the input, to learn which parameters they ask for. A model
// that has not been used has no shape to give the stand-in, so a layer that reads its input's shape stays
// *open*: it may ask for more once the shape is known. Whatever the checkpoint holds under an open layer's
// name is loaded, and checked at the model's first use. Nor does such a model know whether it will compute in
// float or in double, so until then the loaded parameters are *unsettled*, and keep their precision.
namespace weft::detail {

WEFT_SHARED inline bool is_under(const std::string& name, const std::vector<std::string>& paths) {
  return std::ranges::any_of(paths, [&](const std::string& path) { return name.starts_with(path); });
}

/// What a model's layers ask for, in inference and in training.
class Survey {
 public:
  struct Request {
    std::string name;
    DType dtype;
    Shape shape;
    bool optional;
  };

  std::vector<Request> requests;    // in the order of first use
  std::vector<std::string> open{};  // layers' paths, such as "block.inner."

  /// Takes in one mode's pass. What only the other mode asks for is optional: it may never have been made.
  WEFT_SHARED void add(const Forward& pass) {
    std::set<std::string> asked;
    for (const Forward::Use& use : pass.uses) asked.insert(use.name);
    for (Request& request : requests) {
      if (!asked.contains(request.name) && !is_under(request.name, pass.open)) request.optional = true;
    }
    for (const Forward::Use& use : pass.uses) {
      if (!positions_.emplace(use.name, requests.size()).second) continue;
      requests.push_back({use.name, use.value.dtype(), *use.value.shape(),
                          use.optional || (has_pass_ && !is_under(use.name, open))});
    }
    open.insert(open.end(), pass.open.begin(), pass.open.end());
    has_pass_ = true;
  }

  /// Past the end, if nothing asks for it.
  WEFT_SHARED std::size_t position_of(const std::string& name) const {
    const auto found = positions_.find(name);
    return found == positions_.end() ? requests.size() : found->second;
  }

  const Request* find(const std::string& name) const {
    return positions_.contains(name) ? &requests[position_of(name)] : nullptr;
  }

  bool admits(const std::string& name) const { return find(name) != nullptr || is_under(name, open); }

 private:
  std::map<std::string, std::size_t> positions_;
  bool has_pass_ = false;
};

WEFT_SHARED inline std::string quoted_name(const std::string& name) { return '"' + name + '"'; }

/// A checkpoint's parameters, checked and converted, and ready to replace a model's.
class StagedParameters {
 public:
  WEFT_SHARED StagedParameters(const ModelState& model, const Survey& survey, const SafeTensors& saved) {
    for (const Parameter& known : model.parameters) {
      if (model.unsettled.contains(known.name)) continue;
      const Survey::Request* request = survey.find(known.name);
      if (saved.tensors.contains(known.name) || request == nullptr || !request->optional) {
        stage(known, saved, known.value->dtype(), known.value->shape(), true);
      } else {
        staged_.push_back({known, *known.value});
      }
    }
    for (const Survey::Request& request : survey.requests) {
      if (!is_staged(request.name) && (!request.optional || saved.tensors.contains(request.name)))
        stage(unsettled(model, request.name), saved, request.dtype, request.shape, false);
    }
    for (const auto& [name, tensor] : saved.tensors) {
      if (name.starts_with(optimizer_prefix) || is_staged(name)) continue;
      if (!survey.admits(name)) fail<FileError>("the checkpoint has \"", name, "\", which the model lacks");
      stage(unsettled(model, name), saved, tensor.dtype(), tensor.shape(), false);
    }
    unchecked_ = survey.open;
  }

  WEFT_SHARED void commit(ModelState& model, SafeTensors& saved) {
    model.parameters.clear();
    for (auto& [parameter, replacement] : staged_) {
      *parameter.value = std::move(replacement ? *replacement : saved.tensors.at(parameter.name));
      model.parameters.push_back(std::move(parameter));
    }
    model.unsettled = std::move(unsettled_);
    model.unchecked = std::move(unchecked_);
  }

 private:
  struct Staged {
    Parameter parameter;
    std::optional<Tensor> replacement;  // unless the checkpoint's tensor serves as it is
  };

  WEFT_SHARED bool is_staged(const std::string& name) const {
    return std::ranges::any_of(staged_, [&](const Staged& each) { return each.parameter.name == name; });
  }

  WEFT_SHARED Parameter unsettled(const ModelState& model, const std::string& name) {
    unsettled_.insert(name);
    const auto known = std::ranges::find(model.parameters, name, &Parameter::name);
    return known == model.parameters.end() ? Parameter{name} : *known;
  }

  WEFT_SHARED void stage(const Parameter& parameter, const SafeTensors& saved, DType dtype,
                         const Shape& shape, bool is_settled) {
    const auto found = saved.tensors.find(parameter.name);
    if (found == saved.tensors.end()) fail<FileError>("the checkpoint has no \"", parameter.name, '"');
    const Tensor& tensor = found->second;
    const bool are_floats = is_any_float(dtype) && is_any_float(tensor.dtype());
    expect_saved(parameter.name, tensor, are_floats ? tensor.dtype() : dtype, shape);
    if (are_floats && !is_settled) dtype = tensor.dtype() == DType::float64 ? DType::float64 : DType::float32;
    Staged& staged = staged_.emplace_back(Staged{parameter, std::nullopt});
    try {
      if (tensor.dtype() != dtype) staged.replacement = converted(tensor, dtype, quoted_name(parameter.name));
    } catch (const ValueError& error) {
      fail<FileError>(error.what());
    }
  }

  std::vector<Staged> staged_;
  std::set<std::string> unsettled_;
  std::vector<std::string> unchecked_;
};

/// Checks the layers that were open when the model was loaded, against a survey with a real input.
WEFT_SHARED inline void check_open_layers(const ModelState& model, const Survey& survey) {
  for (const Survey::Request& request : survey.requests) {
    if (!request.optional && is_under(request.name, model.unchecked) &&
        std::ranges::count(model.parameters, request.name, &Parameter::name) == 0) {
      fail<FileError>("the checkpoint that was loaded has no \"", request.name, '"');
    }
  }
  for (const std::string& name : model.unsettled) {
    if (is_under(name, model.unchecked) && !survey.admits(name))
      fail<FileError>("the checkpoint that was loaded has \"", name, "\", which the model lacks");
  }
}

/// The unsettled parameters that the layers want in the other precision: each one's position, and its values
/// in that.
WEFT_SHARED inline std::vector<std::pair<std::size_t, Tensor>> in_wanted_precision(const ModelState& model,
                                                                                   const Survey& survey) {
  std::vector<std::pair<std::size_t, Tensor>> changed;
  for (std::size_t i = 0; i < model.parameters.size(); ++i) {
    const Parameter& parameter = model.parameters[i];
    const Survey::Request* request = survey.find(parameter.name);
    if (request == nullptr || !model.unsettled.contains(parameter.name)) continue;
    const DType held = parameter.value->dtype();
    if (held != request->dtype && is_floating(held) && is_floating(request->dtype))
      changed.emplace_back(i, converted(*parameter.value, request->dtype, quoted_name(parameter.name)));
  }
  return changed;
}

/// Ends a load, once the model has been used. The parameters take the order in which they would have been
/// made.
WEFT_SHARED inline void settle(ModelState& model, const Survey& survey) {
  std::ranges::sort(model.parameters, {}, [&](const Parameter& parameter) {
    return std::pair(survey.position_of(parameter.name), std::string_view(parameter.name));
  });
  model.unsettled.clear();
  model.unchecked.clear();
}

}  // namespace weft::detail
