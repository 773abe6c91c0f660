//! A C program's use of our own C interface: `benches/peers/hsadrv.c`.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};

use super::functions;
use super::library::Handle;
use crate::kernels;
use crate::rig::{BYTES, Rig, elements};

functions!(Functions {
    client_open(*const c_char, *const c_char, usize) -> Handle;
    client_launch(Handle, u64, u32) -> bool;
});

pub struct Client(Functions, Handle);

impl Client {
    pub fn open(rig: &Rig) -> Result<Self> {
        let file = rig.folder.join("libclient.so");
        ensure!(file.exists(), "only `cargo xtask bench` builds it");
        let functions = Functions::load(&file)?;
        let object = CString::new(kernels::object(&rig.gpu)?.as_os_str().as_bytes())?;
        // SAFETY: both are C strings, and the object is clang's output.
        let client = unsafe { (functions.client_open)(c"best".as_ptr(), object.as_ptr(), BYTES) };
        ensure!(!client.is_null(), "it has not started");
        Ok(Self(functions, client))
    }

    /// Makes `count` launches, and waits for the last.
    pub fn launch(&mut self, count: u32) -> Result<()> {
        // SAFETY: its buffers have that many elements.
        let succeeded = unsafe { (self.0.client_launch)(self.1, count.into(), elements()) };
        ensure!(succeeded, "a launch was refused");
        Ok(())
    }
}
