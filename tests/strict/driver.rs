//! A client of the kernel driver itself. Numbers and layouts are from `linux/kfd_ioctl.h`.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr;
use std::time::Duration;

const CREATE_EVENT: libc::Ioctl = 0xc020_4b08;
const RESET_EVENT: libc::Ioctl = 0x4008_4b0b;
const WAIT_EVENTS: libc::Ioctl = 0xc018_4b0c;
const SMI_EVENTS: libc::Ioctl = 0xc008_4b1f;

#[derive(Default)]
#[repr(C)]
struct EventData {
    payload: [u64; 4],
    extension: u64,
    id: u32,
    pad: u32,
}

#[repr(C)]
struct WaitEvents {
    events: *mut EventData,
    count: u32,
    wait_for_all: u32,
    timeout_ms: u32,
    result: u32,
}

/// # Safety
///
/// `argument` is what `request` calls for.
unsafe fn ask<T>(request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
    let kfd = File::options().read(true).write(true).open("/dev/kfd").unwrap();
    // SAFETY: the caller's promise.
    let status = unsafe { libc::ioctl(kfd.as_raw_fd(), request, ptr::from_mut(argument)) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The id of a new event that no wait clears.
pub fn create_event(kind: u32) -> u32 {
    let mut words = [0, 0, 0, kind, 0, 0, 0, 0];
    // SAFETY: the words have the request's layout.
    unsafe { ask(CREATE_EVENT, &mut words) }.unwrap();
    words[6]
}

pub fn clear_event(id: u32) -> io::Result<()> {
    // SAFETY: the words have the request's layout.
    unsafe { ask(RESET_EVENT, &mut [id, 0]) }
}

/// Sleeps once. Returns the event's payload, unless time ran out.
pub fn wait_for_event(id: u32, timeout: Duration) -> Option<[u64; 4]> {
    let mut event = EventData { id, ..Default::default() };
    let mut request = WaitEvents {
        events: ptr::from_mut(&mut event),
        count: 1,
        wait_for_all: 1,
        timeout_ms: timeout.as_millis() as u32,
        result: u32::MAX,
    };
    // SAFETY: the request and its one event are laid out as the driver expects, and are live.
    unsafe { ask(WAIT_EVENTS, &mut request) }.unwrap();
    (request.result == 0).then_some(event.payload)
}

/// A GPU's SMI stream, with the kinds of record that `mask` has.
pub fn open_stream(gpu_id: u32, mask: u64) -> io::Result<File> {
    let mut words = [gpu_id, 0];
    // SAFETY: the words have the request's layout, and the second becomes a new descriptor.
    let mut stream =
        unsafe { ask(SMI_EVENTS, &mut words).map(|()| File::from_raw_fd(words[1] as i32)) }?;
    stream.write_all(&mask.to_ne_bytes())?;
    Ok(stream)
}
