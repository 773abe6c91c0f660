//! ROCr itself: opening it, saying why it does not open, its statuses and its signals.

mod address_space;
pub(crate) mod attribute;
pub(crate) mod deadline;
pub mod diagnosis;
mod file;
mod format;
mod inherited;
mod instance;
pub(crate) mod interruption;
pub(crate) mod kfd;
mod label;
mod locks;
mod logging;
mod once;
mod pci;
pub(crate) mod platform;
pub(crate) mod process;
mod registers;
mod signal;
mod start;
mod status;
pub(crate) mod sysfs;
mod system;
mod thread_number;
mod wait;

pub(crate) use self::address_space::require_address_space;
pub(crate) use self::attribute::{attributes, open_enum};
pub use self::diagnosis::{Absence, StartError};
pub(crate) use self::file::open_regular_file;
pub(crate) use self::format::format_as;
pub use self::instance::Instance;
pub(crate) use self::label::Label;
pub(crate) use self::locks::{SpinLock, lock};
pub(crate) use self::logging::log;
pub(crate) use self::once::get_or_make;
pub use self::pci::PciAddress;
pub(crate) use self::platform::pin_own_module;
pub(crate) use self::registers::QueueRegisters;
pub(crate) use self::signal::Need;
pub use self::signal::{Condition, Order, Signal};
pub use self::status::Status;
pub(crate) use self::status::call;
pub use self::system::{Endianness, Extensions, MachineModel};
pub(crate) use self::thread_number::ThreadNumber;
pub use self::wait::Wait;
pub(crate) use self::wait::{SLICE, SLOWEST_POLL};

/// Whether `HSA_DRIVER_DEBUG` asks for debug mode: it is set to anything but nothing or 0.
pub(crate) fn is_debug_mode_requested() -> bool {
    std::env::var_os("HSA_DRIVER_DEBUG").is_some_and(|value| !value.is_empty() && value != "0")
}
