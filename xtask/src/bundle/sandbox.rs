//! A stand-in for a compute node: glibc 2.28, coreutils and ROCr, and no compiler, network or
//! checkout.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::glibc::OldGlibc;
use super::trial::Site;
use crate::rocr::{self, conda};

/// Where the site's folder is inside.
const HOME: &str = "/home/user";

pub struct Sandbox<'a> {
    pub site: &'a Site<'a>,
    glibc: &'a OldGlibc,
    /// conda-forge builds them for an old glibc too.
    tools: PathBuf,
}

impl<'a> Sandbox<'a> {
    pub fn new(site: &'a Site<'a>, glibc: &'a OldGlibc) -> Result<Self> {
        let tools = rocr::keep_part("node-tools", "all", |folder| {
            conda::create(&folder.join("all"), ["bubblewrap", "coreutils"])
        })?;
        Ok(Self { site, glibc, tools })
    }

    /// Runs the words that are added to it there, in the site's folder.
    pub fn command(&self) -> Command {
        let mut bwrap = Command::new(self.tools.join("bin/bwrap"));
        bwrap.args(["--unshare-net", "--unshare-pid", "--die-with-parent"]);
        for (outside, inside) in [
            (self.glibc.sysroot.join("lib64"), "/lib64"),
            (self.tools.join("bin"), "/usr/bin"),
            // For libgcc_s.
            (self.tools.join("lib"), "/usr/lib64"),
            (self.site.rocr.prefix.clone(), "/opt/rocm"),
            ("/sys".into(), "/sys"),
        ] {
            bwrap.arg("--ro-bind").arg(outside).arg(inside);
        }
        bwrap.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
        bwrap.arg("--bind").arg(self.site.folder.path()).args([HOME, "--chdir", HOME]);
        bwrap.args(["--clearenv", "--setenv", "PATH", "/usr/bin", "--"]);
        bwrap
    }
}
