//! The bit fields of gfx9's instruction formats. `None` means that something is not modelled.

use crate::instruction::{
    Address, EXEC, Instruction, M0, NONE, Name, Operand, Operation, Source, VCC,
};
use crate::semantics::{Scalar, Transfer, Type, Vector};
use crate::{Processor, gfx9};

const LITERAL: u32 = 255;
const FIRST_VECTOR: u32 = 256;
const NO_BASE: u32 = 0x7f;

type Decoded = Option<(Name, Operation)>;

struct Decoder {
    processor: Processor,
    bits: u64,
    length: u64,
}

pub(crate) fn decode(processor: Processor, words: [u32; 2]) -> Option<Instruction> {
    let bits = u64::from(words[0]) | u64::from(words[1]) << 32;
    let mut decoder =
        Decoder { processor, bits, length: if words[0] >> 30 == 0b11 { 8 } else { 4 } };
    let (name, operation) = decoder.format()?;
    Some(Instruction { name, length: decoder.length, operation })
}

impl Decoder {
    fn field(&self, start: u32, width: u32) -> u32 {
        (self.bits >> start & ((1 << width) - 1)) as u32
    }

    fn signed(&self, start: u32, width: u32) -> i64 {
        (self.bits << (64 - start - width)) as i64 >> (64 - width)
    }

    fn register(&self, start: u32) -> usize {
        self.field(start, 8) as usize
    }

    fn format(&mut self) -> Decoded {
        match self.field(23, 9) {
            0x000..=0x0f7 => self.short_vector(gfx9::VOP2_BASE + self.field(25, 6)),
            0x0f8..=0x0fb => self.short_vector(self.field(17, 8)),
            0x0fc..=0x0ff => self.short_vector(gfx9::VOP1_BASE + self.field(9, 8)),
            0x100..=0x15f => self.scalar(gfx9::sop2(self.field(23, 7))?),
            0x160..=0x17c => {
                let (name, op) = gfx9::sopk(self.field(23, 5))?;
                let sources = [Operand::Constant(u64::from(self.signed(0, 16) as u32)), NONE];
                Some((
                    name,
                    Operation::Scalar {
                        op,
                        destination: scalar_registers(self.field(16, 7), 1)?,
                        sources,
                    },
                ))
            }
            0x17d => self.scalar(gfx9::sop1(self.field(8, 8))?),
            0x17e => self.scalar(gfx9::sopc(self.field(16, 7))?),
            0x17f => {
                let (name, op) = gfx9::sopp(self.field(16, 7))?;
                Some((name, Operation::Control { op, immediate: self.bits as i16 }))
            }
            0x180..=0x187 => self.scalar_load(),
            0x1a0..=0x1a7 => self.long_vector(),
            0x1b0..=0x1b7 => self.group(),
            0x1b8..=0x1bf => self.global(),
            0x1c0..=0x1c7 => {
                let (name, op) = gfx9::mubuf(self.processor, self.field(18, 7))?;
                Some((name, Operation::Control { op, immediate: 0 }))
            }
            _ => None,
        }
    }

    fn operand(&mut self, number: u32, ty: Type) -> Option<Operand> {
        const FLOATS: [f64; 8] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0];
        let constant = match number {
            0..=127 => return scalar_registers(number, words(ty)).map(Operand::Scalar),
            128..=192 => u64::from(number - 128),
            193..=208 => (192 - i64::from(number)) as u64,
            240..=247 if ty.is_wide() => FLOATS[number as usize - 240].to_bits(),
            240..=247 => (FLOATS[number as usize - 240] as f32).to_bits().into(),
            // Only the short formats can be followed by a literal.
            LITERAL if self.field(30, 2) != 0b11 => {
                self.length = 8;
                match ty {
                    Type::F64 => self.bits & !0xffff_ffff,
                    Type::I64 => self.signed(32, 32) as u64,
                    _ => self.bits >> 32,
                }
            }
            FIRST_VECTOR.. => return Some(Operand::Vector((number - FIRST_VECTOR) as usize)),
            _ => return None,
        };
        Some(Operand::Constant(if ty.is_wide() { constant } else { constant & 0xffff_ffff }))
    }

    fn scalar(&mut self, (name, op): (Name, &'static Scalar)) -> Decoded {
        let mut sources = [NONE; 2];
        for (index, &ty) in op.sources.iter().enumerate() {
            sources[index] = self.operand(self.field(8 * index as u32, 8), ty)?;
        }
        let destination =
            op.result.map_or(Some(0), |ty| scalar_registers(self.field(16, 7), words(ty)))?;
        Some((name, Operation::Scalar { op, destination, sources }))
    }

    fn scalar_load(&mut self) -> Decoded {
        let (name, words) = gfx9::smem(self.field(18, 8))?;
        let (has_immediate, has_register) = (self.field(17, 1) != 0, self.field(14, 1) != 0);
        let offset = if has_immediate { self.signed(32, 21) } else { 0 };
        let register_offset = match (has_immediate, has_register) {
            (_, true) => self.operand(self.field(57, 7), Type::B32)?,
            (false, false) => self.operand(self.field(32, 7), Type::B32)?,
            (true, false) => NONE,
        };
        let destination = scalar_registers(self.field(6, 7), words)?;
        let base = scalar_registers(self.field(0, 6) * 2, 2)?;
        Some((name, Operation::ScalarLoad { words, destination, base, offset, register_offset }))
    }

    fn short_vector(&mut self, opcode: u32) -> Decoded {
        if opcode == gfx9::V_READFIRSTLANE_B32 {
            let destination = scalar_registers(self.field(17, 8), 1)?;
            let source = self.field(0, 9).checked_sub(FIRST_VECTOR)? as usize;
            return Some((
                "v_readfirstlane_b32".into(),
                Operation::ReadFirstLane { destination, source },
            ));
        }
        let numbers = [self.field(0, 9), FIRST_VECTOR + self.field(9, 8), 0];
        let (name, op, sources) = self.vector(opcode, numbers, self.field(17, 8))?;
        (opcode < gfx9::LONG_ONLY).then_some(())?;
        Some((
            name,
            Operation::Vector {
                op,
                destination: self.register(17),
                sources,
                mask_in: VCC,
                mask_out: VCC,
            },
        ))
    }

    fn long_vector(&mut self) -> Decoded {
        let numbers = [self.field(32, 9), self.field(41, 9), self.field(50, 9)];
        let (name, op, mut sources) = self.vector(self.field(16, 10), numbers, self.field(0, 8))?;
        // A carry's register takes the place of the `abs` and `op_sel` bits.
        let has_carry = op.writes_mask && op.result.is_some();
        let (abs, op_sel) = if has_carry { (0, 0) } else { (self.field(8, 3), self.field(11, 4)) };
        let (negate, clamp, output_scale) =
            (self.field(61, 3), self.field(15, 1), self.field(59, 2));
        (op_sel | clamp | output_scale == 0).then_some(())?;
        for (index, (source, ty)) in sources.iter_mut().zip(op.sources).enumerate() {
            let sign = if ty.is_wide() { 63 } else { 31 };
            source.clear = u64::from(abs >> index & 1) << sign;
            source.flip = u64::from(negate >> index & 1) << sign;
        }
        let mask_in = if op.reads_mask { scalar_registers(numbers[2], 2)? } else { VCC };
        let mask_out = match (op.writes_mask, has_carry) {
            (false, _) => VCC,
            (true, true) => scalar_registers(self.field(8, 7), 2)?,
            (true, false) => scalar_registers(self.field(0, 8), 2)?,
        };
        Some((
            name,
            Operation::Vector { op, destination: self.register(0), sources, mask_in, mask_out },
        ))
    }

    fn vector(
        &mut self,
        opcode: u32,
        mut numbers: [u32; 3],
        destination: u32,
    ) -> Option<(Name, &'static Vector, [Source; 3])> {
        let (name, (op, outcomes)) = gfx9::vopc(opcode)
            .or_else(|| gfx9::vop(self.processor, opcode).map(|(name, op)| (name, (op, 0))))?;
        if op.accumulates {
            numbers[2] = FIRST_VECTOR + destination;
        }
        let mut sources = [NONE, NONE, Operand::Constant(outcomes)].map(Source::from);
        for (index, &ty) in op.sources.iter().enumerate() {
            sources[index] = self.operand(numbers[index], ty)?.into();
        }
        Some((name, op, sources))
    }

    fn global(&mut self) -> Decoded {
        // Bit 13 sends a load to group memory, and bit 55 names an accumulator register.
        (self.field(13, 1) | self.field(55, 1) == 0).then_some(())?;
        let (prefix, offset, base) = match (self.field(14, 2), self.field(48, 7)) {
            (0, _) => ("flat_", self.field(0, 12).into(), None),
            (2, NO_BASE) => ("global_", self.signed(0, 13), None),
            (2, base) => ("global_", self.signed(0, 13), Some(scalar_registers(base, 2)?)),
            _ => return None,
        };
        let address = Address { base, vector: self.register(32), offset };
        let (opcode, data, result) = (self.field(18, 7), self.register(40), self.register(56));
        let (Name([name, ..]), operation) = if let Some((name, transfer)) = gfx9::flat(opcode) {
            let data = if matches!(transfer, Transfer::Store(_)) { data } else { result };
            (name, Operation::Global { transfer, address, data })
        } else {
            let (name, op) = gfx9::flat_atomic(opcode)?;
            let result = (self.field(16, 1) != 0).then_some(result);
            (name, Operation::GlobalAtomic { op, address, data, result })
        };
        Some((Name([prefix, name, ""]), operation))
    }

    fn group(&mut self) -> Decoded {
        // Bit 16 selects the global data share, and bit 25 names an accumulator register.
        (self.field(16, 1) | self.field(25, 1) == 0).then_some(())?;
        let (name, (transfer, pair_stride)) = gfx9::ds(self.field(17, 8))?;
        let [first, second] = match transfer {
            Transfer::Store(_) => [self.register(40), self.register(48)],
            _ => [self.register(56), self.register(56) + transfer.size() / 4],
        };
        let parts = match pair_stride.map(|stride| stride * transfer.size() as u32) {
            None => [Some((self.field(0, 16), first)), None],
            Some(unit) => {
                [Some((self.field(0, 8) * unit, first)), Some((self.field(8, 8) * unit, second))]
            }
        };
        Some((name, Operation::Group { transfer, address: self.register(32), parts }))
    }
}

fn words(ty: Type) -> usize {
    if ty.is_wide() { 2 } else { 1 }
}

/// The first of `count` scalar registers, if they are general ones, VCC, M0 or EXEC.
fn scalar_registers(first: u32, count: usize) -> Option<usize> {
    let first = first as usize;
    let within = |start: usize, len: usize| first >= start && first + count <= start + len;
    (within(0, 102) || within(VCC, 2) || within(M0, 1) || within(EXEC, 2)).then_some(first)
}
