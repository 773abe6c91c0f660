//! From the start of a process to the end of its first launch, and what more GPUs add.

#[path = "../../../tests/harness/launcher.rs"]
mod launcher;

use std::env;
use std::ffi::OsString;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hsa::{Runtime, Wait};

use crate::contest::{Contest, timed};
use crate::kernels;
use crate::report::{Report, Unit};
use crate::rig::{Rig, Saxpy};

/// Makes this program do what `benches/peers/first_launch.c` does, with the same arguments.
pub const CHILD: &str = "--first-launch";
const SEARCH_PATH: &str = "LD_LIBRARY_PATH";

pub fn first_launch(arguments: &[String]) -> Result<()> {
    let [object, first, count] = arguments else { bail!("{CHILD} takes OBJECT FIRST COUNT") };
    let (runtime, mut kept) = (Runtime::open()?, Vec::new());
    for index in (first.parse::<usize>()?..).take(count.parse()?) {
        let gpu = runtime.gpu(index)?;
        // SAFETY: the object is clang's output.
        let module = unsafe { gpu.load_file(object)? };
        let (mut queue, mut saxpy) = (gpu.queue()?, Saxpy::new(&gpu, module.kernel("saxpy")?)?);
        saxpy.launch(&mut queue, 0.0, 1)?;
        queue.wait(Wait::sleeping())?;
        kept.push((queue, saxpy));
    }
    println!();
    // SAFETY: nothing is left to flush.
    unsafe { libc::_exit(0) }
}

pub fn on_one_gpu(rig: &Rig, report: &mut Report) -> Result<()> {
    let gpus = rig.runtime.gpus()?;
    let index = gpus.iter().position(|gpu| gpu.agent() == rig.gpu.agent());
    let index = index.context("our GPU is not listed")?;
    let title = "From a process's start to its first finished launch";
    compare(rig, Contest::new(title, Unit::Milliseconds, 101), "start", index..index + 1, report)
}

pub fn among_many(rig: &Rig, report: &mut Report) -> Result<()> {
    let names: Vec<String> =
        rig.runtime.gpus()?.iter().map(|gpu| gpu.name()).collect::<Result<_, _>>()?;
    let count = names.len();
    if count == 1 || names.iter().any(|name| *name != names[0]) {
        report.skip("many GPUs", &anyhow::anyhow!("it needs several of one kind"));
        return Ok(());
    }
    for (share, used) in [("one", 1), ("all", count)] {
        let title =
            format!("From a process's start to a finished launch on {share} of {count} GPUs");
        let name = format!("start_{share}_of_{count}");
        compare(rig, Contest::new(title, Unit::Milliseconds, 21), &name, 0..used, report)?;
    }
    Ok(())
}

fn compare(
    rig: &Rig,
    mut contest: Contest<'_>,
    name: &str,
    gpus: Range<usize>,
    report: &mut Report,
) -> Result<()> {
    let (ours, mut peer) =
        ([launcher::invocation(), vec![CHILD.into()]].concat(), launcher::invocation());
    peer.pop();
    peer.push(rig.folder.join("first_launch").into());
    let [first, count] = [gpus.start, gpus.len()].map(|number| number.to_string().into());
    let arguments: [OsString; 3] = [kernels::object(&rig.gpu)?.into(), first, count];
    let (in_c, search) = (format!("{name}_c"), search_path(rig)?);
    for (name, label, program) in [(name, "checked", ours), (&in_c, "C on raw HSA", peer)] {
        let words = [&program[..], &arguments].concat();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env(SEARCH_PATH, &search).stdout(Stdio::piped());
        contest.enter_timed(name, label, 1, move |_| time_until_it_prints(&mut command));
    }
    contest.ratio(&format!("{name}_vs_c"), name, &in_c);
    contest.run(report)
}

/// The C program is linked against ROCr, which may be where only the library looks.
fn search_path(rig: &Rig) -> Result<OsString> {
    let own = rig.runtime.library_path().parent().map(PathBuf::from);
    let others = env::var_os(SEARCH_PATH).filter(|others| !others.is_empty());
    Ok(env::join_paths(own.into_iter().chain(others.iter().flat_map(env::split_paths)))?)
}

fn time_until_it_prints(command: &mut Command) -> Result<Duration> {
    let (time, mut child) = timed(|| {
        let mut child = command.spawn()?;
        child.stdout.iter_mut().try_for_each(|out| out.read(&mut [0]).map(drop))?;
        Ok(child)
    })?;
    let status = child.wait()?;
    ensure!(status.success(), "{command:?} has ended with {status}");
    Ok(time)
}
