//! The streams of the system management interface: lines of text about what happens on one GPU, in
//! any process.
//!
//! A stream is a pair of sockets, so that the client's `read`, `write` and `poll` need no
//! interposing.

use std::fmt::Display;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use crate::{Errno, errno, unpoisoned};

/// The kinds of record. A mask has bit 0 for the first.
const MEMORY_FAULT: u32 = 1;
const BEFORE_RESET: u32 = 3;
const AFTER_RESET: u32 = 4;

/// Records name threads by their ids outside any container. These are above Linux's highest id, so
/// no client can know them.
const CLIENT_THREAD: u32 = 0x40_0001;
const NEIGHBOUR_THREAD: u32 = 0x40_0002;

#[derive(Default)]
pub struct Streams(Mutex<Vec<Stream>>);

struct Stream {
    gpu: usize,
    socket: UnixStream,
    /// The kinds of record that the client has asked for.
    mask: u64,
}

impl Streams {
    /// Returns the client's descriptor. As the kernel's does, it never blocks and survives `exec`.
    pub fn open(&self, gpu: usize) -> Result<RawFd, Errno> {
        let mut streams = unpoisoned(self.0.lock());
        streams.retain_mut(Stream::update_mask);
        let (socket, client) = UnixStream::pair().map_err(errno)?;
        socket.set_nonblocking(true).and(client.set_nonblocking(true)).map_err(errno)?;
        // SAFETY: the descriptor is ours, and the call changes only its flags.
        unsafe { libc::fcntl(client.as_raw_fd(), libc::F_SETFD, 0) };
        streams.push(Stream { gpu, socket, mask: 0 });
        Ok(client.into_raw_fd())
    }

    pub fn record_fault(&self, gpu: usize) {
        self.record(gpu, MEMORY_FAULT, format_args!("{CLIENT_THREAD:x}:client"));
    }

    pub fn record_neighbours_fault(&self, gpu: usize) {
        self.record(gpu, MEMORY_FAULT, format_args!("{NEIGHBOUR_THREAD:x}:neighbour"));
    }

    /// The number counts resets, and a process here lives through only one.
    pub fn record_start_of_reset(&self, gpu: usize) {
        self.record(gpu, BEFORE_RESET, 1);
    }

    pub fn record_end_of_reset(&self, gpu: usize) {
        self.record(gpu, AFTER_RESET, 1);
    }

    fn record(&self, gpu: usize, kind: u32, details: impl Display) {
        let (line, mut streams) = (format!("{kind:x} {details}\n"), unpoisoned(self.0.lock()));
        streams.retain_mut(Stream::update_mask);
        for stream in streams.iter().filter(|it| it.gpu == gpu && it.mask >> (kind - 1) & 1 != 0) {
            let socket = stream.socket.as_raw_fd();
            // SAFETY: the line has the stated length. A full or closed stream loses the record.
            unsafe { libc::send(socket, line.as_ptr().cast(), line.len(), libc::MSG_NOSIGNAL) };
        }
    }
}

impl Stream {
    /// Takes the latest mask that the client has written. Returns whether the stream is still open.
    fn update_mask(&mut self) -> bool {
        let mut mask = [0; 8];
        loop {
            match self.socket.read_exact(&mut mask) {
                Ok(()) => self.mask = u64::from_ne_bytes(mask),
                Err(error) => return error.kind() == io::ErrorKind::WouldBlock,
            }
        }
    }
}
