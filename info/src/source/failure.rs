//! The library's start-up errors, as findings and in rocminfo's words.

use std::ffi::CStr;
use std::{io, ptr};

use hsa::error::StartError;
use hsa::sys::{Library, hsa_status_t};
use hsa::{Status, diagnosis};

use crate::report::{Driver, Failure, Finding, Severity};
use crate::rocminfo::{NOT_LIVE, NOT_LOADED, call_failure, kfd_failure};

pub fn finding(error: &StartError) -> Finding {
    let code = match error {
        StartError::NoRuntime(_) => "no-runtime",
        StartError::NoDriver { .. } => "no-driver",
        StartError::Permission { .. } => "permission",
        StartError::Device { .. } => "device",
        StartError::NoExec { .. } => "noexec",
        StartError::BadOverride { .. } | StartError::ForeignOverride { .. } => "bad-override",
        StartError::BadVisibleDevices { .. } => "bad-visible-devices",
        StartError::UnsupportedGpu { .. } => "unsupported-gpu",
        StartError::NoGpu { .. } => "no-gpu",
        _ => "init",
    };
    Severity::Failure.finding(code, error.evidence(), error.remedy())
}

pub fn describe(error: &StartError, driver: Option<Driver>) -> Failure {
    let is_kfd = |path: &std::path::Path| path == diagnosis::KFD;
    let failed_init = |status| call_failure("hsa_init", &status_text(status));
    let rocminfo_lines = match (error, driver) {
        (StartError::NoRuntime(_) | StartError::NoDriver { .. }, Some(Driver::Absent)) => {
            vec![NOT_LOADED.into()]
        }
        (_, Some(Driver::NotLive)) => vec![NOT_LIVE.into()],
        // rocminfo itself would not load.
        (StartError::NoRuntime(_), _) => Vec::new(),
        (StartError::NoDriver { .. }, _) if driver != Some(Driver::Wsl) => {
            kfd_failure(&io::Error::from_raw_os_error(libc::ENOENT))
        }
        (StartError::Permission { path, error, .. } | StartError::Device { path, error }, _)
            if is_kfd(path) =>
        {
            kfd_failure(error)
        }
        (StartError::Init { status, .. } | StartError::UnsupportedGpu { status, .. }, _) => {
            failed_init(*status)
        }
        (StartError::BadVisibleDevices { .. }, _) => failed_init(Status::ERROR),
        // ROCr's status for every other cause.
        _ => failed_init(Status::OUT_OF_RESOURCES),
    };
    Failure { finding: finding(error), rocminfo_lines }
}

/// The runtime's own sentence for a status, which it gives without being started.
fn status_text(status: Status) -> String {
    let mut text = ptr::null();
    // SAFETY: no path is given, and the call writes one pointer.
    let _ = unsafe {
        Library::load(None)
            .map(|library| library.api().hsa_status_string(hsa_status_t(status.0), &mut text))
    };
    if text.is_null() {
        return status.to_string();
    }
    // SAFETY: it is a C string in ROCr's constant data, and ROCr is never unloaded.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}
