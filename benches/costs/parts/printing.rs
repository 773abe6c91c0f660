//! What a kernel's `printf` costs the host, through Rust, C and HIP.
//!
//! The kernels must run, and the simulator takes far longer over them than the host does. So a
//! figure is the CPU time of every thread but the simulator's. The lines go to a file.

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::capture::capture;
use crate::compiler::compile_hip;
use crate::contest::Contest;
use crate::cpu_time::host_cpu_time;
use crate::report::{Report, Unit};
use crate::rig::{Rig, sized};
use crate::sides::Sides;
use crate::sweep::Call;

/// HIP writes four bytes past its copy of a buffered record. With three arguments, `malloc` leaves
/// room for them.
const SOURCE: &str = r#"
    extern "C" __attribute__((device)) int printf(const char *, ...);
    extern "C" __attribute__((global)) void run() {
      int group = __builtin_amdgcn_workgroup_id_x(), item = __builtin_amdgcn_workitem_id_x();
      printf("group %d, item %d: x = %f\n", group, item, (group + item) * 0.37);
    }"#;

/// The lines of a launch, and the launches of a turn.
const SIZES: [(usize, u32); 2] = [(1, 20), (16_384, 1)];
/// Long enough for a side's threads to stop spinning, which belongs to that side's turn.
const SETTLING: Duration = Duration::from_millis(1);

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let Some(sides) = Sides::with_c_if_built(rig, report) else { return Ok(()) };
    rig.hip.iter().try_for_each(|hip| hip.sleep_in_waits())?;
    let processor = rig.gpu.name()?;
    for kind in ["hostcall", "buffered"] {
        match compile_hip(&rig.folder, &processor, SOURCE, &[&format!("-mprintf-kind={kind}")]) {
            Ok(object) => SIZES[..sized(2, 1)]
                .iter()
                .try_for_each(|&size| compare((kind, &object), size, &sides, report))?,
            Err(reason) => report.skip(&format!("{kind} printf"), &reason),
        }
    }
    Ok(())
}

fn compare(
    (kind, object): (&str, &Path),
    (lines, launches): (usize, u32),
    sides: &Sides<'_>,
    report: &mut Report,
) -> Result<()> {
    let name = format!("printf_{kind}_{lines}");
    if !Contest::has_any_of(&name) {
        return Ok(());
    }
    let (folder, launches) = (&tempfile::tempdir()?, sized(launches, 1));
    let title = format!("{name}: CPU time for a line, with its share of a launch and a wait");
    let mut contest = Contest::new(title, Unit::Nanoseconds, 9);
    for (naming, mut caller) in sides.callers(Call::Print, lines)? {
        // SAFETY: the object was compiled from `SOURCE`.
        unsafe { caller.load(object) }?;
        let (figure, mut heap) = (format!("{name}{}", naming.suffix), vec![0; lines]);
        contest.enter_timed(&figure, naming.label, launches * lines as u32, move |count| {
            let (time, printed) = capture(folder.path(), || {
                let start = host_cpu_time()?;
                caller.call(launches, &mut heap)?;
                thread::sleep(SETTLING);
                Ok(host_cpu_time()?.saturating_sub(start))
            })?;
            ensure!(printed.len() == count as usize, "{} lines, not {count}", printed.len());
            Ok(time)
        });
    }
    contest.shares_of_hip(&name);
    contest.run(report)
}
