"""Tensors of other libraries, by stand-ins that speak their protocols and refuse as they do."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.arrays import conditioned, normal


@dataclasses.dataclass
class DLPackTensor:
    stored: np.ndarray

    def __dlpack__(self, **options):
        return self.stored.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.stored.__dlpack_device__()


class JaxArray(DLPackTensor):
    def __array__(self, dtype=None, copy=None):
        return np.broadcast_to(self.stored, self.stored.shape)  # Which is read-only.


@dataclasses.dataclass
class TorchTensor(DLPackTensor):
    requires_grad: bool = False
    is_conj: bool = False
    is_neg: bool = False
    device: str = "cpu"
    dtype: str = "torch.float32"

    def float(self):
        return dataclasses.replace(self, dtype="torch.float32")

    def detach(self):
        return dataclasses.replace(self, requires_grad=False)

    def resolve_conj(self):
        stored = self.stored.conj() if self.is_conj else self.stored
        return dataclasses.replace(self, stored=stored, is_conj=False)

    def resolve_neg(self):
        stored = -self.stored if self.is_neg else self.stored
        return dataclasses.replace(self, stored=stored, is_neg=False)

    def __array__(self, dtype=None, copy=None):
        if self.device != "cpu":
            raise TypeError(f"can't convert {self.device} device type tensor. Use Tensor.cpu()")
        if self.dtype == "torch.bfloat16":
            raise TypeError("Got unsupported ScalarType BFloat16")
        if self.requires_grad or self.is_conj or self.is_neg:
            raise RuntimeError("Can't call numpy() on this Tensor")
        return self.stored


TENSORS = {
    "DLPack alone": DLPackTensor,
    "JAX": JaxArray,
    "PyTorch": TorchTensor,
    "gradient": lambda a: TorchTensor(a, requires_grad=True),
    "bfloat16": lambda a: TorchTensor(a, dtype="torch.bfloat16"),
    "lazy conjugate": lambda a: TorchTensor(a.conj(), is_conj=True),
    "all at once": lambda a: TorchTensor(-a.conj(), requires_grad=True, is_conj=True, is_neg=True),
}


@pytest.mark.parametrize("kind", TENSORS)
def test_a_tensor_serves_as_its_array(client, rng, kind):
    tensor = TENSORS[kind]
    a, b = conditioned(rng, (3, 4, 4), np.complex64).swapaxes(1, 2), normal(rng, (4,), np.complex64)
    assert_array_equal(client.solve(tensor(a), tensor(b)), client.solve(a, b), strict=True)
    assert_array_equal(client.add(tensor(a), 2), a + 2, strict=True)
    lu, pivots = client.lu_factor(a)
    assert_array_equal(client.lu_solve(lu, tensor(pivots), b), client.lu_solve(lu, pivots, b))


def test_a_tensor_that_cannot_be_read_is_a_value_error(client):
    with pytest.raises(ValueError, match=r"`a`.*cuda:0.*Tensor\.cpu"):
        client.det(TorchTensor(np.eye(2), device="cuda:0"))
    with pytest.raises(ValueError, match="`a` is not an array"):
        client.det([TorchTensor(np.eye(2), requires_grad=True)])
