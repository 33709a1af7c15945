#include "copies.h"

// Makes tiles of C of up to 128 x 256.
class Product {
public:
    __aicore__ inline void Init(TPipe &pipe) {
        pipe.InitBuffer(a1, 2, 128 * SLICE * 2);
        pipe.InitBuffer(b1, 2, SLICE * 256 * 2);
        pipe.InitBuffer(a2, 2, 128 * SLICE * 2);
        pipe.InitBuffer(b2, 2, SLICE * 256 * 2);
        pipe.InitBuffer(sums, 1, 128 * 256 * 4);
    }

    // Enqueues one tile of a @ b in L0C.
    __aicore__ inline void Multiply(__gm__ half *a, __gm__ half *b, int32_t m, int32_t n, int32_t k,
                                    int32_t aPitch, int32_t bPitch) {
        auto tile = sums.AllocTensor<float>();
        for (int32_t start = 0; start < k; start += SLICE) {
            int32_t depth = Smaller(SLICE, k - start);
            ToL0(a1, a2, a + start, m, depth, aPitch, false);
            ToL0(b1, b2, b + start * bPitch, depth, n, bPitch, true);
            auto left = a2.DeQue<half>(), right = b2.DeQue<half>();
            MmadParams sizes;
            sizes.m = (m + 15) / 16 * 16;
            sizes.n = n;
            sizes.k = depth;
            sizes.cmatrixInitVal = start == 0;
            Mmad(tile, left, right, sizes);
            PipeBarrier<PIPE_M>();  // a small tile needs it
            a2.FreeTensor(left);
            b2.FreeTensor(right);
        }
        sums.EnQue(tile);
    }

    // Stores the tile that Multiply made.
    __aicore__ inline void WriteOut(__gm__ float *address, int32_t m, int32_t n, int32_t pitch) {
        GlobalTensor<float> gm;
        gm.SetGlobalBuffer(address);
        auto tile = sums.DeQue<float>();
        Fixpipe(gm, tile, FixpipeParamsV220(n, m, (m + 15) / 16 * 16, pitch, false));
        sums.FreeTensor(tile);
    }

private:
    // Takes a rectangle from GM through L1, and enqueues it in L0A or L0B.
    template <class L1Queue, class L0Queue>
    __aicore__ inline void ToL0(L1Queue &l1Queue, L0Queue &l0Queue, __gm__ half *address,
                                int32_t rows, int32_t columns, int32_t pitch, bool transpose) {
        GlobalTensor<half> gm;
        gm.SetGlobalBuffer(address);
        int32_t down = (rows + 15) / 16, across = (columns + 15) / 16;
        LocalTensor<half> l1 = l1Queue.template AllocTensor<half>();
        DataCopy(l1, gm, Nd2NzParams(1, rows, columns, 0, pitch, 16 * down, 1, 0));
        l1Queue.EnQue(l1);

        l1 = l1Queue.template DeQue<half>();
        LocalTensor<half> l0 = l0Queue.template AllocTensor<half>();
        for (int32_t row = 0; row < down; row++) {
            LoadData2DParams oneRow(row, across, down, 0, 0, transpose, 0);
            LoadData(l0[row * across * 256], l1, oneRow);
        }
        l1Queue.FreeTensor(l1);
        l0Queue.EnQue(l0);
    }

    static constexpr int32_t SLICE = 64;  // of K
    TQue<TPosition::A1, 1> a1;
    TQue<TPosition::B1, 1> b1;
    TQue<TPosition::A2, 1> a2;
    TQue<TPosition::B2, 1> b2;
    TQue<TPosition::CO1, 1> sums;
};
