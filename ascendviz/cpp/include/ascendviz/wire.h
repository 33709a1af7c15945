// How a call travels to Python: each argument as tagged words, and then the function's name.
// ascendviz.cpp.wire reads them.
#pragma once

namespace ascendviz {

enum class Tag : int64_t {
    SIGNED, UNSIGNED, BOOLEAN, REAL, TEXT, TYPE, ENUM, HANDLE, LOCAL, GLOBAL, ADDRESS,
    RECORD,  // makes one struct of the values before it
    LIST,    // makes one tuple of the values before it
    HINT,    // gives the GlobalTensor before it a hint on the L2 cache
};

enum class Wanted { NOTHING, INTEGER, REAL };

union Result {
    int64_t integer;
    double real;
};

// What the header keeps for each core.
struct CoreState {
    void *pipe;
    uint8_t *system_workspace;
};

// These are in runtime.cpp.
int begin_call() noexcept;
void put(Tag tag, const char *name, int64_t first, int64_t second = 0) noexcept;
void set_last_word_apart() noexcept;
void put_global(const char *type, int64_t address, int64_t offset, int64_t size) noexcept;
Result finish_call(const char *function, int start, Wanted wanted) noexcept;
CoreState &core_state() noexcept;

template <class T>
constexpr bool is_real =
    std::is_floating_point_v<T> || std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>;

// An element type's name in NumPy.
template <class Qualified>
consteval const char *type_name() {
    using T = std::remove_cv_t<Qualified>;
    constexpr const char *SIGNED[] = {"int8", "int16", "int32", "int64"};
    constexpr const char *UNSIGNED[] = {"uint8", "uint16", "uint32", "uint64"};
    if constexpr (std::is_same_v<T, half>) return "float16";
    else if constexpr (std::is_same_v<T, bfloat16_t>) return "bfloat16";
    else if constexpr (std::is_same_v<T, float>) return "float32";
    else if constexpr (std::is_integral_v<T>)
        return (std::is_signed_v<T> ? SIGNED : UNSIGNED)[__builtin_ctz(sizeof(T))];
    else return __PRETTY_FUNCTION__;  // Python says that it is not modelled
}

template <class T>
void send(const T &value) {
    if constexpr (is_real<T>) put(Tag::REAL, nullptr, __builtin_bit_cast(int64_t, double(value)));
    else if constexpr (std::is_same_v<T, bool>) put(Tag::BOOLEAN, nullptr, value);
    else if constexpr (std::is_unsigned_v<T>) put(Tag::UNSIGNED, nullptr, value);
    else if constexpr (std::is_integral_v<T>) put(Tag::SIGNED, nullptr, value);
    else if constexpr (requires { python_name(value); })
        put(Tag::ENUM, python_name(value), int64_t(value));
    else if constexpr (std::is_enum_v<T>) put(Tag::SIGNED, nullptr, int64_t(value));
    else if constexpr (std::is_same_v<T, const char *>) put(Tag::TEXT, value, 0);
    else if constexpr (std::is_pointer_v<T>) put(Tag::UNSIGNED, nullptr, int64_t(value));
    else if constexpr (std::is_array_v<T>) {
        for (const auto &item : value) send(item);
        put(Tag::LIST, nullptr, std::extent_v<T>);
    } else value.send();
}

template <class... Field>
void send_record(const char *name, const Field &...fields) {
    (send(fields), ...);
    put(Tag::RECORD, name, sizeof...(fields));
}

// Calls `function` of ascendviz.asc. ".name" is a method of the first argument, and "@name" a
// service of the bridge. Any words after the name are the keywords of the last arguments.
template <class Returned = void, class... Argument>
Returned call(const char *function, const Argument &...arguments) {
    int start = begin_call();
    (send(arguments), ...);
    if constexpr (std::is_void_v<Returned>) finish_call(function, start, Wanted::NOTHING);
    else if constexpr (is_real<Returned>) return finish_call(function, start, Wanted::REAL).real;
    else if constexpr (std::is_class_v<Returned>)
        return Returned::from_id(finish_call(function, start, Wanted::INTEGER).integer);
    else return Returned(finish_call(function, start, Wanted::INTEGER).integer);
}

// Stops the core, unless a parameter that the model lacks has the one value that it models.
inline void require(bool is_modelled, const char *what) {
    if (!is_modelled) call("@not_modelled", what);
}

// A type, as an argument.
template <class T>
struct Type {
    void send() const {
        if constexpr (requires { T::send_type(); }) T::send_type();
        else put(Tag::TYPE, type_name<T>(), 0);
    }
};

// A Python object, such as a queue. Number 0 is none.
struct Handle {
    int64_t ascendviz_id = 0;

    void send() const { put(Tag::HANDLE, nullptr, ascendviz_id); }
};

// A number among a call's last arguments that is new each time round a loop. It travels apart
// from the message, so that Python need not decode the message again.
template <class T>
struct Changing {
    T number;

    void send() const {
        ascendviz::send(number);
        set_last_word_apart();
    }
};

// A pointer into GM.
struct Address {
    const void *pointer;

    Address(const void *pointer) : pointer(pointer) {}
    void send() const { put(Tag::ADDRESS, nullptr, int64_t(pointer)); }
};

// A vector instruction's mask: a number of lanes, or one bit for each lane.
struct Mask {
    uint64_t words[2];
    bool is_bits;

    template <class Number>
        requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
    Mask(Number lanes) : words{uint64_t(lanes), 0}, is_bits(false) {}
    Mask(const uint64_t (&bits)[1]) : words{bits[0], 0}, is_bits(true) {}
    template <class Pointer>
        requires std::is_convertible_v<Pointer, const uint64_t *> && (sizeof(Pointer) > 8 ||
                                                                      std::is_pointer_v<Pointer>)
    Mask(const Pointer &bits) : words{bits[0], bits[1]}, is_bits(true) {}

    void send() const { is_bits ? ascendviz::send(words) : ascendviz::send(int64_t(words[0])); }
};

// The first `count` items of an array.
template <class T>
struct Items {
    const T *items;
    int64_t count;

    void send() const {
        for (int64_t i = 0; i < count; i++) ascendviz::send(items[i]);
        put(Tag::LIST, nullptr, count);
    }
};

template <class T>
Items<T> items(const T *first, int64_t count) {
    return {first, count};
}

// A number in the type of a tensor. It takes no part in deducing that type.
template <class T>
using Scalar = std::type_identity_t<T>;

}  // namespace ascendviz
