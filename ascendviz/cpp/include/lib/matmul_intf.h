// Matmul is in kernel_operator.h. This adds only what depends on ASCENDC_CUBE_ONLY.
#pragma once
#include "kernel_operator.h"

#ifdef ASCENDC_CUBE_ONLY
template <class T>
    requires true
constexpr bool ascendviz::is_cube_only<T> = true;
#endif
