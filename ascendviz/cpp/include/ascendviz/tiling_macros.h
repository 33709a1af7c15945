// How a kernel receives its tiling, and says which cores it runs on.
#pragma once

// ascendviz.cpp.source reads these three, and then takes them out.
#define KERNEL_TASK_TYPE_DEFAULT(type) ascendviz_kernel_type(, type)
#define KERNEL_TASK_TYPE(key, type) ascendviz_kernel_type(key, type)
#define REGISTER_TILING_DEFAULT(Struct) ascendviz_register_tiling(Struct)

#define REGISTER_TILING_FOR_TILINGKEY(condition, Struct)
#define REGISTER_NONE_TILING

#define TILING_KEY_IS(key) ascendviz::call<bool>("@tiling_key_is", uint64_t(key))

#define GET_TILING_DATA(name, address) \
    GET_TILING_DATA_WITH_STRUCT(ascendviz_default_tiling, name, address)
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
    Struct name = ascendviz::read_tiling<Struct>(address, 0);
#define GET_TILING_DATA_MEMBER(Struct, member, name, address) \
    auto name = ascendviz::read_tiling<decltype(Struct::member)>(address, offsetof(Struct, member));
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address) \
    __gm__ Struct *name = (__gm__ Struct *)(address);
#define __tiling_data_ptr__ __gm__

namespace ascendviz {

template <class Struct>
Struct read_tiling(const void *address, size_t offset) {
    Struct tiling;
    const void *source = static_cast<const char *>(address) + offset;
    call("@check_tiling", source, sizeof tiling);
    __builtin_memcpy(static_cast<void *>(&tiling), source, sizeof tiling);
    return tiling;
}

}  // namespace ascendviz

// The methods through which the host fills in a tiling, and saves it.
#define ASCENDVIZ_ACCESSORS(name)                           \
    void set_##name(decltype(name) value) { name = value; } \
    decltype(name) get_##name() const { return name; }

#define ASCENDVIZ_SAVING(Name)                                                   \
    size_t GetDataSize() const { return sizeof(Name); }                          \
    void SaveToBuffer(void *buffer, size_t capacity) const {                     \
        ASCENDVIZ_CHECK(capacity >= sizeof(Name), "the tiling fits its buffer"); \
        __builtin_memcpy(buffer, this, sizeof(Name));                            \
    }
