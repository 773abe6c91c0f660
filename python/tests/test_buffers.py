import array
import gc
import weakref

import hsa_driver
import ml_dtypes
import numpy as np
import pytest

GRID = np.arange(24).reshape(4, 6)


@pytest.mark.parametrize("memory", ["device", "shared", "coherent", "host"])
@pytest.mark.parametrize(
    "values",
    [
        GRID.astype(np.float16),
        GRID.astype(ml_dtypes.bfloat16),
        GRID.astype(ml_dtypes.float8_e4m3fn),
        GRID.T,
        GRID[::2, 1::3] > 5,
        np.float64(2.5),
        np.zeros((3, 0), np.int8),
        np.arange(3 << 20, dtype=np.uint32),
    ],
)
def test_arrays_come_back_as_they_went(gpu, values, memory):
    buffer = gpu.upload(values, memory=memory)
    back = buffer.clone().numpy()
    assert (buffer.shape, buffer.nbytes, back.dtype) == (values.shape, values.nbytes, values.dtype)
    assert np.array_equal(back, values)


def test_other_objects_are_uploaded_by_the_buffer_protocol(gpu):
    assert gpu.upload(b"abc").tobytes() == b"abc"
    assert gpu.upload(array.array("f", [1, 2])).numpy().tolist() == [1.0, 2.0]


def test_len_is_the_first_extent_and_every_buffer_is_true(gpu):
    grid, empty, scalar = gpu.upload(GRID), gpu.empty((0, 3)), gpu.empty(())
    assert (len(grid), len(grid.view(0, 5)), len(empty)) == (4, 5, 0)
    assert grid and empty and scalar
    with pytest.raises(TypeError, match="no len"):
        len(scalar)


def test_each_spelling_of_a_shape_and_a_dtype_works_again_and_again(gpu):
    for _ in range(2):
        for name in "int32", "float64":
            for dtype in name, getattr(np, name), np.dtype(name), gpu.empty(1, name).dtype:
                assert gpu.empty(1, dtype).dtype == name
        with pytest.raises(ValueError, match=">i4"):
            gpu.empty(1, np.dtype(">i4"))
    for shape in 2, np.int64(2), (2, np.int8(3)), [2, 3], (1, 2, 1, 2, 1, 2):
        assert gpu.empty(shape).shape == np.empty(shape).shape


def test_another_process_shares_a_buffer_by_its_handle(gpu, python):
    try:
        buffer, handle = gpu.empty_for_ipc((2, 2), "int32")
    except hsa_driver.Error as error:
        if "a trial export" not in str(error):
            raise
        pytest.skip(str(error))
    buffer.copy_(np.int32([1, 2, 3, 4]))
    buffer.hand_over()
    program = f"""
import hsa_driver
shared = hsa_driver.best_gpu().from_ipc({handle!r}).view(0, 4, "int32")
shared.copy_(shared.numpy() * 10)
shared.hand_over()
"""
    ran = python("-c", program)
    assert buffer.numpy().tolist() == [[10, 20], [30, 40]], ran.stderr


def test_views_share_memory_and_may_overlap_in_a_copy(gpu, stream):
    whole = gpu.upload(np.arange(8, dtype=np.int32))
    stream.copy(whole.view(4, 6), whole.view(0, 6))
    whole.view(0, 2).copy_(whole.view(4, 2))
    whole.view(28, 4, "uint8").zero_()
    assert whole.numpy().tolist() == [0, 1, 1, 2, 3, 4, 5, 0]


def test_a_view_of_host_memory_sees_kernels_and_is_seen_by_them(gpu, kernel, stream):
    state = gpu.zeros((1, 1), np.uint32, memory="host")
    view = np.asarray(state)
    for value in range(1, 4):
        view[0, 0] = value
        stream.launch(kernel("mix"), 1, 1, (state, 1))
        state.wait()
        assert view[0, 0] == 31 * value + 1


def test_dlpack_exports_in_place_and_keeps_the_memory(gpu):
    buffer = gpu.upload(GRID, memory="host")
    view = np.from_dlpack(buffer)
    view[1, 1] = -1
    assert buffer.numpy()[1, 1] == -1
    del buffer
    gpu.zeros(GRID.shape, GRID.dtype, memory="host")
    assert view[3, 5] == 23


def test_dlpack_imports_device_memory(gpu):
    first = gpu.upload(GRID)
    second = gpu.from_dlpack(first)
    assert (second.data_ptr(), first.__dlpack_device__()) == (first.data_ptr(), (10, gpu.index))
    del first
    gpu.zeros(GRID.shape, GRID.dtype)
    assert np.array_equal(second.numpy(), GRID)


def test_dlpack_pins_an_array_and_lets_it_go(gpu, kernel, stream):
    values = np.zeros(3, np.uint32)
    buffer, alive = gpu.from_dlpack(values), weakref.ref(values)
    stream.launch(kernel("store"), 1, 1, (buffer, 2, 7))
    buffer.wait()
    assert values.tolist() == [0, 0, 7]
    del values
    assert alive() is not None
    del buffer
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda gpu: gpu.empty(-1), ValueError, "negative"),
        (lambda gpu: gpu.empty((1 << 40, 1 << 40)), ValueError, "too large"),
        (lambda gpu: gpu.empty(1 << 46), MemoryError, "out of memory"),
        (lambda gpu: gpu.empty(1, "float"), ValueError, "float32"),
        (lambda gpu: gpu.empty(1, memory="vram"), ValueError, "device"),
        (lambda gpu: gpu.upload(GRID.astype(">i4")), ValueError, ">i4"),
        (lambda gpu: gpu.upload([1, 2]), TypeError, "list"),
        (lambda gpu: gpu.empty(4).view(2, 3), ValueError, "not within"),
        (lambda gpu: gpu.empty(4).copy_(b"abc"), ValueError, "3"),
        (lambda gpu: gpu.empty(3).copy_to(b"abc"), ValueError, "read-only"),
        (lambda gpu: gpu.from_dlpack(GRID.T), BufferError, "not contiguous"),
        (lambda gpu: gpu.from_ipc(b"abc"), ValueError, "3 bytes"),
        (lambda gpu: gpu.default_stream.wait_for(1), TypeError, "int is neither an Event"),
        (lambda gpu: gpu.default_stream.wait_for([1]), TypeError, "Event"),
        (lambda gpu: gpu.default_stream.call(1), TypeError, "int is not callable"),
        (lambda gpu: gpu.load(b"not code"), ValueError, "ELF"),
        (lambda gpu: gpu.wait(float("nan")), ValueError, "timeout"),
        (lambda gpu: hsa_driver.find_gpu(99), ValueError, "99"),
    ],
)
def test_bad_input_is_named(gpu, call, kind, words):
    with pytest.raises(kind, match=words):
        call(gpu)
