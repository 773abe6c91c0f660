//! A graph of HIP's, one of whose launches can be given another argument.

use std::ptr;

use anyhow::{Result, ensure};

use super::{Handle, Hip, NONE};
use crate::sweep::WORKGROUP;

/// `hipKernelNodeParams`.
#[repr(C)]
pub struct Launch {
    workgroup: [u32; 3],
    extra: Handle,
    kernel: Handle,
    workgroups: [u32; 3],
    arguments: *const *const u32,
    group_memory: u32,
}

/// A chain of launches of one kernel, which takes an `int`.
pub struct HipGraph<'a> {
    hip: &'a Hip,
    kernel: Handle,
    graph: Handle,
    executable: Handle,
    middle: Handle,
}

impl Launch {
    fn new(kernel: Handle, arguments: &[*const u32; 1]) -> Self {
        let (workgroup, arguments) = ([WORKGROUP as u32, 1, 1], arguments.as_ptr());
        Self { workgroup, extra: NONE, kernel, workgroups: [1; 3], arguments, group_memory: 0 }
    }
}

impl<'a> HipGraph<'a> {
    /// # Safety
    ///
    /// `kernel` takes an `int`, and is safe to run.
    pub unsafe fn new(hip: &'a Hip, kernel: Handle, steps: usize) -> Result<Self> {
        let (mut nodes, arguments) = (Vec::new(), [ptr::from_ref(&0)]);
        // SAFETY: the caller's promise, and HIP copies the arguments.
        unsafe {
            let (graph, launch) = (make!(hip, hipGraphCreate(0)), Launch::new(kernel, &arguments));
            for _ in 0..steps {
                let (earlier, count) =
                    nodes.last().map_or((ptr::null(), 0), |it| (ptr::from_ref(it), 1));
                nodes.push(make!(hip, hipGraphAddKernelNode(graph, earlier, count, &launch)));
            }
            let executable = make!(hip, hipGraphInstantiate(graph, NONE, NONE, 0));
            Ok(Self { hip, kernel, graph, executable, middle: nodes[steps / 2] })
        }
    }

    /// Gives the launch in the middle this `value`, and launches the graph.
    ///
    /// # Safety
    ///
    /// `stream` is a stream of HIP's.
    pub unsafe fn launch_with(&self, value: u32, stream: Handle) -> Result<()> {
        let (hip, arguments) = (self.hip, [&raw const value]);
        let launch = Launch::new(self.kernel, &arguments);
        // SAFETY: the caller's promise, and HIP copies the arguments.
        unsafe {
            call!(hip, hipGraphExecKernelNodeSetParams(self.executable, self.middle, &launch));
            call!(hip, hipGraphLaunch(self.executable, stream));
        }
        Ok(())
    }
}

impl Drop for HipGraph<'_> {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again, and HIP keeps a graph until its launches end.
        unsafe {
            (self.hip.functions.hipGraphExecDestroy)(self.executable);
            (self.hip.functions.hipGraphDestroy)(self.graph);
        }
    }
}
