//! Turns errors and panics into a status, and keeps each thread's last one.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::CString;
use std::fmt::Display;
use std::mem;
use std::panic::{self, AssertUnwindSafe};

use hsa::{Error, Fault};

use crate::status::*;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// Boxed, so that success costs one register.
pub(crate) struct Failure(Box<Record>);

pub(crate) struct Record {
    status: hsadrv_status_t,
    pub(crate) message: CString,
    pub(crate) fault: Option<Fault>,
}

thread_local! {
    static LAST: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

impl Failure {
    #[cold]
    pub(crate) fn new(status: hsadrv_status_t, message: impl Display) -> Self {
        let message = CString::new(message.to_string().replace('\0', "\\0")).unwrap_or_default();
        Self(Box::new(Record { status, message, fault: None }))
    }

    #[cold]
    pub(crate) fn of(error: &Error) -> Self {
        let mut failure = Self::new(status_of(error), super::message_of(error));
        failure.0.fault = error.fault().cloned();
        failure
    }

    #[cold]
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(HSADRV_ERROR_INVALID_ARGUMENT, message)
    }

    #[cold]
    pub(crate) fn null(name: &str) -> Self {
        Self::invalid(format_args!("`{name}` is null"))
    }

    /// A constant that a later version may know.
    #[cold]
    pub(crate) fn unknown(what: &str, value: impl Display) -> Self {
        Self::unsupported(format_args!("{value} is not {what} in this version of the library"))
    }

    #[cold]
    pub(crate) fn absent(message: impl Display) -> Self {
        Self::new(HSADRV_ERROR_NOT_AVAILABLE, message)
    }

    #[cold]
    pub(crate) fn past_end(what: &str, index: usize, count: usize) -> Self {
        let message = format_args!("there is no {what} {index}: there are {count}");
        Self::new(HSADRV_ERROR_OUT_OF_RANGE, message)
    }

    #[cold]
    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(HSADRV_ERROR_UNSUPPORTED, message)
    }

    /// Says which element of an array is at fault.
    #[cold]
    pub(crate) fn at(self, array: &str, index: usize) -> Self {
        let message = self.0.message.to_string_lossy();
        Self::new(self.0.status, format_args!("`{array}[{index}]`: {message}"))
    }

    #[cold]
    fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let text = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let failure = Self::new(HSADRV_ERROR_INTERNAL, format_args!("a bug in hsadrv: {text}"));
        // Its drop could panic in turn.
        mem::forget(payload);
        failure
    }

    /// Makes it the thread's last error, unless the thread is exiting and has lost its storage.
    #[cold]
    fn report(self) -> hsadrv_status_t {
        let status = self.0.status;
        let _ = LAST.try_with(|last| last.replace(Some(self)));
        status
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        Self::of(&error)
    }
}

/// The element at `index` of a list of `what`.
pub(crate) fn element<'a, T>(list: &'a [T], index: usize, what: &str) -> Outcome<&'a T> {
    list.get(index).ok_or_else(|| Failure::past_end(what, index, list.len()))
}

/// A value that `owner` need not have.
pub(crate) fn present<T>(value: Option<T>, owner: &str, what: &str) -> Outcome<T> {
    value.ok_or_else(|| Failure::absent(format_args!("{owner} has no {what}")))
}

/// Runs the body of an exported function. In a child of `fork` it fails instead, also where the
/// Rust call has no error to give.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> hsadrv_status_t {
    catch(|| {
        hsa::Runtime::check_process()?;
        body()
    })
}

/// No panic gets past this.
#[inline(always)]
pub(super) fn catch(body: impl FnOnce() -> Outcome) -> hsadrv_status_t {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => HSADRV_OK,
        Ok(Err(failure)) => failure.report(),
        Err(payload) => Failure::of_panic(payload).report(),
    }
}

pub(crate) fn with_last_failure<T>(read: impl FnOnce(&Record) -> T) -> Option<T> {
    LAST.try_with(|last| last.borrow().as_ref().map(|failure| read(&failure.0))).ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_message() -> Option<CString> {
        with_last_failure(|last| last.message.clone())
    }

    #[test]
    fn a_panic_is_a_status_with_its_message() {
        let number = 7;
        assert_eq!(guard(|| panic!("number {number}")), HSADRV_ERROR_INTERNAL);
        assert_eq!(last_message().unwrap(), c"a bug in hsadrv: number 7");
    }

    #[test]
    fn a_panic_whose_drop_panics_does_not_unwind() {
        struct Bomb;
        impl Drop for Bomb {
            fn drop(&mut self) {
                panic!("again");
            }
        }
        assert_eq!(guard(|| panic::panic_any(Bomb)), HSADRV_ERROR_INTERNAL);
    }

    #[test]
    fn a_message_survives_a_nul_and_later_success() {
        assert_eq!(guard(|| Err(Failure::invalid("a\0b"))), HSADRV_ERROR_INVALID_ARGUMENT);
        assert_eq!(guard(|| Ok(())), HSADRV_OK);
        assert_eq!(last_message().unwrap(), c"a\\0b");
    }
}
