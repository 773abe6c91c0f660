//! Names that other processes can see, and that go with their holder.

use std::io;
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// Holds an abstract socket name until it is dropped or the process ends.
#[derive(Debug)]
pub struct SocketName {
    _socket: UnixDatagram,
}

impl SocketName {
    /// Takes `name`.
    pub fn hold(name: &str) -> io::Result<Self> {
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        // Only its name matters, so it takes no messages.
        socket.shutdown(Shutdown::Read)?;
        Ok(Self { _socket: socket })
    }

    /// Whether any process holds `name`.
    pub fn is_held(name: &str) -> io::Result<bool> {
        match UnixDatagram::unbound()?.connect_addr(&SocketAddr::from_abstract_name(name)?) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }
}
