//! Asks LLVM what encodings mean.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use hsa_sim_isa::Register;
use libtest_mimic::Failed;

use crate::mnemonic;

/// LLVM 19 does not know gfx950.
pub fn program(cpu: &str) -> &'static str {
    if cpu == "gfx950" { "llvm-mc-22" } else { "llvm-mc-19" }
}

/// This follows each encoding. If LLVM takes another length, it is not listed second.
const PADDING: (u32, &str) = (0xbf80_1111, "s_nop 0x1111");
/// This separates the encodings, and is listed even when LLVM refuses one.
const SEPARATOR: (u32, &str) = (0xbf80_2222, "s_nop 0x2222");

/// What LLVM makes of an encoding.
#[derive(Debug)]
pub struct Listing {
    pub text: String,
    pub name: String,
    pub has_our_length: bool,
    /// The general-purpose registers of each operand.
    pub operands: Vec<Vec<Register>>,
}

pub fn is_installed(cpu: &str) -> bool {
    Command::new(program(cpu)).arg("--version").output().is_ok()
}

/// A listing for each encoding that LLVM accepts.
pub fn disassemble<'a>(
    cpu: &str,
    encodings: impl ExactSizeIterator<Item = &'a [u32]>,
) -> Result<Vec<Option<Listing>>, Failed> {
    let count = encodings.len();
    let text: String = encodings
        .map(|words| group(&[words, &[PADDING.0]].concat()) + &group(&[SEPARATOR.0]))
        .collect();
    let mut input = tempfile::tempfile()?;
    input.write_all(text.as_bytes())?;
    input.rewind()?;

    let mut command = Command::new(program(cpu));
    command.args(["--disassemble", "-triple=amdgcn", &format!("-mcpu={cpu}")]);
    let output = String::from_utf8(command.stdin(input).stderr(Stdio::null()).output()?.stdout)?;
    let mut listings: Vec<_> = output.split(SEPARATOR.1).map(parse).collect();
    listings.pop();
    if listings.len() != count {
        return Err(format!("LLVM listed {} of {count} encodings", listings.len()).into());
    }
    Ok(listings)
}

/// Bytes in brackets stand alone, so that a refusal does not throw off what follows.
fn group(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    format!("[{}]\n", bytes.map(|byte| format!("{byte} ")).collect::<String>())
}

fn parse(text: &str) -> Option<Listing> {
    let mut lines = text.lines().map(str::trim).filter(|line| !matches!(*line, "" | ".text"));
    // LLVM lists some encodings that it knows to be wrong, with a remark.
    let line = lines.next().filter(|line| !line.contains("/*") && !line.contains(';'))?;
    let halves = line.split(" :: ").map(|half| half.split_once(' ').unwrap_or((half, "")));
    let operands = halves.flat_map(|(_, operands)| operands.split(", "));
    Some(Listing {
        text: line.into(),
        name: mnemonic::of(line),
        has_our_length: lines.eq([PADDING.1]),
        operands: operands.map(|operand| registers(operand).unwrap_or_default()).collect(),
    })
}

/// Reads the likes of `s4`, `-|v[2:3]|` and `sext(v1) clamp`.
fn registers(operand: &str) -> Option<Vec<Register>> {
    let bare = operand.split(' ').next()?.trim_start_matches("sext");
    let (file, numbers) = bare.trim_matches(['-', '|', '(', ')']).split_at_checked(1)?;
    let register = match file {
        "s" => Register::Scalar,
        "v" => Register::Vector,
        "a" => Register::Accumulator,
        _ => return None,
    };
    let numbers = numbers.trim_end_matches(".l").trim_end_matches(".h").trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    Some((first.parse().ok()?..=last.parse().ok()?).map(register).collect())
}
