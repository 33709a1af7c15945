"""The ScheduleContext: 1024 bytes in GM through which the kernel finds its inputs.

Two kinds of device use it: those that run attention, as this kernel's does, and those that run the
experts (upstream's "ffn"). Only the first kind's fields are listed here. The others stay 0.
"""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.global_memory import Placeholder
from ascendviz.tiling import round_up

SIZE = 1024
# The byte offsets of the four fields that the kernel reads.
MICRO_BATCH_NUM, FLAGS_ADDRESS, TOKENS_ADDRESS, MICRO_BATCH_ID = 4, 256, 272, 288
FIELDS = {  # under upstream's names: NumPy's code for the type, and the offset
    "session_num": ("<u4", 0),
    "micro_batch_num": ("<u4", MICRO_BATCH_NUM),
    "micro_batch_size": ("<u4", 8),
    "selected_expert_num": ("<u4", 12),
    "attn_to_ffn_token_size": ("<u4", 20),
    "ffn_to_attn_token_size": ("<u4", 24),
    "schedule_mode": ("<i4", 28),
    "run_flag": ("<i4", 128),
    "token_info_buf": ("<u8", FLAGS_ADDRESS),
    "token_info_buf_size": ("<u8", FLAGS_ADDRESS + 8),
    "token_data_buf": ("<u8", TOKENS_ADDRESS),
    "token_data_buf_size": ("<u8", TOKENS_ADDRESS + 8),
    "micro_batch_id": ("<u4", MICRO_BATCH_ID),
}
ATTENTION_SIDE = 1  # a schedule_mode
ROW_ALIGNMENT = 512  # bytes, of a row as it is sent between devices. The kernel does not use it.


def field(context: Array, name: str) -> Array:
    """One field of a context, as an array of one element that shares its bytes."""
    dtype, offset = FIELDS[name]
    return context[offset : offset + np.dtype(dtype).itemsize].view(dtype)


def make_context(tokens: Array | Placeholder, flags: Array, micro_batch_id: int) -> Array:
    """A context for these arrays. The launch fills in their two addresses."""
    micro_batches, batch, rows, hidden = tokens.shape
    row_bytes = round_up(hidden * tokens.dtype.itemsize, ROW_ALIGNMENT)
    context = np.zeros(SIZE, np.int8)
    for name, value in {
        "session_num": 1,
        "micro_batch_num": micro_batches,
        "micro_batch_size": batch,
        "selected_expert_num": rows,
        "attn_to_ffn_token_size": row_bytes,
        "ffn_to_attn_token_size": row_bytes,
        "schedule_mode": ATTENTION_SIDE,
        "run_flag": 1,
        "token_info_buf_size": flags.nbytes,
        "token_data_buf_size": tokens.nbytes,
        "micro_batch_id": micro_batch_id,
    }.items():
        field(context, name)[0] = value
    return context
