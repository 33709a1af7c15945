// Conversions to and from `half`, which the compiler calls on a processor that lacks them. Its
// own library has them too, but building that would make the first kernel wait for many seconds.
#include <math.h>
#include <stdint.h>

namespace {

constexpr int FRACTION_BITS = 10, LOWEST_EXPONENT = -14;
constexpr uint16_t SIGN = 0x8000, INFINITE = 0x7C00, NOT_A_NUMBER = 0x7E00;

}  // namespace

extern "C" float __extendhfsf2(_Float16 value) {
    uint16_t bits = __builtin_bit_cast(uint16_t, value), magnitude = bits & ~SIGN;
    int binade = magnitude >> FRACTION_BITS;  // 0 for a subnormal number, spaced as binade 1 is
    int below = binade ? binade - 1 : 0;
    int steps = magnitude - (below << FRACTION_BITS);
    float size = ldexpf(steps, below + LOWEST_EXPONENT - FRACTION_BITS);
    if (magnitude >= INFINITE) size = magnitude == INFINITE ? INFINITY : NAN;
    return bits & SIGN ? -size : size;
}

extern "C" _Float16 __truncdfhf2(double value) {
    double size = fabs(value);
    uint16_t magnitude = isnan(value) ? NOT_A_NUMBER : INFINITE;
    if (size < 65536) {
        int exponent = size < ldexp(1, LOWEST_EXPONENT) ? LOWEST_EXPONENT : ilogb(size);
        int steps = nearbyint(ldexp(size, FRACTION_BITS - exponent));  // ties go to even
        magnitude = ((exponent - LOWEST_EXPONENT) << FRACTION_BITS) + steps;
    }
    return __builtin_bit_cast(_Float16, uint16_t(signbit(value) ? SIGN | magnitude : magnitude));
}

extern "C" _Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }
