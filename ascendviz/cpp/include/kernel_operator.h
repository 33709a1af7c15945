// Ascend C, for the ascendviz model. No instruction is carried out here: each call goes to the
// function of the same name in ascendviz.asc. The files in generated/ are made from that module's
// signatures, by ascendviz.cpp.headers.
#pragma once

#include "generated/enums.h"
#include "ascendviz/utilities.h"

ASCENDVIZ_BEGIN_UNWATCHED
#include "ascendviz/tensors.h"
#include "ascendviz/tiling_macros.h"
#include "generated/structs.h"
#include "ascendviz/matmul_config.h"
#include "generated/classes.h"

namespace AscendC {

class TPipe : public ascendviz::Handle {
public:
    TPipe() : Handle{ascendviz::call<int64_t>("TPipe")} { ascendviz::core_state().pipe = this; }
    TPipe(const TPipe &) = delete;
    ~TPipe() { Destroy(); }

#include "generated/TPipe.h"
};

inline TPipe *GetTPipePtr() {
    ascendviz::call("get_tpipe_ptr");  // a finding, if there is none
    return static_cast<TPipe *>(ascendviz::core_state().pipe);
}

// The library's own part of the workspace is not modelled, so the user's part starts at once.
inline void SetSysWorkspace(GM_ADDR workspace) {
    ascendviz::core_state().system_workspace = workspace;
}
inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return workspace; }
inline GM_ADDR GetSysWorkSpacePtr() {
    uint8_t *given = ascendviz::core_state().system_workspace;
    return given ? given : ascendviz::call<uint8_t *>("@system_workspace");
}

}  // namespace AscendC

#include "generated/calls.h"
#include "ascendviz/library.h"
#include "ascendviz/matmul.h"
#include "ascendviz/vector_calls.h"
ASCENDVIZ_END_UNWATCHED

using AscendC::GetSysWorkSpacePtr, AscendC::GetTPipePtr;

// One build runs on both kinds of core, so these are decided at run time.
#define ASCEND_IS_AIC (ascendviz::call<bool>("ascend_is_aic"))
#define ASCEND_IS_AIV (!ASCEND_IS_AIC)
#define ASCEND_IS_NOT_AIC (!ASCEND_IS_AIC)
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define g_coreType (ASCEND_IS_AIC ? AscendC::AIC : AscendC::AIV)

// The compiler's own calls, which older kernels use.
inline void pipe_barrier(pipe_t pipe) { ascendviz::call("pipe_barrier", pipe); }
inline void set_flag(pipe_t source, pipe_t target, int64_t id) {
    ascendviz::call("@set_flag_between", source, target, id);
}
inline void wait_flag(pipe_t source, pipe_t target, int64_t id) {
    ascendviz::call("@wait_flag_between", source, target, id);
}
inline int64_t get_block_num() { return AscendC::GetBlockNum(); }
inline int64_t get_block_idx() { return AscendC::GetBlockIdx() / AscendC::GetSubBlockNum(); }
inline constexpr struct {
    operator int64_t() const { return get_block_idx(); }
} block_idx;
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }

// Matmul and its types can be named through either namespace.
namespace matmul {
using namespace AscendC;
}
