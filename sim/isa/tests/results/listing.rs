//! Compares the decoder with llvm-objdump on all of a code object, whether or not it runs.

use std::collections::BTreeMap;

use hsa_sim_isa::Processor;
use libtest_mimic::Failed;

use crate::code_object::CodeObject;
use crate::mnemonic;

/// It fills the space after the last function, and never runs.
const FILLER: &str = "s_code_end";

/// One line of llvm-objdump's.
struct Listed<'a> {
    text: &'a str,
    words: Vec<u32>,
}

impl<'a> Listed<'a> {
    /// Reads the likes of `s_load_dword s0, s[4:5], 0x0 // 000000001600: C0020002 00000000`.
    fn parse(line: &'a str) -> Option<Self> {
        let (text, comment) = line.split_once("//")?;
        let words = comment.split_once(':')?.1.split_whitespace();
        let words = words.map_while(|word| u32::from_str_radix(word, 16).ok()).collect();
        Some(Self { text: text.trim(), words })
    }
}

pub fn check(code: &CodeObject) -> Result<(), Failed> {
    let output =
        code.target.program("llvm-objdump").arg("--disassemble").arg(&code.path).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    compare(code.target.processor()?, &String::from_utf8(output.stdout)?)
}

fn compare(processor: Processor, listing: &str) -> Result<(), Failed> {
    let mut listed = listing.lines().filter_map(Listed::parse).peekable();
    listed.peek().ok_or("no instruction is listed")?;
    // One example for each mnemonic is enough to read.
    let mut wrong = BTreeMap::new();
    for theirs in listed.filter(|it| it.text != FILLER) {
        let (name, ours) = (mnemonic::of(theirs.text), processor.identify(&theirs.words));
        let length = size_of_val(&*theirs.words) as u64;
        if !ours.as_ref().is_some_and(|ours| ours.0 == name && ours.1 == length) {
            wrong.insert(name, format!("{:08x?} is `{}`, not {ours:?}", theirs.words, theirs.text));
        }
    }
    if wrong.is_empty() {
        Ok(())
    } else {
        Err(Vec::from_iter(wrong.into_values()).join("\n").into())
    }
}

/// The comparison itself, on listings that are wrong on purpose.
pub fn catches_wrong_listings() -> Result<(), Failed> {
    compare(Processor::Gfx942, "s_endpgm // 1600: BF810000")?;
    for wrong in ["s_barrier // 1600: BF810000", "s_endpgm // 1600: BF810000 00000000", ""] {
        assert!(compare(Processor::Gfx942, wrong).is_err(), "`{wrong}` passes");
    }
    Ok(())
}
