//! Linux, where ROCr runs.

mod devices;
mod groups;
mod libraries;
mod pages;
mod pin;
mod socket_name;
mod threads;

pub(crate) use std::os::fd;

pub(crate) use self::devices::{adopt_descriptor, ioctl};
pub(crate) use self::groups::{group_name, group_of, is_in_group};
pub(crate) use self::libraries::{can_load, has_symbol};
pub(crate) use self::pages::{is_mapped, map_over, prefer_huge_pages, reserve_at, unmap};
pub(crate) use self::pin::pin_own_module;
pub(crate) use self::socket_name::SocketName;
pub(crate) use self::threads::{
    allowed_cpus, demote, keeping_allowed_cpus, run_in_forked_children, thread_name,
};
