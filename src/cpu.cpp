#include <weft/cpu/components/components_impl.hpp>
#include <weft/cpu/interpreter/interpreter_impl.hpp>
#include <weft/cpu/loops/copy_impl.hpp>
#include <weft/cpu/nested/loop_task_impl.hpp>
#include <weft/cpu/ops/pooling_impl.hpp>
#include <weft/cpu/ops/products_impl.hpp>
#include <weft/cpu/schedule/explain_impl.hpp>
#include <weft/cpu/schedule/program_cache_impl.hpp>
#include <weft/explain/report_impl.hpp>
#include <weft/plan/arguments_impl.hpp>

namespace weft::detail::inline WEFT_ISA {

template struct ReducerOf<Adding, float>;
template struct ReducerOf<Adding, double>;
template struct ReducerOf<Averaging, float>;
template struct ReducerOf<Averaging, double>;
template struct ReducerOf<Selecting<true>, float>;
template struct ReducerOf<Selecting<true>, double>;
template struct Products<float, Factor::y>;
template struct Products<double, Factor::y>;
template struct Products<float, Factor::x>;
template struct Products<double, Factor::x>;
template struct Products<float, Factor::w>;
template struct Products<double, Factor::w>;
template void multiply_integers<std::uint8_t>(const MatmulOptions&, Factors<Strided>);
template void multiply_integers<std::uint16_t>(const MatmulOptions&, Factors<Strided>);
template void multiply_integers<std::uint32_t>(const MatmulOptions&, Factors<Strided>);
template void multiply_integers<std::uint64_t>(const MatmulOptions&, Factors<Strided>);
template struct Pools<float, true>;
template struct Pools<double, true>;
template struct Pools<float, false>;
template struct Pools<double, false>;

}  // namespace weft::detail::inline WEFT_ISA
