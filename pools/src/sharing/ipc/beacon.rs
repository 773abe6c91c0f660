//! Shows other processes whether an exported allocation is still there.
//!
//! Over a socket, ROCr names an export by its address and never withdraws it. Once the memory is
//! freed, an importer spins for good, or gets whatever has that address now. So each export holds
//! an abstract socket name, which goes with the allocation or the process.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::Allocation;

#[derive(Debug)]
pub(crate) struct Beacon {
    id: u64,
    _socket: UnixDatagram,
}

impl Beacon {
    /// The id of the beacon of `allocation`, which gets one if it has none.
    pub(super) fn of(allocation: &Allocation) -> io::Result<u64> {
        if let Some(beacon) = allocation.beacon.get() {
            return Ok(beacon.id);
        }
        let id = RandomState::new().hash_one(super::this_process());
        let socket = UnixDatagram::bind_addr(&address(id)?)?;
        // Only its name matters, so it takes no messages.
        socket.shutdown(Shutdown::Read)?;
        Ok(allocation.beacon.get_or_init(|| Self { id, _socket: socket }).id)
    }

    pub(super) fn is_lit(id: u64) -> io::Result<bool> {
        match UnixDatagram::unbound()?.connect_addr(&address(id)?) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }
}

fn address(id: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("hsa-driver-ipc-{id:016x}"))
}
