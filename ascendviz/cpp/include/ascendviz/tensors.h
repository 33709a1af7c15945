// Tensors are small values, as on the chip: slicing or copying one makes no call.
#pragma once

namespace AscendC {

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

// A label that a tensor can carry. No instruction reads it.
struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[8] = {}, originalShape[8] = {};
    DataFormat dataFormat = DataFormat::ND;

    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t *lengths, DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, lengths, rank, lengths, format) {}
    ShapeInfo(uint8_t rank, const uint32_t *lengths, uint8_t originalRank,
              const uint32_t *originalLengths, DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
        for (int i = 0; i < rank && i < 8; i++) shape[i] = lengths[i];
        for (int i = 0; i < originalRank && i < 8; i++) originalShape[i] = originalLengths[i];
    }
    void send() const {
        ascendviz::send_record("ShapeInfo", ascendviz::items(shape, shapeDim),
                               ascendviz::items(originalShape, originalShapeDim));
    }
};

inline int GetShapeSize(const ShapeInfo &info) {
    int size = 1;
    for (int i = 0; i < info.shapeDim; i++) size *= info.shape[i];
    return size;
}

}  // namespace AscendC

namespace ascendviz {

// What tensor(i) gives, in place of the chip's T&. It reads the element when it is used, and writes
// it when it is assigned. A copy, as in `auto x = tensor(i)`, reads at once and is then only a value.
template <class Tensor, class T>
class Element {
public:
    Element() = default;
    Element(const Element &other) : is_copy_(true), value_(other.get()) {}
    Element &point_at(const Tensor &tensor, int64_t index) {
        tensor_ = tensor;
        index_ = index;
        return *this;
    }

    T get() const {
        return is_copy_ ? value_ : call<T>(".get_value", tensor_, Changing<int64_t>{index_});
    }
    operator T() const { return get(); }
    template <class Other>
        requires std::is_class_v<T> && std::is_arithmetic_v<Other>
    explicit operator Other() const { return get(); }
    T operator=(T value) {
        if (is_copy_) value_ = value;
        else call(".set_value", tensor_, Changing<int64_t>{index_}, Changing<T>{value});
        return value;
    }
    T operator=(const Element &other) { return *this = other.get(); }
    T operator+=(T value) { return *this = get() + value; }
    T operator-=(T value) { return *this = get() - value; }
    T operator*=(T value) { return *this = get() * value; }
    T operator/=(T value) { return *this = get() / value; }
    T operator|=(T value) { return *this = get() | value; }
    T operator&=(T value) { return *this = get() & value; }
    T operator++() { return *this += 1; }
    T operator--() { return *this -= 1; }
    T operator++(int) { return (*this += 1) - 1; }
    T operator--(int) { return (*this -= 1) + 1; }
    void send() const { ascendviz::send(get()); }

private:
    Tensor tensor_;
    int64_t index_ = 0;
    bool is_copy_ = false;
    T value_{};
};

// C's printf cannot take an Element, so the one below gives it the element's value.
template <class T>
const T &value_of(const T &plain) { return plain; }
template <class Tensor, class T>
T value_of(const Element<Tensor, T> &element) { return element.get(); }
template <class T>
concept IsElement = requires { &T::point_at; };

class Tensor {
public:
    void SetShapeInfo(const AscendC::ShapeInfo &info) { shape_ = info; }
    AscendC::ShapeInfo GetShapeInfo() const { return shape_; }

protected:
    const char *type_;
    int64_t offset_ = 0;  // in bytes
    AscendC::ShapeInfo shape_;

    explicit constexpr Tensor(const char *type) : type_(type) {}
};

// A LocalTensor of any type.
class Local : public Tensor {
public:
    void send() const { put(Tag::LOCAL, type_, id_, offset_); }

protected:
    int64_t id_ = 0;          // of the Python tensor that this one is a part of
    int64_t given_end_ = -1;  // where SetSize ended it, if it did

    using Tensor::Tensor;
};

// A GlobalTensor of any type.
class Global : public Tensor {
public:
    void send() const {
        put_global(type_, int64_t(start_), offset_, size_);
        for (int side = 0; side < 2; side++)
            if (bypasses_l2_[side]) put(Tag::HINT, nullptr, 1 << side);
    }

protected:
    const void *start_ = nullptr;
    int64_t size_ = 0;  // in bytes, or 0 if it was not given
    bool bypasses_l2_[2] = {};  // when read, and when written

    using Tensor::Tensor;
};

}  // namespace ascendviz

template <class... Values>
    requires(ascendviz::IsElement<Values> || ...)
int printf(const char *format, const Values &...values) {
    return printf(format, ascendviz::value_of(values)...);
}

namespace AscendC {

using ::printf;

template <class T>
class LocalTensor : public ascendviz::Local {
public:
    using PrimType = T;

    constexpr LocalTensor() : Local(ascendviz::type_name<T>()) {}
    LocalTensor(TPosition pos, int64_t addr, int64_t tileSize) : LocalTensor() {
        id_ = ascendviz::call<int64_t>("LocalTensor", ascendviz::Type<T>(), pos, addr, tileSize);
    }
    static LocalTensor from_id(int64_t id) {
        LocalTensor tensor;
        tensor.id_ = id;
        return tensor;
    }

    LocalTensor operator[](int64_t index) const {
        LocalTensor rest = *this;
        rest.offset_ += index * int64_t(sizeof(T));
        return rest;
    }
    // It returns a reference, so that `auto` makes a copy. The caller's frame holds `element`.
    using Element = ascendviz::Element<LocalTensor, T>;
    Element &operator()(int64_t index, Element &&element = {}) const {
        return element.point_at(*this, index);
    }
    T GetValue(int64_t index) const { return (*this)(index).get(); }
    template <class = void>
    void SetValue(int64_t index, T value) const {
        (*this)(index) = value;
    }

    template <class Other>
    LocalTensor<Other> ReinterpretCast() const {
        LocalTensor<Other> tensor;
        static_cast<Local &>(tensor) = *this;
        tensor.type_ = ascendviz::type_name<Other>();
        return tensor;
    }

    void SetSize(int64_t size) { given_end_ = offset_ + size * sizeof(T); }
    void SetBufferLen(int64_t bytes) { given_end_ = offset_ + bytes; }
    uint32_t GetSize() const {
        if (given_end_ >= 0) return (given_end_ - offset_) / sizeof(T);
        return ascendviz::call<uint32_t>(".get_size", *this);
    }
    uint32_t GetLength() const { return GetSize() * sizeof(T); }
    uint64_t GetPhyAddr(int64_t index = 0) const {
        return ascendviz::call<uint64_t>("@local_address", (*this)[index]);
    }

#include "generated/LocalTensor.h"

    template <class>
    friend class LocalTensor;
};

template <class T>
class GlobalTensor : public ascendviz::Global {
public:
    using PrimType = T;

    constexpr GlobalTensor() : Global(ascendviz::type_name<T>()) {}

    void SetGlobalBuffer(T *buffer, uint64_t bufferSize = 0) {
        start_ = buffer;
        size_ = bufferSize * sizeof(T);
        offset_ = 0;
        bypasses_l2_[0] = bypasses_l2_[1] = false;
    }
    template <CacheRwMode rwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        for (int side = 0; side < 2; side++)
            if (int(rwMode) >> side & 1) bypasses_l2_[side] = mode == CacheMode::CACHE_MODE_DISABLE;
    }

    GlobalTensor operator[](int64_t index) const {
        GlobalTensor rest = *this;
        rest.offset_ += index * int64_t(sizeof(T));
        return rest;
    }
    using Element = ascendviz::Element<GlobalTensor, T>;
    Element &operator()(int64_t index, Element &&element = {}) const {  // as for a LocalTensor
        return element.point_at(*this, index);
    }
    T GetValue(int64_t index) const { return (*this)(index).get(); }
    void SetValue(int64_t index, T value) const { (*this)(index) = value; }

    template <class Other>
    GlobalTensor<Other> ReinterpretCast() const {
        GlobalTensor<Other> tensor;
        static_cast<Global &>(tensor) = *this;
        tensor.type_ = ascendviz::type_name<Other>();
        tensor.start_ = GetPhyAddr();
        tensor.offset_ = 0;
        tensor.size_ = size_ ? size_ - offset_ : 0;
        return tensor;
    }

    T *GetPhyAddr(int64_t index = 0) const { return (T *)(int64_t(start_) + offset_) + index; }

#include "generated/GlobalTensor.h"

    template <class>
    friend class GlobalTensor;
};

}  // namespace AscendC
