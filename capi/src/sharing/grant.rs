//! Letting other GPUs use a buffer.

use crate::agent::hsadrv_agent_t;
use crate::boundary::{guard, required};
use crate::buffer::hsadrv_buffer_t;
use crate::status::hsadrv_status_t;

/// Lets the kernels of the GPU `peer` use the buffer too. Copies need no grant.
///
/// This remaps the buffer. For a buffer of up to 2 MiB, the call waits for its work and moves it to
/// another address. An allocator's `peers` have their grants from the start.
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

/// Waits for the buffer's work, and takes back the grant of `peer`. This remaps the buffer, and can
/// move it as hsadrv_buffer_grant does.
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
