using namespace AscendC;

__aicore__ inline int32_t Smaller(int32_t a, int32_t b) { return a < b ? a : b; }

// Copies a rectangle from GM to UB. Pitches count elements; the one in UB is whole blocks.
template <class T>
__aicore__ inline void Load(const LocalTensor<T> &tile, __gm__ T *address, uint16_t rows,
                            uint32_t columns, uint32_t gmPitch, uint32_t ubPitch) {
    GlobalTensor<T> gm;
    gm.SetGlobalBuffer(address);
    uint32_t size = sizeof(T);
    uint32_t gmGap = (gmPitch - columns) * size, ubGap = (ubPitch - columns) * size / 32;
    DataCopyExtParams bursts{rows, columns * size, gmGap, ubGap, 0};
    DataCopyPad(tile, gm, bursts, DataCopyPadExtParams<T>{false, 0, 0, 0});
}

// Copies a rectangle from UB to GM.
template <class T>
__aicore__ inline void Store(__gm__ T *address, const LocalTensor<T> &tile, uint16_t rows,
                             uint32_t columns, uint32_t gmPitch, uint32_t ubPitch) {
    GlobalTensor<T> gm;
    gm.SetGlobalBuffer(address);
    uint32_t size = sizeof(T);
    uint32_t gmGap = (gmPitch - columns) * size, ubGap = (ubPitch - columns) * size / 32;
    DataCopyPad(gm, tile, DataCopyExtParams{rows, columns * size, ubGap, gmGap, 0});
}
