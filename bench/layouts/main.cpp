// Awkward shapes, layouts and types, against Eigen and a plain loop.

#include <cstdint>
#include <string>
#include <vector>

#include "../harness.hpp"
#include "kernels.hpp"

namespace bench {
namespace {

/// Compares the contenders on one shape.
class Shape {
 public:
  Shape(const char* group, Index rows, Index columns) : group_(group), rows_(rows), columns_(columns) {}

  void run(const std::string& name, Kernel Kernels::* kernel) const { run(name, kernel, rows_ * columns_); }

  void run(const std::string& name, Kernel Kernels::* kernel, Index result_size) const {
    const Operands operands{rows_,          columns_,    a_.data(),      b_.data(),
                            column_.data(), row_.data(), pixels_.data(), out_.data()};
    const auto from = [&](const Kernels& kernels) {
      return [&operands, run = kernels.*kernel] { run(operands); };
    };
    std::vector<Contender> contenders{{"weft", from(weft_kernels)}, {"loop", from(loop_kernels)}};
    if (group_ != "tiny") contenders.push_back({"eigen", from(eigen_kernels)});
    compare({group_, name + ' ' + shape_name(rows_, columns_), {out_.first(result_size)}}, contenders);
  }

 private:
  std::string group_;
  Index rows_;
  Index columns_;
  Buffer<> a_{2 * rows_ * columns_, 1, -1, 2};
  Buffer<> b_{rows_ * columns_, 2, 0, 1};
  Buffer<> column_{rows_, 3};
  Buffer<> row_{columns_, 4};
  Buffer<std::uint8_t> pixels_{rows_ * columns_, 5, 0, 255};
  Buffer<> out_{rows_ * columns_, 6};
};

}  // namespace
}  // namespace bench

int main() {
  using bench::Kernels;
  using bench::Shape;

  for (const bench::Index columns : {3, 20, 60}) {
    const bench::Index rows = 60'000 / columns;
    const Shape narrow("layouts", rows, columns);
    narrow.run("relu(a*column+row)", &Kernels::broadcast);
    narrow.run("row sum", &Kernels::row_sum, rows);
    narrow.run("column sum", &Kernels::column_sum, columns);
    narrow.run("softmax", &Kernels::softmax);
  }

  for (const bench::Index length : {1001, 32'771}) {
    const Shape odd("layouts", 1, length);
    odd.run("a*b+a", &Kernels::flat);
    odd.run("sum(a*b)", &Kernels::dot, 1);
  }
  const Shape odd("layouts", 127, 251);
  odd.run("relu(a*column+row)", &Kernels::broadcast);
  odd.run("softmax", &Kernels::softmax);

  const Shape regular("layouts", 128, 256);
  regular.run("column-major relu(a*column+row)", &Kernels::column_major);
  regular.run("column-major a + row-major b", &Kernels::mixed_order);
  regular.run("sliced a[:, 1:257]*b", &Kernels::block);
  regular.run("sliced a[:, ::2]*b", &Kernels::stepped);
  regular.run("uint8 normalised", &Kernels::normalize);

  Shape("layouts", 4000, 5).run("distances in 3-D", &Kernels::distances);

  const Shape tiny("tiny", 1, 16);
  tiny.run("a*b+a", &Kernels::flat);
  tiny.run("sum(a*b)", &Kernels::dot, 1);
}
