//! Where each format has its opcode and its operands, to make up encodings from.

use std::ops::Range;

use fastrand::Rng;
use hsa_sim_isa::Processor;

/// Codes of a first source that announce one more word: DPP8, SDWA, DPP16 and a literal.
const EXTENSIONS: [u128; 4] = [233, 249, 250, 255];

/// A source that `s_sendmsg_rtn` accepts.
const QUERY_REAL_TIME: u128 = 131;

/// Places count through all four words.
#[derive(Debug, Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    /// The bits that are always set.
    prefix: u32,
    opcode_place: u32,
    opcode_count: u32,
    /// Runs of fields, each as its first bit and then their widths.
    fields: &'static [&'static [u32]],
    /// The first source, if it can announce an extension.
    source_place: Option<u32>,
    /// A value that some opcodes insist on, and its mask.
    usual: (u128, u128),
}

const fn format(
    name: &'static str,
    prefix: u32,
    (opcode_place, opcode_count): (u32, u32),
    fields: &'static [&'static [u32]],
) -> Format {
    Format { name, prefix, opcode_place, opcode_count, fields, source_place: None, usual: (0, 0) }
}

const LITERAL: &[u32] = &[32, 32];
const SDWA_OR_DPP: &[u32] = &[32, 8, 3, 2, 3, 3, 1, 2, 2, 3, 1, 2, 2];
const THREE_SOURCES: &[u32] = &[32, 9, 9, 9, 2, 3, 8, 9, 3, 4, 8];
const FOUR_REGISTERS: &[u32] = &[32, 8, 8, 7, 1, 8];

pub fn of(processor: Processor) -> Vec<Format> {
    let is_gfx9 = matches!(processor, Processor::Gfx90a | Processor::Gfx942 | Processor::Gfx950);
    let by_family = |gfx9, later| if is_gfx9 { gfx9 } else { later };
    let extensible = |place, format| Format { source_place: Some(place), ..format };
    let (vop3, vop3p) = (by_family(0xd000_0000, 0xd400_0000), by_family(0xd380_0000, 0xcc00_0000));
    let (null, segment_place) = match processor {
        Processor::Gfx1036 => (0x7d, 14),
        Processor::Gfx1100 | Processor::Gfx1151 | Processor::Gfx1201 => (0x7c, 16),
        _ => (0x7f, 14),
    };
    let with_null = |place: u32, format| Format { usual: (null << place, 0x7f << place), ..format };
    let high_halves = 1 << 14 | 0b11 << 59;
    let flat = |name, segment: u32| {
        let fields: &[&[u32]] = match segment_place {
            14 => &[&[0, 11, 1, 1, 1], &[16, 1, 1], FOUR_REGISTERS],
            _ => &[&[0, 11, 1, 1, 1, 1, 1], FOUR_REGISTERS],
        };
        with_null(48, format(name, 0xdc00_0000 | segment << segment_place, (18, 128), fields))
    };
    let vop3_opcodes = (16, by_family(896, 1024));
    let mut formats = vec![
        Format {
            usual: (QUERY_REAL_TIME, 0xff),
            ..format("SOP1", 0xbe80_0000, (8, 256), &[&[0, 8], &[16, 7], LITERAL])
        },
        format("SOP2", 0x8000_0000, (23, 96), &[&[0, 8, 8, 7], LITERAL]),
        format("SOPC", 0xbf00_0000, (16, 128), &[&[0, 8, 8], LITERAL]),
        with_null(16, format("SOPK", 0xb000_0000, (23, 29), &[&[0, 2, 4, 10, 7], LITERAL])),
        format("SOPP", 0xbf80_0000, (16, 128), &[&[0, 1, 15]]),
        format(
            "SMEM",
            by_family(0xc000_0000, 0xf400_0000),
            (18, 256),
            &[&[0, 6, 7, 1, 1, 2, 1], &[32, 7, 14], &[57, 7]],
        ),
        extensible(0, format("VOP1", 0x7e00_0000, (9, 256), &[&[0, 9], &[17, 8], SDWA_OR_DPP])),
        extensible(0, format("VOP2", 0, (25, 62), &[&[0, 9, 8, 8], SDWA_OR_DPP])),
        extensible(0, format("VOPC", 0x7c00_0000, (17, 256), &[&[0, 9, 8], SDWA_OR_DPP])),
        extensible(32, format("VOP3", vop3, vop3_opcodes, &[&[0, 8, 3, 4, 1], THREE_SOURCES])),
        Format {
            usual: (high_halves, high_halves),
            ..extensible(
                32,
                format("VOP3P", vop3p, (16, 128), &[&[0, 8, 3, 3, 1, 1], THREE_SOURCES]),
            )
        },
        format("DS", 0xd800_0000, (by_family(17, 18), 256), &[&[0, 8, 8], FOUR_REGISTERS]),
        format(
            "GDS",
            by_family(0xd801_0000, 0xd802_0000),
            (by_family(17, 18), 256),
            &[&[0, 16], &[32, 8]],
        ),
        flat("FLAT", 0),
        flat("SCRATCH", 1),
        flat("GLOBAL", 2),
        format(
            "MUBUF",
            0xe000_0000,
            (18, 128),
            &[&[0, 12, 1, 1, 1, 1], &[32, 8, 8, 5, 1, 1, 1, 8]],
        ),
    ];
    // A matrix instruction has vector registers for all of its sources.
    let vectors = 1 << 40 | 1 << 49 | 1 << 58;
    let fields: &[&[u32]] = &[&[0, 8, 3, 4, 1], &[32, 8], &[41, 8], &[50, 8], &[59, 2, 3]];
    let (set, clear) = if is_gfx9 { (0, 0x7800) } else { (high_halves, 0) };
    let usual = (vectors | set, vectors | set | clear);
    formats.push(Format { usual, ..format("VOP3P", vop3p, (16, 128), fields) });
    if processor == Processor::Gfx950 {
        let fields: &[&[u32]] = &[
            &[11, 2],
            &[32, 9, 9],
            &[59, 2],
            &[64, 8, 2],
            &[96, 8],
            &[105, 8],
            &[114, 8],
            &[125, 2],
        ];
        let set = 0xd380_0800 << 64 | vectors << 64 | 1 << 58;
        formats
            .push(Format { usual: (set, set), ..format("scaled", 0xd3ac_0000, (80, 128), fields) });
    }
    if processor == Processor::Gfx1201 {
        formats
            .retain(|it| !["SMEM", "GDS", "FLAT", "SCRATCH", "GLOBAL", "MUBUF"].contains(&it.name));
        let flat = |name, segment: u32| {
            let fields: &[&[u32]] = &[&[0, 7], &[32, 8], &[49, 1, 2, 3], &[55, 8], &[64, 8, 24]];
            with_null(0, format(name, 0xec00_0000 | segment << 24, (14, 128), fields))
        };
        let buffer: &[&[u32]] =
            &[&[0, 7], &[32, 8], &[41, 7], &[50, 2, 3], &[62, 1, 1], &[64, 8, 23]];
        formats.extend([
            format("SMEM", 0xf400_0000, (13, 64), &[&[0, 6, 7], &[21, 2], &[32, 24], &[57, 7]]),
            flat("VFLAT", 0),
            flat("VSCRATCH", 1),
            flat("VGLOBAL", 2),
            format("VBUFFER", 0xc400_0000, (14, 128), buffer),
        ]);
        // `v_permlane16_var_b32` and its twin take two vector registers and few modifiers.
        let usual = (1 << 40 | 1 << 49, 0xfffe_0300_0000_e700 | 1 << 49);
        let fields: &[&[u32]] = &[&[0, 8], &[11, 2], &[32, 8], &[41, 8]];
        formats.push(Format { usual, ..format("VOP3", 0xd700_0000, (16, 32), fields) });
        // The two halves of a barrier name the workgroup's by -1.
        formats.extend([
            Format { usual: (193, 0x7f_00ff), ..formats[0] },
            Format { usual: (0xffff, 0xffff), ..formats[4] },
        ]);
    }
    if matches!(processor, Processor::Gfx1100 | Processor::Gfx1151 | Processor::Gfx1201) {
        let fields: &[&[u32]] = &[&[0, 9, 8], &[22, 4], &[32, 9, 8, 7, 8, 32]];
        formats.push(format("VOPD", 0xc800_0000, (17, 32), fields));
    }
    formats
}

impl Format {
    pub fn opcodes(&self) -> Range<u32> {
        0..self.opcode_count
    }

    /// Most opcodes want their last fields to be zero and some registers to be even, so chance
    /// often leaves them so.
    pub fn encode(&self, opcode: u32, attempt: usize, rng: &mut Rng) -> [u32; 4] {
        let mut bits = u128::from(self.prefix) | u128::from(opcode) << self.opcode_place;
        let density = attempt % 4;
        for run in self.fields {
            let mut place = run[0];
            let count = if rng.bool() { run.len() } else { rng.usize(2..=run.len()) };
            for &width in &run[1..count] {
                let alignment = if width >= 7 && rng.u8(..4) != 0 { 4 } else { 1 };
                let is_used = rng.usize(..4) < density + usize::from(width >= 7);
                if is_used {
                    bits |= (rng.u128(..1 << width) / alignment * alignment) << place;
                }
                place += width;
            }
        }
        if let Some(place) = self.source_place.filter(|_| rng.u8(..3) == 0) {
            bits = bits & !(0x1ff << place) | EXTENSIONS[rng.usize(..EXTENSIONS.len())] << place;
        }
        if rng.bool() {
            bits = bits & !self.usual.1 | self.usual.0;
        }
        [0, 32, 64, 96].map(|place| (bits >> place) as u32)
    }
}
