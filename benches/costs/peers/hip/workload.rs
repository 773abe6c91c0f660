//! The workloads through HIP.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{CAPTURE_GLOBAL, Handle, Hip, NONE, STREAM_NON_BLOCKING, address};
use crate::workload::{ELEMENTS, KERNELS, Launch, Operator, Plan, Side};

pub struct HipSide<'a> {
    hip: &'a Hip,
    plan: &'a Plan,
    module: Handle,
    kernels: Vec<Handle>,
    streams: Vec<Handle>,
    activations: Vec<Handle>,
    weights: Vec<Handle>,
    table: Handle,
    recording: Option<Graph>,
}

struct Graph {
    captured: Handle,
    executable: Handle,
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
            let buffer = || Ok(make!(self, hipMalloc(size_of::<[f32; ELEMENTS]>())));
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

    fn record(&mut self) -> Result<()> {
        let (hip, stream, mut captured) = (self.hip, self.streams[0], NONE);
        // SAFETY: the stream is this side's, and the capture gives a valid graph.
        let executable = unsafe {
            call!(hip, hipStreamBeginCapture(stream, CAPTURE_GLOBAL));
            self.launch()?;
            call!(hip, hipStreamEndCapture(stream, &mut captured));
            make!(hip, hipGraphInstantiate(captured, NONE, NONE, 0))
        };
        self.recording = Some(Graph { captured, executable });
        Ok(())
    }

    fn replay(&mut self) -> Result<()> {
        let graph = self.recording.as_ref().context("nothing is recorded")?;
        // SAFETY: the graph uses only this side's kernels and buffers.
        unsafe { call!(self.hip, hipGraphLaunch(graph.executable, self.streams[0])) };
        Ok(())
    }

    fn drop_recording(&mut self) {
        let Some(graph) = self.recording.take() else { return };
        // SAFETY: the handles are not used again, and HIP keeps a graph until its launches end.
        unsafe {
            (self.hip.functions.hipGraphExecDestroy)(graph.executable);
            (self.hip.functions.hipGraphDestroy)(graph.captured);
        }
    }

    fn wait(&mut self) -> Result<()> {
        for &stream in &self.streams {
            // SAFETY: the stream is this side's.
            unsafe { call!(self.hip, hipStreamSynchronize(stream)) };
        }
        Ok(())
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
            for &stream in &self.streams {
                (hip.hipStreamDestroy)(stream);
            }
            (hip.hipModuleUnload)(self.module);
        }
    }
}
