//! The opcode tables against LLVM's disassembler, which we did not write.

use std::io::Write;
use std::process::{Command, ExitCode, Stdio};

use hsa_sim_isa::Processor;
use libtest_mimic::{Arguments, Completion, Trial};

const DISASSEMBLER: &str = "llvm-mc-19";
const S_NOP: u32 = 0xbf80_0000;

/// Each format's words with plain operands, and the place and width of its opcode.
const FORMATS: [([u32; 2], u32, u32); 14] = [
    ([0x8000_0000, S_NOP], 23, 6),
    ([0xb000_0000, S_NOP], 23, 4),
    ([0xbe80_0000, S_NOP], 8, 8),
    ([0xbf00_0000, S_NOP], 16, 7),
    ([0xbf80_0000, S_NOP], 16, 7),
    ([0x0000_0100, S_NOP], 25, 6),
    ([0x7e00_0100, S_NOP], 9, 8),
    ([0x7c00_0100, S_NOP], 17, 8),
    ([0xc002_0000, 0], 18, 8),
    ([0xd000_0000, 0x100], 16, 10),
    ([0xd800_0000, 0], 17, 8),
    ([0xdc00_0000, 0], 18, 7),
    ([0xdc00_8000, 0x007f_0000], 18, 7),
    ([0xe000_0000, 0], 18, 7),
];

fn compare(processor: Processor, name: &str) -> Completion {
    let encodings = FORMATS.into_iter().flat_map(|([first, second], shift, width)| {
        (0..1 << width).map(move |opcode| [first | opcode << shift, second])
    });
    let known: Vec<_> =
        encodings.filter_map(|words| Some((words, processor.identify(&words)?))).collect();
    assert!(known.len() > 300, "only {} encodings are known", known.len());

    let mut command = Command::new(DISASSEMBLER);
    command.args(["--disassemble", "-triple=amdgcn", &format!("-mcpu={name}")]);
    let Ok(mut llvm) = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() else {
        return Completion::ignored_with(format!("it needs {DISASSEMBLER}"));
    };
    // One stream, so that a wrong length throws off all that follows.
    let bytes = known.iter().flat_map(|(words, (_, length))| {
        words.iter().flat_map(|word| word.to_le_bytes()).take(*length as usize)
    });
    let text: String = bytes.map(|byte| format!("{byte} ")).collect();
    llvm.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let listing = String::from_utf8(llvm.wait_with_output().unwrap().stdout).unwrap();

    let mnemonics = listing
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .filter(|word| *word != ".text");
    let theirs: Vec<_> =
        mnemonics.map(|word| word.trim_end_matches("_e32").trim_end_matches("_e64")).collect();
    for ((words, (ours, _)), theirs) in known.iter().zip(&theirs) {
        assert_eq!(ours, theirs, "{words:08x?}");
    }
    assert_eq!(known.len(), theirs.len());
    Completion::Completed
}

fn forms_that_are_not_modelled_are_unknown() {
    assert!(Processor::Gfx942.identify(&[0xd101_0000, 0x0002_0100]).is_some(), "v_add_f32_e64");
    for (form, words) in [
        ("clamp", [0xd101_8000, 0x0002_0100]),
        ("an output scale", [0xd101_0000, 0x0802_0100]),
        ("a literal in a long format", [0xd101_0000, 0x0002_00ff]),
        ("SDWA", [0x0200_00f9, 0x0606_0600]),
        ("DPP", [0x0200_00fa, 0xff00_e400]),
        ("scratch", [0xdc50_4000, 0]),
        ("an accumulator register", [0xdc50_8000, 0x00ff_0000]),
        ("a trap register", [0xbe80_006c, 0]),
    ] {
        assert_eq!(Processor::Gfx942.identify(&words), None, "{form}");
    }
    assert_eq!(Processor::Gfx90a.identify(&[0xd208_0000, 0x100]), None, "gfx942's v_lshl_add_u64");
}

fn main() -> ExitCode {
    let processors = [(Processor::Gfx90a, "gfx90a"), (Processor::Gfx942, "gfx942")];
    let mut trials = Vec::from(processors.map(|(processor, name)| {
        Trial::ignorable_test(format!("{name}_opcodes_match_llvm"), move || {
            Ok(compare(processor, name))
        })
    }));
    trials.push(Trial::test("forms_that_are_not_modelled_are_unknown", || {
        forms_that_are_not_modelled_are_unknown();
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
