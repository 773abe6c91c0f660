//! Letting other GPUs use a buffer.

use crate::agent::hsadrv_agent_t;
use crate::boundary::{guard, required};
use crate::buffer::hsadrv_buffer_t;
use crate::status::hsadrv_status_t;

/// Lets the kernels of the GPU `peer` use the buffer too. Copies need no grant.
///
/// This remaps the buffer, which must have no part or recording. One of up to 2 MiB waits for its
/// work and moves to another address. An allocator's `peers` have their grants from the start.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_grant(
    buffer: Option<&mut hsadrv_buffer_t>,
    peer: Option<&hsadrv_agent_t>,
) -> hsadrv_status_t {
    guard(|| {
        required!(buffer, peer);
        Ok(buffer.bytes.grant(&peer.0)?)
    })
}

/// Waits for the buffer's work, and takes a grant back. This remaps the buffer as a grant does.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_revoke(
    buffer: Option<&mut hsadrv_buffer_t>,
    peer: Option<&hsadrv_agent_t>,
) -> hsadrv_status_t {
    guard(|| {
        required!(buffer, peer);
        Ok(buffer.bytes.revoke(&peer.0)?)
    })
}
