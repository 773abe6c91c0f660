//! HIP's graphs.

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

/// A graph, and the executable form of it.
pub struct Graph<'a> {
    hip: &'a Hip,
    nodes: Handle,
    pub executable: Handle,
}

/// A chain of launches of one kernel, which takes an `int`.
pub struct Chain<'a> {
    graph: Graph<'a>,
    kernel: Handle,
    middle: Handle,
}

impl<'a> Graph<'a> {
    /// # Safety
    ///
    /// `nodes` is a graph of HIP's, which nothing else destroys.
    pub unsafe fn instantiate(hip: &'a Hip, nodes: Handle) -> Result<Self> {
        // SAFETY: the caller's promise.
        let executable = unsafe { make!(hip, hipGraphInstantiate(nodes, NONE, NONE, 0)) };
        Ok(Self { hip, nodes, executable })
    }
}

impl Launch {
    fn new(kernel: Handle, arguments: &[*const u32; 1]) -> Self {
        let (workgroup, arguments) = ([WORKGROUP as u32, 1, 1], arguments.as_ptr());
        Self { workgroup, extra: NONE, kernel, workgroups: [1; 3], arguments, group_memory: 0 }
    }
}

impl<'a> Chain<'a> {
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
            Ok(Self { graph: Graph::instantiate(hip, graph)?, kernel, middle: nodes[steps / 2] })
        }
    }

    /// Gives the launch in the middle this `value`, and launches the graph.
    ///
    /// # Safety
    ///
    /// `stream` is a stream of HIP's.
    pub unsafe fn launch_with(&self, value: u32, stream: Handle) -> Result<()> {
        let (Graph { hip, executable, .. }, arguments) = (&self.graph, [&raw const value]);
        let launch = Launch::new(self.kernel, &arguments);
        // SAFETY: the caller's promise, and HIP copies the arguments.
        unsafe {
            call!(hip, hipGraphExecKernelNodeSetParams(*executable, self.middle, &launch));
            call!(hip, hipGraphLaunch(*executable, stream));
        }
        Ok(())
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again, and HIP keeps a graph until its launches end.
        unsafe {
            (self.hip.functions.hipGraphExecDestroy)(self.executable);
            (self.hip.functions.hipGraphDestroy)(self.nodes);
        }
    }
}
