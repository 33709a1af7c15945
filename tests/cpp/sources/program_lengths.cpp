#include "program_lengths.h"

uint32_t CoreLength() { return 64; }
