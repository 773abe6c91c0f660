//! Opens a workload's plan, or a call of the sweep, in Rust, in C and in HIP.

use std::path::PathBuf;

use anyhow::Result;
use hsa::ReplayForm;

use crate::compiler::compile;
use crate::peers::{Client, HipSide};
use crate::report::Report;
use crate::rig::Rig;
use crate::sweep::{Call, Caller, RustCaller};
use crate::workload::{Plan, RustSide, SOURCE, Side};

/// How a side appears in a report.
#[derive(Clone, Copy)]
pub struct Naming {
    /// Follows the workload's name in the name of a figure.
    pub suffix: &'static str,
    pub label: &'static str,
}

pub const RUST: Naming = Naming { suffix: "", label: "Rust" };
pub const C: Naming = Naming { suffix: "_c", label: "C interface" };
pub const HIP: Naming = Naming { suffix: "_hip", label: "HIP" };

pub struct Sides<'a> {
    rig: &'a Rig,
    /// Compiled from [`SOURCE`].
    object: PathBuf,
    client: Option<Client>,
}

impl<'a> Sides<'a> {
    /// Rust, and HIP if there is one. It fails if the workloads' kernels cannot be had.
    pub fn new(rig: &'a Rig) -> Result<Self> {
        Ok(Self { rig, object: compile(&rig.folder, &rig.gpu.name()?, SOURCE)?, client: None })
    }

    /// Every side that can be had. It reports those that cannot.
    pub fn with_c_if_built(rig: &'a Rig, report: &mut Report) -> Option<Self> {
        let mut sides = Self::new(rig).inspect_err(|it| report.skip("the workloads", it)).ok()?;
        let _ = sides.add_c().inspect_err(|reason| report.skip("the C interface", reason));
        Some(sides)
    }

    pub fn client(&self) -> Option<&Client> {
        self.client.as_ref()
    }

    pub fn add_c(&mut self) -> Result<()> {
        self.client = Some(Client::load(&self.rig.folder)?);
        Ok(())
    }

    /// Fails if the plan asks for PM4, and would get AQL.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        if !plan.is_pm4 {
            return Ok(());
        }
        let mut recording = self.rig.gpu.recording()?;
        recording.set_form(ReplayForm::Pm4);
        self.rig.saxpy()?.launch(&mut recording, 0.0, 1)?;
        recording.why_aql(0)?.map_or(Ok(()), |reason| Err(reason.into()))
    }

    pub fn rust<'p>(&self, plan: &'p Plan) -> Result<RustSide<'p>> {
        // SAFETY: the object was compiled from `SOURCE`.
        unsafe { RustSide::open(&self.rig.gpu, &self.object, plan) }
    }

    pub fn hip<'p>(&'p self, plan: &'p Plan) -> Result<Option<HipSide<'p>>> {
        // SAFETY: the object was compiled from `SOURCE`.
        self.rig.hip.as_ref().ok().map(|hip| unsafe { hip.side(&self.object, plan) }).transpose()
    }

    pub fn all<'p>(&'p self, plan: &'p Plan) -> Result<Vec<(Naming, Box<dyn Side + 'p>)>> {
        let mut all: Vec<(_, Box<dyn Side>)> = vec![(RUST, Box::new(self.rust(plan)?))];
        if let Some(client) = &self.client {
            // SAFETY: the object was compiled from `SOURCE`.
            all.push((C, Box::new(unsafe { client.side(&self.object, plan)? })));
        }
        if let Some(side) = self.hip(plan)? {
            all.push((HIP, Box::new(side)));
        }
        Ok(all)
    }

    pub fn callers(&self, call: Call, bytes: usize) -> Result<Vec<(Naming, Box<dyn Caller + '_>)>> {
        let mut all: Vec<(_, Box<dyn Caller>)> =
            vec![(RUST, Box::new(RustCaller::open(&self.rig.gpu, call, bytes)?))];
        if let Some(client) = &self.client {
            all.push((C, Box::new(client.caller(call, bytes)?)));
        }
        if let Some(hip) = self.rig.hip.as_ref().ok().filter(|hip| hip.offers(call)) {
            all.push((HIP, Box::new(hip.caller(call, bytes)?)));
        }
        Ok(all)
    }
}
