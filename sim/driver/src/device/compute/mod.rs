//! The packet processor of a compute queue. It launches packets in order, and runs those in
//! flight in whatever order their headers allow.

mod diagnosis;
mod error;
mod packet;
mod pm4;
mod profiler;
mod ring;
mod scratch;
mod signal;
mod symbols;
mod tearing;
mod unit;
mod work;

use std::collections::VecDeque;

use hsa_sim_isa::{Descriptor, Dispatch, Fault, Processor, Progress, Run};
use hsa_sim_machine::{Defect, processor_name};

use self::error::{Problem, QueueError, not_modelled};
use self::packet::{Body, KernelDispatch, Packet};
pub use self::profiler::Profiler;
use self::ring::Ring;
use self::scratch::Scratch;
use self::unit::Unit;
use self::work::{InFlight, Work};
use super::Doorbell;
use super::halt::{Halt, reset_exception};
use super::injections::Target;
use super::queue::Turn;
use crate::chance::Chance;
use crate::driver::Driver;
use crate::gpu_clock;
use crate::kfd::abi;
use crate::memory::Caching;

const ROUNDS_PER_TURN: usize = 64;
const MOST_IN_FLIGHT: usize = 16;

pub struct PacketProcessor {
    gpu_id: u32,
    target_version: u32,
    compute_units: u32,
    group_memory: u32,
    execute: bool,
    is_kind: bool,
    ring: Ring,
    scratch: Scratch,
    pm4: pm4::Engine,
    /// In the order in which they get to run.
    in_flight: VecDeque<InFlight>,
    /// The id of the packet that is being worked on.
    current: u64,
    failed: bool,
}

impl PacketProcessor {
    pub fn new(driver: &Driver, gpu: usize, setup: &abi::CreateQueue, doorbell: Doorbell) -> Self {
        let tears = driver.setup.defects(gpu).any(|defect| *defect == Defect::TornFetch);
        let is_kind = driver.setup.seed.is_none();
        Self {
            gpu_id: setup.gpu_id,
            target_version: driver.gpus()[gpu].model.target_version,
            compute_units: driver.gpus()[gpu].model.compute_units,
            group_memory: driver.gpus()[gpu].model.group_memory_kib << 10,
            execute: driver.setup.execute,
            is_kind,
            ring: Ring::new(setup, doorbell, tears),
            scratch: Scratch::Settled,
            pm4: pm4::Engine::new(&driver.gpus()[gpu].model, setup.id, is_kind),
            in_flight: VecDeque::new(),
            current: 0,
            failed: false,
        }
    }

    pub fn is_idle(&self, chance: &Chance) -> bool {
        let is_drained = self.in_flight.is_empty() && self.ring.is_idle() && self.pm4.is_idle();
        self.failed || (is_drained && !chance.is_eager(self.ring.next))
    }

    /// Takes a turn, and returns whether it got anywhere.
    pub fn run(&mut self, turn: &mut Turn<'_>) -> Result<bool, Halt> {
        match self.process(turn) {
            Ok(progressed) => Ok(progressed),
            Err(Problem::Gpu(halt)) => Err(halt),
            Err(Problem::Queue(error)) => {
                self.failed = true;
                error.report(turn, &self.ring, self.current)?;
                Ok(true)
            }
            Err(Problem::QueueReset) => {
                self.failed = true;
                turn.trace(format_args!("packet {}: reset", self.current));
                turn.events.broadcast(abi::EVENT_HARDWARE, reset_exception(self.gpu_id));
                Ok(true)
            }
        }
    }

    fn process(&mut self, turn: &mut Turn<'_>) -> Result<bool, Problem> {
        self.ring.listen(&mut turn.bus)?;
        self.show_profiler(turn)?;
        let first = self.ring.next;
        let mut progressed = false;
        for _ in 0..ROUNDS_PER_TURN {
            if !self.execute && !is_observed(turn) && self.in_flight.is_empty() {
                self.ring.skip_silent_dispatches(&mut turn.bus)?;
            }
            while self.launch(turn)? {}
            let Some(progress) = self.advance(turn)? else { break };
            progressed |= progress != Progress::Sleeping;
            if progress != Progress::Finished {
                break;
            }
        }
        if self.pm4.has_strays() {
            progressed |= self.pm4.advance_strays(turn, self.oldest_kernel())?;
        }
        Ok(progressed || self.ring.next != first)
    }

    /// The id of the oldest dispatch packet that has not finished.
    fn oldest_kernel(&self) -> Option<u64> {
        let kernels = self.in_flight.iter().filter(|it| matches!(it.work, Work::Kernel { .. }));
        kernels.map(|packet| packet.id).min()
    }

    /// A profiler sees the client's dispatches at their doorbell, long before they may start.
    fn show_profiler(&mut self, turn: &mut Turn<'_>) -> Result<(), Fault> {
        let Turn { profiler: Some(profiler), bus, events, .. } = turn else { return Ok(()) };
        while let Some(words) = self.ring.next_to_profile(bus)? {
            let signal = packet::as_dispatch(words).map_or(0, |dispatch| dispatch.completion);
            if signal != 0 && !packet::is_rocrs(bus, words) {
                profiler.raise(bus, events, signal)?;
            }
        }
        Ok(())
    }

    /// Launches the next packet, if it can.
    fn launch(&mut self, turn: &mut Turn<'_>) -> Result<bool, Problem> {
        let is_drained = self.in_flight.is_empty();
        let is_blocked = self.in_flight.len() >= if self.is_kind { 1 } else { MOST_IN_FLIGHT }
            || self
                .in_flight
                .iter()
                .any(|it| matches!(it.work, Work::Wait { .. } | Work::Commands));
        if is_blocked || !self.scratch.is_settled(&mut turn.bus, &self.ring)? {
            return Ok(false);
        }
        let may_start = |words: &packet::Words| is_drained || !packet::has_barrier_bit(words[0]);
        let id = self.ring.next;
        let next = self.ring.peek(&mut turn.bus, turn.chance.is_eager(id))?;
        let Some(words) = next.filter(may_start) else { return Ok(false) };
        self.current = id;
        // Only the firmware of Instinct GPUs is known to have it.
        let knows_barrier_value = self.target_version / 10_000 == 9;
        let packet = Packet::parse(words, knows_barrier_value).inspect_err(|_| {
            turn.trace(format_args!("packet {id}: {words:08x?}"));
        })?;
        let mut chance = turn.chance.branch(id);
        let (work, holds_slot) = match packet.body {
            Body::Dispatch(dispatch) if dispatch.group_segment_size > self.group_memory => {
                turn.trace(format_args!("packet {id}: {words:08x?}"));
                return Err(QueueError::GROUP_MEMORY.into());
            }
            Body::Dispatch(_) | Body::Commands(_) if !self.execute => (Work::Done, false),
            Body::Dispatch(dispatch) => {
                match self.prepare(turn, &dispatch, words, chance.seed())? {
                    Some(prepared) => prepared,
                    None => return Ok(false),
                }
            }
            Body::Wait(wait) => (Work::Wait { wait, acquire: packet.acquire }, false),
            Body::Commands(span) => {
                self.pm4.begin(id, span, chance.seed());
                (Work::Commands, false)
            }
        };
        observe(turn, id, &packet)?;
        if !matches!(work, Work::Wait { .. }) {
            turn.caches.acquire(packet.acquire);
        }
        let Packet { release, completion, .. } = packet;
        let started = if completion == 0 { 0 } else { gpu_clock() };
        let not_before = chance.late_start(id);
        self.in_flight.insert(
            chance.place_among(self.in_flight.len(), id),
            InFlight { id, work, holds_slot, not_before, started, release, completion },
        );
        self.ring.pop();
        self.free_slots(turn)?;
        Ok(true)
    }

    /// The work of a kernel and whether it holds its slot, or `None` while it waits for scratch.
    fn prepare(
        &mut self,
        turn: &mut Turn<'_>,
        packet: &KernelDispatch,
        words: packet::Words,
        seed: u64,
    ) -> Result<Option<(Work, bool)>, Problem> {
        let processor = processor(self.target_version)?;
        let descriptor = Descriptor::read(&mut Unit { turn, cache: None }, packet.kernel_object)?;
        if !descriptor.fits(processor, packet.workgroup_items() as u32) {
            return Err(QueueError::REGISTERS.into());
        }
        let need = (packet, descriptor.wave_size());
        if !self.scratch.secure(turn, &self.ring, need, self.in_flight.is_empty())? {
            return Ok(None);
        }
        // ROCr reuses its own kernels' arguments as soon as the read index moves, which the
        // specification does not allow but its firmware does.
        let is_rocrs = packet::is_rocrs(&mut turn.bus, words);
        let holds_slot = descriptor.reads_packet() || is_rocrs || self.is_kind;
        let dispatch = Dispatch {
            grid: packet.grid,
            workgroup: packet.workgroup.map(u32::from),
            group_segment_size: packet.group_segment_size,
            private_segment_size: packet.private_segment_size,
            kernarg_address: packet.kernarg_address,
            packet_address: self.ring.slot(self.ring.next),
            packet_id: self.ring.next,
            queue_address: self.ring.descriptor(),
            compute_units: self.compute_units,
            seed,
            ..Dispatch::default()
        };
        let cache = (!self.is_kind).then(|| turn.caches.assign_unit());
        let run = Box::new(Run::new(processor, descriptor, dispatch));
        Ok(Some((Work::Kernel { run, cache, object: packet.kernel_object }, holds_slot)))
    }

    /// Runs the first packet in flight for a while, unless its time has not come.
    fn advance(&mut self, turn: &mut Turn<'_>) -> Result<Option<Progress>, Problem> {
        let Some(mut packet) = self.in_flight.pop_front_if(InFlight::is_due) else {
            return Ok(None);
        };
        self.current = packet.id;
        let progress = match packet.work {
            Work::Commands => self.pm4.advance(turn, self.oldest_kernel())?,
            _ => packet.advance(turn)?,
        };
        if progress != Progress::Finished {
            self.in_flight.push_back(packet);
            return Ok(Some(progress));
        }
        self.free_slots(turn)?;
        if self.in_flight.is_empty() {
            self.scratch.give_back(turn, &self.ring)?;
        }
        packet.complete(turn, &self.ring)?;
        Ok(Some(progress))
    }

    fn free_slots(&mut self, turn: &mut Turn<'_>) -> Result<(), Fault> {
        let held = self.in_flight.iter().filter(|packet| packet.holds_slot).map(|packet| packet.id);
        self.ring.free_until(&mut turn.bus, held.min().unwrap_or(self.ring.next))
    }
}

fn processor(target_version: u32) -> Result<Processor, Problem> {
    Processor::from_target_version(target_version).ok_or_else(|| {
        let name = processor_name(target_version);
        not_modelled(format!("the instructions of {name} are not modelled"))
    })
}

/// What the trace calls the memory at `address`.
fn kind_of_memory(turn: &mut Turn<'_>, address: u64) -> &'static str {
    match turn.bus.locate(address, 1, false) {
        Ok(place) if place.is_device_memory => "device",
        Ok(place) if place.caching == Caching::None => "uncached",
        Ok(_) => "cached",
        Err(_) => "unmapped",
    }
}

fn is_observed(turn: &Turn<'_>) -> bool {
    turn.is_traced() || !turn.injections.is_empty()
}

/// Shows a packet that is about to start to the trace, and to the injections that wait for one.
fn observe(turn: &mut Turn<'_>, id: u64, packet: &Packet) -> Result<(), Problem> {
    if !is_observed(turn) {
        return Ok(());
    }
    let (mut name, mut details) = (None, String::new());
    if let Body::Dispatch(dispatch) = packet.body {
        name = symbols::kernel_name(&mut turn.bus, dispatch.kernel_object);
        details = format!(" kernarg_memory={}", kind_of_memory(turn, dispatch.kernarg_address));
        details.extend(name.iter().map(|name| format!(" kernel={name}")));
    }
    turn.trace(format_args!("packet {id}: {packet}{details}"));
    let target = name.as_deref().map_or(Target::Compute, Target::Kernel);
    turn.injections.strike(target).map_or(Ok(()), |injection| Err(injection.into()))
}
