import os
import signal
import sys
import threading
from pathlib import Path

import hsa_driver
import numpy as np
import pytest


def test_each_kind_of_value_reaches_the_kernel(gpu, kernel, stream):
    y, x = gpu.zeros(3, "float32"), gpu.upload(np.float32([1, 2, 3]))
    stream.launch(kernel("saxpy"), 1, 64, (y, x, 2.0, 3))
    stream.launch(
        kernel("saxpy"), [1, 1], (64, 1), [y, x.data_ptr(), np.float32(0.5), np.uint32(2)]
    )
    assert y.numpy().tolist() == [2.5, 5, 6]


def test_a_number_becomes_the_type_that_the_metadata_gives(gpu, code, stream):
    y, x = gpu.zeros(2, "float32"), gpu.upload(np.float32([1, 2]))
    saxpy = gpu.load(code).kernel("saxpy")
    for factor in (2, np.int32(2), np.float64(0.5)):
        stream.launch(saxpy, 1, 64, (y, x, factor, np.int64(2)))
    assert np.asarray(y).tolist() == [4.5, 9]
    stream.fill(y, 3)
    assert y.numpy().tolist() == [3, 3]
    with pytest.raises(TypeError, match="numpy.int32"):
        stream.fill(gpu.empty(2, "float16"), 0)


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ((None, 0), TypeError, "takes 3 arguments, and was given 2"),
        ((np.zeros(1), 0, 0), TypeError, 'argument 0 of "store".*upload it'),
        ((None, 1 << 32, 0), OverflowError, "argument 1.*does not fit 4 bytes"),
        ((None, 0, b"12"), ValueError, "2 bytes"),
        ((None, 0, 1.0), TypeError, "argument 2.*float.*integer"),
        ((None, 0, np.float32(1)), TypeError, "argument 2.*integer"),
        ((None, 0, "1"), TypeError, "argument 2"),
    ],
)
def test_a_wrong_argument_is_named(kernel, stream, arguments, kind, words):
    with pytest.raises(kind, match=words):
        stream.launch(kernel("store"), 1, 1, arguments)


def test_events_order_streams_and_time_them(gpu, kernel, stream, gate):
    out, other, start = gpu.zeros(1, "uint32"), gpu.stream(), stream.mark()
    stream.launch(kernel("store"), 1, 1, (out.data_ptr(), 0, 1))
    end = stream.mark()
    other.wait_for(end)
    other.launch(kernel("mix"), 1, 1, (out, 2))
    with pytest.raises(TimeoutError, match="gated_store"):
        end.wait(0.02)
    assert not end.done
    gate()
    assert end.seconds_since(start) > 0 and out.numpy()[0] == 33


@pytest.mark.parametrize("several", [list, tuple, iter])
def test_a_stream_waits_for_several_events(gpu, kernel, stream, gate, several):
    out, other = gpu.zeros(1, "uint32"), gpu.stream()
    stream.launch(kernel("store"), 1, 1, (out.data_ptr(), 0, 1))
    other.wait_for(several([]))
    other.wait_for(several([other.mark(), stream.mark()]))
    other.launch(kernel("mix"), 1, 1, (out, 2))
    with pytest.raises(TimeoutError):
        other.wait(0.02)
    gate()
    assert out.numpy()[0] == 33


def test_a_callback_runs_between_earlier_and_later_work(gpu, kernel, stream, gate):
    state, seen = gpu.zeros(1, "uint32", memory="coherent"), []
    view = np.asarray(state)

    def callback(error):
        seen.append((error, int(view[0])))
        view[0] = 1

    stream.launch(kernel("store"), 1, 1, (state, 0, 7))
    called = stream.call(callback)
    stream.launch(kernel("mix"), 1, 1, (state, 2))
    assert not called.done and not seen
    gate()
    stream.wait(60)
    assert (called.done, seen, view[0]) == (True, [(None, 7)], 33)


def test_a_callback_that_raises_is_reported_and_the_stream_goes_on(stream, monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    stream.call(lambda error: 1 / 0)
    stream.call(seen.append).wait(60)
    assert seen == [ZeroDivisionError, None]


def test_an_exit_waits_for_the_running_callback_and_leaves_out_the_rest(python):
    program = """
import threading, time, hsa_driver
stream, started = hsa_driver.best_gpu().stream(), threading.Event()
stream.call(lambda error: (started.set(), time.sleep(2), print("running")))
stream.call(lambda error: print("later"))
del stream
started.wait()
"""
    ran = python("-c", program)
    assert (ran.returncode, ran.stdout) == (0, "running\n"), ran.stderr


def test_a_large_array_is_copied_in_the_streams_order_or_captured(gpu, kernel, stream, gate):
    values = np.arange(9 << 20, dtype=np.uint32)
    out = gpu.empty(values.shape, values.dtype)
    # Only the stream's order keeps the copy behind a store to a bare address.
    stream.launch(kernel("store"), 1, 1, (out.data_ptr(), 0, 7))
    stream.copy(out, values)
    gate()
    stream.wait(60)
    assert np.array_equal(out.numpy(), values)

    stream.begin_capture()
    stream.copy(out, values + 1)
    recording = stream.end_capture()
    assert out.view(0, 1).numpy()[0] == 0
    out.copy_(values + 2)
    assert np.array_equal(out.numpy(), values + 2)
    stream.replay(recording)
    assert np.array_equal(out.numpy(), values + 1)


def test_a_recording_is_replayed_and_changed(gpu, kernel, stream):
    state, mix = gpu.empty(1, "uint32"), kernel("mix")
    stream.begin_capture()
    stream.fill(state, np.uint32(1))
    stream.launch(mix, 1, 1, (state, 2))
    recording = stream.end_capture()
    recording.launch(mix, 1, 1, (state, 3))
    stream.replay(recording)
    assert (len(recording), state.numpy()[0]) == (3, 33 * 31 + 3)
    recording.set_argument(1, 1, 4)
    recording.launch(kernel("nothing"), 1, 1, (), step=2)
    stream.replay(recording)
    assert state.numpy()[0] == 35


@pytest.mark.parametrize("pm4", [False, True])
def test_dataflow_and_pm4_give_the_same_results(gpu, kernel, pm4):
    stream, recording = gpu.stream(dataflow=True), gpu.recording(dataflow=True, pm4=pm4)
    x, y = gpu.zeros(1, "uint32"), gpu.zeros(1, "uint32")
    for target in stream, recording:
        target.launch(kernel("mix"), 1, 1, (x, 1))
        target.launch(kernel("mix"), 1, 1, (y, 2))
        target.launch(kernel("copy"), 1, 1, (x, y))
    stream.replay(recording)
    assert x.numpy()[0] == 64
    reason = recording.why_aql(0)
    assert (reason is None or "this GPU" in reason) if pm4 else "not asked" in reason


def test_a_wait_releases_the_gil(stream, gate):
    threading.Timer(0.05, gate).start()
    stream.wait(60)


@pytest.mark.parametrize("blocked", ["wait", "read", "full queue"])
def test_ctrl_c_ends_any_wait_and_loses_nothing(gpu, kernel, stream, gate, blocked):
    out, nothing = gpu.zeros(1, "uint32"), kernel("nothing")
    stream.launch(kernel("store"), 1, 1, (out, 0, 5))
    # A shell's background job starts with SIGINT ignored, and Python leaves it so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        while blocked == "full queue":
            stream.launch(nothing, 1, 1, ())
        stream.wait() if blocked == "wait" else out.numpy()
    gate()
    assert out.numpy()[0] == 5


def test_threads_share_a_stream_and_a_buffer(gpu, kernel, stream):
    out, store = gpu.zeros(4, "uint32"), kernel("store")

    def work(index):
        for value in range(1, 301):
            stream.launch(store, 1, 1, (out, index, value))
            if value % 50 == 0:
                stream.wait()

    threads = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert out.numpy().tolist() == [300] * 4


def test_a_fault_is_an_exception_with_its_report(python, code):
    if not {"HSA_TEST_MACHINE", "HSA_TEST_FAULTS"} & os.environ.keys():
        pytest.skip("it faults a GPU: ask for that with HSA_TEST_FAULTS=1")
    program = f"""
import hsa_driver
gpu = hsa_driver.best_gpu()
store = gpu.load(open({str(code)!r}, "rb").read()).kernel("store")
gpu.default_stream.launch(store, 1, 1, (None, 0, 1))
gpu.wait()
"""
    ran = python("-c", program)
    assert ran.returncode == 1 and "hsa_driver.Fault" in ran.stderr and "store" in ran.stderr
    assert issubclass(hsa_driver.Fault, hsa_driver.Error)


@pytest.mark.parametrize(
    "call",
    [
        "stream.wait()",
        "gpu.wait()",
        "out.numpy()",
        "stream.copy(gpu.empty(3 << 20), bytes(3 << 20)); stream.wait()",
        "stream.call(lambda error: None); time.sleep(0.2); stream.wait()",
    ],
)
def test_the_default_stream_goes_on_once_a_trap_has_been_raised(python, code, call):
    if not {"HSA_TEST_MACHINE", "HSA_TEST_FAULTS"} & os.environ.keys():
        pytest.skip("it faults a GPU: ask for that with HSA_TEST_FAULTS=1")
    program = f"""
import time, hsa_driver, numpy
gpu = hsa_driver.best_gpu()
stream, module, out = gpu.default_stream, gpu.load({str(code)!r}), gpu.zeros(1, "uint32")
for value in 5, 6:
    try:
        stream.launch(module.kernel("trap"), 1, 1, ())
        stream.launch(module.kernel("store"), 1, 1, (out, 0, 1))
        {call}
    except hsa_driver.Fault:
        stream.fill(out, numpy.uint32(value))
        stream.wait()
        print(out.numpy())
"""
    ran = python("-c", program)
    assert ran.stdout == "[5]\n[6]\n", ran.stderr


def test_a_missing_file_of_code_is_the_usual_error(gpu, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        gpu.load(tmp_path / "absent.hsaco")


def test_a_callback_is_passed_the_fault_of_earlier_work(python, code):
    if not {"HSA_TEST_MACHINE", "HSA_TEST_FAULTS"} & os.environ.keys():
        pytest.skip("it faults a GPU: ask for that with HSA_TEST_FAULTS=1")
    program = f"""
import queue, hsa_driver, numpy
gpu, errors = hsa_driver.best_gpu(), queue.Queue()
stream, flag = gpu.default_stream, gpu.zeros(1, "uint32", memory="coherent")
gate = numpy.asarray(flag)
stream.launch(gpu.load({str(code)!r}).kernel("gated_store"), 1, 1, (None, flag, 0))
stream.call(errors.put)
gate.fill(1)
print(type(errors.get(timeout=60)).__name__)
"""
    ran = python("-c", program)
    assert ran.stdout == "Fault\n", ran.stderr


def test_the_manuals_first_example_runs(python):
    page = next(Path(__file__).parents[2].glob("docs/**/python.md")).read_text()
    ran = python("-c", page.split("```python")[1].split("```")[0], "objects")
    assert ran.stdout == "[2. 4. 6.]\n", ran.stderr
