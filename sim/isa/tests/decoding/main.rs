//! The decoder against LLVM's disassembler, which we did not write.
//!
//! Every opcode of every format is tried with seeded operands. Wherever both sides accept an
//! encoding, they must agree on its mnemonic, its length and its registers. Every opcode that we
//! know must be accepted by both at least once.

mod execution;
mod formats;
mod llvm;
#[path = "../common/mnemonic.rs"]
mod mnemonic;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use fastrand::Rng;
use hsa_sim_isa::{Processor, Register, Registers};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use llvm::Listing;

/// With how many mnemonics each has, so that a table cannot shrink unnoticed.
const PROCESSORS: [(Processor, &str, usize); 7] = [
    (Processor::Gfx90a, "gfx90a", 963),
    (Processor::Gfx942, "gfx942", 1004),
    (Processor::Gfx950, "gfx950", 1053),
    (Processor::Gfx1036, "gfx1036", 942),
    (Processor::Gfx1100, "gfx1100", 975),
    (Processor::Gfx1151, "gfx1151", 1033),
    (Processor::Gfx1201, "gfx1201", 1078),
];

const TRIES_PER_OPCODE: usize = 128;

/// AMD's manuals have these. LLVM 19 lacks them in this format, on some processors or on all.
const BEYOND_LLVM: [(&str, &str); 3] = [
    ("VOP3", "v_mov_b16"),
    ("VOPD", "v_dual_dot2acc_f32_f16"),
    ("VOPD", "v_dual_dot2acc_f32_bf16"),
];

/// An encoding that we accept.
struct Sample {
    format: &'static str,
    words: Vec<u32>,
    name: String,
    registers: Registers,
}

impl Sample {
    /// The format and mnemonic of its instruction, or of both if it has two.
    fn opcodes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.name.split(" :: ").map(|name| (self.format, name))
    }
}

fn samples(processor: Processor) -> Vec<Sample> {
    let mut rng = Rng::with_seed(0);
    let mut samples = Vec::new();
    for format in formats::of(processor) {
        for opcode in format.opcodes() {
            samples.extend((0..TRIES_PER_OPCODE).filter_map(|attempt| {
                let words = format.encode(opcode, attempt, &mut rng);
                let (name, length) = processor.identify(&words)?;
                let registers = processor.registers(&words)?;
                let words = words[..length as usize / 4].to_vec();
                Some(Sample { format: format.name, words, name, registers })
            }));
        }
    }
    samples
}

fn owner_of_half(register: &Register) -> Register {
    match *register {
        Register::Vector(number) => Register::Vector(number % 128),
        other => other,
    }
}

fn agrees(cpu: &str, sample: &Sample, theirs: &Listing) -> bool {
    let Registers { read, written } = &sample.registers;
    let (ours, all): (_, BTreeSet<_>) =
        (read | written, theirs.operands.iter().flatten().copied().collect());
    // Of a pair with two `f32`, the modifiers may leave one unread.
    let reads_halves = sample.name.starts_with("v_pk_") && sample.name.ends_with("32");
    // LLVM 19 takes the high half of a register here for a register from `v128` on.
    let all = match cpu == "gfx1201" && sample.format == "VOP1" && sample.name.contains("pk_f32") {
        true => {
            theirs.operands[1].iter().map(owner_of_half).chain(theirs.operands[0].clone()).collect()
        }
        false => all,
    };
    let has_same_registers = if reads_halves { ours.is_subset(&all) } else { ours == all };
    sample.name == theirs.name
        && theirs.has_our_length
        && has_same_registers
        && is_written_first(written, &theirs.operands, &sample.name)
}

/// Whether what is written stands first in the listing, as destinations do.
fn is_written_first(written: &BTreeSet<Register>, operands: &[Vec<Register>], name: &str) -> bool {
    let has_two =
        ["_co_", "div_scale", "64_u32", "64_i32", "_swap_b32"].iter().any(|it| name.contains(it));
    let count = if name.contains("::") { operands.len() } else { 1 + usize::from(has_two) };
    written.iter().all(|register| operands.iter().take(count).flatten().any(|it| it == register))
}

fn compare(processor: Processor, cpu: &str, mnemonics: usize) -> Result<Completion, Failed> {
    if !llvm::is_installed(cpu) {
        return Ok(Completion::ignored_with(format!("it needs {}", llvm::program(cpu))));
    }
    let samples = samples(processor);
    let listings = llvm::disassemble(cpu, samples.iter().map(|sample| &sample.words[..]))?;

    let compared: Vec<_> = (samples.iter().zip(&listings))
        .filter_map(|(ours, theirs)| Some((ours, theirs.as_ref()?)))
        .collect();
    // One example for each mnemonic is enough to read.
    let wrong = compared.iter().filter(|(ours, theirs)| !agrees(cpu, ours, theirs));
    let wrong: BTreeMap<_, _> = wrong.map(|&(ours, theirs)| (&ours.name, (ours, theirs))).collect();
    let mut problems = Vec::from_iter(wrong.values().map(|(ours, theirs)| {
        format!("{:08x?} is `{}`, not {} {:?}", ours.words, theirs.text, ours.name, ours.registers)
    }));

    let tried: BTreeSet<_> = samples.iter().flat_map(Sample::opcodes).collect();
    let confirmed = compared.iter().flat_map(|(ours, _)| ours.opcodes()).chain(BEYOND_LLVM);
    for (format, name) in tried.difference(&confirmed.collect()) {
        problems.push(format!("LLVM has no {format} {name}"));
    }
    let known: BTreeSet<_> = tried.iter().map(|&(_, name)| name).collect();
    if known.len() != mnemonics {
        problems.push(format!("{} mnemonics are known, not {mnemonics}", known.len()));
    }
    if compared.len() < samples.len() / 2 {
        problems.push(format!("LLVM accepts only {} of {}", compared.len(), samples.len()));
    }
    if problems.is_empty() { Ok(Completion::Completed) } else { Err(problems.join("\n").into()) }
}

fn forms_that_are_not_modelled_are_unknown() -> Result<(), Failed> {
    use Processor::{Gfx90a, Gfx942, Gfx1036, Gfx1100};
    // Each beside a near twin that is known.
    let cases: [(_, _, &[u32], &[u32]); 9] = [
        ("constant indices", Gfx942, &[0xd3e2_0000, 0x0202_0100], &[0xd3e2_0000, 0x0402_0100]),
        ("an image", Gfx1036, &[0xf000_0100, 0], &[0xe030_0000, 0]),
        ("global data share", Gfx90a, &[0xd81b_0000, 0], &[0xd81a_0000, 0]),
        ("a pair into group memory", Gfx90a, &[0xe055_0000, 0], &[0xe051_0000, 0]),
        ("a clamp on logic", Gfx942, &[0xd113_8000, 0x0002_0100], &[0xd113_0000, 0x0002_0100]),
        ("a late literal", Gfx942, &[0xd101_0000, 0x0002_00ff, 0], &[0xd101_0000, 0x0002_0080]),
        ("an odd pair", Gfx90a, &[0xbe81_0100], &[0xbe82_0100]),
        ("SDWA on gfx11", Gfx1100, &[0x0600_00f9, 0x0606_0600], &[0x0600_00fa, 0xff00_e400]),
        ("a missing literal", Gfx1100, &[0x7e00_02ff], &[0x7e00_02ff, 0]),
    ];
    for (form, processor, unknown, twin) in cases {
        assert_eq!(processor.identify(unknown), None, "{form}");
        assert!(processor.identify(twin).is_some(), "the twin of {form}");
    }
    Ok(())
}

fn main() -> ExitCode {
    let mut trials = Vec::from(PROCESSORS.map(|(processor, cpu, mnemonics)| {
        Trial::ignorable_test(format!("{cpu}_matches_llvm"), move || {
            compare(processor, cpu, mnemonics)
        })
    }));
    trials.extend(PROCESSORS.map(|(processor, cpu, _)| {
        Trial::test(format!("{cpu}_never_panics"), move || {
            execution::never_panics(processor, &samples(processor))
        })
    }));
    let name = "forms_that_are_not_modelled_are_unknown";
    trials.push(Trial::test(name, forms_that_are_not_modelled_are_unknown));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
