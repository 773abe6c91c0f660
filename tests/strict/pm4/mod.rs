//! Buffers of PM4 commands, written by hand.

pub mod commands;
pub mod dependencies;
pub mod dispatches;
mod stream;

use std::fs;
use std::process::{Command, Output};

use hsa::aql::Packet;
use hsa::{Gpu, Grain, Module};

use self::stream::{Launch, Stream};
use crate::bench::Bench;
use crate::client::printed;
use crate::harness::skip;
use crate::memory::{Address, PAGE, host_page};

/// The GPU, as far as a stream must know it.
#[derive(Clone, Copy)]
struct Chip {
    version: u32,
    dies: u32,
}

impl Chip {
    fn generation(self) -> u32 {
        self.version / 10_000
    }

    fn is_mi300_or_later(self) -> bool {
        (90400..100_000).contains(&self.version)
    }
}

struct Rig {
    bench: Bench,
    chip: Chip,
    module: Module,
}

impl Rig {
    fn new() -> Self {
        Self::compiled_with(&[])
    }

    fn compiled_with(options: &[&str]) -> Self {
        let bench = Bench::new();
        let node = bench.gpu.driver_node().unwrap();
        let file = format!("/sys/class/kfd/kfd/topology/nodes/{node}/properties");
        let properties = fs::read_to_string(file).unwrap();
        let [version, dies] = ["gfx_target_version ", "num_xcc "].map(|name| {
            properties.lines().find_map(|line| line.strip_prefix(name)).unwrap().parse().unwrap()
        });
        // SAFETY: the bytes are clang's output.
        let module = unsafe { bench.gpu.load(&compile(&bench.gpu, options)) }.unwrap();
        Self { bench, chip: Chip { version, dies }, module }
    }

    fn stream(&self) -> Stream {
        Stream::new(self.chip)
    }

    /// One work-item of a kernel that takes these pointers and then these numbers.
    fn launch(&mut self, name: &str, pointers: &[Address], numbers: &[u32]) -> Launch {
        let descriptor = Address(self.module.kernel(name).unwrap().raw());
        let [low, high, third, first, second, properties] =
            [16, 20, 44, 48, 52, 56].map(|offset| self.bench.load(descriptor.plus(offset)));
        let pointers = pointers.iter().flat_map(|&pointer| stream::halves(pointer));
        let arguments: Vec<u32> = pointers.chain(numbers.iter().copied()).collect();
        let block = self.bench.fine();
        fill(block, &arguments);

        // The scratch buffer, the packet and the queue come before the arguments' address.
        let before = (0..).zip([4, 2, 2]).map(|(bit, words)| (properties >> bit & 1) * words);
        let mut user_data = vec![0; before.sum::<u32>() as usize];
        user_data.extend(stream::halves(block));
        let preloaded = (properties >> 16 & 0x7f) as usize;
        user_data.extend((0..preloaded).map(|index| block.plus(4 * index).read()));
        user_data.resize((second >> 1 & 31) as usize, 0);
        let offset = u64::from(low) | u64::from(high) << 32;
        let trap_present = u32::from(self.chip.generation() < 12) << 6;
        Launch {
            entry: descriptor.0.wrapping_add(offset) + if preloaded == 0 { 0 } else { 256 },
            resources: [first, second | trap_present, third],
            user_data,
            threads: [1; 3],
            dimensions: [1; 3],
            initiator: stream::ENABLE | stream::START_AT_0 | (properties >> 10 & 1) << 15,
        }
    }

    /// Zeros that the GPU may cache.
    fn coarse_page(&self) -> Address {
        let page = self.bench.coarse();
        fill(page, &[0; PAGE / 4]);
        page
    }

    /// A packet for a copy of the stream in fine-grained memory.
    fn packet(&self, stream: &Stream) -> Packet {
        stream.packet_at(host_page(&self.bench.gpu, Grain::Fine))
    }

    fn run(&mut self, stream: &Stream) {
        self.bench.run(&[self.packet(stream)]);
    }
}

fn fill(start: Address, words: &[u32]) {
    assert!(4 * words.len() <= PAGE);
    words.iter().enumerate().for_each(|(index, &word)| start.plus(4 * index).write(word));
}

fn words(start: Address, count: usize) -> Vec<u32> {
    (0..count).map(|index| start.plus(4 * index).read()).collect()
}

/// The simulator has ended the child, and said this.
#[track_caller]
fn assert_refused(output: &Output, message: &str) {
    let (_, stderr) = printed(output);
    assert!(output.status.code() == Some(125) && stderr.contains(message), "{output:?}");
}

fn compile(gpu: &Gpu, options: &[&str]) -> Vec<u8> {
    let (folder, name) = (tempfile::tempdir().unwrap(), gpu.name().unwrap());
    let object = folder.path().join("pm4.hsaco");
    let clang = if name == "gfx950" { "clang-22" } else { "clang-19" };
    let status = Command::new(clang)
        .args(["-x", "cl", "-cl-std=CL2.0", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2"])
        .arg(format!("-mcpu={name}"))
        .args(options)
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/strict/pm4/kernels.cl"), "-o"])
        .arg(&object)
        .env_remove("LD_LIBRARY_PATH")
        .status()
        .unwrap_or_else(|_| skip(format!("it needs {clang}")));
    assert!(status.success(), "{clang} failed: it needs its lld too");
    fs::read(object).unwrap()
}
