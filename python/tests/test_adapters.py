from pathlib import Path

import hsa_driver.tinygrad
import hsa_driver.triton
import numpy as np
import pytest
import triton
import triton.language as tl
from tinygrad import Tensor, TinyJit, Variable
from triton.tools.tensor_descriptor import TensorDescriptor


@pytest.fixture(autouse=True)
def active(gpu, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp()))
    hsa_driver.triton.activate(gpu)
    yield
    assert "libamdhip64" not in Path("/proc/self/maps").read_text()


def test_the_triton_example_autotunes(python):
    ran = python(Path(__file__).parents[1] / "examples/softmax.py")
    assert ran.returncode == 0 and "right" in ran.stdout, ran.stderr


def test_the_autotuner_puts_back_what_its_runs_changed(gpu):
    configs = [triton.Config({}, num_warps=count) for count in (1, 2)]

    @triton.autotune(configs, [], reset_to_zero=["total"], restore_value=["x"])
    @triton.jit
    def bump(total, x):
        tl.atomic_add(total, 1)
        tl.atomic_add(x, 1)

    total, x = gpu.zeros(1, "int32"), gpu.upload(np.int32([5]))
    bump[(1,)](total, x)
    assert (total.numpy()[0], x.numpy()[0]) == (1, 6)


def test_triton_prints(gpu, capfd):
    @triton.jit
    def show(x):
        tl.device_print("x", tl.load(x))

    show[(1,)](gpu.upload(np.int32([42])), num_warps=1)
    gpu.wait()
    assert "x: 42" in capfd.readouterr().out


def test_triton_takes_every_kind_of_argument(gpu):
    @triton.jit
    def mix(out, pair, half: tl.float16, one, flag, absent, tiles, big):
        tile = tl.sum(tiles.load([0, 0]))
        tl.store(out, pair[0] + tl.load(pair[1]) + half + one + flag + tile + (big >> 40))

    out, two = gpu.zeros(1, "int32"), gpu.upload(np.float32([2]))
    tiles = TensorDescriptor(gpu.upload(np.ones((4, 4), np.float32)), [4, 4], [4, 1], [4, 4])
    arguments = (
        out.view(0, 1, "float32"),
        (0.25, two),
        0.5,
        1,
        True,
        None,
        tiles,
        1 << 42,
    )
    mix[(0,)](*arguments)
    assert out.numpy()[0] == 0
    mix[(1,)](*arguments)
    assert out.numpy().view(np.float32)[0] == 24.75


def test_tinygrads_graph_follows_its_inputs_and_variables(monkeypatch):
    replays, replay = [], hsa_driver.tinygrad.HSAGraph.__call__

    def counted(*arguments, **options):
        replays.append(arguments[0])
        return replay(*arguments, **options)

    monkeypatch.setattr(hsa_driver.tinygrad.HSAGraph, "__call__", counted)
    step = TinyJit(lambda x, n: ((x[:n] * 2).contiguous() + 1).sum().realize())
    for n in range(2, 8):
        x = np.arange(8, dtype=np.float32) + n
        total = step(Tensor(x, device="HSA").realize(), Variable("n", 1, 8).bind(n))
        assert total.item() == (x[:n] * 2 + 1).sum()
    assert len(replays) >= 4
