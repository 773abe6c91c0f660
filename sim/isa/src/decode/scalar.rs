//! The scalar formats: SOP1, SOP2, SOPC, SOPK and SOPP.

use super::operand::{LITERAL, PAIR, WORD};
use super::{Decoder, Word, require};
use crate::aperture::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::instruction::{
    HardwareField, HardwareRegister, Operand, Operation, Part, ScalarOperation,
};
use crate::mode::Mode;
use crate::processor::Family::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::semantics::Kind;
use crate::semantics::control::{Condition, Control};
use crate::semantics::scalar::{Arithmetic, Routing, Scalar, s_mov_b32, s_mov_b64};
use crate::wave::{DISCARD, EXEC, FLAT_SCRATCH, MODE};

/// The trap that asks for a debugger, and that the handler ignores when there is none.
const DEBUG_TRAP: u32 = 3;

/// The code of the constant -1, which names the workgroup's own barrier.
const WORKGROUP_BARRIER: u32 = 193;

const MESSAGE_INTERRUPT: u32 = 1;
const MESSAGE_FREE_REGISTERS: u32 = 3;
const QUERY_DOORBELL: u32 = 128;
const QUERY_REAL_TIME: u32 = 131;

/// Where a source of scalar arithmetic is.
#[derive(Debug, Clone, Copy)]
enum Field {
    Code(u32),
    /// The low half of the instruction.
    Immediate,
}

impl Decoder<'_> {
    pub(super) fn scalar(&mut self, word: Word) -> Option<Operation> {
        let [first, second, destination] =
            [0..=7, 8..=15, 16..=22].map(|places| Field::Code(word.bits(places)));
        let (scalar, fields) = match word.bits(23..=29) {
            0x7d => (self.find(|t| t.sop1, word.bits(8..=15))?, [first, destination]),
            0x7e => (self.find(|t| t.sopc, word.bits(16..=22))?, [first, second]),
            0x7f => (self.find(|t| t.sopp, word.bits(16..=22))?, [Field::Immediate; 2]),
            opcode @ 0x60.. => match self.find(|t| t.sopk, opcode - 0x60)? {
                compare @ Scalar::Arithmetic(Arithmetic { shape, .. }, _)
                    if shape.value.is_none() =>
                {
                    (compare, [destination, Field::Immediate])
                }
                other => (other, [Field::Immediate, destination]),
            },
            opcode => (self.find(|t| t.sop2, opcode)?, [first, second]),
        };
        self.perform(scalar, word, fields)
    }

    fn perform(&mut self, scalar: Scalar, word: Word, fields: [Field; 2]) -> Option<Operation> {
        let (arithmetic, routing) = match scalar {
            Scalar::Arithmetic(arithmetic, routing) => (arithmetic, routing),
            Scalar::Control(control) => return self.control(control, word),
        };
        let on_exec = matches!(routing, Routing::SaveExec | Routing::WriteExec);
        let [first, second] = fields;
        let fields: &[Field] = match routing {
            Routing::Accumulate => &[first, second, Field::Code(word.bits(16..=22))],
            Routing::LiteralFactor => &[first, Field::Code(LITERAL), second],
            Routing::LiteralAddend => &[first, second, Field::Code(LITERAL)],
            _ => &fields,
        };
        let mut sources = [Operand::Constant(0); 3];
        for (index, &ty) in arithmetic.sources.iter().enumerate() {
            sources[index] = match (fields.get(index), ty.kind) {
                (None, _) => Operand::Scc,
                _ if on_exec && index == 1 => Operand::Scalar(EXEC),
                (Some(&Field::Code(code)), _) => self.uniform(code, ty)?,
                (Some(_), Kind::Signed) => Operand::Constant(word.signed(0..=15) as u64),
                (Some(_), _) => Operand::Constant(word.bits(0..=15).into()),
            };
        }
        let destination = match arithmetic.shape.value {
            Some(ty) => self.scalars(word.bits(16..=22), ty.words())?,
            None => DISCARD,
        };
        Some(Operation::Scalar(ScalarOperation { arithmetic, routing, sources, destination }))
    }

    fn control(&mut self, control: Control, word: Word) -> Option<Operation> {
        let (source, register) = (word.bits(0..=7), word.bits(16..=22));
        let next = self.address.wrapping_add(self.length());
        let near = Operand::Constant(next.wrapping_add_signed(4 * i64::from(word.signed(0..=15))));
        let jump = |target, link| Operation::Jump { condition: Condition::Always, target, link };
        let set_mode = |offset, width, value: u32| Operation::WriteHardware {
            field: HardwareField {
                register: HardwareRegister::Stored(MODE),
                part: Part { offset, width },
            },
            value: Operand::Constant(value.into()),
        };
        Some(match control {
            Control::Nothing => Operation::Nothing,
            Control::Wait => self.is_null(register).then_some(Operation::Nothing)?,
            Control::Illegal => Operation::Illegal,
            Control::End => Operation::End,
            Control::Barrier => Operation::Barrier,
            Control::Arrive => (source == WORKGROUP_BARRIER).then_some(Operation::Nothing)?,
            Control::AwaitOthers => (word.signed(0..=15) == -1).then_some(Operation::Barrier)?,
            Control::Sleep => Operation::Sleep,
            Control::Trap if source == DEBUG_TRAP => Operation::Nothing,
            Control::Halt if !word.bit(0) => Operation::Nothing,
            // Only a debugger resumes a halted wave. Compilers halt where a trap might return.
            Control::Trap | Control::Halt => Operation::Trap,
            Control::Message => match (word.bits(0..=15), self.family) {
                (MESSAGE_INTERRUPT, _) => Operation::Interrupt,
                (MESSAGE_FREE_REGISTERS, Gfx11 | Gfx12) => Operation::Nothing,
                _ => return None,
            },
            Control::Query { wide } => {
                let destination = self.scalars(register, 1 + usize::from(wide))?;
                match source {
                    QUERY_REAL_TIME => Operation::Clock { destination, wide },
                    QUERY_DOORBELL if !wide => constant(s_mov_b32, destination, 0)?,
                    _ => return None,
                }
            }
            Control::Branch(condition) => Operation::Jump { condition, target: near, link: None },
            Control::Call => jump(near, Some(self.scalars(register, 2)?)),
            Control::SetPc => jump(self.uniform(source, PAIR)?, None),
            Control::SwapPc => jump(self.uniform(source, PAIR)?, Some(self.scalars(register, 2)?)),
            Control::GetPc => constant(s_mov_b64, self.scalars(register, 2)?, next)?,
            Control::GetRegister => Operation::ReadHardware {
                field: self.hardware_field(word)?,
                destination: self.scalars(register, 1)?,
            },
            Control::SetRegister => Operation::WriteHardware {
                field: self.hardware_field(word)?,
                value: self.uniform(register, WORD)?,
            },
            Control::SetRegisterToLiteral => Operation::WriteHardware {
                field: self.hardware_field(word)?,
                value: Operand::Constant(self.literal()?.into()),
            },
            Control::RoundMode => set_mode(Mode::ROUNDING, 4, source),
            Control::DenormalMode => set_mode(Mode::DENORMALS, 4, source),
            Control::IndexingOff => set_mode(Mode::INDEXING, 1, 0),
            Control::IndexingOn => Operation::StartIndexing {
                index: self.uniform(source, WORD)?,
                operands: word.bits(8..=11),
            },
        })
    }

    fn hardware_field(&self, word: Word) -> Option<HardwareField> {
        let (offset, width) = (word.bits(6..=10), word.bits(11..=15) + 1);
        let register = match (word.bits(0..=5), self.family) {
            // Only the bits for saturation, rounding and denormals are where they used to be.
            (1, Gfx12) if (offset, width) == (Mode::F16_SATURATES, 1) => {
                HardwareRegister::Stored(MODE)
            }
            (1, Gfx12) if offset + width > Mode::CLAMPS_NAN => return None,
            (1, _) => HardwareRegister::Stored(MODE),
            (15, Gfx9 | Gfx10 | Gfx11) => {
                HardwareRegister::Constant((SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48) as u32)
            }
            (20, Gfx10 | Gfx11 | Gfx12) => HardwareRegister::Stored(FLAT_SCRATCH),
            (21, Gfx10 | Gfx11 | Gfx12) => HardwareRegister::Stored(FLAT_SCRATCH + 1),
            (29, Gfx10 | Gfx11) => HardwareRegister::Cycles { first: 0, bits: 20 },
            (29, Gfx12) => HardwareRegister::Cycles { first: 0, bits: 32 },
            (30, Gfx12) => HardwareRegister::Cycles { first: 32, bits: 32 },
            // These say where the wave runs, which is always in the first slot.
            (4, Gfx9) | (23 | 24, Gfx10 | Gfx11 | Gfx12) => HardwareRegister::Constant(0),
            (20, _) if self.target.processor.is_like_gfx942() => HardwareRegister::Constant(0),
            _ => return None,
        };
        require(offset + width <= 32)?;
        Some(HardwareField { register, part: Part { offset, width } })
    }
}

/// A move of a value that is known while decoding.
fn constant(mov: Scalar, destination: usize, value: u64) -> Option<Operation> {
    let Scalar::Arithmetic(arithmetic, routing) = mov else { return None };
    let sources = [Operand::Constant(value); 3];
    Some(Operation::Scalar(ScalarOperation { arithmetic, routing, sources, destination }))
}
