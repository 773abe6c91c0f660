//! Letting other GPUs, and other processes, have a buffer.

use std::mem::MaybeUninit;

use super::Buffer;
use crate::agents::Agent;
use crate::hsa::process;
use crate::pools::block::{Backing, no_late_grant};
use crate::pools::copy::{self, Pace, Plan};
use crate::{Error, Result};

impl<T> Buffer<T> {
    /// Lets the kernels of `peer` use the buffer too. Earlier grants stay, and no other buffer is
    /// affected.
    ///
    /// A buffer of up to 2 MiB shares its pages with other buffers. So this call waits for its work
    /// and moves it, which changes its [address](crate::Elements::as_ptr). To avoid the move,
    /// allocate with [`Placement::granted_to`](crate::Placement::granted_to).
    #[doc(alias = "hsa_amd_agents_allow_access")]
    pub fn grant(&mut self, peer: &Agent) -> Result<()> {
        process::check()?;
        if self.gpus().contains(peer) {
            return Ok(());
        }
        self.require_unheld()?;
        let site = (*self.block().site).clone().with_gpu(peer)?;
        match &self.block().backing {
            Backing::Whole(reserved) => reserved.memory.widen(peer)?,
            Backing::Fenced(reserved) if self.allocator().at(site.clone()).can_fence()? => {
                reserved.memory.grant(&site.gpus)?;
            }
            Backing::Foreign(keeper) => keeper.grant(&site.gpus)?,
            Backing::Nothing if site.pool.is_none() => return Err(no_late_grant()),
            _ => {
                return self.move_to(self.allocator().at(site).allocate(self.len(), None)?);
            }
        }
        self.block_mut().remapped(site);
        Ok(())
    }

    /// Waits for all work on the buffer, and takes a [grant](Self::grant) back. A buffer of up to
    /// 2 MiB moves, as it does for a grant.
    #[doc(alias = "hipDeviceDisablePeerAccess")]
    pub fn revoke(&mut self, peer: &Agent) -> Result<()> {
        peer.require_gpu()?;
        if !self.gpus().contains(peer) {
            return Ok(());
        }
        let (mut site, gpus) = ((*self.block().site).clone(), self.gpus().to_vec());
        if peer == self.allocator().agent() || *peer == site.owner {
            let reason = format!("the buffer was made for {peer}, or is in its memory");
            return Err(Error::Unsupported { feature: "taking this grant back", reason });
        }
        self.require_unheld()?;
        self.hand_over()?;
        site.gpus.retain(|gpu| gpu != peer);
        match &mut self.block_mut().backing {
            Backing::Whole(reserved) => reserved.memory.narrow(peer)?,
            Backing::Foreign(keeper) => keeper.revoke(&gpus, peer)?,
            Backing::Nothing if site.pool.is_none() => return Err(no_late_grant()),
            _ => return self.move_to(self.allocator().at(site).allocate(self.len(), None)?),
        }
        self.block_mut().remapped(site);
        Ok(())
    }

    /// Gives a buffer of a pool an allocation that holds it alone and will never hold another. A
    /// small buffer moves for that.
    pub(crate) fn isolate(&mut self) -> Result<()> {
        self.require_unheld()?;
        if self.block().own_allocation().is_none() {
            let allocator = self.allocator().at((*self.block().site).clone());
            self.move_to(allocator.uninit_alone(self.len())?)?;
        }
        self.block_mut().bar_reuse();
        Ok(())
    }

    /// Moves into `home`, which is as long and from the same cache.
    fn move_to(&mut self, mut home: Buffer<MaybeUninit<T>>) -> Result<()> {
        let (plan, pace) = (Plan::linear(self.size()), Pace::blocking(self.allocator().wait()));
        if !plan.is_empty() {
            // SAFETY: the bytes go from one buffer to another, and the host never sees them.
            let (to, from) = unsafe { (&mut home.raw_bytes_mut(), &self.raw_bytes_mut()) };
            copy::between(to, from, plan, pace)?.wait(pace.wait)?;
        }
        // Otherwise its clones, and whatever else its allocator makes, would inherit its grants.
        home.block_mut().allocator = Some(self.allocator().clone());
        home.set_label(self.label().unwrap_or_default());
        // SAFETY: `home` holds the bytes of `self`.
        *self = unsafe { home.retype(self.len()) };
        Ok(())
    }
}
