//! ROCr's status codes.

use std::fmt;

use hsa_sys::{HSA_STATUS_SUCCESS, hsa_status_t};

use crate::hsa::{format_as, process};
use crate::{Error, Result};

/// A status that ROCr returned. Newer runtimes add codes, so any number can occur.
#[doc(alias = "hsa_status_t")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Status(pub u32);

macro_rules! statuses {
    ($($name:ident = $raw:ident,)*) => {
        impl Status {
            $(
                #[doc = concat!("`", stringify!($raw), "`.")]
                pub const $name: Self = Self(hsa_sys::$raw.0);
            )*

            /// The C name, if this library knows the code.
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some(stringify!($raw)),)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    SUCCESS = HSA_STATUS_SUCCESS,
    INFO_BREAK = HSA_STATUS_INFO_BREAK,
    ERROR = HSA_STATUS_ERROR,
    INVALID_ARGUMENT = HSA_STATUS_ERROR_INVALID_ARGUMENT,
    INVALID_QUEUE_CREATION = HSA_STATUS_ERROR_INVALID_QUEUE_CREATION,
    INVALID_ALLOCATION = HSA_STATUS_ERROR_INVALID_ALLOCATION,
    INVALID_AGENT = HSA_STATUS_ERROR_INVALID_AGENT,
    INVALID_REGION = HSA_STATUS_ERROR_INVALID_REGION,
    INVALID_SIGNAL = HSA_STATUS_ERROR_INVALID_SIGNAL,
    INVALID_QUEUE = HSA_STATUS_ERROR_INVALID_QUEUE,
    OUT_OF_RESOURCES = HSA_STATUS_ERROR_OUT_OF_RESOURCES,
    INVALID_PACKET_FORMAT = HSA_STATUS_ERROR_INVALID_PACKET_FORMAT,
    RESOURCE_FREE = HSA_STATUS_ERROR_RESOURCE_FREE,
    NOT_INITIALIZED = HSA_STATUS_ERROR_NOT_INITIALIZED,
    REFCOUNT_OVERFLOW = HSA_STATUS_ERROR_REFCOUNT_OVERFLOW,
    INCOMPATIBLE_ARGUMENTS = HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
    INVALID_INDEX = HSA_STATUS_ERROR_INVALID_INDEX,
    INVALID_ISA = HSA_STATUS_ERROR_INVALID_ISA,
    INVALID_ISA_NAME = HSA_STATUS_ERROR_INVALID_ISA_NAME,
    INVALID_CODE_OBJECT = HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
    INVALID_EXECUTABLE = HSA_STATUS_ERROR_INVALID_EXECUTABLE,
    FROZEN_EXECUTABLE = HSA_STATUS_ERROR_FROZEN_EXECUTABLE,
    INVALID_SYMBOL_NAME = HSA_STATUS_ERROR_INVALID_SYMBOL_NAME,
    VARIABLE_ALREADY_DEFINED = HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED,
    VARIABLE_UNDEFINED = HSA_STATUS_ERROR_VARIABLE_UNDEFINED,
    EXCEPTION = HSA_STATUS_ERROR_EXCEPTION,
    INVALID_CODE_SYMBOL = HSA_STATUS_ERROR_INVALID_CODE_SYMBOL,
    INVALID_EXECUTABLE_SYMBOL = HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL,
    INVALID_FILE = HSA_STATUS_ERROR_INVALID_FILE,
    INVALID_CODE_OBJECT_READER = HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER,
    INVALID_CACHE = HSA_STATUS_ERROR_INVALID_CACHE,
    INVALID_WAVEFRONT = HSA_STATUS_ERROR_INVALID_WAVEFRONT,
    INVALID_SIGNAL_GROUP = HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP,
    INVALID_RUNTIME_STATE = HSA_STATUS_ERROR_INVALID_RUNTIME_STATE,
    FATAL = HSA_STATUS_ERROR_FATAL,
    INVALID_MEMORY_POOL = HSA_STATUS_ERROR_INVALID_MEMORY_POOL,
    MEMORY_APERTURE_VIOLATION = HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION,
    ILLEGAL_INSTRUCTION = HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION,
    MEMORY_FAULT = HSA_STATUS_ERROR_MEMORY_FAULT,
    CU_MASK_REDUCED = HSA_STATUS_CU_MASK_REDUCED,
    OUT_OF_REGISTERS = HSA_STATUS_ERROR_OUT_OF_REGISTERS,
    RESOURCE_BUSY = HSA_STATUS_ERROR_RESOURCE_BUSY,
    NOT_SUPPORTED = HSA_STATUS_ERROR_NOT_SUPPORTED,
}

impl Status {
    /// Turns a raw status into a `Result`.
    #[inline]
    pub fn check(raw: hsa_status_t) -> Result<(), Self> {
        if raw == HSA_STATUS_SUCCESS { Ok(()) } else { Err(Self(raw.0)) }
    }

    /// The error for this status, when `call` gave it for `subject`.
    pub(crate) fn in_call(self, call: &'static str, subject: &dyn fmt::Display) -> Error {
        let failed = || Error::Call { call, subject: subject.to_string(), status: self };
        process::check().err().unwrap_or_else(failed)
    }
}

/// Calls ROCr through the `api()` of `$subject`, and names both the call and the subject on
/// failure.
macro_rules! call {
    ($subject:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match $crate::hsa::process::Call::begin() {
            Ok(_call) => $crate::hsa::Status::check($subject.api().$function($($argument),*))
                .map_err(|status| status.in_call(stringify!($function), &$subject)),
            Err(error) => Err(error),
        }
    };
}

pub(crate) use call;

format_as!(Display for Status, |status|
    "{} ({:#x})", status.name().unwrap_or("unknown HSA status"), status.0);

format_as!(Debug for Status, |status| "{status}");
