// What the host's tiling code can ask about the chip. The answers come from ascendviz.Chip.
#pragma once

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND910_93, ASCEND950 };

class PlatformAscendC {
public:
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumAiv() const { return fact("vector_cores"); }
    uint32_t GetCoreNumAic() const { return fact("cube_cores"); }
    SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }

    void GetCoreMemSize(CoreMemType memory, uint64_t &size) const {
        constexpr const char *FACTS[] = {"l0a_bytes", "l0b_bytes", "l0c_bytes", "l1_bytes",
                                         "l2_bytes",  "ub_bytes",  "hbm_bytes"};
        size = fact(FACTS[int(memory)]);
        // CANN keeps this much back for Matmul's messages (platform_ascendc.cpp).
        if (memory == CoreMemType::UB || memory == CoreMemType::L1) size -= 256;
    }

    // How many blocks make `slices` vector cores, in a kernel that uses both kinds of core.
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const {
        if (cubes == 0 || vectors == 0 || cubes > vectors) return slices;
        uint32_t per_block = vectors / cubes;
        return (slices + per_block - 1) / per_block;
    }

private:
    static uint64_t fact(const char *name) { return ascendviz::call<uint64_t>("@chip_fact", name); }
};

struct PlatformAscendCManager {
    static PlatformAscendC *GetInstance(const char * = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
