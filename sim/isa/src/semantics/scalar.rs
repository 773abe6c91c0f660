//! The scalar unit's arithmetic. The flag of a result goes to SCC, and a `bool` source is SCC.

use super::Relative;
use super::bits::{field, highest_one, highest_unlike_sign, lowest_one, ones, pack, signed_field};
use super::control::Control;
use super::value::{I32, Input, Output, Overflowing, Shape, Tested, Type, U32};

/// An instruction of the scalar unit.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scalar {
    Arithmetic(Arithmetic, Routing),
    Control(Control),
}

/// A function of up to three scalars.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Arithmetic {
    pub(crate) sources: &'static [Type],
    pub(crate) shape: Shape,
    pub(crate) compute: fn([u64; 3]) -> (u64, bool),
}

/// Where the sources of scalar arithmetic come from, and where its result goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Routing {
    /// As the fields say. A format with too few of them reads its destination too.
    Plain,
    /// EXEC is the second source and takes the result. The destination takes the old EXEC.
    SaveExec,
    /// EXEC is the second source. It and the destination both take the result.
    WriteExec,
    Relative(Relative),
    /// The destination is the third source too.
    Accumulate,
    /// A literal is the second of three sources.
    LiteralFactor,
    /// A literal is the third source.
    LiteralAddend,
}

impl Scalar {
    pub(super) const fn with(self, routing: Routing) -> Self {
        match self {
            Self::Arithmetic(arithmetic, _) => Self::Arithmetic(arithmetic, routing),
            Self::Control(_) => panic!("only arithmetic is routed"),
        }
    }
}

macro_rules! scalar {
    ($($name:ident($($source:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        pub(crate) const $name: Scalar = Scalar::Arithmetic(
            Arithmetic {
                sources: &[$(<$type as Input>::TYPE),*],
                shape: <$result as Output>::SHAPE,
                compute: |[$($source,)* ..]| {
                    $(let $source = <$type as Input>::decode($source);)*
                    <$result as Output>::encode($body, false)
                },
            },
            Routing::Plain,
        );
    )*};
}
pub(super) use scalar;

scalar! {
    s_mov_b32(a: i32) -> i32 = a;
    s_mov_b64(a: u64) -> u64 = a;
    s_cselect_b32(a: i32, b: i32, scc: bool) -> i32 = if scc { a } else { b };
    s_cselect_b64(a: u64, b: u64, scc: bool) -> u64 = if scc { a } else { b };

    s_add_u32(a: U32, b: U32) -> Overflowing<U32> = a + b;
    s_sub_u32(a: U32, b: U32) -> Overflowing<U32> = a - b;
    s_add_i32(a: I32, b: I32) -> Overflowing<I32> = a + b;
    s_sub_i32(a: I32, b: I32) -> Overflowing<I32> = a - b;
    s_addc_u32(a: U32, b: U32, carry: bool) -> Overflowing<U32> = a + b + i64::from(carry);
    s_subb_u32(a: U32, b: U32, borrow: bool) -> Overflowing<U32> = a - b - i64::from(borrow);
    s_lshl1_add_u32(a: U32, b: U32) -> Overflowing<U32> = (a << 1) + b;
    s_lshl2_add_u32(a: U32, b: U32) -> Overflowing<U32> = (a << 2) + b;
    s_lshl3_add_u32(a: U32, b: U32) -> Overflowing<U32> = (a << 3) + b;
    s_lshl4_add_u32(a: U32, b: U32) -> Overflowing<U32> = (a << 4) + b;
    s_add_nc_u64(a: u64, b: u64) -> u64 = a.wrapping_add(b);
    s_sub_nc_u64(a: u64, b: u64) -> u64 = a.wrapping_sub(b);
    s_mul_u64(a: u64, b: u64) -> u64 = a.wrapping_mul(b);
    s_mul_i32(a: I32, b: I32) -> I32 = a * b;
    s_mul_hi_i32(a: I32, b: I32) -> I32 = (a * b) >> 32;
    s_mul_hi_u32(a: U32, b: U32) -> U32 = a.wrapping_mul(b) >> 32;
    s_abs_i32(a: i32) -> Tested<i32> = a.wrapping_abs();
    s_absdiff_i32(a: i32, b: i32) -> Tested<i32> = a.wrapping_sub(b).wrapping_abs();
    s_min_i32(a: i32, b: i32) -> (i32, bool) = (a.min(b), a < b);
    s_min_u32(a: u32, b: u32) -> (u32, bool) = (a.min(b), a < b);
    s_max_i32(a: i32, b: i32) -> (i32, bool) = (a.max(b), a > b);
    s_max_u32(a: u32, b: u32) -> (u32, bool) = (a.max(b), a > b);

    s_not_b32(a: u32) -> Tested<u32> = !a;
    s_not_b64(a: u64) -> Tested<u64> = !a;
    s_and_b32(a: u32, b: u32) -> Tested<u32> = a & b;
    s_and_b64(a: u64, b: u64) -> Tested<u64> = a & b;
    s_or_b32(a: u32, b: u32) -> Tested<u32> = a | b;
    s_or_b64(a: u64, b: u64) -> Tested<u64> = a | b;
    s_xor_b32(a: u32, b: u32) -> Tested<u32> = a ^ b;
    s_xor_b64(a: u64, b: u64) -> Tested<u64> = a ^ b;
    s_nand_b32(a: u32, b: u32) -> Tested<u32> = !(a & b);
    s_nand_b64(a: u64, b: u64) -> Tested<u64> = !(a & b);
    s_nor_b32(a: u32, b: u32) -> Tested<u32> = !(a | b);
    s_nor_b64(a: u64, b: u64) -> Tested<u64> = !(a | b);
    s_xnor_b32(a: u32, b: u32) -> Tested<u32> = !(a ^ b);
    s_xnor_b64(a: u64, b: u64) -> Tested<u64> = !(a ^ b);
    s_andn1_b32(a: u32, b: u32) -> Tested<u32> = !a & b;
    s_andn1_b64(a: u64, b: u64) -> Tested<u64> = !a & b;
    s_andn2_b32(a: u32, b: u32) -> Tested<u32> = a & !b;
    s_andn2_b64(a: u64, b: u64) -> Tested<u64> = a & !b;
    s_orn1_b32(a: u32, b: u32) -> Tested<u32> = !a | b;
    s_orn1_b64(a: u64, b: u64) -> Tested<u64> = !a | b;
    s_orn2_b32(a: u32, b: u32) -> Tested<u32> = a | !b;
    s_orn2_b64(a: u64, b: u64) -> Tested<u64> = a | !b;

    s_lshl_b32(a: u32, by: u32) -> Tested<u32> = a.wrapping_shl(by);
    s_lshl_b64(a: u64, by: u32) -> Tested<u64> = a.wrapping_shl(by);
    s_lshr_b32(a: u32, by: u32) -> Tested<u32> = a.wrapping_shr(by);
    s_lshr_b64(a: u64, by: u32) -> Tested<u64> = a.wrapping_shr(by);
    s_ashr_i32(a: i32, by: u32) -> Tested<i32> = a.wrapping_shr(by);
    s_ashr_i64(a: i64, by: u32) -> Tested<i64> = a.wrapping_shr(by);
    s_bfm_b32(width: u32, offset: u32) -> u32 = (ones(width & 31) << (offset & 31)) as u32;
    s_bfm_b64(width: u32, offset: u32) -> u64 = ones(width & 63) << (offset & 63);
    s_bfe_u32(a: u32, at: u32) -> Tested<u32> = field(a.into(), at & 31, at >> 16 & 127) as u32;
    s_bfe_u64(a: u64, at: u32) -> Tested<u64> = field(a, at & 63, at >> 16 & 127);
    s_bfe_i32(a: I32, at: u32) -> Tested<I32> = signed_field(a, at & 31, at >> 16 & 127);
    s_bfe_i64(a: i64, at: u32) -> Tested<i64> = signed_field(a, at & 63, at >> 16 & 127);
    s_sext_i32_i8(a: i32) -> i32 = (a as i8).into();
    s_sext_i32_i16(a: i32) -> i32 = (a as i16).into();
    s_pack_ll_b32_b16(a: u32, b: u32) -> u32 = pack(a as u16, b as u16);
    s_pack_lh_b32_b16(a: u32, b: u32) -> u32 = pack(a as u16, (b >> 16) as u16);
    s_pack_hl_b32_b16(a: u32, b: u32) -> u32 = pack((a >> 16) as u16, b as u16);
    s_pack_hh_b32_b16(a: u32, b: u32) -> u32 = pack((a >> 16) as u16, (b >> 16) as u16);

    s_brev_b32(a: u32) -> u32 = a.reverse_bits();
    s_brev_b64(a: u64) -> u64 = a.reverse_bits();
    s_bcnt0_i32_b32(a: u32) -> Tested<u32> = a.count_zeros();
    s_bcnt0_i32_b64(a: u64) -> Tested<u32> = a.count_zeros();
    s_bcnt1_i32_b32(a: u32) -> Tested<u32> = a.count_ones();
    s_bcnt1_i32_b64(a: u64) -> Tested<u32> = a.count_ones();
    s_ff0_i32_b32(a: u32) -> u32 = lowest_one(!a);
    s_ff0_i32_b64(a: u64) -> u32 = lowest_one(!a);
    s_ff1_i32_b32(a: u32) -> u32 = lowest_one(a);
    s_ff1_i32_b64(a: u64) -> u32 = lowest_one(a);
    s_flbit_i32_b32(a: u32) -> u32 = highest_one(a);
    s_flbit_i32_b64(a: u64) -> u32 = highest_one(a);
    s_flbit_i32(a: i32) -> u32 = highest_unlike_sign(a);
    s_flbit_i32_i64(a: i64) -> u32 = highest_unlike_sign(a);
    s_bitset0_b32(bit: u32, old: u32) -> u32 = old & !(1 << (bit & 31));
    s_bitset0_b64(bit: u32, old: u64) -> u64 = old & !(1 << (bit & 63));
    s_bitset1_b32(bit: u32, old: u32) -> u32 = old | 1 << (bit & 31);
    s_bitset1_b64(bit: u32, old: u64) -> u64 = old | 1 << (bit & 63);
    s_bitreplicate_b64_b32(a: u32) -> u64 = regroup(a.into(), 1, 2);
    s_quadmask_b32(a: u32) -> Tested<u32> = regroup(a.into(), 4, 1) as u32;
    s_quadmask_b64(a: u64) -> Tested<u64> = regroup(a, 4, 1);
    s_wqm_b32(a: u32) -> Tested<u32> = regroup(a.into(), 4, 4) as u32;
    s_wqm_b64(a: u64) -> Tested<u64> = regroup(a, 4, 4);

    s_cmp_eq_i32(a: i32, b: i32) -> bool = a == b;
    s_cmp_lg_i32(a: i32, b: i32) -> bool = a != b;
    s_cmp_gt_i32(a: i32, b: i32) -> bool = a > b;
    s_cmp_ge_i32(a: i32, b: i32) -> bool = a >= b;
    s_cmp_lt_i32(a: i32, b: i32) -> bool = a < b;
    s_cmp_le_i32(a: i32, b: i32) -> bool = a <= b;
    s_cmp_eq_u32(a: u32, b: u32) -> bool = a == b;
    s_cmp_lg_u32(a: u32, b: u32) -> bool = a != b;
    s_cmp_gt_u32(a: u32, b: u32) -> bool = a > b;
    s_cmp_ge_u32(a: u32, b: u32) -> bool = a >= b;
    s_cmp_lt_u32(a: u32, b: u32) -> bool = a < b;
    s_cmp_le_u32(a: u32, b: u32) -> bool = a <= b;
    s_cmp_eq_u64(a: u64, b: u64) -> bool = a == b;
    s_cmp_lg_u64(a: u64, b: u64) -> bool = a != b;
    s_bitcmp0_b32(a: u32, bit: u32) -> bool = a.wrapping_shr(bit) & 1 == 0;
    s_bitcmp0_b64(a: u64, bit: u32) -> bool = a.wrapping_shr(bit) & 1 == 0;
    s_bitcmp1_b32(a: u32, bit: u32) -> bool = a.wrapping_shr(bit) & 1 == 1;
    s_bitcmp1_b64(a: u64, bit: u32) -> bool = a.wrapping_shr(bit) & 1 == 1;
}

derived! { Scalar;
    s_and_saveexec_b32 = s_and_b32.with(Routing::SaveExec);
    s_and_saveexec_b64 = s_and_b64.with(Routing::SaveExec);
    s_or_saveexec_b32 = s_or_b32.with(Routing::SaveExec);
    s_or_saveexec_b64 = s_or_b64.with(Routing::SaveExec);
    s_xor_saveexec_b32 = s_xor_b32.with(Routing::SaveExec);
    s_xor_saveexec_b64 = s_xor_b64.with(Routing::SaveExec);
    s_nand_saveexec_b32 = s_nand_b32.with(Routing::SaveExec);
    s_nand_saveexec_b64 = s_nand_b64.with(Routing::SaveExec);
    s_nor_saveexec_b32 = s_nor_b32.with(Routing::SaveExec);
    s_nor_saveexec_b64 = s_nor_b64.with(Routing::SaveExec);
    s_xnor_saveexec_b32 = s_xnor_b32.with(Routing::SaveExec);
    s_xnor_saveexec_b64 = s_xnor_b64.with(Routing::SaveExec);
    s_andn1_saveexec_b32 = s_andn1_b32.with(Routing::SaveExec);
    s_andn1_saveexec_b64 = s_andn1_b64.with(Routing::SaveExec);
    s_andn2_saveexec_b32 = s_andn2_b32.with(Routing::SaveExec);
    s_andn2_saveexec_b64 = s_andn2_b64.with(Routing::SaveExec);
    s_orn1_saveexec_b32 = s_orn1_b32.with(Routing::SaveExec);
    s_orn1_saveexec_b64 = s_orn1_b64.with(Routing::SaveExec);
    s_orn2_saveexec_b32 = s_orn2_b32.with(Routing::SaveExec);
    s_orn2_saveexec_b64 = s_orn2_b64.with(Routing::SaveExec);
    s_andn1_wrexec_b32 = s_andn1_b32.with(Routing::WriteExec);
    s_andn1_wrexec_b64 = s_andn1_b64.with(Routing::WriteExec);
    s_andn2_wrexec_b32 = s_andn2_b32.with(Routing::WriteExec);
    s_andn2_wrexec_b64 = s_andn2_b64.with(Routing::WriteExec);
    s_movrels_b32 = s_mov_b32.with(Routing::Relative(Relative::SOURCE));
    s_movrels_b64 = s_mov_b64.with(Routing::Relative(Relative::SOURCE));
    s_movreld_b32 = s_mov_b32.with(Routing::Relative(Relative::DESTINATION));
    s_movreld_b64 = s_mov_b64.with(Routing::Relative(Relative::DESTINATION));
}

/// Turns each group of `from` bits that has any set into `to` set bits.
fn regroup(value: u64, from: u32, to: u32) -> u64 {
    let groups = (0..64 / from.max(to)).filter(|group| field(value, group * from, from) != 0);
    groups.map(|group| ones(to) << (group * to)).sum()
}
