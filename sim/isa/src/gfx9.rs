//! The opcodes of gfx90a and gfx942.

use crate::Processor::{self, Gfx90a, Gfx942};
use crate::instruction::Name;
use crate::semantics::Transfer::{Load, LoadSigned, Store};
use crate::semantics::{Atomic, Control, Scalar, Transfer, Vector, scalar, vector};

type Entry<T> = Option<(Name, T)>;

/// A table whose mnemonics are also the names of their semantics.
macro_rules! named {
    ($key:expr, $module:ident; $($opcode:pat => $name:ident,)*) => {
        match $key {
            $($opcode => Some((stringify!($name).into(), &$module::$name)),)*
            _ => None,
        }
    };
}

macro_rules! table {
    ($key:expr; $($opcode:pat => $name:ident: $value:expr,)*) => {
        match $key {
            $($opcode => Some((Name::from(stringify!($name)), $value)),)*
            _ => None,
        }
    };
}

pub(crate) fn sop1(opcode: u32) -> Entry<&'static Scalar> {
    named! { opcode, scalar;
        0 => s_mov_b32, 1 => s_mov_b64, 4 => s_not_b32, 5 => s_not_b64, 13 => s_bcnt1_i32_b64,
        32 => s_and_saveexec_b64, 33 => s_or_saveexec_b64, 35 => s_andn2_saveexec_b64,
    }
}

pub(crate) fn sop2(opcode: u32) -> Entry<&'static Scalar> {
    named! { opcode, scalar;
        0 => s_add_u32, 1 => s_sub_u32, 2 => s_add_i32, 3 => s_sub_i32, 4 => s_addc_u32,
        5 => s_subb_u32, 6 => s_min_i32, 7 => s_min_u32, 10 => s_cselect_b32, 11 => s_cselect_b64,
        12 => s_and_b32, 13 => s_and_b64, 14 => s_or_b32, 15 => s_or_b64, 16 => s_xor_b32,
        17 => s_xor_b64, 19 => s_andn2_b64, 21 => s_orn2_b64, 28 => s_lshl_b32, 29 => s_lshl_b64,
        30 => s_lshr_b32, 31 => s_lshr_b64, 32 => s_ashr_i32, 36 => s_mul_i32, 44 => s_mul_hi_u32,
        47 => s_lshl2_add_u32,
    }
}

pub(crate) fn sopc(opcode: u32) -> Entry<&'static Scalar> {
    named! { opcode, scalar;
        0 => s_cmp_eq_i32, 1 => s_cmp_lg_i32, 2 => s_cmp_gt_i32, 3 => s_cmp_ge_i32,
        4 => s_cmp_lt_i32, 5 => s_cmp_le_i32, 6 => s_cmp_eq_u32, 7 => s_cmp_lg_u32,
        8 => s_cmp_gt_u32, 9 => s_cmp_ge_u32, 10 => s_cmp_lt_u32, 11 => s_cmp_le_u32,
        18 => s_cmp_eq_u64, 19 => s_cmp_lg_u64,
    }
}

pub(crate) fn sopk(opcode: u32) -> Entry<&'static Scalar> {
    table! { opcode; 0 => s_movk_i32: &scalar::s_mov_b32, }
}

pub(crate) fn sopp(opcode: u32) -> Entry<Control> {
    table! { opcode;
        0 => s_nop: Control::Nothing,
        1 => s_endpgm: Control::End,
        2 => s_branch: Control::Branch,
        4 => s_cbranch_scc0: Control::BranchIfScc(false),
        5 => s_cbranch_scc1: Control::BranchIfScc(true),
        6 => s_cbranch_vccz: Control::BranchIfVccZero(true),
        7 => s_cbranch_vccnz: Control::BranchIfVccZero(false),
        8 => s_cbranch_execz: Control::BranchIfExecZero(true),
        9 => s_cbranch_execnz: Control::BranchIfExecZero(false),
        10 => s_barrier: Control::Barrier,
        12 => s_waitcnt: Control::Nothing,
        14 => s_sleep: Control::Sleep,
        18 => s_trap: Control::Trap,
    }
}

/// Gives the number of words to load.
pub(crate) fn smem(opcode: u32) -> Entry<usize> {
    table! { opcode;
        0 => s_load_dword: 1, 1 => s_load_dwordx2: 2, 2 => s_load_dwordx4: 4,
        3 => s_load_dwordx8: 8, 4 => s_load_dwordx16: 16,
    }
}

/// The long encoding has every vector opcode: comparisons from 0, and the short forms from these.
pub(crate) const VOP2_BASE: u32 = 0x100;
pub(crate) const VOP1_BASE: u32 = 0x140;
pub(crate) const LONG_ONLY: u32 = 0x1c0;
pub(crate) const V_READFIRSTLANE_B32: u32 = VOP1_BASE + 2;

pub(crate) fn vop(processor: Processor, opcode: u32) -> Entry<&'static Vector> {
    named! { (opcode, processor), vector;
        (0x100, _) => v_cndmask_b32, (0x101, _) => v_add_f32, (0x102, _) => v_sub_f32,
        (0x103, _) => v_subrev_f32, (0x104, _) => v_fmac_f64, (0x105, _) => v_mul_f32,
        (0x10a, _) => v_min_f32, (0x10b, _) => v_max_f32, (0x10c, _) => v_min_i32,
        (0x10d, _) => v_max_i32, (0x10e, _) => v_min_u32, (0x10f, _) => v_max_u32,
        (0x110, _) => v_lshrrev_b32, (0x111, _) => v_ashrrev_i32, (0x112, _) => v_lshlrev_b32,
        (0x113, _) => v_and_b32, (0x114, _) => v_or_b32, (0x115, _) => v_xor_b32,
        (0x119, _) => v_add_co_u32, (0x11a, _) => v_sub_co_u32, (0x11c, _) => v_addc_co_u32,
        (0x11d, _) => v_subb_co_u32, (0x134, _) => v_add_u32, (0x135, _) => v_sub_u32,
        (0x136, _) => v_subrev_u32, (0x13b, _) => v_fmac_f32,

        (0x141, _) => v_mov_b32, (0x144, _) => v_cvt_f64_i32, (0x145, _) => v_cvt_f32_i32,
        (0x146, _) => v_cvt_f32_u32, (0x147, _) => v_cvt_u32_f32, (0x148, _) => v_cvt_i32_f32,
        (0x14f, _) => v_cvt_f32_f64, (0x150, _) => v_cvt_f64_f32, (0x163, _) => v_rcp_iflag_f32,
        (0x16b, _) => v_not_b32, (0x16d, _) => v_ffbh_u32, (0x178, Gfx942) => v_mov_b64,

        (0x1c8, _) => v_bfe_u32, (0x1cb, _) => v_fma_f32, (0x1cc, _) => v_fma_f64,
        (0x1e8, _) => v_mad_u64_u32, (0x1e9, _) => v_mad_i64_i32, (0x1fd, _) => v_lshl_add_u32,
        (0x1fe, _) => v_add_lshl_u32, (0x1ff, _) => v_add3_u32, (0x200, _) => v_lshl_or_b32,
        (0x201, _) => v_and_or_b32, (0x202, _) => v_or3_b32, (0x208, Gfx942) => v_lshl_add_u64,
        (0x280, _) => v_add_f64, (0x281, _) => v_mul_f64, (0x285, _) => v_mul_lo_u32,
        (0x286, _) => v_mul_hi_u32, (0x28b, _) => v_bcnt_u32_b32, (0x28c, _) => v_mbcnt_lo_u32_b32,
        (0x28d, _) => v_mbcnt_hi_u32_b32, (0x28f, _) => v_lshlrev_b64, (0x290, _) => v_lshrrev_b64,
        (0x291, _) => v_ashrrev_i64,
    }
}

/// Gives a comparison and the outcomes that pass it, which are the low bits of its opcode.
pub(crate) fn vopc(opcode: u32) -> Entry<(&'static Vector, u64)> {
    const INTEGER: &[&str] = &["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
    const FLOAT: &[&str] = &[
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "tru",
    ];
    let (suffix, op, tests) = match opcode {
        0x40..=0x4f => ("_f32", &vector::v_cmp_f32, FLOAT),
        0x60..=0x6f => ("_f64", &vector::v_cmp_f64, FLOAT),
        0xc0..=0xc7 => ("_i32", &vector::v_cmp_i32, INTEGER),
        0xc8..=0xcf => ("_u32", &vector::v_cmp_u32, INTEGER),
        0xe0..=0xe7 => ("_i64", &vector::v_cmp_i64, INTEGER),
        0xe8..=0xef => ("_u64", &vector::v_cmp_u64, INTEGER),
        _ => return None,
    };
    let outcomes = opcode as usize % tests.len();
    Some((Name(["v_cmp_", tests[outcomes], suffix]), (op, outcomes as u64)))
}

/// The names lack their `flat_` or `global_`.
pub(crate) fn flat(opcode: u32) -> Entry<Transfer> {
    table! { opcode;
        16 => load_ubyte: Load(1), 17 => load_sbyte: LoadSigned(1), 18 => load_ushort: Load(2),
        19 => load_sshort: LoadSigned(2), 20 => load_dword: Load(4), 21 => load_dwordx2: Load(8),
        22 => load_dwordx3: Load(12), 23 => load_dwordx4: Load(16), 24 => store_byte: Store(1),
        26 => store_short: Store(2), 28 => store_dword: Store(4), 29 => store_dwordx2: Store(8),
        30 => store_dwordx3: Store(12), 31 => store_dwordx4: Store(16),
    }
}

pub(crate) fn flat_atomic(opcode: u32) -> Entry<Atomic> {
    table! { opcode;
        66 => atomic_add: Atomic { size: 4, apply: u64::wrapping_add },
        98 => atomic_add_x2: Atomic { size: 8, apply: u64::wrapping_add },
    }
}

/// Gives the transfer and, if it has two parts, the unit of their offsets in elements.
pub(crate) fn ds(opcode: u32) -> Entry<(Transfer, Option<u32>)> {
    table! { opcode;
        13 => ds_write_b32: (Store(4), None),
        14 => ds_write2_b32: (Store(4), Some(1)),
        15 => ds_write2st64_b32: (Store(4), Some(64)),
        54 => ds_read_b32: (Load(4), None),
        55 => ds_read2_b32: (Load(4), Some(1)),
        56 => ds_read2st64_b32: (Load(4), Some(64)),
        77 => ds_write_b64: (Store(8), None),
        118 => ds_read_b64: (Load(8), None),
    }
}

pub(crate) fn mubuf(processor: Processor, opcode: u32) -> Entry<Control> {
    table! { (opcode, processor);
        (40, _) => buffer_wbl2: Control::Nothing,
        (41, Gfx90a) => buffer_invl2: Control::Nothing,
        (41, Gfx942) => buffer_inv: Control::Nothing,
        (62, Gfx90a) => buffer_wbinvl1: Control::Nothing,
        (63, Gfx90a) => buffer_wbinvl1_vol: Control::Nothing,
    }
}
