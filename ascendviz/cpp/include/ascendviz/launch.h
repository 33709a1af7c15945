// Starting a kernel: from Python, or from a program's own main().
#pragma once

namespace ascendviz {

// What a core runs: body(argument).
using Body = void (*)(void *argument);

// Python reads the type's name out of this text.
template <class T>
consteval const char *type_text() {
    return __PRETTY_FUNCTION__;
}

// A kernel that Python can start. Its body takes one pointer to the bytes of each argument.
struct Entry {
    Body body;
    const char *const *parameter_types;  // ends with a null pointer
};

template <auto kernel, class... Parameter>
Entry entry_of(void (*)(Parameter...)) {
    static constexpr const char *types[] = {type_text<Parameter>()..., nullptr};
    Body body = [](void *argument) {
        struct Call {  // braces evaluate arguments from left to right
            Call(Parameter... arguments) { kernel(arguments...); }
        };
        [[maybe_unused]] void **next = static_cast<void **>(argument);
        Call{*static_cast<std::remove_reference_t<Parameter> *>(*next++)...};
    };
    return {body, types};
}

template <class T>
const void *pointer_or_null(const T &argument) {
    if constexpr (std::is_convertible_v<T, const void *>) return argument;
    else return nullptr;
}

// Runs kernel(arguments...) on each core, and returns when all have ended.
template <class Kernel, class... Argument>
void run_on_cores(const char *name, int64_t blocks, Kernel kernel, Argument... arguments) {
    auto closure = [=] { kernel(arguments...); };
    Body body = [](void *argument) { (*static_cast<decltype(closure) *>(argument))(); };
    call("@launch", name, blocks, body, &closure, pointer_or_null(arguments)...);
}

// name<<<blocks, l2, stream>>>(...) is rewritten to launcher(..., blocks, l2, stream)(...).
template <class... Parameter>
auto launcher(const char *name, void (*kernel)(Parameter...), int64_t blocks,
              const void * = nullptr, const void * = nullptr) {
    return [=](Parameter... arguments) { run_on_cores(name, blocks, kernel, arguments...); };
}

// Likewise, where the arguments choose a template's instance. `kernel` is a generic lambda.
template <class Lambda>
auto launcher(const char *name, Lambda kernel, int64_t blocks, const void * = nullptr,
              const void * = nullptr) {
    return [=](auto... arguments) { run_on_cores(name, blocks, kernel, arguments...); };
}

}  // namespace ascendviz
