// A list of tensors, passed as one GM_ADDR. Its 64-bit words are: the byte offset of the
// addresses; then for each tensor its rank (and, in the high half, the count) and its shape;
// then the addresses.
#pragma once
#include "kernel_operator.h"

namespace AscendC {

template <class T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t *shape) { shape_ = shape; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
    T *GetDataPtr() const { return data_; }

private:
    uint64_t rank_ = 0, index_ = 0, *shape_ = nullptr;
    T *data_ = nullptr;

    friend class ListTensorDesc;
};

class ListTensorDesc {
public:
    ListTensorDesc() = default;
    ListTensorDesc(void *data, uint32_t = 0, uint32_t = 0) { Init(data); }
    void Init(void *data, uint32_t = 0, uint32_t = 0) {
        words_.SetGlobalBuffer(static_cast<uint64_t *>(data));
    }

    uint32_t GetSize() const { return (first_address() - 1) / words_per_tensor(); }

    template <class T>
    T *GetDataPtr(uint32_t index) const {
        return reinterpret_cast<T *>(words_.GetValue(first_address() + index));
    }

    template <class T>
    void GetDesc(TensorDesc<T> &desc, uint32_t index) const {
        uint64_t start = 1 + index * words_per_tensor();
        desc.rank_ = rank();
        desc.index_ = index;
        desc.data_ = GetDataPtr<T>(index);
        for (uint64_t axis = 0; axis < desc.rank_; axis++)
            desc.shape_[axis] = words_.GetValue(start + 1 + axis);
    }

private:
    GlobalTensor<uint64_t> words_;

    uint64_t first_address() const { return words_.GetValue(0) / sizeof(uint64_t); }
    uint32_t rank() const { return words_.GetValue(1); }
    uint64_t words_per_tensor() const { return 1 + max(rank(), 1u); }
};

}  // namespace AscendC
