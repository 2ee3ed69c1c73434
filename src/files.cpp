#include <weft/draw/to_graph_def_impl.hpp>
#include <weft/draw/to_symbol_impl.hpp>
