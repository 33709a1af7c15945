// The runtime is linked into every build. It carries calls to Python (calls.cpp), and watches
// what the compiled code does between them (hooks.cpp). All decisions are made in Python.
#pragma once
#include <setjmp.h>

#include "ascendviz/builtins.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))

struct PyObject;

namespace ascendviz {

constexpr int MOST_CALLERS = 24;
constexpr int MOST_WORDS = 256;
constexpr int64_t FUEL = 1 << 20;  // basic blocks between two ticks. See ascendviz.cpp.services.

struct Word {
    Tag tag;
    const char *name;
    int64_t first, second;
};

// A place in the compiled code, with the frame whose chain leads to its callers.
struct Position {
    void *address;
    void **frame;
};

// A load or store of GM through a pointer. The compiled code makes it just after its hook, so it
// is completed at the next hook or call.
struct RawAccess {
    char *address;
    int64_t size;  // 0 if there is none
    bool is_store;
    char memory[16];  // what was at the address before
    void *callers[MOST_CALLERS];
    int caller_count;
};

// The part of a Thread that Python can read. It mirrors ascendviz.cpp.library.Link.
struct Link {
    PyObject *callback;
    int64_t is_core;
    char *stack_low, *stack_high;  // the variables of the compiled code lie between these
};

// What changes from one round of a loop to the next, and so is not part of a call's message.
struct Apart {
    bool has_offset;
    int64_t offset;  // of the call's first GlobalTensor
    int count;
    Word numbers[4];  // the call's last arguments
};

// One core's kernel, or a program's main(), while it runs.
struct Thread {
    Link *link;
    sigjmp_buf exit;
    Position last;  // where the last hook was
    int64_t fuel;   // how many more basic blocks may run before Python is asked
    CoreState state;
    RawAccess pending;
    int word_count;
    Word words[MOST_WORDS];
    Apart apart;
};

// The thread whose compiled code is running. It is null while Python runs.
extern Thread *current;

// Calls a service of the bridge, on behalf of the code at `current->last`.
int64_t ask(const char *service, int64_t a = 0, int64_t b = 0, int64_t c = 0, int64_t d = 0);

int find_callers(Position position, void **callers);
void complete_raw_access();
int64_t store_for(const RawAccess &access, const char *values);

}  // namespace ascendviz
