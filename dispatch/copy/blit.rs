//! Blits: copies and fills as launches of the built-in kernels.
//!
//! Each call here works out the launches, and gives them in order to a `submit` of its caller's.
//! It returns what the last of them gave.

use bytemuck::Pod;
use hsa_aql::Scope;

use super::Blits;
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::arguments::BufferUse;
use crate::dispatch::{
    ArgumentForm, ArgumentWriter, Arguments, Grid, Kernel, LaunchError, LaunchOptions,
};
use crate::pools::copy::{Layout, Pace, Plan, direction, staging};
use crate::pools::{Block, Elements};
use crate::sync::{Access, Completion};

/// Larger copies are faster by an engine, which leaves the compute units free. The figures are HIP's.
const MOST_WITH_HOST: usize = 16 << 10;
const MOST_BETWEEN_GPUS: usize = 1 << 20;
/// Behind a queue's unfinished launch, a copy with the host would wait for the reactor to hand it
/// to an engine. That takes tens of microseconds, about as long as PCIe needs for this much.
const MOST_BEHIND_LAUNCH: usize = 1 << 20;
/// The bytes that fit the arguments of the two write kernels.
const SHORT_WRITE: usize = 112;
const LONG_WRITE: usize = 1008;
/// What one work-item stores at once.
const UNIT: usize = 16;
const WORKGROUP: usize = 256;
const WORKGROUPS_PER_COMPUTE_UNIT: usize = 2;

/// One launch of a built-in kernel. The buffers of `uses` are borrowed for as long as it lives.
pub(crate) struct Blit<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) grid: Grid,
    pub(super) arguments: &'a [u8],
    pub(super) uses: &'a [BufferUse],
    pub(crate) transfer: Transfer,
}

/// What sets a blit apart from other launches.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    /// Its track in a trace, and its size there.
    pub(crate) direction: &'static str,
    pub(crate) bytes: usize,
    /// The signal that a trace has already given it, or 0.
    pub(crate) timer: u64,
    /// Whether it ends its epoch, so that the host can wait for it and for no later work.
    pub(crate) closes: bool,
    /// Whether its source [may be stale](Block::may_be_stale) in the GPU's caches.
    pub(crate) acquires: bool,
}

impl Transfer {
    #[inline(always)]
    pub(crate) fn options(&self) -> LaunchOptions {
        LaunchOptions::new().acquire(if self.acquires { Scope::System } else { Scope::Agent })
    }
}

// SAFETY: a blit borrows its buffers.
unsafe impl Arguments for Blit<'_> {
    #[inline(always)]
    fn form(&self) -> ArgumentForm<'_> {
        ArgumentForm::Packed(self.arguments)
    }

    #[inline(always)]
    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        for &used in self.uses {
            writer.declare_use(used)?;
        }
        Ok(())
    }
}

impl Blit<'_> {
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (&Block, Access)> + Clone {
        // SAFETY: a blit borrows its buffers.
        self.uses.iter().map(|used| (unsafe { used.block() }, used.access))
    }

    /// The unfinished work that it must come after. Unlike a kernel, it is known to use only its ranges.
    pub(crate) fn conflicts(&self) -> impl Iterator<Item = Completion> {
        let uses = self.uses.iter().zip(self.blocks());
        uses.flat_map(|(used, (block, access))| block.usage.conflicts_at(access, &used.range()))
    }

    /// The staging memory that it writes, if it does.
    pub(crate) fn chunk(&self) -> Option<&Block> {
        let mut written = self.blocks().filter(|(_, access)| *access == Access::Write);
        written.find_map(|(block, _)| block.is_staging().then_some(block))
    }
}

pub(crate) trait SubmitBlit<R> {
    fn submit(&mut self, blit: &Blit<'_>) -> Result<R>;
}

impl<R, F: FnMut(&Blit<'_>) -> Result<R>> SubmitBlit<R> for F {
    fn submit(&mut self, blit: &Blit<'_>) -> Result<R> {
        self(blit)
    }
}

impl Blits {
    /// Whether `gpu` should copy between these buffers by a blit.
    #[inline]
    pub(crate) fn suit(gpu: &Agent, to: &Elements<u8>, from: &Elements<u8>, plan: Plan) -> bool {
        Self::is_light(gpu, to, from, plan)
            && to.block().is_reached_by(gpu)
            && from.block().is_reached_by(gpu)
    }

    /// Whether a copy between these buffers should be a blit, if `gpu` reaches them.
    #[inline]
    pub(crate) fn is_light(
        gpu: &Agent,
        to: &Elements<u8>,
        from: &Elements<u8>,
        plan: Plan,
    ) -> bool {
        let (to, from) = (&to.block().site, &from.block().site);
        if to.is_on_host || from.is_on_host {
            return Self::suit_host(plan);
        }
        let is_local = to.owner == *gpu && from.owner == *gpu;
        is_local || !plan.is_linear() || plan.bytes() <= MOST_BETWEEN_GPUS
    }

    /// Whether a copy to or from the host should be a blit.
    #[inline]
    pub(crate) fn suit_host(plan: Plan) -> bool {
        !plan.is_linear() || plan.bytes() <= MOST_WITH_HOST
    }

    /// Whether a copy of any kind should be a blit if it follows its queue's unfinished launch.
    #[inline]
    pub(crate) fn suit_behind_launch(plan: Plan) -> bool {
        plan.bytes() <= MOST_BEHIND_LAUNCH
    }

    /// Whether an [upload](Self::upload) is one launch, with the data in its arguments.
    pub(crate) fn can_carry(plan: Plan) -> bool {
        plan.is_linear() && plan.bytes() <= LONG_WRITE
    }

    /// Whether a [fill](Self::fill) is one launch.
    pub(crate) fn fill_at_once(pattern: &[u8]) -> bool {
        pattern.len().is_power_of_two() && pattern.len() <= UNIT
    }

    /// Copies a box that is not empty. The caller has the only borrow of `to`. If `from` is the same
    /// buffer, the two boxes do not overlap.
    #[inline]
    pub(crate) fn copy<R>(
        &self,
        to: &Elements<u8>,
        from: &Elements<u8>,
        plan: Plan,
        submit: &mut impl SubmitBlit<R>,
    ) -> Result<R> {
        assert!(plan.end(plan.to) <= to.len() && plan.end(plan.from) <= from.len());
        let Plan { width, rows, planes, .. } = plan;
        // A narrow row has a work-item for each byte.
        let items_per_row = (width / UNIT).max(width.min(UNIT));
        let lanes = items_per_row.min(WORKGROUP).next_power_of_two();
        let lane_bits = lanes.trailing_zeros();
        let (rows_per_group, most) = (WORKGROUP >> lane_bits, self.most_workgroups());
        let x = items_per_row.div_ceil(WORKGROUP).min(most);
        let [y, z] = match plan.is_linear() {
            true => [1, 1],
            false => {
                let y = rows.div_ceil(rows_per_group).min(most / x);
                [y, planes.min(most / x / y)]
            }
        };
        let pair = |low: usize, high: usize| low | high << 32;
        let words = [
            address(to) + plan.to.offset,
            address(from) + plan.from.offset,
            width,
            rows,
            planes,
            plan.to.row,
            plan.to.plane,
            plan.from.row,
            plan.from.plane,
            pair(lane_bits as usize, x * lanes),
            pair(y * rows_per_group, z),
        ];
        submit.submit(&Blit {
            kernel: &self.copy,
            grid: Grid::groups([x, y, z], [WORKGROUP, 1, 1]),
            arguments: bytemuck::bytes_of(&words),
            uses: &[BufferUse::of(to, Access::Write), BufferUse::of(from, Access::Read)],
            transfer: Transfer {
                direction: direction(&to.block().site, Some(&from.block().site)),
                bytes: plan.bytes(),
                timer: 0,
                closes: is_for_host(to) || has_atomics(from),
                acquires: from.block().may_be_stale(),
            },
        })
    }

    /// Copies a box that is not empty from the heap, which has been read when this returns.
    #[inline]
    pub(crate) fn upload<R>(
        &self,
        to: &mut Elements<u8>,
        from: &[u8],
        plan: Plan,
        pace: impl FnOnce() -> Pace<'static>,
        submit: &mut impl SubmitBlit<R>,
    ) -> Result<R> {
        if !Self::can_carry(plan) {
            let copy = |to: &mut _, chunk: &_, plan| self.copy(to, chunk, plan, submit);
            return staging::upload(to, from, plan, self.gpu(), pace(), copy);
        }
        assert!(plan.end(plan.to) <= to.len());
        let (data, at) = (&from[plan.from.offset..][..plan.width], address(to) + plan.to.offset);
        match data.len() {
            ..=SHORT_WRITE => {
                write::<{ UNIT + SHORT_WRITE }, R>(&self.write_short, to, at, data, submit)
            }
            _ => write::<{ UNIT + LONG_WRITE }, R>(&self.write_long, to, at, data, submit),
        }
    }

    /// Repeats `pattern` over `to`, which is not empty and holds a whole number of repeats.
    #[inline]
    pub(crate) fn fill<R>(
        &self,
        to: &mut Elements<u8>,
        pattern: &[u8],
        pace: impl FnOnce() -> Pace<'static>,
        submit: &mut impl SubmitBlit<R>,
    ) -> Result<R> {
        let unit = match *pattern {
            [byte] => u128::from_ne_bytes([byte; UNIT]),
            [_, _] => splat::<u16, 8>(pattern),
            [_, _, _, _] => splat::<u32, 4>(pattern),
            _ if pattern.len() == 8 => splat::<u64, 2>(pattern),
            _ if pattern.len() == UNIT => bytemuck::pod_read_unaligned(pattern),
            _ => return self.fill_by_rows(to, pattern, pace(), submit),
        };
        let (start, bytes) = (address(to), to.len());
        let unit = unit.rotate_left(8 * (start % UNIT) as u32);
        let groups = bytes.div_ceil(UNIT * WORKGROUP).min(self.most_workgroups());
        let words = [unit as usize, (unit >> 64) as usize, start, bytes, groups * WORKGROUP];
        submit.submit(&Blit {
            kernel: &self.fill,
            grid: Grid::groups(groups, WORKGROUP),
            arguments: bytemuck::bytes_of(&words),
            uses: &[BufferUse::of(to, Access::Write)],
            transfer: Transfer {
                direction: "fills",
                bytes,
                timer: 0,
                closes: is_for_host(to),
                acquires: false,
            },
        })
    }

    /// Uploads some repeats of the pattern, and copies them over the rest as a box's rows.
    #[cold]
    fn fill_by_rows<R>(
        &self,
        to: &mut Elements<u8>,
        pattern: &[u8],
        pace: Pace<'static>,
        submit: &mut impl SubmitBlit<R>,
    ) -> Result<R> {
        let (bytes, len) = (to.len(), pattern.len());
        let width = (LONG_WRITE / 2 / len).max(1) * len;
        let head = if bytes <= LONG_WRITE { bytes } else { width + bytes % width };
        let seed = if head == len { pattern } else { &pattern.repeat(head / len) };
        let seeded = self.upload(to, seed, Plan::linear(head), || pace, submit)?;
        if head == bytes {
            return Ok(seeded);
        }
        let (rows, from) = ((bytes - head) / width, Layout { offset: 0, row: 0, plane: 0 });
        let rest = Layout { offset: head, row: width, plane: 0 };
        self.copy(to, to, Plan { width, rows, planes: 1, to: rest, from }, submit)
    }

    fn most_workgroups(&self) -> usize {
        self.compute_units.max(1) * WORKGROUPS_PER_COMPUTE_UNIT
    }
}

/// Writes `data` to the address `at` of `to`, by a `kernel` whose arguments take `SIZE` bytes.
#[inline]
fn write<const SIZE: usize, R>(
    kernel: &Kernel,
    to: &Elements<u8>,
    at: usize,
    data: &[u8],
    submit: &mut impl SubmitBlit<R>,
) -> Result<R> {
    let (mut arguments, bytes) = ([0; SIZE], data.len());
    arguments[..UNIT].copy_from_slice(bytemuck::bytes_of(&[at, bytes]));
    arguments[UNIT..][..bytes].copy_from_slice(data);
    let direction = direction(&to.block().site, None);
    submit.submit(&Blit {
        kernel,
        grid: Grid::groups(1, 64),
        arguments: &arguments,
        uses: &[BufferUse::of(to, Access::Write)],
        transfer: Transfer { direction, bytes, timer: 0, closes: is_for_host(to), acquires: false },
    })
}

#[inline]
fn splat<T: Pod, const COUNT: usize>(pattern: &[u8]) -> u128 {
    bytemuck::cast([bytemuck::pod_read_unaligned::<T>(pattern); COUNT])
}

#[inline]
fn address(elements: &Elements<u8>) -> usize {
    elements.as_ptr().expose_provenance()
}

/// Whether the host is likely to wait for a write to `to`.
#[inline]
fn is_for_host(to: &Elements<u8>) -> bool {
    to.block().site.is_on_host || has_atomics(to)
}

/// Whether [`Elements::atomics`] may wait for a blit, while a later kernel waits for the host.
#[inline]
fn has_atomics(elements: &Elements<u8>) -> bool {
    elements.block().has_atomics()
}
