// The host's way to define a tiling. The result is a plain struct, so a kernel can use it too.
#pragma once
#include "kernel_operator.h"

#define BEGIN_TILING_DATA_DEF(Name) \
    struct Name {                   \
        ASCENDVIZ_SAVING(Name)

#define TILING_DATA_FIELD_DEF(Type, name) \
    Type name = 0;                        \
    ASCENDVIZ_ACCESSORS(name)

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                     \
    Type name[count] = {};                                                               \
    void set_##name(const Type *values) { __builtin_memcpy(name, values, sizeof name); } \
    Type *get_##name() { return name; }

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
#define END_TILING_DATA_DEF }
#define REGISTER_TILING_DATA_CLASS(operator_name, Name)

// The host defines its tilings in this namespace, and a kernel names them without it.
namespace optiling {}
using namespace optiling;
