"""Calls the extension `fast` on the simulator. Its tensors are PyTorch's, in managed memory."""

import ctypes
import sys

import torch

sys.path.insert(0, ".")
import fast  # noqa: E402

hip = ctypes.CDLL(fast.__file__)
torch._C._cuda_getCurrentRawStream = lambda device: 0


class OnGpu(torch.Tensor):
    def get_device(self):
        return 0

    def new_empty(self, shape, dtype):
        return to_gpu(torch.zeros(shape, dtype=dtype))


def to_gpu(tensor):
    address = ctypes.c_void_p()
    assert hip.hipMallocManaged(ctypes.byref(address), ctypes.c_size_t(tensor.nbytes), 1) == 0
    memory = (ctypes.c_char * tensor.nbytes).from_address(address.value)
    return (
        torch.frombuffer(memory, dtype=tensor.dtype)
        .view(tensor.shape)
        .copy_(tensor)
        .as_subclass(OnGpu)
    )


scale = torch.randn(4)
for shape in [(3, 7, 4), (13, 4)]:
    x = torch.randn(shape)
    got = fast.forward(to_gpu(x), to_gpu(scale))
    hip.hipDeviceSynchronize()
    torch.testing.assert_close(got.as_subclass(torch.Tensor), (x * scale).softmax(-1))
    print(list(got.shape))
for x in [
    torch.ones(2, 4),
    to_gpu(torch.ones(2, 5)),
    to_gpu(torch.ones(2, 4).half()),
    to_gpu(torch.ones(101, 4)),
]:
    try:
        fast.forward(x, to_gpu(scale))
    except ValueError as error:
        print(error)
