#include <weft/draw/picture_impl.hpp>
