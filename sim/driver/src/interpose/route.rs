//! Which paths belong to the simulated machine.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Errno;
use crate::devices::KFD_MINOR;
use crate::driver::{Driver, root};

/// Nothing of the real machine shows through at these paths.
const REPLACED: [&str; 10] = [
    "/dev/kfd",
    "/dev/dxg",
    "/dev/dri",
    "/proc/cpuinfo",
    "/sys/bus/pci/devices",
    "/sys/class/kfd",
    "/sys/devices/virtual/kfd",
    "/sys/module/amdgpu",
    "/sys/module/amdttm",
    "/sys/module/ttm",
];

/// Here only the files that the run's folder has are replaced. libnuma needs the rest to be real.
const OVERLAID: [&[u8]; 2] = [b"/sys/devices/system/node/node", b"/proc/self/mounts"];

/// A file of the simulated machine.
pub struct Simulated {
    /// Where it is in the run's folder. A device has a placeholder there.
    pub path: CString,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Plain,
    /// It belongs to a node of the topology that a cgroup hides.
    Hidden,
    Device {
        minor: u32,
        denial: Option<Errno>,
    },
}

/// `None` for a file of the real machine.
///
/// # Safety
///
/// `path` is null or a C string.
pub unsafe fn route(path: *const c_char) -> Option<Simulated> {
    // SAFETY: the caller's promise.
    let bytes = if path.is_null() { &[] } else { unsafe { CStr::from_ptr(path) }.to_bytes() };
    let path = Path::new(OsStr::from_bytes(bytes));
    let is_replaced = REPLACED.iter().any(|prefix| path.starts_with(prefix));
    let root =
        (is_replaced || OVERLAID.iter().any(|start| bytes.starts_with(start))).then(root)??;
    let simulated = CString::new([root.as_os_str().as_bytes(), bytes].concat())
        .expect("both came from C strings");
    let exists = Path::new(OsStr::from_bytes(simulated.as_bytes())).exists();
    let kind = path.to_str().filter(|_| exists).map_or(Kind::Plain, kind);
    (exists || is_replaced).then_some(Simulated { path: simulated, kind })
}

fn kind(path: &str) -> Kind {
    let render_minor = || path.strip_prefix("/dev/dri/renderD")?.parse().ok();
    let node = || path.split_once("/topology/nodes/")?.1.split_once('/')?.0.parse().ok();
    if let Some(minor) = if path == "/dev/kfd" { Some(KFD_MINOR) } else { render_minor() } {
        let mut denials = Driver::get().setup.denied.iter();
        let lasting = denials.find(|it| it.file == Path::new(path) && it.attempt.is_none());
        Kind::Device { minor, denial: lasting.map(|denial| denial.errno) }
    } else if node().is_some_and(|node| Driver::get().setup.hidden_nodes.contains(&node)) {
        Kind::Hidden
    } else {
        Kind::Plain
    }
}
