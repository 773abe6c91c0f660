//! The packet processor of a compute queue. It runs one packet at a time, and none before its
//! doorbell.

use std::sync::atomic::Ordering;

use hsa_sim_isa::{Descriptor, Dispatch, Fault, Processor, Progress, Run, Stop};

use super::bus::Bus;
use super::packet::{self, QueueError};
use super::{Doorbell, Halt, signal};
use crate::driver::Driver;
use crate::kfd::{Events, abi};
use crate::{give_up, gpu_clock};

const PACKETS_PER_TURN: usize = 1024;
const INSTRUCTIONS_PER_TURN: u32 = 4096;

/// Offsets in `amd_queue_t`.
const READ_INDEX: u64 = 128;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;
const PROFILING: u32 = 1 << 3;

/// Offsets in the header of the context save area.
const ERROR_PAYLOAD: u64 = 24;
const ERROR_EVENT: u64 = 32;

pub struct PacketProcessor {
    processor: Processor,
    execute: bool,
    setup: abi::CreateQueue,
    doorbell: Doorbell,
    /// The id of the packet in progress, or of the next one.
    next: u64,
    /// The write index when the doorbell last rang.
    announced: u64,
    current: Option<Current>,
}

struct Current {
    work: Work,
    completion: u64,
    started: u64,
}

enum Work {
    Done,
    Kernel(Box<Run>),
    /// The signals that have not been seen at 0, where a handle of 0 stands for none.
    Barrier {
        waiting_for: [u64; 5],
        any: bool,
    },
}

enum Problem {
    Error(QueueError),
    Halt(Halt),
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::Halt(fault.into())
    }
}

fn not_modelled(what: impl ToString) -> Problem {
    Problem::Halt(Halt::NotModelled(what.to_string()))
}

impl PacketProcessor {
    pub fn new(driver: &Driver, gpu: usize, setup: &abi::CreateQueue, doorbell: Doorbell) -> Self {
        let version = driver.gpus()[gpu].model.target_version;
        let processor = Processor::from_target_version(version)
            .unwrap_or_else(|| give_up(format_args!("processor {version} is not modelled")));
        Self {
            processor,
            execute: driver.setup.execute,
            setup: *setup,
            doorbell,
            next: 0,
            announced: 0,
            current: None,
        }
    }

    /// Takes a turn, and returns whether it got anywhere.
    pub fn run(&mut self, bus: &mut Bus<'_>, events: &Events) -> Result<bool, Halt> {
        match self.process(bus, events) {
            Ok(progressed) => Ok(progressed),
            Err(Problem::Halt(halt)) => Err(halt),
            Err(Problem::Error(error)) => {
                Err(self.report(bus, events, error).map_or_else(Halt::Fault, |()| Halt::Reported))
            }
        }
    }

    fn process(&mut self, bus: &mut Bus<'_>, events: &Events) -> Result<bool, Problem> {
        // Producers may ring out of order, so the doorbell only says when to look.
        if self.doorbell.poll().is_some() {
            self.announced = bus.load(self.setup.write_pointer)?;
        }
        let first = self.next;
        for _ in 0..PACKETS_PER_TURN {
            if !self.execute && self.current.is_none() {
                self.retire_silent_dispatches(bus)?;
            }
            let Some(mut current) =
                self.current.take().map_or_else(|| self.fetch(bus), |current| Ok(Some(current)))?
            else {
                break;
            };
            let progress = current.work.advance(bus)?;
            if progress != Progress::Finished {
                self.current = Some(current);
                return Ok(progress == Progress::Preempted || self.next != first);
            }
            self.complete(bus, events, &current)?;
        }
        Ok(self.next != first)
    }

    /// Passes over kernels that neither run nor signal. A benchmark measures its client only if
    /// this is faster than any client can submit.
    fn retire_silent_dispatches(&mut self, bus: &mut Bus<'_>) -> Result<(), Fault> {
        let ring = bus.words(self.setup.ring, self.setup.ring_size as usize / 4)?;
        let (slots, first) = (ring.as_chunks::<16>().0, self.next);
        while self.next < self.announced {
            let slot = &slots[self.next as usize & (slots.len() - 1)];
            let words = slot.each_ref().map(|word| word.load(Ordering::Acquire));
            let (any, dispatch): (packet::Any, packet::KernelDispatch) =
                (bytemuck::cast(words), bytemuck::cast(words));
            if any.kind != packet::KERNEL_DISPATCH
                || any.completion != 0
                || dispatch.check().is_err()
            {
                break;
            }
            slot[0].store(packet::INVALID.into(), Ordering::Relaxed);
            self.next += 1;
        }
        if self.next == first { Ok(()) } else { bus.store(self.setup.read_pointer, self.next) }
    }

    fn slot(&self) -> u64 {
        self.setup.ring + ((self.next * packet::SIZE) & u64::from(self.setup.ring_size - 1))
    }

    fn queue_address(&self) -> u64 {
        self.setup.read_pointer - READ_INDEX
    }

    fn fetch(&mut self, bus: &mut Bus<'_>) -> Result<Option<Current>, Problem> {
        if self.next >= self.announced || bus.load::<u32>(self.slot())? as u8 == packet::INVALID {
            return Ok(None);
        }
        let packet: packet::Any = bus.load(self.slot())?;
        let [a, b, c, d, e, _] = packet.body;
        let work = match packet.kind {
            packet::KERNEL_DISPATCH => self.start_kernel(bus, bytemuck::cast(packet))?,
            packet::BARRIER_AND | packet::BARRIER_OR => Work::Barrier {
                waiting_for: [a, b, c, d, e],
                any: packet.kind == packet::BARRIER_OR,
            },
            packet::VENDOR if packet.setup == packet::VENDOR_PM4 => {
                run_pm4(bus, a & !3, b as u32 & 0xf_ffff)?
            }
            packet::VENDOR if packet.setup != 0 => {
                return Err(not_modelled(format_args!(
                    "vendor packet {} is not modelled",
                    packet.setup
                )));
            }
            _ => return Err(Problem::Error(QueueError::FORMAT)),
        };
        if !work.holds_slot() {
            self.free_slot(bus)?;
        }
        let started = if packet.completion == 0 { 0 } else { gpu_clock() };
        Ok(Some(Current { work, completion: packet.completion, started }))
    }

    fn start_kernel(
        &self,
        bus: &mut Bus<'_>,
        packet: packet::KernelDispatch,
    ) -> Result<Work, Problem> {
        packet.check().map_err(Problem::Error)?;
        if !self.execute {
            return Ok(Work::Done);
        }
        let descriptor = Descriptor::read(bus, packet.kernel_object)?;
        let dispatch = Dispatch {
            grid: packet.grid,
            workgroup: packet.workgroup.map(u32::from),
            group_segment_size: packet.group_segment_size,
            private_segment_size: packet.private_segment_size,
            kernarg_address: packet.kernarg_address,
            packet_address: self.slot(),
            packet_id: self.next,
            queue_address: self.queue_address(),
            seed: 0,
        };
        Ok(Work::Kernel(Box::new(Run::new(self.processor, descriptor, dispatch))))
    }

    fn free_slot(&self, bus: &mut Bus<'_>) -> Result<(), Fault> {
        bus.store(self.slot(), u32::from(packet::INVALID))?;
        bus.store(self.setup.read_pointer, self.next + 1)
    }

    fn complete(
        &mut self,
        bus: &mut Bus<'_>,
        events: &Events,
        current: &Current,
    ) -> Result<(), Fault> {
        if current.work.holds_slot() {
            self.free_slot(bus)?;
        }
        self.next += 1;
        if current.completion == 0 {
            return Ok(());
        }
        if bus.load::<u32>(self.queue_address() + PROPERTIES)? & PROFILING != 0 {
            signal::stamp(bus, current.completion, [current.started, gpu_clock()])?;
        }
        signal::update(bus, events, current.completion, &|value| value.wrapping_sub(1))
    }

    fn report(&self, bus: &mut Bus<'_>, events: &Events, error: QueueError) -> Result<(), Fault> {
        let payload: u64 = bus.load(self.setup.save_area + ERROR_PAYLOAD)?;
        if payload == 0 {
            let inactive = bus.load(self.queue_address() + INACTIVE_SIGNAL)?;
            return signal::update(bus, events, inactive, &|_| error.legacy);
        }
        bus.update(payload, 8, &|raised| raised | 1 << (error.code - 1))?;
        let _ = events.set(bus.load(self.setup.save_area + ERROR_EVENT)?);
        Ok(())
    }
}

impl Work {
    /// Whether the slot stays the packet's to the end, because its kernel can read it.
    fn holds_slot(&self) -> bool {
        matches!(self, Self::Kernel(run) if run.descriptor().reads_packet())
    }

    fn advance(&mut self, bus: &mut Bus<'_>) -> Result<Progress, Problem> {
        match self {
            Self::Done => Ok(Progress::Finished),
            Self::Kernel(run) => {
                run.resume(bus, INSTRUCTIONS_PER_TURN).map_err(|stop| match stop {
                    Stop::Fault(fault) => fault.into(),
                    Stop::Trap { .. } => Problem::Error(QueueError::TRAP),
                    _ => not_modelled(stop),
                })
            }
            Self::Barrier { waiting_for, any } => {
                let mut satisfied_one = false;
                for handle in waiting_for.iter_mut().filter(|handle| **handle != 0) {
                    if signal::value(bus, *handle)? == 0 {
                        (*handle, satisfied_one) = (0, true);
                    }
                }
                let open = if *any { satisfied_one } else { *waiting_for == [0; 5] };
                Ok(if open { Progress::Finished } else { Progress::Sleeping })
            }
        }
    }
}

/// ROCr sends PM4 only to invalidate caches after loading code, and no cache is modelled.
fn run_pm4(bus: &mut Bus<'_>, commands: u64, words: u32) -> Result<Work, Problem> {
    const NOP: u32 = 0x10;
    const ACQUIRE_MEM: u32 = 0x58;
    let mut at = 0;
    while at < words {
        let header: u32 = bus.load(commands + 4 * u64::from(at))?;
        if header >> 30 != 3 || !matches!(header >> 8 & 0xff, NOP | ACQUIRE_MEM) {
            return Err(not_modelled(format_args!("PM4 command {header:#010x} is not modelled")));
        }
        at += (header >> 16 & 0x3fff) + 2;
    }
    Ok(Work::Done)
}
