// Calls from compiled code to Python, and running that code so that a crash does no harm.
//
// A ctypes callback would swallow exceptions, Ctrl-C too. So Python is called through its stable
// C interface. If it raises, the thread jumps back to ascendviz_run, and ctypes raises the
// exception that is still set.
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

EXPORTED PyObject *PyBytes_FromStringAndSize(const char *, intptr_t);
EXPORTED PyObject *PyLong_FromLongLong(long long);
EXPORTED PyObject *PyLong_FromUnsignedLongLong(unsigned long long);
EXPORTED PyObject *PyFloat_FromDouble(double);
EXPORTED PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
EXPORTED unsigned long long PyLong_AsUnsignedLongLongMask(PyObject *);
EXPORTED double PyFloat_AsDouble(PyObject *);
EXPORTED void Py_DecRef(PyObject *);

namespace ascendviz {

Thread *current;

namespace {

constexpr int64_t FUEL_FOR_A_CALL = 200;  // it takes about as long as so many basic blocks
constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
constexpr int RAISED = -1;  // what ends a thread, if it is not a signal

Link *last_to_run;
pthread_t running_on;
struct sigaction earlier_actions[NSIG];
stack_t earlier_signal_stack;
void *crash_callers[MOST_CALLERS];
int crash_caller_count;

PyObject *python_number(const Word &word) {
    if (word.tag == Tag::REAL) return PyFloat_FromDouble(__builtin_bit_cast(double, word.first));
    if (word.tag == Tag::UNSIGNED) return PyLong_FromUnsignedLongLong(word.first);
    return PyLong_FromLongLong(word.first);
}

// A message is the number of callers, their addresses, the function's name, and the words.
[[gnu::noinline]] Result exchange(const char *function, void *const *callers, int caller_count,
                                  const Word *words, int word_count, const Apart &apart,
                                  Wanted wanted) {
    Thread *thread = current;
    static const void *message[2 + MOST_CALLERS + MOST_WORDS * 4];
    message[0] = reinterpret_cast<void *>(intptr_t(caller_count));
    memcpy(message + 1, callers, caller_count * sizeof(void *));
    message[1 + caller_count] = function;
    memcpy(message + 2 + caller_count, words, word_count * sizeof(Word));
    intptr_t size = (2 + caller_count) * sizeof(void *) + word_count * sizeof(Word);

    current = nullptr;
    PyObject *bytes = PyBytes_FromStringAndSize(reinterpret_cast<char *>(message), size);
    PyObject *given[6] = {bytes, PyLong_FromLongLong(apart.offset)};  // the first null ends them
    for (int i = 0; i < apart.count; i++) given[2 + i] = python_number(apart.numbers[i]);
    // Other cores may run during this call.
    PyObject *answer = PyObject_CallFunctionObjArgs(thread->link->callback, given[0], given[1],
                                                    given[2], given[3], given[4], given[5], nullptr);
    for (int i = 0; i < 2 + apart.count; i++) Py_DecRef(given[i]);
    if (!answer) siglongjmp(thread->exit, RAISED);

    Result result = {};
    if (wanted == Wanted::INTEGER) result.integer = PyLong_AsUnsignedLongLongMask(answer);
    if (wanted == Wanted::REAL) result.real = PyFloat_AsDouble(answer);
    Py_DecRef(answer);
    current = thread;
    running_on = pthread_self();
    thread->fuel -= FUEL_FOR_A_CALL;
    return result;
}

// Each core has its own statics. Python puts them in place when another thread has run.
void claim_statics() {
    if (last_to_run != current->link) {
        exchange("@resume", nullptr, 0, nullptr, 0, {}, Wanted::NOTHING);
        last_to_run = current->link;
    }
}

// Python leaves litter below the stack. It would show in the gaps between later variables, and
// two rounds of a polling loop would never look the same.
[[gnu::noinline]] void sweep_stack() {
    char litter[4096];
    memset(litter, 0, sizeof litter);
    asm volatile("" : : "r"(litter) : "memory");
}

int64_t call_service(const char *service, void *const *callers, int caller_count, int64_t a,
                     int64_t b, int64_t c, int64_t d) {
    Apart apart = {.count = 4, .numbers = {{.first = a}, {.first = b}, {.first = c}, {.first = d}}};
    Result result = exchange(service, callers, caller_count, nullptr, 0, apart, Wanted::INTEGER);
    claim_statics();
    sweep_stack();
    return result.integer;
}

void on_signal(int number) {
    if (current && pthread_equal(running_on, pthread_self())) {
        crash_caller_count = find_callers(current->last, crash_callers);
        siglongjmp(current->exit, number);
    }
    sigaction(number, &earlier_actions[number], nullptr);  // not ours: let it happen again
    raise(number);
}

[[gnu::noinline]] void enter(Body body, void *argument) {
    current->link->stack_high = static_cast<char *>(__builtin_frame_address(0));
    claim_statics();
    sweep_stack();
    body(argument);
    complete_raw_access();
}

}  // namespace

int find_callers(Position position, void **callers) {
    // A frame starts with the address of the frame before it, and then the address to return to.
    void **frame = position.frame, **outermost = (void **)current->link->stack_high;
    void **lowest = outermost - (64 << 20) / sizeof(void *);
    int count = 0;
    callers[count++] = position.address;
    while (count < MOST_CALLERS && lowest < frame && frame < outermost) {
        callers[count++] = frame[1];
        lowest = frame;
        frame = static_cast<void **>(frame[0]);
    }
    return count;
}

int64_t ask(const char *service, int64_t a, int64_t b, int64_t c, int64_t d) {
    void *callers[MOST_CALLERS];
    current->link->stack_low = static_cast<char *>(__builtin_frame_address(0));
    return call_service(service, callers, find_callers(current->last, callers), a, b, c, d);
}

int64_t store_for(const RawAccess &access, const char *values) {
    return call_service("@store", access.callers, access.caller_count, int64_t(access.address),
                        access.size, int64_t(values), 0);
}

// A static object's constructor runs when the library is loaded, on no thread: it gets nothing.
int begin_call() noexcept {
    if (!current) return 0;
    if (!pthread_equal(running_on, pthread_self())) {
        fputs("Ascend C calls from a second thread of the host are not modelled.\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    complete_raw_access();
    return current->word_count;
}

void put(Tag tag, const char *name, int64_t first, int64_t second) noexcept {
    if (!current) return;
    if (current->word_count == MOST_WORDS) abort();
    current->words[current->word_count++] = {tag, name, first, second};
}

void set_last_word_apart() noexcept {
    if (!current) return;
    current->apart.numbers[current->apart.count++] = current->words[--current->word_count];
}

void put_global(const char *type, int64_t address, int64_t offset, int64_t size) noexcept {
    if (current && !current->apart.has_offset) {
        current->apart.has_offset = true;
        current->apart.offset = offset;
        put(Tag::GLOBAL, type, address, size);
    } else {
        put(Tag::GLOBAL, type, address + offset, size ? size - offset : 0);
    }
}

Result finish_call(const char *function, int start, Wanted wanted) noexcept {
    Thread *thread = current;
    if (!thread) return {};
    void **frame = static_cast<void **>(__builtin_frame_address(0));
    void *callers[MOST_CALLERS];
    int count = find_callers({__builtin_return_address(0), (void **)frame[0]}, callers);
    int word_count = thread->word_count - start;
    Apart apart = thread->apart;
    thread->word_count = start;
    thread->apart = {};
    thread->link->stack_low = static_cast<char *>(frame[0]);
    Result result =
        exchange(function, callers, count, thread->words + start, word_count, apart, wanted);
    claim_statics();
    sweep_stack();
    return result;
}

CoreState &core_state() noexcept {
    static CoreState of_no_core;
    return current ? current->state : of_no_core;
}

// Runs body(argument) to its end, or until Python raises an exception.
EXPORTED void ascendviz_run(Body body, void *argument, Link *link) {
    Thread thread = {.link = link, .fuel = FUEL};
    running_on = pthread_self();
    last_to_run = nullptr;
    current = &thread;
    int ending = sigsetjmp(thread.exit, 0);
    if (ending == 0) enter(body, argument);
    else if (ending != RAISED)
        call_service("@crashed", crash_callers, crash_caller_count, ending, 0, 0, 0);
    const RawAccess &unfinished = thread.pending;
    if (unfinished.size) memcpy(unfinished.address, unfinished.memory, unfinished.size);
    current = nullptr;
}

// A body that runs a program. Its argument mirrors ascendviz.cpp.program.MainCall.
struct MainCall {
    int (*main)(int, char **);
    char **arguments;
    int count, status;
};

EXPORTED void ascendviz_call_main(MainCall *call) {
    call->status = call->main(call->count, call->arguments);
}

EXPORTED void ascendviz_catch_signals() {
    static char spare[1 << 16];  // the handler needs a stack, also when the real one is used up
    stack_t stack = {};
    stack.ss_sp = spare;
    stack.ss_size = sizeof spare;
    sigaltstack(&stack, &earlier_signal_stack);
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK | SA_NODEFER;
    for (int number : SIGNALS) sigaction(number, &action, &earlier_actions[number]);
}

EXPORTED void ascendviz_release_signals() {
    for (int number : SIGNALS) sigaction(number, &earlier_actions[number], nullptr);
    sigaltstack(&earlier_signal_stack, nullptr);
}

}  // namespace ascendviz

// These two take the place of the C library's, within this build.

// A kernel's text goes through Python, so that a notebook shows it under the right cell.
extern "C" int printf(const char *format, ...) {
    using namespace ascendviz;
    va_list arguments;
    va_start(arguments, format);
    char *text = nullptr;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) return size;
    if (current && current->link->is_core) call("@print", int64_t(text), size);
    else fwrite(text, 1, size, stdout);
    free(text);
    return size;
}

extern "C" void exit(int status) {
    ascendviz::call("@exit", status);
    _Exit(status);
}

// The linker marks the two ends of the table that ascendviz.cpp.lines makes.
#ifdef __APPLE__
extern char table_start __asm("section$start$__DATA$ascendviz_lines");
extern char table_end __asm("section$end$__DATA$ascendviz_lines");
#else
[[gnu::weak, gnu::visibility("hidden")]] extern char table_start __asm("__start_ascendviz_lines");
[[gnu::weak, gnu::visibility("hidden")]] extern char table_end __asm("__stop_ascendviz_lines");
#endif

EXPORTED PyObject *ascendviz_line_table() {
    return PyBytes_FromStringAndSize(&table_start, &table_end - &table_start);
}
