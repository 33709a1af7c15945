// The compiler calls these between the user's statements: before each load and store, in each
// basic block, and when arithmetic goes wrong. They have the names of the sanitizers' hooks, but
// no sanitizer's library is linked.
#include <dlfcn.h>
#include <string.h>

#include "runtime.h"

// The place of the hook's caller. It must be a macro, to be evaluated in the hook's own frame.
#define CALLER \
    Position { __builtin_return_address(0), *static_cast<void ***>(__builtin_frame_address(0)) }

namespace ascendviz {
namespace {

constexpr int64_t MOST_STACK_BYTES = 1 << 20;  // Python needs the rest

// Notes where the code is. True if it is a kernel's, which is watched more closely than the host's.
bool arrive(Position position) {
    if (!current) return false;
    complete_raw_access();
    current->last = position;
    return current->link->is_core;
}

bool is_on_stack(const char *address, int64_t size) {
    return (char *)current->last.frame - MOST_STACK_BYTES <= address &&
           address + size <= current->link->stack_high;
}

// Whether it is a static or a constant of this build.
bool is_static(const char *address) {
    static const char *lowest = (char *)&current, *highest = lowest;  // found so far
    if (lowest <= address && address <= highest) return true;
    Dl_info ours, theirs;
    dladdr(&current, &ours);
    if (address < ours.dli_fbase || address > highest + (1 << 30)) return false;
    if (!dladdr(address, &theirs) || theirs.dli_fbase != ours.dli_fbase) return false;
    (address < lowest ? lowest : highest) = address;
    return true;
}

// If `address` is the model's memory, reads it through the scalar unit into `values`.
bool load(const char *address, int64_t size, char *values) {
    if (is_on_stack(address, size) || is_static(address)) return false;
    return ask("@load", int64_t(address), size, int64_t(values));
}

// Whether `address` is the model's memory. Python stops a core that writes where it should not.
bool prepare_store(const char *address, int64_t size) {
    if (is_on_stack(address, size)) return false;
    const char *service = is_static(address) ? "@before_static_store" : "@before_store";
    return ask(service, int64_t(address), size);
}

void begin_raw_access(char *address, int64_t size, bool is_store) {
    RawAccess &access = current->pending;
    memcpy(access.memory, address, size);
    access.address = address;
    access.size = size;
    access.is_store = is_store;
    access.caller_count = is_store ? find_callers(current->last, access.callers) : 0;
}

// The scalar unit's cache may differ from GM, so its value stands in GM for this one load.
void before_load(Position position, char *address, int64_t size) {
    char values[sizeof RawAccess::memory];
    if (arrive(position) && load(address, size, values)) {
        begin_raw_access(address, size, false);
        memcpy(address, values, size);
    }
}

void before_store(Position position, char *address, int64_t size) {
    if (arrive(position) && prepare_store(address, size)) begin_raw_access(address, size, true);
}

// Copies in pieces, since either side may be the model's memory.
void *copy(Position position, char *target, const char *source, int64_t size) {
    if (!arrive(position)) return memmove(target, source, size);
    constexpr int64_t PIECE = 256;
    for (int64_t done = 0; done < size; done += PIECE) {
        int64_t length = size - done < PIECE ? size - done : PIECE;
        int64_t start = target > source ? size - done - length : done;  // they may overlap
        char values[PIECE];
        if (!load(source + start, length, values)) memcpy(values, source + start, length);
        if (prepare_store(target + start, length))
            ask("@store", int64_t(target + start), length, int64_t(values));
        else memcpy(target + start, values, length);
    }
    return target;
}

void *fill(Position position, char *target, int value, int64_t size) {
    if (!arrive(position) || size == 0 || !prepare_store(target, size))
        return memset(target, value, size);
    int64_t values;
    memset(&values, value, sizeof values);
    for (int64_t done = 0; done < size; done += sizeof values)
        ask("@store", int64_t(target + done), size - done < 8 ? size - done : 8, int64_t(&values));
    return target;
}

void report(Position position, const char *service, void *data, int64_t left, int64_t right,
            char operation = 0) {
    if (!current) return;
    arrive(position);
    ask(service, int64_t(data), left, right, operation);
}

}  // namespace

void complete_raw_access() {
    if (current->pending.size == 0) return;
    RawAccess access = current->pending;
    current->pending.size = 0;
    char values[sizeof access.memory];
    memcpy(values, access.address, access.size);
    memcpy(access.address, access.memory, access.size);
    if (access.is_store) store_for(access, values);
}

extern "C" {

void __sanitizer_cov_trace_pc() {
    if (!arrive(CALLER)) return;
    char *here = static_cast<char *>(__builtin_frame_address(0));
    if (current->link->stack_high - here > MOST_STACK_BYTES) ask("@stack_overflow");
    if (--current->fuel < 0) {
        ask("@tick");
        current->fuel = FUEL;
    }
}

#define ACCESS_HOOKS(size)                                                                  \
    void __tsan_read##size(char *address) { before_load(CALLER, address, size); }           \
    void __tsan_unaligned_read##size(char *address) { before_load(CALLER, address, size); } \
    void __tsan_write##size(char *address) { before_store(CALLER, address, size); }         \
    void __tsan_unaligned_write##size(char *address) { before_store(CALLER, address, size); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

void *__tsan_memcpy(char *target, char *source, size_t size) {
    return copy(CALLER, target, source, size);
}
void *__tsan_memmove(char *target, char *source, size_t size) {
    return copy(CALLER, target, source, size);
}
void *__tsan_memset(char *target, int value, size_t size) {
    return fill(CALLER, target, value, size);
}
void __tsan_init() {}
void __tsan_vptr_read(void *) {}
void __tsan_vptr_update(void *, void *) {}

void __ubsan_handle_add_overflow(void *data, int64_t left, int64_t right) {
    report(CALLER, "@overflow", data, left, right, '+');
}
void __ubsan_handle_sub_overflow(void *data, int64_t left, int64_t right) {
    report(CALLER, "@overflow", data, left, right, '-');
}
void __ubsan_handle_mul_overflow(void *data, int64_t left, int64_t right) {
    report(CALLER, "@overflow", data, left, right, '*');
}
void __ubsan_handle_negate_overflow(void *data, int64_t value) {
    report(CALLER, "@overflow", data, 0, value, '-');
}
void __ubsan_handle_divrem_overflow(void *data, int64_t left, int64_t right) {
    report(CALLER, "@bad_division", data, left, right);
}
void __ubsan_handle_out_of_bounds(void *data, int64_t index) {
    report(CALLER, "@bad_index", data, index, 0);
}

}  // extern "C"
}  // namespace ascendviz
