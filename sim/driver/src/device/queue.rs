//! A queue of either kind, and what its engine has at hand during a turn.

use std::fmt::Display;

use hsa_sim_isa::WaveSync;
use hsa_sim_machine::Defect;

use super::Doorbell;
use super::bus::Bus;
use super::compute::{PacketProcessor, Profiler};
use super::copy::CopyEngine;
use super::halt::Halt;
use super::injections::Injections;
use crate::chance::Chance;
use crate::driver::Driver;
use crate::kfd::{Events, abi};
use crate::memory::{Caches, Memory};
use crate::say;

pub struct Queue {
    pub gpu: usize,
    /// As the ioctl that made it says.
    pub kind: u32,
    pub paused: bool,
    /// Whether its mask leaves a die without a compute unit.
    pub starved: bool,
    /// Only a cooperative queue has it.
    pub wave_sync: Option<Box<WaveSync>>,
    engine: Engine,
    chance: Chance,
    /// What the trace calls it, if there is a trace.
    name: Option<String>,
}

enum Engine {
    Compute(Box<PacketProcessor>),
    Copy(Box<CopyEngine>),
}

pub struct Turn<'a> {
    pub bus: Bus<'a>,
    pub caches: &'a mut Caches,
    pub events: &'a Events,
    pub injections: &'a mut Injections,
    pub profiler: Option<&'a mut Profiler>,
    /// To be branched by a packet's number, so that choices do not depend on timing.
    pub chance: &'a Chance,
    pub wave_sync: Option<&'a mut WaveSync>,
    name: Option<&'a str>,
}

impl Turn<'_> {
    pub fn is_traced(&self) -> bool {
        self.name.is_some()
    }

    pub fn trace(&self, line: impl Display) {
        if let Some(name) = self.name {
            say(format_args!("{name} {line}"));
        }
    }
}

impl Queue {
    pub fn new(
        driver: &Driver,
        gpu: usize,
        request: &abi::CreateQueue,
        doorbell: Doorbell,
    ) -> Self {
        let corrupts = driver.setup.defects(gpu).any(|defect| *defect == Defect::Corrupt);
        let engine = match request.kind {
            abi::QUEUE_AQL => {
                Engine::Compute(Box::new(PacketProcessor::new(driver, gpu, request, doorbell)))
            }
            _ => {
                let version = driver.gpus()[gpu].model.target_version;
                Engine::Copy(Box::new(CopyEngine::new(request, doorbell, corrupts, version)))
            }
        };
        Self {
            gpu,
            kind: request.kind,
            paused: false,
            starved: false,
            wave_sync: None,
            engine,
            chance: Chance::new(driver.setup.seed).branch(request.id.into()),
            name: driver.setup.trace.then(|| format!("GPU {gpu} queue {}", request.id)),
        }
    }

    pub fn trace(&self, line: impl Display) {
        if let Some(name) = &self.name {
            say(format_args!("{name} {line}"));
        }
    }

    /// Returns whether it got anywhere.
    pub(super) fn take_turn(
        &mut self,
        memory: &Memory,
        events: &Events,
        injections: &mut Injections,
        profiler: Option<&mut Profiler>,
    ) -> Result<bool, Halt> {
        let is_idle = match &mut self.engine {
            Engine::Compute(processor) => processor.is_idle(&self.chance),
            Engine::Copy(engine) => engine.is_idle(),
        };
        if is_idle || self.paused || self.starved {
            return Ok(false);
        }
        let mut turn = Turn {
            bus: Bus::new(memory, self.gpu),
            caches: &mut memory.caches(self.gpu),
            events,
            injections,
            profiler,
            chance: &self.chance,
            wave_sync: self.wave_sync.as_deref_mut(),
            name: self.name.as_deref(),
        };
        match &mut self.engine {
            Engine::Compute(processor) => processor.run(&mut turn),
            Engine::Copy(engine) => engine.run(&mut turn),
        }
    }
}
