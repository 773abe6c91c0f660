//! The workloads through HIP.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::graph::Graph;
use super::{
    CAPTURE_GLOBAL, DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE, Handle, Hip, NONE,
    STREAM_NON_BLOCKING, address,
};
use crate::workload::{
    ELEMENTS, FILLER, HEAP_ELEMENTS, KERNELS, Launch, Operation, Operator, Plan, Side, Stopwatch,
};

const BUFFER_BYTES: usize = size_of::<[f32; ELEMENTS]>();

pub struct HipSide<'a> {
    hip: &'a Hip,
    plan: &'a Plan,
    module: Handle,
    kernels: Vec<Handle>,
    streams: Vec<Handle>,
    activations: Vec<Handle>,
    weights: Vec<Handle>,
    table: Handle,
    recording: Option<Graph<'a>>,
    heap: Vec<f32>,
    /// The event of [`Operation::Event`].
    event: Handle,
    start: Handle,
    /// The event that stops the stopwatch, for each stream.
    ends: Vec<Handle>,
}

impl Hip {
    /// # Safety
    ///
    /// `object` was compiled from the workloads' [`SOURCE`](crate::workload::SOURCE).
    pub unsafe fn side<'a>(&'a self, object: &Path, plan: &'a Plan) -> Result<HipSide<'a>> {
        let object = CString::new(object.as_os_str().as_bytes())?;
        // SAFETY: the caller vouches for the object, and the strings are C's.
        unsafe {
            let module = make!(self, hipModuleLoad(object.as_ptr()));
            let kernels = (KERNELS.iter())
                .map(|name| Ok(make!(self, hipModuleGetFunction(module, name.as_ptr()))));
            let stream = |_| Ok(make!(self, hipStreamCreateWithFlags(STREAM_NON_BLOCKING)));
            let buffer = || Ok(make!(self, hipMalloc(BUFFER_BYTES)));
            let event = || Ok(make!(self, hipEventCreate()));
            Ok(HipSide {
                hip: self,
                plan,
                module,
                kernels: kernels.collect::<Result<_>>()?,
                streams: (0..plan.streams).map(stream).collect::<Result<_>>()?,
                activations: (0..plan.activations).map(|_| buffer()).collect::<Result<_>>()?,
                weights: (0..plan.weights).map(|_| buffer()).collect::<Result<_>>()?,
                table: buffer()?,
                recording: None,
                heap: vec![0.0; HEAP_ELEMENTS],
                event: event()?,
                start: event()?,
                ends: (0..plan.streams).map(|_| event()).collect::<Result<_>>()?,
            })
        }
    }
}

impl HipSide<'_> {
    fn submit(&self, launch: &Launch) -> Result<()> {
        let output = address(&self.activations[launch.output as usize]);
        let input = address(&self.activations[launch.input as usize]);
        let (weight, table) =
            (address(&self.weights[launch.weight as usize]), address(&self.table));
        let (width, height) = (address(&launch.width), address(&launch.height));
        let (scale, stride) = (address(&launch.scale), address(&launch.stride));
        let parameters: &[_] = match launch.operator {
            Operator::Multiply => &[output, input, weight, width],
            Operator::ScaleAdd => &[output, input, weight, scale, width],
            Operator::Project => &[output, input, weight, width, height, scale],
            Operator::RotateRows => &[output, input, weight, table, width, stride, height, scale],
        };
        let (kernel, parameters) = (self.kernels[launch.operator as usize], parameters.as_ptr());
        let stream = self.streams[launch.stream as usize];
        let ([groups_x, groups_y], [size_x, size_y]) = (launch.groups, launch.workgroup);
        // SAFETY: these are the kernel's arguments, and a plan's sizes keep it within `ELEMENTS`,
        // which every buffer has.
        unsafe {
            call!(
                self.hip,
                hipModuleLaunchKernel(
                    kernel, groups_x, groups_y, 1, size_x, size_y, 1, 0, stream, parameters, NONE
                )
            )
        };
        Ok(())
    }
}

impl Side for HipSide<'_> {
    fn launch(&mut self) -> Result<()> {
        self.plan.launches.iter().try_for_each(|launch| self.submit(launch))
    }

    /// Runtimes on HIP keep a cache of their own, since `hipMallocAsync` is slow. That cache is
    /// counted as free, so HIP only launches.
    fn launch_eagerly(&mut self) -> Result<()> {
        self.launch()
    }

    fn launch_with(&mut self, operation: Operation) -> Result<()> {
        let (hip, table) = (self.hip, self.table);
        let (heap_bytes, heap) = (size_of_val(&self.heap[..]), self.heap.as_mut_ptr().cast());
        for launch in &self.plan.launches {
            let stream = self.streams[launch.stream as usize];
            let input = self.activations[launch.input as usize];
            // SAFETY: the handles are this side's, and each size is within its buffers. HIP has
            // finished with pageable memory when a copy returns.
            unsafe {
                match operation {
                    Operation::Fill => {
                        call!(hip, hipMemsetD32Async(input, FILLER.to_bits(), ELEMENTS, stream))
                    }
                    Operation::Copy => call!(
                        hip,
                        hipMemcpyAsync(input, table, BUFFER_BYTES, DEVICE_TO_DEVICE, stream)
                    ),
                    Operation::Write => {
                        call!(hip, hipMemcpyAsync(input, heap, heap_bytes, HOST_TO_DEVICE, stream))
                    }
                    Operation::Event => call!(hip, hipEventRecord(self.event, stream)),
                    Operation::ReadBack => {}
                }
                self.submit(launch)?;
                if operation == Operation::ReadBack {
                    let (output, bytes) =
                        (self.activations[launch.output as usize], size_of::<f32>());
                    call!(hip, hipMemcpyWithStream(heap, output, bytes, DEVICE_TO_HOST, stream));
                }
            }
        }
        Ok(())
    }

    fn record(&mut self) -> Result<()> {
        let (hip, stream, mut captured) = (self.hip, self.streams[0], NONE);
        // SAFETY: the stream is this side's, and the capture gives a valid graph.
        let graph = unsafe {
            call!(hip, hipStreamBeginCapture(stream, CAPTURE_GLOBAL));
            self.launch()?;
            call!(hip, hipStreamEndCapture(stream, &mut captured));
            Graph::instantiate(hip, captured)?
        };
        self.recording = Some(graph);
        Ok(())
    }

    fn replay(&mut self) -> Result<()> {
        let graph = self.recording.as_ref().context("nothing is recorded")?;
        // SAFETY: the graph uses only this side's kernels and buffers.
        unsafe { call!(self.hip, hipGraphLaunch(graph.executable, self.streams[0])) };
        Ok(())
    }

    fn drop_recording(&mut self) {
        self.recording = None;
    }

    fn wait(&mut self) -> Result<()> {
        for &stream in &self.streams {
            // SAFETY: the stream is this side's.
            unsafe { call!(self.hip, hipStreamSynchronize(stream)) };
        }
        Ok(())
    }
}

impl Stopwatch for HipSide<'_> {
    fn start(&mut self) -> Result<()> {
        // SAFETY: the handles are this side's.
        unsafe { call!(self.hip, hipEventRecord(self.start, self.streams[0])) };
        Ok(())
    }

    fn stop(&mut self) -> Result<Duration> {
        let (hip, mut longest) = (self.hip, 0f32);
        // SAFETY: the handles are this side's.
        unsafe {
            for (&end, &stream) in self.ends.iter().zip(&self.streams) {
                call!(hip, hipEventRecord(end, stream));
            }
            call!(hip, hipEventSynchronize(self.start));
            for &end in &self.ends {
                let mut milliseconds = 0.0;
                call!(hip, hipEventSynchronize(end));
                call!(hip, hipEventElapsedTime(&mut milliseconds, self.start, end));
                longest = longest.max(milliseconds);
            }
        }
        Ok(Duration::try_from_secs_f32(longest / 1e3)?)
    }
}

impl Drop for HipSide<'_> {
    fn drop(&mut self) {
        self.drop_recording();
        let hip = &self.hip.functions;
        // SAFETY: the handles are this side's, and a free waits for the device.
        unsafe {
            for &buffer in self.activations.iter().chain(&self.weights).chain([&self.table]) {
                (hip.hipFree)(buffer);
            }
            for &event in self.ends.iter().chain([&self.event, &self.start]) {
                (hip.hipEventDestroy)(event);
            }
            for &stream in &self.streams {
                (hip.hipStreamDestroy)(stream);
            }
            (hip.hipModuleUnload)(self.module);
        }
    }
}
