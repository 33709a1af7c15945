// What Matmul takes as types, where Python takes values.
#pragma once

namespace AscendC {

template <TPosition position, CubeFormat format, class Type, bool isTransposed = false>
struct MatmulType {
    using T = Type;
    static constexpr TPosition pos = position;
    static constexpr bool isTrans = isTransposed;

    static void send_type() {
        ascendviz::send_record("MatmulType", position, format, ascendviz::Type<T>(), isTransposed);
    }
};

}  // namespace AscendC

#define REGIST_MATMUL_OBJ(...) AscendC::RegisterMatmul(__VA_ARGS__)
