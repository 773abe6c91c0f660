//! The command line, and the run that it describes.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use hsa_sim_machine::{CARDS, Defect, Denial, FIRST_KFD_WITH_VMM, Setup};

use crate::{host_files, machine_file};

/// Runs a program on a simulated AMD GPU machine, under the real ROCr.
///
/// The exit status is the command's, or 125 if the simulator cannot go on.
#[derive(Parser)]
#[command(version)]
pub struct Options {
    #[arg(long, value_name = "NAME|FILE", help = machine_file::help())]
    machine: PathBuf,

    /// Add a card that ROCr may refuse. It is listed, and runs nothing.
    #[arg(long, value_name = "CARD", value_parser = PossibleValuesParser::new(CARDS))]
    add_card: Vec<String>,

    /// How amdgpu shows in /sys/module: built-in, unlisted, or a version such as 6.16.13.
    ///
    /// With wsl the machine has /dev/dxg, and no amdgpu at all.
    #[arg(long, value_name = "STATE")]
    pub module: Option<String>,

    /// Complete each kernel's packet without running it, to measure host costs.
    #[arg(long)]
    no_execute: bool,

    /// Choose other delays, orders and early wakes.
    #[arg(long, value_name = "NUMBER", default_value_t = 0, conflicts_with = "kind")]
    seed: u64,

    /// Run packets at once and in order, keep all memory coherent, and end no wait early.
    #[arg(long)]
    kind: bool,

    /// Print each packet, queue error and memory fault to stderr.
    #[arg(long)]
    trace: bool,

    /// Raise the completion signal of each dispatch for a while, as rocprofv3 does.
    #[arg(long)]
    profiler: bool,

    /// Give the machine a driver from before virtual memory management.
    #[arg(long)]
    no_vmm: bool,

    /// Give the machine a driver like Linux's own, which lacks the IPC calls of AMD's.
    #[arg(long)]
    no_ipc: bool,

    /// Mount /dev noexec, so that the driver's memory cannot be mapped as code.
    #[arg(long)]
    noexec_dev: bool,

    /// Make a device file fail to open, as in /dev/kfd=EACCES.
    ///
    /// /dev/kfd=EINTR@2 fails only the second attempt of each process.
    #[arg(long, value_name = "FILE=ERRNO", value_parser = parse_denial)]
    deny: Vec<Denial>,

    /// Hide the GPU of this index, as a job's device cgroup does.
    #[arg(long, value_name = "GPU")]
    hide: Vec<usize>,

    /// Break the GPU of this index, as in 1=hang.
    ///
    /// The defects hang, fault, copy-fault, neighbour-fault, reset, queue-reset, trap, illegal and
    /// bad-packet strike once, at the first packet that they can. 1=fault:2 spares two packets, and
    /// 1=fault@saxpy waits for that kernel.
    ///
    /// The others last: corrupt, torn-fetch, ignored-pm4, overstated-free, narrow-link, slow-link, ecc-errors,
    /// no-queue and no-memory. The last two take a number of requests that succeed first, as in
    /// 1=no-queue:2.
    #[arg(long, value_name = "GPU=DEFECT", value_parser = parse_defect)]
    inject: Vec<(usize, Defect)>,

    /// The program and its arguments.
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

impl Options {
    pub fn setup(&self) -> Result<Setup> {
        let mut machine = machine_file::choose(&self.machine)?;
        for card in &self.add_card {
            machine.add_card(card).context("no such card")?;
        }
        if self.no_vmm {
            machine.kfd_minor = machine.kfd_minor.min(FIRST_KFD_WITH_VMM - 1);
        }
        let devices = host_files::device_files(&machine);
        for Denial { file, .. } in &self.deny {
            ensure!(
                devices.contains(file),
                "{file:?} is not one of this machine's devices, {devices:?}"
            );
        }
        let count = machine.gpus.len();
        for gpu in self.hide.iter().chain(self.inject.iter().map(|(gpu, _)| gpu)) {
            ensure!(*gpu < count, "there is no GPU {gpu}: this machine has {count}");
        }
        let hidden_devices = self.hide.iter().map(|&gpu| machine.gpus[gpu].render_node());
        Ok(Setup {
            execute: !self.no_execute,
            // A benchmark would measure the delays.
            seed: (!self.kind && !self.no_execute).then_some(self.seed),
            trace: self.trace,
            profiler: self.profiler,
            ipc: !self.no_ipc,
            noexec: self.noexec_dev,
            denied: hidden_devices
                .map(|file| Denial { file, errno: libc::EPERM, attempt: None })
                .chain(self.deny.clone())
                .collect(),
            hidden_nodes: self.hide.iter().map(|gpu| machine.cpus.len() + gpu).collect(),
            defects: self.inject.clone(),
            machine,
        })
    }
}

const ERRNOS: [(&str, i32); 8] = [
    ("ENOENT", libc::ENOENT),
    ("EACCES", libc::EACCES),
    ("EPERM", libc::EPERM),
    ("EIO", libc::EIO),
    ("EINTR", libc::EINTR),
    ("EAGAIN", libc::EAGAIN),
    ("EBUSY", libc::EBUSY),
    ("ENOMEM", libc::ENOMEM),
];

fn parse_denial(text: &str) -> Result<Denial, String> {
    let (file, rest) = text.split_once('=').ok_or("expected FILE=ERRNO")?;
    let (name, attempt) = match rest.split_once('@') {
        Some((name, attempt)) => {
            (name, Some(attempt.parse().or(Err("expected a count after '@'"))?))
        }
        None => (rest, None),
    };
    let Some((_, errno)) = ERRNOS.into_iter().find(|(known, _)| *known == name) else {
        return Err(format!(
            "the errno must be one of {}",
            ERRNOS.map(|(name, _)| name).join(", ")
        ));
    };
    if errno == libc::EINTR && attempt.is_none() {
        return Err("programs retry EINTR for ever, so name the attempt, as in EINTR@1".into());
    }
    Ok(Denial { file: file.into(), errno, attempt })
}

fn parse_defect(text: &str) -> Result<(usize, Defect), String> {
    let (gpu, defect) = text.split_once('=').ok_or("expected GPU=DEFECT")?;
    Ok((gpu.parse().or(Err("the GPU must be an index"))?, defect.parse()?))
}
