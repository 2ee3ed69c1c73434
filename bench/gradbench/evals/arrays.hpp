#pragma once

// The evals' arrays, which JSON holds as nested lists.

#include <cstddef>
#include <stdexcept>

#include <nlohmann/json.hpp>
#include <xtensor/containers/xtensor.hpp>

namespace gradbench {

template <std::size_t Rank, class T = double>
using Array = xt::xtensor<T, Rank>;
using Vector = Array<1>;
using Matrix = Array<2>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace gradbench

template <class T, std::size_t Rank>
struct nlohmann::adl_serializer<xt::xtensor<T, Rank>> {
  using Shape = typename xt::xtensor<T, Rank>::shape_type;

  static void from_json(const json& lists, xt::xtensor<T, Rank>& array) {
    Shape shape{};
    const json* first = &lists;
    for (std::size_t axis = 0; axis < Rank && !first->empty(); ++axis, first = &first->front()) {
      shape[axis] = first->size();
    }
    array.resize(shape);
    T* next = array.data();
    read(lists, shape, 0, next);
  }

  static void to_json(json& lists, const xt::xtensor<T, Rank>& array) {
    const T* next = array.data();
    lists = written(array.shape(), 0, next);
  }

 private:
  static void read(const json& lists, const Shape& shape, std::size_t axis, T*& next) {
    if (axis == Rank) return void(lists.get_to(*next++));
    gradbench::require(lists.is_array() && lists.size() == shape[axis], "an array is not rectangular");
    for (const json& item : lists) read(item, shape, axis + 1, next);
  }

  static json written(const Shape& shape, std::size_t axis, const T*& next) {
    if (axis == Rank) return *next++;
    json list = json::array();
    for (std::size_t i = 0; i < shape[axis]; ++i) list.push_back(written(shape, axis + 1, next));
    return list;
  }
};
