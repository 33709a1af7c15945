// What the chip's compiler knows without any #include. It comes before every source file.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <type_traits>

// These outlive the preprocessor, so that ascendviz.cpp.source can find the kernels by them.
#define __global__ __global__
#define __aicore__ __aicore__
#define __vector__ __vector__
#define __cube__ __cube__
#define __mix__(cubes, vectors) __mix__(cubes, vectors)

// On the host there is one address space. The runtime tells GM by the address.
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __host__
#define __BLOCK_LOCAL__
#define __forceinline__ inline
#define __schedmode__(mode)
#define __kfc_workspace__

// The A2.
#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201
#define __DAV_C220_VEC__

#ifndef GM_ADDR
#define GM_ADDR __gm__ uint8_t *
#endif

using half = __fp16;
using float16_t = half;
using float32_t = float;

struct bfloat16_t {
    uint16_t bits;

    bfloat16_t() = default;
    constexpr bfloat16_t(float value) : bits(0x7FC0) {
        if (value == value) {  // not NaN: round to nearest, ties to even
            uint32_t wide = __builtin_bit_cast(uint32_t, value);
            bits = (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
        }
    }
    constexpr operator float() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }
};

enum event_t {
    EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7
};

// The runtime's hooks are for the user's statements. Between these two, a header gets none.
#define ASCENDVIZ_BEGIN_UNWATCHED \
    _Pragma("clang attribute push(__attribute__((no_sanitize(\"thread\", \"coverage\", \
        \"undefined\"))), apply_to = function)")
#define ASCENDVIZ_END_UNWATCHED _Pragma("clang attribute pop")

ASCENDVIZ_BEGIN_UNWATCHED
#include "ascendviz/wire.h"
#include "ascendviz/launch.h"
ASCENDVIZ_END_UNWATCHED
