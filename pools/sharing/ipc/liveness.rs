//! Shows other processes whether an exported allocation is still there.
//!
//! Over a socket, ROCr names an export by its address and never withdraws it. Once the memory is
//! freed, an importer spins for good, or gets whatever has that address now. So each export holds
//! an abstract socket name, which vanishes with the allocation or the process.

use std::hash::{BuildHasher, RandomState};
use std::io;

use crate::hsa::platform::SocketName;
use crate::pools::Allocation;

#[derive(Debug)]
pub(crate) struct LivenessToken {
    id: u64,
    _name: SocketName,
}

impl LivenessToken {
    /// The id of the token of `allocation`, which gets one if it has none.
    pub(super) fn of(allocation: &Allocation) -> io::Result<u64> {
        if let Some(liveness) = allocation.liveness.get() {
            return Ok(liveness.id);
        }
        let id = RandomState::new().hash_one(super::this_process());
        let _name = SocketName::hold(&name(id))?;
        Ok(allocation.liveness.get_or_init(|| Self { id, _name }).id)
    }

    pub(super) fn is_alive(id: u64) -> io::Result<bool> {
        SocketName::is_held(&name(id))
    }
}

fn name(id: u64) -> String {
    format!("hsa-driver-ipc-{id:016x}")
}
