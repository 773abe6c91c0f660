//! Compiles C for the GPUs and for the host.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fmt, fs};

use hsa_sim_isa::Processor;
use libtest_mimic::Failed;

/// The release of LLVM for the host, and for each processor that it knows.
const USUAL_LLVM: u32 = 19;
const NEWER_LLVM: u32 = 22;
/// The variable by which clang itself finds the device libraries.
const DEVICE_LIBRARY_VARIABLE: &str = "HIP_DEVICE_LIB_PATH";

/// A processor to compile for.
#[derive(Debug, Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    pub version: u32,
    pub wave_size: u32,
}

impl Target {
    pub fn processor(self) -> Result<Processor, Failed> {
        Ok(Processor::from_target_version(self.version).ok_or("the processor is not known")?)
    }

    fn llvm(self) -> u32 {
        if self.name == "gfx950" { NEWER_LLVM } else { USUAL_LLVM }
    }

    /// One of LLVM's programs, from a release that knows the processor.
    pub fn program(self, name: &str) -> Command {
        Command::new(format!("{name}-{}", self.llvm()))
    }

    fn is_rdna(self) -> bool {
        self.version >= 100000
    }

    /// Whether its waves are twice their usual size, as those of ROCr's own kernels are.
    pub fn is_widened(self) -> bool {
        self.is_rdna() && self.wave_size == 64
    }
}

const TARGETS: [Target; 4] = [
    Target { name: "gfx90a", version: 90010, wave_size: 64 },
    Target { name: "gfx942", version: 90402, wave_size: 64 },
    Target { name: "gfx1036", version: 100306, wave_size: 32 },
    Target { name: "gfx1100", version: 110000, wave_size: 32 },
];

/// These share most of their instructions with one of the [`TARGETS`], so one level does for them.
const SUCCESSORS: [Target; 3] = [
    Target { name: "gfx950", version: 90500, wave_size: 64 },
    Target { name: "gfx1151", version: 110501, wave_size: 32 },
    Target { name: "gfx1201", version: 120001, wave_size: 32 },
];

/// One way to compile for a GPU.
#[derive(Debug, Clone, Copy)]
pub struct Build {
    pub target: Target,
    level: u8,
}

impl Build {
    /// The build with the fewest kinds of instruction.
    pub const PLAINEST: Self = Self { target: TARGETS[1], level: 2 };

    /// One build for each processor and size of wave.
    pub fn optimised() -> impl Iterator<Item = Self> {
        Self::all().filter(|build| build.level == 2)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let usual =
            TARGETS.into_iter().flat_map(|target| (0..=3).map(move |level| Self { target, level }));
        let rdna = TARGETS.into_iter().filter(|target| target.is_rdna());
        let widened = rdna.map(|target| Target { wave_size: 64, ..target });
        usual.chain(widened.chain(SUCCESSORS).map(|target| Self { target, level: 2 }))
    }
}

impl fmt::Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let width = if self.target.is_widened() { "_wave64" } else { "" };
        write!(formatter, "{}{width}_O{}", self.target.name, self.level)
    }
}

/// The path of one of this test's own files.
pub fn source(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/results").join(relative)
}

pub fn stem(source: &Path) -> String {
    source.file_stem().unwrap().to_string_lossy().into_owned()
}

fn needs_device_library(file: &Path) -> bool {
    stem(file) == "device_library"
}

/// AMD's math library, and the modules that configure it.
fn device_library_modules(target: Target) -> Result<[PathBuf; 6], Failed> {
    let folder = PathBuf::from(env::var(DEVICE_LIBRARY_VARIABLE)?);
    let version = format!("oclc_isa_version_{}", target.name.trim_start_matches("gfx"));
    let modules = [
        "ocml",
        "oclc_finite_only_off",
        "oclc_unsafe_math_off",
        "oclc_daz_opt_off",
        "oclc_correctly_rounded_sqrt_on",
        &version,
    ];
    Ok(modules.map(|module| folder.join(module).with_extension("bc")))
}

/// What it would take to compile `file`, if something is missing.
pub fn missing_for(file: &Path, target: Target) -> Option<String> {
    if needs_device_library(file) && env::var_os(DEVICE_LIBRARY_VARIABLE).is_none() {
        return Some(format!("the folder of ROCm's ocml.bc in {DEVICE_LIBRARY_VARIABLE}"));
    }
    static USUAL: LazyLock<Option<String>> = LazyLock::new(|| missing_program(USUAL_LLVM));
    static NEWER: LazyLock<Option<String>> = LazyLock::new(|| missing_program(NEWER_LLVM));
    USUAL.clone().or_else(|| NEWER.clone().filter(|_| target.llvm() == NEWER_LLVM))
}

fn missing_program(llvm: u32) -> Option<String> {
    let programs = ["clang", "ld.lld", "llvm-objdump"].map(|name| format!("{name}-{llvm}"));
    programs.into_iter().find(|program| Command::new(program).arg("--version").output().is_err())
}

/// Builds a code object. In plain C, division and square root are correctly rounded.
pub fn compile_for_gpu(file: &Path, build: Build) -> Result<PathBuf, Failed> {
    let mut command = build.target.program("clang");
    command.arg(format!("-DLANES={}", build.target.wave_size));
    command.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-fvisibility=hidden"]);
    command.args(["-fconvergent-functions", &format!("-mcpu={}", build.target.name)]);
    // Without this, float atomics are all loops of compare and swap.
    command.arg("-munsafe-fp-atomics");
    command.arg(format!("-O{}", build.level));
    if build.target.is_widened() {
        command.arg("-mwavefrontsize64");
    }
    // As in HIP's own kernels. Without the preload, such a kernel starts with a trap.
    if stem(file) == "machine" && !build.target.is_rdna() {
        command.args(["-mllvm", "-amdgpu-kernarg-preload-count=2"]);
    }
    if needs_device_library(file) {
        for module in device_library_modules(build.target)? {
            command.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]).arg(module);
        }
    }
    compile(command, file, &format!("{build}.hsaco"))
}

/// Builds the program of `support/host.c`, which dies of any undefined behaviour.
pub fn compile_for_host(file: &Path) -> Result<PathBuf, Failed> {
    let mut command = Command::new(format!("clang-{USUAL_LLVM}"));
    command.args(["-fsanitize=undefined,float-cast-overflow", "-fsanitize-trap=all"]);
    // The GPU rounds `_Float16` after every operation.
    command.args(["-Xclang", "-ffloat16-excess-precision=none"]);
    // Wide vectors are passed only within one file, so their calling convention does not matter.
    command.arg("-Wno-psabi");
    command.args([source("support/host.c"), source("support/schedule.c")]);
    command.args(["-Wl,--no-as-needed", "-lm"]);
    compile(command, file, "host")
}

fn compile(mut command: Command, file: &Path, suffix: &str) -> Result<PathBuf, Failed> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("results");
    fs::create_dir_all(&folder)?;
    let product = folder.join(format!("{}.{suffix}", stem(file)));
    command.args(["-std=gnu23", "-Wall", "-Werror", "-fno-strict-aliasing"]);
    command.args(["-ffp-contract=off", "-fno-math-errno"]);
    command.arg("-I").arg(source("support")).arg(file).arg("-o").arg(&product);
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?}:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(product)
}
