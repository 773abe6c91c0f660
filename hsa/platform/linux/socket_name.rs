//! Names that other processes can see, and that vanish when their holder ends.

use std::io;
use std::io::ErrorKind::{ConnectionRefused, PermissionDenied};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// Holds an abstract socket name until it is dropped or the process ends.
#[derive(Debug)]
pub(crate) struct SocketName {
    socket: UnixDatagram,
}

impl SocketName {
    pub(crate) fn hold(name: &str) -> io::Result<Self> {
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        // Only its name matters, so it takes no messages.
        socket.shutdown(Shutdown::Read)?;
        Ok(Self { socket })
    }

    pub(crate) fn is_held(name: &str) -> io::Result<bool> {
        match UnixDatagram::unbound()?.connect_addr(&SocketAddr::from_abstract_name(name)?) {
            Err(error) if matches!(error.kind(), ConnectionRefused | PermissionDenied) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }
}

impl Drop for SocketName {
    fn drop(&mut self) {
        // A child of `fork` keeps the socket open. Connecting it to itself makes it refuse others.
        if !crate::hsa::process::is_forked() {
            let _ = self.socket.local_addr().and_then(|own| self.socket.connect_addr(&own));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drop_gives_the_name_up_although_a_copy_of_the_socket_is_open() {
        let name = format!("hsa-driver-test-{}", std::process::id());
        let held = SocketName::hold(&name).unwrap();
        let _inherited = held.socket.try_clone().unwrap();
        assert!(SocketName::is_held(&name).unwrap());
        drop(held);
        assert!(!SocketName::is_held(&name).unwrap());
    }
}
