//! A recording's copies and fills. Those that are one launch are encoded with its other launches.

use super::{Recording, Step};
use crate::Result;
use crate::dispatch::copy::{Blit, Blits};
use crate::dispatch::kernel::HeldLaunch;
use crate::hsa::process;
use crate::pools::copy::{Pace, Plan, check_pattern};
use crate::pools::{Elements, Held, Origin};

type Record<'a> = &'a mut dyn FnMut(&Blit<'_>) -> Result<()>;

impl Recording {
    /// Ordinary memory is read now, into the launch's arguments or into pinned memory.
    pub(super) fn copy_step(
        &self,
        to: &mut Elements<u8>,
        from: Origin<'_, u8>,
        plan: Plan,
    ) -> Result<Step> {
        let (gpu, pace) = (self.agent(), Pace::at_once(to.allocator().wait()));
        let from = match from {
            Origin::Buffer(from) => from,
            Origin::Heap(data) => {
                if Blits::can_carry(plan)
                    && let Some(step) =
                        self.blit_step(to, plan.bytes(), |blits, to, mut record| {
                            blits.upload(to, data, plan, || pace, &mut record)
                        })?
                {
                    return Ok(step);
                }
                &to.allocator().staging(gpu)?.upload(data)?
            }
        };
        let copy = |blits: &Blits, to: &mut _, mut record: Record<'_>| {
            blits.copy(to, from, plan, &mut record)
        };
        let blit = match Blits::suit(gpu, to, from, plan) {
            true => self.blit_step(to, plan.bytes(), copy)?,
            false => None,
        };
        Ok(blit.unwrap_or_else(|| Step::Copy { to: Held::of(to), from: Held::of(from), plan }))
    }

    pub(super) fn fill_step(&self, to: &mut Elements<u8>, pattern: &[u8]) -> Result<Step> {
        check_pattern(pattern, to.len())?;
        let pace = Pace::at_once(to.allocator().wait());
        let fill = |blits: &Blits, to: &mut _, mut record: Record<'_>| {
            blits.fill(to, pattern, || pace, &mut record)
        };
        let blit = match Blits::fill_at_once(pattern) {
            true => self.blit_step(to, to.len(), fill)?,
            false => None,
        };
        Ok(blit.unwrap_or_else(|| Step::Fill { to: Held::of(to), pattern: pattern.into() }))
    }

    /// The one launch by which `write` writes so many `bytes` of `to`. `None` if the GPU cannot run
    /// it, or if it ends an epoch, which an encoded packet never does.
    fn blit_step(
        &self,
        to: &mut Elements<u8>,
        bytes: usize,
        write: impl FnOnce(&Blits, &mut Elements<u8>, Record<'_>) -> Result<()>,
    ) -> Result<Option<Step>> {
        process::check()?;
        let can_run = bytes > 0 && to.block().is_reached_by(self.agent());
        let blits = can_run.then(|| Blits::of(self.agent(), to.allocator().timeout())).flatten();
        let Some(blits) = blits else { return Ok(None) };
        let (mut step, overwrites) = (None, bytes == to.len());
        write(&blits, to, &mut |blit| {
            let (launch, transfer) =
                (HeldLaunch::new(blit.kernel, blit.grid, blit)?, blit.transfer);
            step = (!transfer.closes).then_some(Step::Blit { launch, transfer, overwrites });
            Ok(())
        })?;
        Ok(step)
    }
}
