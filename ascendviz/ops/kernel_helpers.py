"""What the operators' kernels share."""

from ascendviz import asc


def tensor_at(address: asc.GlobalAddress | int, dtype: asc.DataType) -> asc.GlobalTensor:
    """A tensor of `dtype` at a pointer of any type, or at a stored address."""
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(asc.pointer_cast(address, dtype))
    return tensor
