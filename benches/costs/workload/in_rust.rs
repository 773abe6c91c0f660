//! The workloads through the Rust API.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use hsa::{Buffer, Completion, Gpu, Grid, Kernel, Recording, ReplayForm, Stream, Submit, Wait};

use super::{
    ELEMENTS, FILLER, HEAP_ELEMENTS, KERNELS, Launch, Operation, Operator, Plan, Side, Stopwatch,
};

pub struct RustSide<'a> {
    plan: &'a Plan,
    gpu: Gpu,
    model: Model,
    streams: Vec<Stream>,
    activations: Vec<Buffer<f32>>,
    recording: Option<Recording>,
    heap: Vec<f32>,
    /// The latest of [`Operation::Event`].
    event: Option<Completion>,
    start: Option<Completion>,
}

/// What launches only read.
struct Model {
    kernels: Vec<Kernel>,
    weights: Vec<Buffer<f32>>,
    table: Buffer<f32>,
}

impl<'a> RustSide<'a> {
    /// # Safety
    ///
    /// `object` was compiled from [`SOURCE`](super::SOURCE).
    pub unsafe fn open(gpu: &Gpu, object: &Path, plan: &'a Plan) -> Result<Self> {
        // Like the C side, this one gets a cache and hardware queues of its own.
        let gpu = Gpu::new(gpu)?;
        // SAFETY: the caller's promise.
        let module = unsafe { gpu.load_file(object)? };
        let kernels = KERNELS.iter().map(|name| Ok(module.kernel(name.to_str()?)?));
        let buffers = |count| (0..count).map(|_| gpu.zeros(ELEMENTS)).collect::<Result<_, _>>();
        let model = Model {
            kernels: kernels.collect::<Result<_>>()?,
            weights: buffers(plan.weights)?,
            table: gpu.zeros(ELEMENTS)?,
        };
        let activations = buffers(plan.activations)?;
        let mut streams: Vec<_> =
            (0..plan.streams).map(|_| gpu.stream()).collect::<Result<_, _>>()?;
        // SAFETY: the kernels touch only their arguments.
        streams.iter_mut().for_each(|stream| unsafe { stream.set_dataflow(plan.is_dataflow) });
        let (heap, (recording, event, start)) = (vec![0.0; HEAP_ELEMENTS], Default::default());
        Ok(Self { plan, gpu, model, streams, activations, recording, heap, event, start })
    }
}

impl Model {
    #[inline]
    fn submit(
        &self,
        on: &mut impl Submit,
        launch: &Launch,
        output: &mut Buffer<f32>,
        input: &Buffer<f32>,
    ) -> hsa::Result<()> {
        let &Launch { operator, width, height, scale, stride, .. } = launch;
        let (kernel, table) = (&self.kernels[operator as usize], &self.table);
        let weight = &self.weights[launch.weight as usize];
        let [groups, workgroup] =
            [launch.groups, launch.workgroup].map(|[x, y]| [x as usize, y as usize]);
        let grid = match launch.dimensions {
            1 => Grid::groups(groups[0], workgroup[0]),
            _ => Grid::groups(groups, workgroup),
        };
        // SAFETY: each kernel writes only its output, and a plan's sizes keep it within `ELEMENTS`,
        // which every buffer has.
        unsafe {
            match operator {
                Operator::Multiply => on.launch(kernel, grid, (output, input, weight, width)),
                Operator::ScaleAdd => {
                    on.launch(kernel, grid, (output, input, weight, scale, width))
                }
                Operator::Project => {
                    on.launch(kernel, grid, (output, input, weight, width, height, scale))
                }
                Operator::RotateRows => {
                    let arguments = (output, input, weight, table, width, stride, height, scale);
                    on.launch(kernel, grid, arguments)
                }
            }
        }
    }
}

/// The output and the input of `launch`.
fn operands<'a>(
    activations: &'a mut [Buffer<f32>],
    launch: &Launch,
) -> Result<[&'a mut Buffer<f32>; 2]> {
    Ok(activations.get_disjoint_mut([launch.output as usize, launch.input as usize])?)
}

impl Side for RustSide<'_> {
    fn launch(&mut self) -> Result<()> {
        for launch in &self.plan.launches {
            let [output, input] = operands(&mut self.activations, launch)?;
            self.model.submit(&mut self.streams[launch.stream as usize], launch, output, input)?;
        }
        Ok(())
    }

    fn launch_eagerly(&mut self) -> Result<()> {
        let (stream, input) = (&mut self.streams[0], &mut self.activations[0]);
        for launch in &self.plan.launches {
            let output = self.gpu.allocator().uninit_on::<f32>(stream, ELEMENTS)?;
            // SAFETY: only kernels read the buffer, any bits are a float to them, and no address
            // depends on a value.
            let mut output = unsafe { output.assume_init() };
            self.model.submit(stream, launch, &mut output, input)?;
            *input = output;
        }
        Ok(())
    }

    fn launch_with(&mut self, operation: Operation) -> Result<()> {
        for launch in &self.plan.launches {
            let [output, input] = operands(&mut self.activations, launch)?;
            let stream = &mut self.streams[launch.stream as usize];
            match operation {
                Operation::Fill => stream.fill(input, FILLER)?,
                Operation::Copy => stream.copy(input, &self.model.table)?,
                Operation::Write => {
                    stream.copy(&mut input.slice_mut(..HEAP_ELEMENTS)?, &self.heap[..])?
                }
                Operation::Event => self.event = Some(stream.mark()),
                Operation::ReadBack => {}
            }
            self.model.submit(stream, launch, output, input)?;
            if operation == Operation::ReadBack {
                output.slice(..1)?.copy_to(&mut self.heap[..1])?;
            }
        }
        Ok(())
    }

    fn record(&mut self) -> Result<()> {
        let recording = self.recording.insert(self.gpu.recording()?);
        // SAFETY: the kernels touch only their arguments.
        unsafe { recording.set_dataflow(self.plan.is_dataflow) };
        recording.set_form(if self.plan.is_pm4 { ReplayForm::Pm4 } else { ReplayForm::Aql });
        for launch in &self.plan.launches {
            let [output, input] = operands(&mut self.activations, launch)?;
            self.model.submit(recording, launch, output, input)?;
        }
        Ok(())
    }

    fn replay(&mut self) -> Result<()> {
        let recording = self.recording.as_mut().context("nothing is recorded")?;
        // SAFETY: the launches are those of `Model::submit`, and `&mut self` covers their buffers.
        Ok(unsafe { self.streams[0].replay(recording) }?)
    }

    fn drop_recording(&mut self) {
        self.recording = None;
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.streams.iter().try_for_each(|stream| stream.wait(Wait::sleeping()))?)
    }
}

impl Stopwatch for RustSide<'_> {
    fn start(&mut self) -> Result<()> {
        self.start = Some(self.streams[0].mark());
        Ok(())
    }

    fn stop(&mut self) -> Result<Duration> {
        let start = self.start.take().context("the stopwatch has not started")?;
        let ends = Vec::from_iter(self.streams.iter().map(Stream::mark));
        start.wait(Wait::sleeping())?;
        ends.iter().try_fold(Duration::ZERO, |longest, end| {
            end.wait(Wait::sleeping())?;
            Ok(longest.max(end.time_since(&start)?))
        })
    }
}
