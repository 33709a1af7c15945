// y = x - max(x). To stay short, it has one tile in UB, and no two pipes overlap.
#pragma once
#include "kernel_operator.h"

using namespace AscendC;

class KernelSubtractMax {
public:
    __aicore__ inline void Init(
        GM_ADDR x, GM_ADDR y, const SubtractMaxTilingData &data)
    {
        int64_t start = GetBlockIdx() * data.share;
        length_ = Smaller(data.share, data.length - start);
        tile_ = data.tile;
        xGm_.SetGlobalBuffer((__gm__ float *)x + start);
        yGm_.SetGlobalBuffer((__gm__ float *)y + start);
        pipe_.InitBuffer(heldBuffer_, tile_ * sizeof(float));
        pipe_.InitBuffer(scratchBuffer_, tile_ * sizeof(float));
        pipe_.InitBuffer(largestBuffer_, PER_BLOCK * sizeof(float));
        held_ = heldBuffer_.Get<float>();
    }

    // All of x fits in UB, so it is loaded only once.
    __aicore__ inline void ProcessOneTile()
    {
        CopyIn(xGm_, length_);
        SubtractAndCopyOut(0, length_, LargestHeld(length_));
    }

    // The first pass finds the maximum, and the second subtracts it.
    __aicore__ inline void ProcessManyTiles(GM_ADDR workspace)
    {
        float largest = 0;
        for (int64_t start = 0; start < length_; start += tile_) {
            int64_t count = Smaller(tile_, length_ - start);
            CopyIn(xGm_[start], count);
            float found = LargestHeld(count);
            largest = start == 0 || found > largest ? found : largest;
        }
        largest = LargestOfAllCores(largest, workspace);
        for (int64_t start = 0; start < length_; start += tile_) {
            int64_t count = Smaller(tile_, length_ - start);
            CopyIn(xGm_[start], count);
            SubtractAndCopyOut(start, count, largest);
        }
    }

private:
    static constexpr int64_t PER_BLOCK = 32 / sizeof(float);

    __aicore__ inline int64_t Smaller(int64_t a, int64_t b) { return a < b ? a : b; }

    __aicore__ inline DataCopyExtParams OneBurst(int64_t count)
    {
        return {1, static_cast<uint32_t>(count * sizeof(float)), 0, 0, 0};
    }

    __aicore__ inline void CopyIn(const GlobalTensor<float> &source, int64_t count)
    {
        DataCopyPadExtParams<float> noPadding{false, 0, 0, 0};
        DataCopyPad(held_, source, OneBurst(count), noPadding);
        PipeBarrier<PIPE_ALL>();
    }

    __aicore__ inline float LargestHeld(int64_t count)
    {
        LocalTensor<float> largest = largestBuffer_.Get<float>();
        ReduceMax(largest, held_, scratchBuffer_.Get<float>(), count);
        PipeBarrier<PIPE_ALL>();
        return largest.GetValue(0);
    }

    // Each core fills one block of the workspace with its maximum, and then reads all.
    __aicore__ inline float LargestOfAllCores(float mine, GM_ADDR workspace)
    {
        GlobalTensor<float> maxima;
        maxima.SetGlobalBuffer((__gm__ float *)workspace);
        Duplicate(held_, mine, PER_BLOCK);
        PipeBarrier<PIPE_ALL>();
        DataCopy(maxima[GetBlockIdx() * PER_BLOCK], held_, PER_BLOCK);
        SyncAll();
        CopyIn(maxima, GetBlockNum() * PER_BLOCK);
        return LargestHeld(GetBlockNum() * PER_BLOCK);
    }

    __aicore__ inline void SubtractAndCopyOut(
        int64_t start, int64_t count, float largest)
    {
        Adds(held_, held_, -largest, count);
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(yGm_[start], held_, OneBurst(count));
        PipeBarrier<PIPE_ALL>();
    }

    int64_t length_, tile_;  // of this core's share, and of a whole tile
    TPipe pipe_;
    GlobalTensor<float> xGm_, yGm_;
    TBuf<TPosition::VECCALC> heldBuffer_, scratchBuffer_, largestBuffer_;
    LocalTensor<float> held_;
};
