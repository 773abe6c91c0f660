//! Opening and closing ROCr.

use std::ffi::c_char;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use hsa::{FaultPolicy, Runtime};

use crate::boundary::{self, Failure, Text, answer, create, destroy, guard, required};
use crate::status::hsadrv_status_t;
use crate::wait::HSADRV_NO_TIMEOUT;

/// The HSA runtime, ROCr. Any number of threads may use it.
pub struct hsadrv_runtime_t(pub(crate) Runtime);

/// Number: how many agents there are, of every kind.
pub const HSADRV_RUNTIME_AGENT_COUNT: u32 = 100;
/// Number: how many GPUs there are. With no GPU, hsadrv_runtime_get fails and says why.
pub const HSADRV_RUNTIME_GPU_COUNT: u32 = 101;
/// Number, settable: one of HSADRV_CLAIM_*, which says which memory faults and GPU resets the
/// library claims. A claimed fault is returned as an error. At an unclaimed fault, ROCr aborts.
pub const HSADRV_RUNTIME_FAULT_POLICY: u32 = 102;
/// Number, settable: once a GPU is lost, the timeout in nanoseconds for waits that have none and
/// might never end, or HSADRV_NO_TIMEOUT. The default is 30 s. It applies to waits for signals, and
/// usually not to work on a healthy GPU.
pub const HSADRV_RUNTIME_TIMEOUT_AFTER_FAULT: u32 = 103;
/// Number: the major version that ROCr reports. It says little about its features.
pub const HSADRV_RUNTIME_VERSION_MAJOR: u32 = 104;
/// Number: the minor version that ROCr reports.
pub const HSADRV_RUNTIME_VERSION_MINOR: u32 = 105;
/// Number: the major version of AMD's extensions. Needs ROCm 6.1.
pub const HSADRV_RUNTIME_EXTENSION_VERSION_MAJOR: u32 = 106;
/// Number: the minor version of AMD's extensions. Needs ROCm 6.1.
pub const HSADRV_RUNTIME_EXTENSION_VERSION_MINOR: u32 = 107;
/// Number: the system clock, in ticks.
pub const HSADRV_RUNTIME_TIMESTAMP: u32 = 108;
/// Number: the ticks of the system clock in a second.
pub const HSADRV_RUNTIME_TIMESTAMP_FREQUENCY: u32 = 109;
/// Number: 1 if GPUs retry after a page fault, and otherwise 0. Needs ROCm 6.0.
pub const HSADRV_RUNTIME_IS_XNACK_ENABLED: u32 = 110;
/// Number: 1 if every GPU can use ordinary host memory without a grant, and otherwise 0.
pub const HSADRV_RUNTIME_IS_HOST_MEMORY_REACHED: u32 = 111;
/// Text: the path of the ROCr library that is in use.
pub const HSADRV_RUNTIME_LIBRARY_PATH: u32 = 150;

/// The default: HSADRV_CLAIM_OWN_WORK if HIP is loaded or ROCr was already running, and otherwise
/// HSADRV_CLAIM_ALL.
pub const HSADRV_CLAIM_AUTOMATIC: u64 = 0;
/// Every fault.
pub const HSADRV_CLAIM_ALL: u64 = 1;
/// Faults on a GPU where this library has unfinished work.
pub const HSADRV_CLAIM_OWN_WORK: u64 = 2;
/// No fault.
pub const HSADRV_CLAIM_NEVER: u64 = 3;

const POLICIES: [(u64, FaultPolicy); 4] = [
    (HSADRV_CLAIM_AUTOMATIC, FaultPolicy::Automatic),
    (HSADRV_CLAIM_ALL, FaultPolicy::All),
    (HSADRV_CLAIM_OWN_WORK, FaultPolicy::OwnWork),
    (HSADRV_CLAIM_NEVER, FaultPolicy::Never),
];

/// The version of the library that is running, such as "0.1.0", in static storage.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Loads and starts ROCr, unless it is running, like hipInit. `path` is null to search for ROCr, or
/// names its library or install folder. A ROCr that is already loaded is used whatever `path` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_runtime_open(
    path: *const c_char,
    runtime: Option<&mut *mut hsadrv_runtime_t>,
) -> hsadrv_status_t {
    create(runtime, || {
        Ok(hsadrv_runtime_t(match path.is_null() {
            true => Runtime::open()?,
            // SAFETY: the caller says that this string names a ROCr.
            false => unsafe { Runtime::open_at(boundary::path(path, "path")?) }?,
        }))
    })
}

/// Gives up the handle. ROCr keeps running, for the sake of other code in the process.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_runtime_destroy(runtime: Option<Box<hsadrv_runtime_t>>) {
    destroy(runtime)
}

/// Destroys the handle, even on failure. If no other object of this library is alive, this also
/// releases the library's reference to ROCr. `released`, which may be null, says whether it did.
///
/// ROCr may then shut down, so no other code may rely on that reference, or use a ROCr handle that
/// came from this library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_runtime_shut_down(
    runtime: Option<Box<hsadrv_runtime_t>>,
    released: Option<&mut bool>,
) -> hsadrv_status_t {
    let mut unwanted = false;
    let released = released.unwrap_or(&mut unwanted);
    *released = false;
    answer(Some(released), || {
        required!(runtime);
        // SAFETY: the caller's promise.
        Ok(unsafe { runtime.0.close() }?)
    })
}

/// Gets a number, by one of HSADRV_RUNTIME_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_runtime_get(
    runtime: Option<&hsadrv_runtime_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(runtime);
        let runtime = &runtime.0;
        Ok(match key {
            HSADRV_RUNTIME_AGENT_COUNT => runtime.agents()?.len() as u64,
            HSADRV_RUNTIME_GPU_COUNT => runtime.gpus()?.len() as u64,
            HSADRV_RUNTIME_FAULT_POLICY => {
                let known = POLICIES.iter().find(|(_, policy)| *policy == runtime.fault_policy());
                known.ok_or_else(|| Failure::absent("the fault policy has no number"))?.0
            }
            HSADRV_RUNTIME_TIMEOUT_AFTER_FAULT => (runtime.timeout_after_fault())
                .and_then(|timeout| timeout.as_nanos().try_into().ok())
                .unwrap_or(HSADRV_NO_TIMEOUT),
            HSADRV_RUNTIME_VERSION_MAJOR => runtime.version_major()?.into(),
            HSADRV_RUNTIME_VERSION_MINOR => runtime.version_minor()?.into(),
            HSADRV_RUNTIME_EXTENSION_VERSION_MAJOR => runtime.extension_version_major()?.into(),
            HSADRV_RUNTIME_EXTENSION_VERSION_MINOR => runtime.extension_version_minor()?.into(),
            HSADRV_RUNTIME_TIMESTAMP => runtime.timestamp()?,
            HSADRV_RUNTIME_TIMESTAMP_FREQUENCY => runtime.timestamp_frequency()?,
            HSADRV_RUNTIME_IS_XNACK_ENABLED => runtime.xnack_enabled()?.into(),
            HSADRV_RUNTIME_IS_HOST_MEMORY_REACHED => runtime.svm_accessible_by_default()?.into(),
            _ => return Err(Failure::unknown("a runtime's number", key)),
        })
    })
}

/// Sets a number for the whole process, by one of HSADRV_RUNTIME_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_runtime_set(
    runtime: Option<&hsadrv_runtime_t>,
    key: u32,
    value: u64,
) -> hsadrv_status_t {
    guard(|| {
        required!(runtime);
        match key {
            HSADRV_RUNTIME_FAULT_POLICY => {
                let known = POLICIES.iter().find(|(number, _)| *number == value);
                let unknown = || Failure::unknown("a fault policy", value);
                runtime.0.set_fault_policy(known.ok_or_else(unknown)?.1);
            }
            HSADRV_RUNTIME_TIMEOUT_AFTER_FAULT => runtime.0.set_timeout_after_fault(
                (value != HSADRV_NO_TIMEOUT).then(|| Duration::from_nanos(value)),
            ),
            _ => return Err(Failure::unknown("a runtime's setting", key)),
        }
        Ok(())
    })
}

/// Gets text, by one of HSADRV_RUNTIME_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_runtime_get_text(
    runtime: Option<&hsadrv_runtime_t>,
    key: u32,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        required!(runtime);
        match key {
            HSADRV_RUNTIME_LIBRARY_PATH => Ok(runtime.0.library_path().as_os_str().as_bytes()),
            _ => Err(Failure::unknown("a runtime's text", key)),
        }
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}
