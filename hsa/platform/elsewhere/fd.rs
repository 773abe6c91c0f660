//! Stands for `std::os::fd` where there is none, so that code which passes a dma-buf on compiles.
//! Only the runtime makes descriptors, so no value of these types ever exists.

use std::convert::Infallible;
use std::ffi::c_int;
use std::fs::File;

#[derive(Debug)]
pub struct OwnedFd(Infallible);

pub(crate) type BorrowedFd<'a> = &'a OwnedFd;

pub trait AsFd {
    fn as_fd(&self) -> BorrowedFd<'_>;
}

impl AsFd for OwnedFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self
    }
}

impl<T: AsFd + ?Sized> AsFd for &T {
    fn as_fd(&self) -> BorrowedFd<'_> {
        T::as_fd(self)
    }
}

pub(crate) trait AsRawFd {
    fn as_raw_fd(&self) -> c_int;
}

impl AsRawFd for OwnedFd {
    fn as_raw_fd(&self) -> c_int {
        match self.0 {}
    }
}

pub(crate) trait FromRawFd: Sized {
    unsafe fn from_raw_fd(_: c_int) -> Self {
        unreachable!("this system has no file descriptor for the caller to vouch for")
    }
}

impl FromRawFd for OwnedFd {}

impl FromRawFd for File {}
