//! What kernels print with many waves at once, and what `printf` returns to them.

mod capture;
mod objects;
mod rows;

use anyhow::{Context, Result, ensure};
use hsa::{Gpu, Grid, HostCalls, Module, Queue};

use self::capture::{Lines, capture};
use self::rows::ROW_SIZE;
use super::Peers;
use super::hip::HipModule;

const WORKGROUP: usize = 128;
const ITEMS: usize = 1024;

/// A kernel of `printing.c`, its input, and how many lines it prints.
struct Case {
    kernel: &'static str,
    rows: Vec<u8>,
    lines: usize,
}

/// The first cases are also OpenCL's.
const IN_OPENCL: usize = 2;

fn cases() -> [Case; 5] {
    let line_each = |kernel, rows: Vec<u8>| Case { kernel, lines: rows.len() / ROW_SIZE, rows };
    [
        Case { kernel: "literals", rows: rows::blank(ITEMS), lines: ITEMS + ITEMS / 64 },
        line_each("vectors", rows::blank(ITEMS)),
        line_each("table", rows::table()),
        line_each("strings", rows::strings()),
        Case { kernel: "asserts", rows: rows::blank(ITEMS), lines: ITEMS / 8 },
    ]
}

/// The rows after a launch, and what it printed.
type Outcome = (Vec<u8>, Lines);

struct Bench<'a> {
    peers: &'a Peers<'a>,
    gpu: &'a Gpu,
    queue: Queue,
}

/// Compares on the GPU of this index, which is HIP's current one, and says how it went.
pub fn compare(peers: &Peers<'_>, index: usize, gpu: &Gpu) -> Result<()> {
    let processor = gpu.name()?;
    let [host_call, buffered, opencl] = objects::obtain(peers, &processor)?;
    let (mut bench, cases) = (Bench { peers, gpu, queue: gpu.queue()? }, cases());
    let report = |kind: &str, peer: &str, lines: Result<usize>| {
        let lines = lines.with_context(|| format!("{processor}, {kind} printf"))?;
        println!("{processor}, {kind} printf: {lines} lines agree with {peer}");
        anyhow::Ok(())
    };

    // HIP cannot read OpenCL's records, so it runs the same source with its own buffer.
    for (kind, ours, theirs, cases) in [
        ("host-call", &host_call, &host_call, &cases[..]),
        ("buffered", &buffered, &buffered, &cases[..]),
        ("OpenCL", &opencl, &buffered, &cases[..IN_OPENCL]),
    ] {
        // SAFETY: the bytes are clang's output.
        let theirs = unsafe { peers.hip.load_module(theirs.clone())? };
        report(kind, "HIP's", bench.agree(ours, cases, |case| on_hip(peers, &theirs, case)))?;
    }
    let Some(runtime) = &peers.opencl else {
        println!("SKIPPED: printf beside AMD's OpenCL, which comes only with --rocm 7.2");
        return Ok(());
    };
    // SAFETY: as above.
    let program = unsafe { runtime.program(index, &opencl)? };
    // SAFETY: each work-item keeps to the rows.
    let run =
        |case: &Case| unsafe { program.run(case.kernel, (case.items(), WORKGROUP), &case.rows) };
    report("OpenCL", "AMD's OpenCL's", bench.agree(&opencl, &cases[..IN_OPENCL], run))
}

fn on_hip(peers: &Peers<'_>, module: &HipModule, case: &Case) -> Result<Vec<u8>> {
    let shape = ([case.items() as u32, 1, 1], [WORKGROUP as u32, 1, 1], 0);
    // SAFETY: each work-item keeps to the rows.
    unsafe { peers.hip.run((module, case.kernel), shape, &case.rows) }
}

impl Bench<'_> {
    /// Runs the cases from `object` and with `peer`. Returns how many lines it compared.
    fn agree(
        &mut self,
        object: &[u8],
        cases: &[Case],
        peer: impl Fn(&Case) -> Result<Vec<u8>>,
    ) -> Result<usize> {
        // SAFETY: the bytes are clang's output.
        let module = unsafe { self.gpu.load(object)? };
        for case in cases {
            let theirs = capture(self.peers.folder, || peer(case))?;
            let ours = capture(self.peers.folder, || self.run(&module, case))?;
            case.check(&ours, &theirs).context(case.kernel)?;
        }
        Ok(cases.iter().map(|case| case.lines).sum())
    }

    fn run(&mut self, module: &Module, case: &Case) -> Result<Vec<u8>> {
        let (kernel, mut rows) = (module.kernel(case.kernel)?, self.gpu.upload(&case.rows)?);
        let grid = Grid::items(case.items()).workgroup(WORKGROUP);
        // SAFETY: each work-item keeps to the rows.
        unsafe { self.queue.launch(&kernel, grid, (&mut rows,))? };
        let rows = rows.to_vec()?;
        let errors = HostCalls::of(self.gpu)?.take_errors();
        errors.into_iter().next().map_or(Ok(rows), |error| Err(error.into()))
    }
}

impl Case {
    fn items(&self) -> usize {
        self.rows.len() / ROW_SIZE
    }

    fn check(&self, ours: &Outcome, theirs: &Outcome) -> Result<()> {
        for (ours, theirs) in ours.1.iter().zip(&theirs.1) {
            ensure!(ours == theirs, "the library printed\n  {ours}\nand not\n  {theirs}");
        }
        let counts = [ours.1.len(), theirs.1.len()];
        ensure!(counts == [self.lines; 2], "there are {counts:?} lines, not {}", self.lines);
        let results = rows::results(&ours.0).zip(rows::results(&theirs.0));
        for (item, (ours, theirs)) in results.enumerate() {
            ensure!(ours == theirs, "printf returned {ours} to work-item {item}, not {theirs}");
        }
        Ok(())
    }
}
