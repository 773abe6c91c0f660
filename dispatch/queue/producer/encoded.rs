//! Submits the packets that a recording has made in advance.

use hsa_aql::Scope;

use super::{Doorbell, Obstacle, Producer};
use crate::dispatch::hostcall::Provided;
use crate::dispatch::queue::kernargs::KernargLayout;
use crate::dispatch::recording::Stretch;

impl Producer {
    /// Submits as much of `stretch` as the open epoch has room for, and returns how many packets
    /// that was. The doorbell is left to the caller.
    ///
    /// # Safety
    ///
    /// The stretch was encoded for this queue, and for what its services have `provided`. Its
    /// kernels keep to their modules and buffers.
    pub(in crate::dispatch::queue) unsafe fn submit_stretch(
        &mut self,
        stretch: Stretch<'_>,
        provided: &Provided,
    ) -> Result<usize, Obstacle> {
        self.quick_end.packets = 0;
        self.close_if_full();
        // A launch that has one is a run by itself.
        let epilogue = provided.epilogue(stretch.kernel(0));
        self.make_room_for_launch(KernargLayout::NONE, epilogue.as_ref())?;
        self.record(&stretch)?;
        let is_traced = self.activity.trace().is_some();
        let most = if is_traced { 1 } else { self.usable_slots().min(self.slots_left_in_epoch()) };
        let packets = stretch.packets();
        let (first, rest) = (packets[0], &packets[1..packets.len().min(most as usize)]);

        let first = first
            .barrier(true)
            .completion(self.timer(&stretch.kernel(0).info().name)?.unwrap_or(0));
        let first = match self.begin_launch(epilogue.as_ref()) {
            Scope::System => first.acquire(Scope::System),
            _ => first,
        };
        stretch.kernel_changes(1 + rest.len()).for_each(|descriptor| self.note_kernel(descriptor));
        // SAFETY: there is room. The open epoch keeps the code, the buffers and the arguments until
        // it finishes.
        unsafe {
            self.push(first, Doorbell::Later);
            self.queue.publish_all_unchecked(rest);
            self.end_launch(epilogue, Doorbell::Later);
        }
        Ok(1 + rest.len())
    }
}
