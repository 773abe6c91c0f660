//! Which opcode means what, for each family.
//!
//! An entry is an opcode and its mnemonic. The semantics are those of the same name, unless others
//! follow an `=`.

macro_rules! table {
    (@semantics $name:ident) => { $name };
    (@semantics $name:ident $semantics:expr) => { $semantics };
    ($($opcode:literal $name:ident $(= $semantics:expr)?,)*) => {
        &[$(($opcode, stringify!($name), table!(@semantics $name $($semantics)?))),*]
    };
}

/// Each entry is a run of opcodes: the first `v_cmp`, the first `v_cmpx`, and their predicates.
macro_rules! compares {
    ($($plain:literal $to_exec:literal $name:ident $predicates:expr,)*) => {
        &[$(Compares {
            first: [$plain, $to_exec],
            name: stringify!($name),
            semantics: $name,
            predicates: $predicates,
        }),*]
    };
}

mod gfx10;
mod gfx11;
mod gfx12;
mod gfx9;
mod matrix;
mod shared;

mod prelude {
    pub(super) use super::{Compares, Tables};
    pub(super) use crate::Scope::*;
    pub(super) use crate::semantics::Form::{ClearHigh, OfByte};
    pub(super) use crate::semantics::memory::ScalarMemory::{
        BufferLoad, Clock, Load, NarrowLoad, Prefetch,
    };
    pub(super) use crate::semantics::memory::{Fence::*, GroupMemory::*, Half::*, *};
    pub(super) use crate::semantics::{
        compare::*, control::*, convert::*, divide::*, float::*, integer::*, minifloat::*,
        moves::*, packed::*, scalar::*, scalar_float::*,
    };
}

use std::fmt;
use std::ops::RangeInclusive;

use crate::Processor;
use crate::processor::Family;
use crate::semantics::matrix::Matrix;
use crate::semantics::memory::{Access, Fence, GroupMemory, ScalarMemory};
use crate::semantics::scalar::Scalar;
use crate::semantics::{Form, Vector};

/// Opcodes in rising order, with their mnemonics and semantics.
pub(crate) type Table<T> = &'static [(u32, &'static str, T)];

/// A table for each format.
pub(crate) struct Tables {
    pub(crate) sop1: Table<Scalar>,
    pub(crate) sop2: Table<Scalar>,
    pub(crate) sopk: Table<Scalar>,
    pub(crate) sopc: Table<Scalar>,
    pub(crate) sopp: Table<Scalar>,
    pub(crate) smem: Table<ScalarMemory>,
    pub(crate) vop1: Table<Vector>,
    pub(crate) vop2: Table<Vector>,
    /// Without those that have a short format too.
    pub(crate) vop3: Table<Vector>,
    pub(crate) vop3p: Table<Vector>,
    pub(crate) matrix: Table<Matrix>,
    pub(crate) vopd: Table<Vector>,
    pub(crate) ds: Table<GroupMemory>,
    /// What flat, global, scratch and buffer instructions share, without their prefixes.
    pub(crate) memory: Table<Access>,
    pub(crate) fences: Table<Fence>,
    compares: &'static [Compares],
}

impl Tables {
    const EMPTY: Self = Self {
        sop1: &[],
        sop2: &[],
        sopk: &[],
        sopc: &[],
        sopp: &[],
        smem: &[],
        vop1: &[],
        vop2: &[],
        vop3: &[],
        vop3p: &[],
        matrix: &[],
        vopd: &[],
        ds: &[],
        memory: &[],
        fences: &[],
        compares: &[],
    };

    fn of(processor: Processor) -> impl Iterator<Item = &'static Self> {
        use self::gfx9::{GFX9, GFX90A, GFX942, GFX950, SINCE_GFX942};
        use self::gfx11::{GFX11, GFX1150, SINCE_GFX11, SINCE_GFX1150};
        use self::shared::{BEFORE_GFX12, EVERY_FAMILY, GFX9_AND_10, GFX10_AND_11, SINCE_GFX10};
        let of_family: &[&Self] = match processor.family() {
            Family::Gfx9 => &const { [&BEFORE_GFX12, &GFX9_AND_10, &GFX9] },
            Family::Gfx10 => &const { [&BEFORE_GFX12, &GFX9_AND_10, &SINCE_GFX10, &GFX10_AND_11] },
            Family::Gfx11 => {
                &const { [&BEFORE_GFX12, &SINCE_GFX10, &GFX10_AND_11, &SINCE_GFX11, &GFX11] }
            }
            Family::Gfx12 => &const { [&SINCE_GFX10, &SINCE_GFX11, &SINCE_GFX1150] },
        };
        let own: &[&Self] = match processor {
            Processor::Gfx90a => &const { [&GFX90A] },
            Processor::Gfx942 => &const { [&SINCE_GFX942, &GFX942] },
            Processor::Gfx950 => &const { [&SINCE_GFX942, &GFX950] },
            Processor::Gfx1036 => &const { [&gfx10::GFX10] },
            Processor::Gfx1100 => &[],
            Processor::Gfx1151 => &const { [&SINCE_GFX1150, &GFX1150] },
            Processor::Gfx1201 => &const { [&gfx12::GFX12] },
        };
        of_family.iter().chain(own).copied().chain([&EVERY_FAMILY])
    }
}

/// Comparisons of one type, whose opcodes rise with their predicates.
struct Compares {
    first: [u32; 2],
    name: &'static str,
    semantics: Vector,
    predicates: RangeInclusive<u32>,
}

/// A mnemonic in pieces, which are joined only when someone reads it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Name(pub(crate) [&'static str; 3]);

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| formatter.write_str(piece))
    }
}

/// What `opcode` means in one format.
pub(crate) fn find<T: Copy + 'static>(
    processor: Processor,
    format: fn(&Tables) -> Table<T>,
    opcode: u32,
) -> Option<(Name, T)> {
    Tables::of(processor).map(format).find_map(|table| {
        let (_, name, semantics) = table[table.binary_search_by_key(&opcode, |row| row.0).ok()?];
        Some((Name([name, "", ""]), semantics))
    })
}

/// The comparison with this opcode.
pub(crate) fn find_compare(processor: Processor, opcode: u32) -> Option<(Name, Vector)> {
    let runs = Tables::of(processor).flat_map(|tables| tables.compares);
    runs.flat_map(|run| [(run, false), (run, true)]).find_map(|(run, to_exec)| {
        let place = opcode.checked_sub(run.first[usize::from(to_exec)])?;
        let predicate = run.predicates.clone().nth(place as usize)?;
        let (prefix, form) =
            if to_exec { ("v_cmpx", Form::ToExec) } else { ("v_cmp", Form::Plain) };
        let suffix = run.name.strip_prefix("v_cmp")?;
        let name = Name([prefix, predicate_name(processor, suffix, predicate), suffix]);
        Some((name, Vector { form, immediate: predicate, ..run.semantics }))
    })
}

fn predicate_name(processor: Processor, suffix: &str, predicate: u32) -> &'static str {
    const INTEGER: [&str; 8] = ["_f", "_lt", "_eq", "_le", "_gt", "_ne", "_ge", "_t"];
    const FLOAT: [&str; 16] = [
        "_f", "_lt", "_eq", "_le", "_gt", "_lg", "_ge", "_o", "_u", "_nge", "_nlg", "_ngt", "_nle",
        "_neq", "_nlt", "_tru",
    ];
    match predicate as usize {
        _ if suffix.starts_with("_class") => "",
        15 if processor.family() == Family::Gfx11 => "_t",
        index if suffix.starts_with("_f") => FLOAT[index],
        index => INTEGER[index],
    }
}
