//! A box as ROCr takes it.

use hsa_sys::*;

use super::plan::{Layout, Plan};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::call;
use crate::pools::Elements;
use crate::sync::Prerequisites;

/// The largest pitches that every engine takes. A box of one plane may have a plane's pitch for rows.
const MOST_ROW_PITCH: usize = 1 << 16;
const MOST_PLANE_PITCH: usize = 1 << 28;

pub(super) struct RawRect {
    to: (hsa_pitched_ptr_t, hsa_dim3_t),
    from: (hsa_pitched_ptr_t, hsa_dim3_t),
    range: hsa_dim3_t,
    direction: hsa_amd_copy_direction_t,
}

impl RawRect {
    pub(super) const CALL: &str = "hsa_amd_memory_async_copy_rect";

    /// `None` unless the pitches are multiples of 4 and not too large, and each row fits its pitch when
    /// it is counted from an aligned base.
    pub(super) fn new(to: &Elements<u8>, from: &Elements<u8>, plan: Plan) -> Option<Self> {
        let pitched = |elements: &Elements<u8>, layout: Layout| {
            let start = layout.start(elements);
            let (x, pitch) = (start.addr() % 4, layout.row);
            let slice = if plan.planes > 1 { layout.plane } else { 0 };
            let base = start.wrapping_sub(x).cast();
            let most = if plan.planes > 1 { MOST_ROW_PITCH } else { MOST_PLANE_PITCH };
            let fits = x + plan.width <= pitch && pitch <= most && slice <= MOST_PLANE_PITCH;
            ((pitch | slice).is_multiple_of(4) && fits).then_some((
                hsa_pitched_ptr_t { base, pitch, slice },
                hsa_dim3_t { x: x as u32, y: 0, z: 0 },
            ))
        };
        // ROCr's loops over the box count in 32 bits, in steps that would wrap near the top.
        let narrow = |count: usize| Some(i32::try_from(count).ok()? as u32);
        Some(Self {
            to: pitched(to, plan.to)?,
            from: pitched(from, plan.from)?,
            range: hsa_dim3_t {
                x: narrow(plan.width)?,
                y: narrow(plan.rows)?,
                z: narrow(plan.planes)?,
            },
            direction: match [to, from].map(|end| end.block().site.is_on_host) {
                [false, true] => hsaHostToDevice,
                [false, false] => hsaDeviceToDevice,
                [true, _] => hsaDeviceToHost,
            },
        })
    }

    /// # Safety
    ///
    /// `gpu` reaches the box at both ends, and may use it once `after` has finished.
    pub(super) unsafe fn submit(
        &self,
        gpu: &Agent,
        after: &Prerequisites,
        done: hsa_signal_t,
    ) -> Result<()> {
        let Self { to, from, range, direction } = self;
        let (count, list) = (after.count(), after.as_ptr());
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                gpu,
                hsa_amd_memory_async_copy_rect(
                    &to.0,
                    &to.1,
                    &from.0,
                    &from.1,
                    range,
                    gpu.raw(),
                    *direction,
                    count,
                    list,
                    done
                )
            )
        }
    }
}
