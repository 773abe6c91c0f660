//! A Slurm cluster of its own, in a folder and on the loopback of a private network.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, find_program};

const NEEDED: [&str; 6] = ["munged", "mungekey", "slurmctld", "slurmd", "sbatch", "ip"];

pub struct Cluster {
    folder: PathBuf,
    daemons: Vec<Child>,
}

/// Moves this thread and its later children to a network that has only a loopback. `srun` listens
/// on every address that there is, whatever the configuration says.
fn leave_the_network() -> Result<()> {
    const NAME: &str = "localhost";
    // SAFETY: the name is as long as is said, and both calls change only namespaces.
    let has_left = unsafe {
        libc::unshare(libc::CLONE_NEWNET | libc::CLONE_NEWUTS) == 0
            && libc::sethostname(NAME.as_ptr().cast(), NAME.len()) == 0
    };
    ensure!(has_left, "a private network needs root: {}", io::Error::last_os_error());
    Command::new("ip").args(["link", "set", "lo", "up"]).run()?;
    // With 127.0.0.1 alone, `getaddrinfo` tells Slurm that there is no IPv4.
    Command::new("ip").args(["address", "add", "127.0.0.2/8", "dev", "lo"]).run()
}

fn configuration(folder: &str, nodes: usize) -> String {
    let last_port = 7000 + nodes;
    format!(
        "ClusterName=trial
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MpiDefault=none
NodeName=n[1-{nodes}] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[7001-{last_port}] CPUs=1
PartitionName=all Nodes=ALL Default=YES
"
    )
}

impl Cluster {
    /// The nodes are n1, n2 and so on. The calling thread stays in the cluster's network.
    pub fn start(folder: &Path, nodes: usize) -> Result<Self> {
        if let Some(program) = NEEDED.into_iter().find(|name| find_program(name).is_none()) {
            anyhow::bail!("there is no {program}: install slurmctld, slurmd, munge and iproute2");
        }
        let is_plain =
            |text: &&str| !text.contains(|it: char| it.is_whitespace() || "#%,\\".contains(it));
        let path = folder.to_str().filter(is_plain).context("Slurm cannot take this TMPDIR")?;
        leave_the_network()?;
        fs::create_dir_all(folder.join("state"))?;
        // munged wants everyone to reach its socket.
        for open in folder.ancestors().take(2) {
            fs::set_permissions(open, fs::Permissions::from_mode(0o755))?;
        }
        fs::write(folder.join("slurm.conf"), configuration(path, nodes))?;

        let mut cluster = Self { folder: folder.into(), daemons: Vec::new() };
        cluster.command("mungekey").arg(format!("--keyfile={path}/munge.key")).run()?;
        let files = ["key-file", "pid-file", "seed-file", "socket"]
            .map(|kind| format!("--{kind}={path}/munge.{}", kind.trim_end_matches("-file")));
        cluster.spawn("munged", &[&["--foreground".into()][..], &files].concat())?;
        cluster.wait_until(|_| Ok(folder.join("munge.socket").exists()))?;
        cluster.spawn("slurmctld", &["-D".into()])?;
        for node in 1..=nodes {
            cluster.spawn("slurmd", &["-D".into(), format!("-Nn{node}")])?;
        }
        cluster.wait_until(|cluster| {
            let states = cluster.command("sinfo").args(["-hN", "--format=%T"]).output()?.stdout;
            Ok(states == "idle\n".repeat(nodes).as_bytes())
        })?;
        Ok(cluster)
    }

    /// One of Slurm's programs, which knows of no other cluster or job.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("SLURM_CONF", self.folder.join("slurm.conf"));
        command
    }

    fn spawn(&mut self, daemon: &str, arguments: &[String]) -> Result<()> {
        let log = File::options().create(true).append(true).open(self.folder.join("log"))?;
        let mut command = self.command(daemon);
        self.daemons.push(command.args(arguments).stdout(log.try_clone()?).stderr(log).spawn()?);
        Ok(())
    }

    fn wait_until(&mut self, is_ready: impl Fn(&Self) -> Result<bool>) -> Result<()> {
        let end = Instant::now() + Duration::from_secs(60);
        while !is_ready(self)? {
            let all_live = self.daemons.iter_mut().all(|it| matches!(it.try_wait(), Ok(None)));
            let log = fs::read_to_string(self.folder.join("log"))?;
            ensure!(all_live && Instant::now() < end, "the cluster has not started:\n{log}");
            thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for daemon in self.daemons.iter_mut().rev() {
            if matches!(daemon.try_wait(), Ok(None)) {
                // SAFETY: the id is that of our own child, which has not been waited for.
                unsafe { libc::kill(daemon.id().cast_signed(), libc::SIGTERM) };
            }
            // It is given time to end its own helpers.
            let end = Instant::now() + Duration::from_secs(10);
            while matches!(daemon.try_wait(), Ok(None)) && Instant::now() < end {
                thread::sleep(Duration::from_millis(20));
            }
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }
}
