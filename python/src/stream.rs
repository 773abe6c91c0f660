//! Streams and their events.

use hsa::{Completion, Fault, Queue, SharedStream, Submit};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use smallvec::{SmallVec, smallvec};

use crate::arguments::{Launch, as_tuple, pattern_of};
use crate::blocking::{blocking, wait_of};
use crate::buffer::{Buffer, Source};
use crate::callback;
use crate::code::Kernel;
use crate::error::OrRaise;
use crate::recording::Recording;

#[pyclass(frozen, module = "hsa_driver")]
pub(crate) struct Stream(SharedStream, hsa::Gpu);

impl Stream {
    pub(crate) fn new(queue: Queue, gpu: &hsa::Gpu) -> Self {
        Self(SharedStream::new(queue), gpu.clone())
    }

    /// Starts afresh if the stream has failed with `fault`, unless its GPU is lost. A thread that has
    /// the stream now is left to meet the fault itself.
    pub(crate) fn renew_after(&self, fault: &Fault) {
        if let Some(mut queue) = self.0.try_lock()
            && queue.capture().is_none()
            && queue.completion().poll().is_err_and(|error| error.fault() == Some(fault))
            && self.1.fault().is_none()
            && let Ok(fresh) = self.1.stream()
        {
            *queue = fresh;
        }
    }

    /// The stream's lock is never awaited with the GIL, which its holder may need to hear of Ctrl-C.
    fn blocking<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&mut Queue) -> hsa::Result<T> + Send,
    ) -> PyResult<T> {
        blocking(py, || call(&mut *self.0.lock_within(None)?))
    }
}

#[pymethods]
impl Stream {
    #[pyo3(signature = (kernel, groups, workgroup, arguments, group_memory = 0, cooperative = false))]
    fn launch(
        &self,
        kernel: &Kernel,
        groups: &Bound<'_, PyAny>,
        workgroup: &Bound<'_, PyAny>,
        arguments: &Bound<'_, PyAny>,
        group_memory: u32,
        cooperative: bool,
    ) -> PyResult<()> {
        let arguments = &as_tuple(arguments)?;
        let (py, mut launch) =
            (groups.py(), Launch::new(kernel, [groups, workgroup], group_memory)?);
        launch.set_arguments(kernel, arguments)?;
        if cooperative {
            // SAFETY: as for `Launch::submit`.
            return self.blocking(py, |queue| unsafe {
                queue.launch_cooperative(launch.kernel, launch.grid, &launch)
            });
        }
        // Releasing the GIL would cost as much as the launch.
        let at_once = self
            .0
            .try_lock()
            .map(|mut queue| launch.submit(&mut *queue, launch.options.non_blocking()));
        match at_once {
            None | Some(Err(hsa::Error::QueueFull { .. })) => {
                self.blocking(py, |queue| launch.submit(queue, launch.options))
            }
            Some(outcome) => outcome.or_raise(),
        }
    }

    fn copy(&self, destination: &Buffer, source: &Bound<'_, PyAny>) -> PyResult<()> {
        let from = Source::of(source)?;
        self.blocking(source.py(), |queue| from.submit(queue, &destination.bytes))
    }

    fn fill(&self, destination: &Buffer, pattern: &Bound<'_, PyAny>) -> PyResult<()> {
        let bytes = pattern_of(pattern, destination)?;
        self.blocking(pattern.py(), |queue| {
            queue.fill_pattern(&mut destination.bytes.write(), &bytes)
        })
    }

    fn replay(&self, py: Python<'_>, recording: &Recording) -> PyResult<()> {
        // SAFETY: as for `Launch::submit`, and no reference to a buffer's bytes outlasts a call.
        self.blocking(py, |queue| unsafe { queue.replay(&mut recording.lock()) })
    }

    fn mark(&self, py: Python<'_>) -> PyResult<Event> {
        let at_once = self.0.try_lock().map(|queue| queue.mark());
        at_once.map_or_else(|| self.blocking(py, |queue| Ok(queue.mark())), Ok).map(Event)
    }

    fn wait_for(&self, event: &Bound<'_, PyAny>) -> PyResult<()> {
        let work = completions_of(event)?;
        self.blocking(event.py(), |queue| queue.wait_for(&work))
    }

    fn call(&self, callback: &Bound<'_, PyAny>) -> PyResult<Event> {
        let run = callback::closure(callback)?;
        self.blocking(callback.py(), |queue| queue.call(run)).map(Event)
    }

    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let wait = wait_of(timeout)?;
        blocking(py, || self.0.wait(wait))
    }

    fn begin_capture(&self, py: Python<'_>) -> PyResult<()> {
        self.blocking(py, |queue| queue.begin_capture(self.1.recording()?))
    }

    fn end_capture(&self, py: Python<'_>) -> PyResult<Recording> {
        let recording = self.blocking(py, |queue| Ok(queue.end_capture()))?;
        recording
            .map(Recording::new)
            .ok_or_else(|| crate::error::Error::new_err("the stream is not capturing"))
    }
}

/// The work of an event, or of each event of an iterable.
fn completions_of(events: &Bound<'_, PyAny>) -> PyResult<SmallVec<[Completion; 1]>> {
    if let Ok(event) = events.cast::<Event>() {
        return Ok(smallvec![event.get().0.clone()]);
    }
    let Ok(each) = events.try_iter() else {
        let kind = events.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "{kind} is neither an Event nor a list of events"
        )));
    };
    each.map(|event| Ok(event?.cast::<Event>()?.get().0.clone())).collect()
}

#[pyclass(frozen, module = "hsa_driver")]
pub(crate) struct Event(Completion);

#[pymethods]
impl Event {
    #[getter]
    fn done(&self) -> PyResult<bool> {
        self.0.poll().or_raise()
    }

    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let wait = wait_of(timeout)?;
        blocking(py, || self.0.wait(wait))
    }

    fn seconds_since(&self, py: Python<'_>, earlier: &Self) -> PyResult<f64> {
        blocking(py, || {
            Completion::wait_all([&earlier.0, &self.0], None)?;
            Ok(self.0.time_since(&earlier.0)?.as_secs_f64())
        })
    }
}
