//! Loading a large module from memory, and finding one of its kernels, or each.

use std::ffi::CString;
use std::fs;

use anyhow::Result;

use crate::compiler::compile;
use crate::contest::{Contest, timed};
use crate::report::{Report, Unit};
use crate::rig::{Rig, sized};

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    for kernels in sized([1000, 10_000], [2, 3]) {
        let names = Vec::from_iter((0..kernels).map(|number| format!("kernel_{number}")));
        match compile(&rig.folder, &rig.gpu.name()?, &source(&names)) {
            Ok(object) => {
                let (object, name) = (fs::read(object)?, format!("load_{kernels}"));
                let title =
                    |found| format!("Loading a module of {kernels} kernels, and finding {found}");
                load(rig, &object, &names, [&name, &title("each")], report)?;
                load(rig, &object, &names[..1], [&format!("{name}_one"), &title("one")], report)?;
            }
            Err(reason) => report.skip(&format!("a module of {kernels} kernels"), &reason),
        }
    }
    Ok(())
}

fn load(
    rig: &Rig,
    object: &[u8],
    names: &[String],
    [figure, title]: [&str; 2],
    report: &mut Report,
) -> Result<()> {
    let for_c = |end| names.iter().map(move |name| CString::new(format!("{name}{end}")));
    let symbols: Vec<CString> = for_c(".kd").collect::<Result<_, _>>()?;
    let functions: Vec<CString> = for_c("").collect::<Result<_, _>>()?;
    let mut contest = Contest::new(title, Unit::Milliseconds, 11);
    let named = |end| format!("{figure}{end}");
    contest.enter_timed(&named(""), "checked", 1, |_| {
        let (time, _module) = timed(|| {
            // SAFETY: here and below, the object is clang's output.
            let module = unsafe { rig.gpu.load(object)? };
            names.iter().try_for_each(|name| module.kernel(name).map(drop))?;
            Ok(module)
        })?;
        Ok(time)
    });
    // SAFETY: as above.
    let in_c = |_| unsafe { rig.raw.time_load(&rig.gpu, object, &symbols) };
    contest.enter_timed(&named("_c"), "C on raw HSA, which reads no metadata", 1, in_c);
    if let Ok(hip) = &rig.hip {
        // SAFETY: as above.
        let on_hip = |_| unsafe { hip.time_load(object, &functions) };
        contest.enter_timed(&named("_hip"), "hipModuleLoadData, hipModuleGetFunction", 1, on_hip);
    }
    contest.ratio(&named("_vs_c"), &named(""), &named("_c"));
    contest.ratio(&named("_vs_hip"), &named(""), &named("_hip"));
    contest.run(report)
}

/// Each kernel has saxpy's arguments.
fn source(names: &[String]) -> String {
    let kernel = |name| {
        format!(
            "kernel void {name}(global float *y, global const float *x, float a, uint n) {{
               y[n] = a * x[__builtin_amdgcn_workgroup_size_x()];
             }}\n"
        )
    };
    names.iter().map(kernel).collect()
}
