//! Asks the host's build of a file which kernels it has, and what they should compute.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use fastrand::Rng;
use libtest_mimic::Failed;

use crate::element::Element;
use crate::gpu::{Launch, OPERANDS, Outcome};
use crate::toolchain;

/// A kernel, its input, and what the host made of it.
#[derive(Debug)]
pub struct Case {
    pub launch: Launch,
    pub result_type: Element,
    /// How many units in the last place a result may be off by.
    pub tolerance: u64,
    pub expected: Outcome,
}

/// A C file on the host. It is built and run once, however many tests ask.
#[derive(Debug)]
pub struct Host {
    source: PathBuf,
    program: OnceLock<Result<PathBuf, Failed>>,
    /// For waves of 32, and of 64.
    cases: [OnceLock<Result<Vec<Case>, Failed>>; 2],
}

impl Host {
    pub fn new(source: PathBuf) -> Self {
        Self { source, program: OnceLock::new(), cases: Default::default() }
    }

    pub fn source(&self) -> &Path {
        &self.source
    }

    pub fn cases(&self, wave_size: u32) -> Result<&[Case], Failed> {
        let cases = self.cases[usize::from(wave_size == 64)].get_or_init(|| {
            let program = self.program.get_or_init(|| toolchain::compile_for_host(&self.source));
            let program = program.clone()?;
            let listing = String::from_utf8(run(&program, &[], &[])?)?;
            if listing.is_empty() {
                return Err("the file has no kernels".into());
            }
            listing.lines().map(|line| case(&program, line, wave_size)).collect()
        });
        cases.as_deref().map_err(Failed::clone)
    }
}

/// Runs the kernel that a line of the program's listing describes.
fn case(program: &Path, line: &str, wave_size: u32) -> Result<Case, Failed> {
    let fields: Vec<_> = line.split(' ').collect();
    let [name, operand_type, result_type, tolerance, x, y, z, width, height, depth] = fields[..]
    else {
        return Err(format!("not a kernel: {line}").into());
    };
    let element = |name| Element::of(name).ok_or_else(|| format!("not a type: {name}"));
    let grid: [u32; 3] = [x.parse()?, y.parse()?, z.parse()?];
    let workgroup = [width.parse()?, height.parse()?, depth.parse()?];

    // Seeded by name, so that adding a kernel leaves the input of the others alone.
    let seed = name.bytes().fold(0, |seed: u64, byte| seed.rotate_left(7) ^ u64::from(byte));
    let (mut rng, operand_type) = (Rng::with_seed(seed), element(operand_type)?);
    let operands = (0..grid.iter().product()).map(|_| operands(operand_type, &mut rng)).collect();
    let launch = Launch { kernel: name.into(), grid, workgroup, seed, operands };

    let output = run(program, &[name, &wave_size.to_string()], &launch.operand_bytes())?;
    let (results, common) = output.split_at(launch.result_size());
    Ok(Case {
        expected: Outcome::from_bytes(results, common),
        launch,
        result_type: element(result_type)?,
        tolerance: tolerance.parse()?,
    })
}

fn operands(element: Element, rng: &mut Rng) -> [u64; OPERANDS] {
    let mut operands = std::array::from_fn(|_| element.random_word(rng));
    // Chance alone would seldom try equal or neighbouring values.
    if rng.u8(..8) == 0 {
        operands[1] = operands[0] ^ rng.u64(..2);
    }
    operands
}

fn run(program: &Path, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, Failed> {
    let mut command = Command::new(program);
    let mut child = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    child.stdin.take().unwrap().write_all(input)?;
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let status = output.status;
        return Err(format!("{command:?} has undefined behaviour or crashed: {status}").into());
    }
    Ok(output.stdout)
}
