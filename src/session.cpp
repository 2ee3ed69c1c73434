#include <weft/session/session_impl.hpp>
