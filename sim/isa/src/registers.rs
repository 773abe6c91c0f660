//! Lists the registers of a decoded instruction, so that it can be compared with a disassembler's.

use std::collections::BTreeSet;

use crate::decode::Target;
use crate::instruction::{
    Address, BufferAddress, Operand, Operation, Pattern, ScalarOperation, Transfer, VectorOperation,
};
use crate::semantics::Kind;
use crate::wave::VCC;

/// A general-purpose register.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Register {
    /// `s0` and up.
    Scalar(usize),
    /// `v0` and up.
    Vector(usize),
    /// `a0` and up.
    Accumulator(usize),
}

/// The general-purpose registers that an instruction reads and writes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Registers {
    /// Those that it takes values from. A part of a destination that it keeps does not count.
    pub read: BTreeSet<Register>,
    /// Those that it changes.
    pub written: BTreeSet<Register>,
}

impl Registers {
    pub(crate) fn of(target: Target, operation: &Operation) -> Self {
        let mut list = List { target, registers: Self::default() };
        list.operation(operation);
        list.registers
    }
}

struct List {
    target: Target,
    registers: Registers,
}

impl List {
    fn operation(&mut self, operation: &Operation) {
        use Operand::{Scalar, Vector};
        match *operation {
            Operation::Jump { target, link, .. } => {
                self.read([target], 2);
                self.write(link.map(Scalar), 2);
            }
            Operation::Clock { destination, wide } => {
                self.write([Scalar(destination)], 1 + usize::from(wide));
            }
            Operation::ReadHardware { destination, .. } => self.write([Scalar(destination)], 1),
            Operation::WriteHardware { value, .. } => self.read([value], 1),
            Operation::StartIndexing { index, .. } => self.read([index], 1),
            Operation::Scalar(ScalarOperation { arithmetic, sources, destination, .. }) => {
                for (source, ty) in sources.into_iter().zip(arithmetic.sources) {
                    self.read([source], ty.words());
                }
                self.write(
                    [Scalar(destination)],
                    arithmetic.shape.value.map_or(0, |ty| ty.words()),
                );
            }
            Operation::Vector(ref operation) => self.vector(operation),
            Operation::Uniform { operation, destination } => {
                self.vector(&VectorOperation { destination: None, ..operation });
                self.write([Scalar(destination)], 1);
            }
            Operation::Dual(ref both) => both.iter().for_each(|operation| self.vector(operation)),
            Operation::Product(ref product) => {
                let (matrix, lanes) = (product.matrix, self.target.wave_size as usize);
                for (side, factor) in product.factors.iter().enumerate() {
                    self.read([Vector(factor.register)], matrix.factor_words(side, lanes));
                    self.read(factor.indices.map(|(register, _)| Vector(register)), 1);
                    self.read(factor.scale.map(|(scales, _)| scales), 1);
                }
                self.read([product.addend], matrix.sum_words(lanes));
                self.write([Vector(product.destination)], matrix.sum_words(lanes));
            }
            Operation::ReadLane { destination, source, lane } => {
                self.read(lane.into_iter().chain([Vector(source)]), 1);
                self.write([Scalar(destination)], 1);
            }
            Operation::WriteLane { destination, value, lane } => {
                self.read([value, lane], 1);
                self.write([Vector(destination)], 1);
            }
            Operation::ScalarLoad(ref load) => {
                self.read([Scalar(load.base)], if load.buffered { 4 } else { 2 });
                self.read([load.variable_offset], 1);
                self.write([Scalar(load.destination)], load.bytes.div_ceil(4));
            }
            Operation::Prefetch { base, base_words, length } => {
                self.read([Scalar(base)], base_words);
                self.read([length], 1);
            }
            Operation::WaveSync { count, .. } => self.read([Vector(count)], 1),
            Operation::Transfer(ref transfer) => self.transfer(transfer),
            Operation::TransferPair(ref both) => both.iter().for_each(|each| self.transfer(each)),
            _ => {}
        }
    }

    fn vector(&mut self, operation: &VectorOperation) {
        let mask_words = self.target.wave_size as usize / 32;
        for source in operation.sources.iter().flatten() {
            let is_mask = source.ty.kind == Kind::Flag;
            self.read([source.operand], if is_mask { mask_words } else { source.ty.words() });
        }
        match operation.shuffle.map(|shuffle| shuffle.pattern) {
            Some(Pattern::Rows { lists, .. }) => self.read(lists, 1),
            Some(Pattern::InRows { origins, .. }) => self.read([Operand::Vector(origins)], 1),
            Some(Pattern::Gather { addresses, .. } | Pattern::Scatter { addresses, .. }) => {
                self.read([Operand::Vector(addresses)], 1);
            }
            _ => {}
        }
        if let Some(destination) = operation.destination {
            self.write([Operand::Vector(destination.register)], destination.ty.words());
        }
        self.write(operation.masks.into_iter().flatten().map(Operand::Scalar), mask_words);
    }

    fn transfer(&mut self, transfer: &Transfer) {
        use Operand::{Scalar, Vector};
        match transfer.address {
            Address::Flat(pair) | Address::Global(pair) => self.read([Vector(pair)], 2),
            Address::Based { base, vector } => {
                self.read([Scalar(base)], 2);
                self.read([Vector(vector)], 1);
            }
            Address::Scratch { scalar, vector } => {
                self.read(vector.map(Vector).into_iter().chain([scalar]), 1);
            }
            Address::Buffer(BufferAddress { descriptor, index, scalar, vector }) => {
                self.read([Scalar(descriptor)], 4);
                self.read(index.into_iter().chain(vector).map(Vector).chain([scalar]), 1);
            }
            Address::Group(register) => self.read([Vector(register)], 1),
        }
        self.read(transfer.data.into_iter().flatten().map(Vector), transfer.access.words());
        self.write(transfer.result.map(Vector), transfer.access.words());
    }

    fn read(&mut self, operands: impl IntoIterator<Item = Operand>, words: usize) {
        self.registers.read.extend(expand(self.target, operands, words));
    }

    fn write(&mut self, operands: impl IntoIterator<Item = Operand>, words: usize) {
        self.registers.written.extend(expand(self.target, operands, words));
    }
}

/// The general-purpose registers among operands that are each `words` long.
fn expand(
    target: Target,
    operands: impl IntoIterator<Item = Operand>,
    words: usize,
) -> impl Iterator<Item = Register> {
    operands.into_iter().flat_map(move |operand| {
        (0..words).filter_map(move |word| match operand {
            Operand::Scalar(first) if first < VCC => Some(Register::Scalar(first + word)),
            Operand::Vector(first) => Some(match first.checked_sub(target.first_accumulator) {
                Some(accumulator) => Register::Accumulator(accumulator + word),
                None => Register::Vector(first + word),
            }),
            _ => None,
        })
    })
}
