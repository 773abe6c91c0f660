//! What a launch takes besides its packet, if its kernel prints into a buffer.

use super::{Doorbell, Obstacle, Producer};
use crate::dispatch::hostcall::Epilogue;
use crate::dispatch::queue::kernargs::KernargLayout;

impl Producer {
    /// As [`make_room`](Self::make_room), for one launch.
    #[inline]
    pub(super) fn make_room_for_launch(
        &mut self,
        layout: KernargLayout,
        epilogue: Option<&Epilogue>,
    ) -> Result<usize, Obstacle> {
        self.make_room(1 + epilogue.map_or(0, |_| Epilogue::PACKETS), layout)
    }

    /// # Safety
    ///
    /// The launch that room was made for has just been pushed.
    pub(super) unsafe fn end_launch(&mut self, epilogue: Option<Epilogue>, doorbell: Doorbell) {
        for packet in epilogue.into_iter().flat_map(Epilogue::commit) {
            // SAFETY: there is room, and the services keep the packet's signal.
            unsafe { self.push(packet, doorbell) };
        }
    }
}
