//! The vector unit's integer arithmetic and logic.

use super::bits::{field, highest_one, highest_unlike_sign, lowest_one, ones, signed_field};
use super::value::{I16, I24, I32, Immediate, Input, Lane, Output, Overflowing, U16, U24, U32};
use super::{Form, Vector};

vector! {
    v_add_u16(a: U16, b: U16) -> U16 = a + b;
    v_add_i16(a: I16, b: I16) -> I16 = a + b;
    v_add_u32(a: U32, b: U32) -> U32 = a + b;
    v_add_i32(a: I32, b: I32) -> I32 = a + b;
    v_sub_u16(a: U16, b: U16) -> U16 = a - b;
    v_sub_i16(a: I16, b: I16) -> I16 = a - b;
    v_sub_u32(a: U32, b: U32) -> U32 = a - b;
    v_sub_i32(a: I32, b: I32) -> I32 = a - b;
    v_subrev_u16(a: U16, b: U16) -> U16 = b - a;
    v_subrev_u32(a: U32, b: U32) -> U32 = b - a;
    v_add_co_u32(a: U32, b: U32) -> Overflowing<U32> = a + b;
    v_sub_co_u32(a: U32, b: U32) -> Overflowing<U32> = a - b;
    v_subrev_co_u32(a: U32, b: U32) -> Overflowing<U32> = b - a;
    v_addc_co_u32(a: U32, b: U32, carry: bool) -> Overflowing<U32> = a + b + i64::from(carry);
    v_subb_co_u32(a: U32, b: U32, borrow: bool) -> Overflowing<U32> = a - b - i64::from(borrow);
    v_subbrev_co_u32(a: U32, b: U32, borrow: bool) -> Overflowing<U32> = b - a - i64::from(borrow);
    v_add3_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_add(c);
    v_xad_u32(a: u32, b: u32, c: u32) -> u32 = (a ^ b).wrapping_add(c);
    v_add_lshl_u32(a: u32, b: u32, by: u32) -> u32 = a.wrapping_add(b).wrapping_shl(by);
    v_lshl_add_u32(a: u32, by: u32, c: u32) -> u32 = a.wrapping_shl(by).wrapping_add(c);
    v_lshl_add_u64(a: u64, by: u32, c: u64) -> u64 = (a << (by & 7)).wrapping_add(c);

    v_mul_lo_u16(a: u16, b: u16) -> u16 = a.wrapping_mul(b);
    v_mul_lo_u32(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    v_mul_hi_u32(a: U32, b: U32) -> u32 = (a.wrapping_mul(b) >> 32) as u32;
    v_mul_hi_i32(a: I32, b: I32) -> i32 = ((a * b) >> 32) as i32;
    v_mul_u32_u24(a: U24, b: U24) -> U32 = a * b;
    v_mul_i32_i24(a: I24, b: I24) -> I32 = a * b;
    v_mul_hi_u32_u24(a: U24, b: U24) -> U32 = (a * b) >> 32;
    v_mul_hi_i32_i24(a: I24, b: I24) -> I32 = (a * b) >> 32;
    v_mad_u16(a: U16, b: U16, c: U16) -> U16 = a * b + c;
    v_mad_i16(a: I16, b: I16, c: I16) -> I16 = a * b + c;
    v_mad_u32_u16(a: U16, b: U16, c: U32) -> U32 = a * b + c;
    v_mad_i32_i16(a: I16, b: I16, c: I32) -> I32 = a * b + c;
    v_mad_u32_u24(a: U24, b: U24, c: U32) -> U32 = a * b + c;
    v_mad_i32_i24(a: I24, b: I24, c: I32) -> I32 = a * b + c;
    v_mad_u64_u32(a: u32, b: u32, c: u64) -> (u64, bool) =
        c.overflowing_add(u64::from(a) * u64::from(b));
    // The flag is bit 64 of the sum, which is its sign.
    v_mad_i64_i32(a: I32, b: I32, c: i64) -> (i64, bool) =
        (c.wrapping_add(a * b), c.saturating_add(a * b) < 0);

    v_min_u16(a: u16, b: u16) -> u16 = a.min(b);
    v_max_u16(a: u16, b: u16) -> u16 = a.max(b);
    v_min3_u16(a: u16, b: u16, c: u16) -> u16 = a.min(b).min(c);
    v_max3_u16(a: u16, b: u16, c: u16) -> u16 = a.max(b).max(c);
    v_med3_u16(a: u16, b: u16, c: u16) -> u16 = c.clamp(a.min(b), a.max(b));
    v_min_i16(a: i16, b: i16) -> i16 = a.min(b);
    v_max_i16(a: i16, b: i16) -> i16 = a.max(b);
    v_min3_i16(a: i16, b: i16, c: i16) -> i16 = a.min(b).min(c);
    v_max3_i16(a: i16, b: i16, c: i16) -> i16 = a.max(b).max(c);
    v_med3_i16(a: i16, b: i16, c: i16) -> i16 = c.clamp(a.min(b), a.max(b));
    v_min_u32(a: u32, b: u32) -> u32 = a.min(b);
    v_max_u32(a: u32, b: u32) -> u32 = a.max(b);
    v_min3_u32(a: u32, b: u32, c: u32) -> u32 = a.min(b).min(c);
    v_max3_u32(a: u32, b: u32, c: u32) -> u32 = a.max(b).max(c);
    v_med3_u32(a: u32, b: u32, c: u32) -> u32 = c.clamp(a.min(b), a.max(b));
    v_min_i32(a: i32, b: i32) -> i32 = a.min(b);
    v_max_i32(a: i32, b: i32) -> i32 = a.max(b);
    v_min3_i32(a: i32, b: i32, c: i32) -> i32 = a.min(b).min(c);
    v_max3_i32(a: i32, b: i32, c: i32) -> i32 = a.max(b).max(c);
    v_med3_i32(a: i32, b: i32, c: i32) -> i32 = c.clamp(a.min(b), a.max(b));
    v_minmax_u32(a: u32, b: u32, c: u32) -> u32 = a.min(b).max(c);
    v_maxmin_u32(a: u32, b: u32, c: u32) -> u32 = a.max(b).min(c);
    v_minmax_i32(a: i32, b: i32, c: i32) -> i32 = a.min(b).max(c);
    v_maxmin_i32(a: i32, b: i32, c: i32) -> i32 = a.max(b).min(c);

    v_not_b16(a: u16) -> u16 = !a;
    v_and_b16(a: u16, b: u16) -> u16 = a & b;
    v_or_b16(a: u16, b: u16) -> u16 = a | b;
    v_xor_b16(a: u16, b: u16) -> u16 = a ^ b;
    v_not_b32(a: u32) -> u32 = !a;
    v_and_b32(a: u32, b: u32) -> u32 = a & b;
    v_or_b32(a: u32, b: u32) -> u32 = a | b;
    v_xor_b32(a: u32, b: u32) -> u32 = a ^ b;
    v_xnor_b32(a: u32, b: u32) -> u32 = !(a ^ b);
    v_or3_b32(a: u32, b: u32, c: u32) -> u32 = a | b | c;
    v_xor3_b32(a: u32, b: u32, c: u32) -> u32 = a ^ b ^ c;
    v_and_or_b32(a: u32, b: u32, c: u32) -> u32 = a & b | c;
    v_lshl_or_b32(a: u32, by: u32, c: u32) -> u32 = a.wrapping_shl(by) | c;
    v_bfi_b32(mask: u32, a: u32, b: u32) -> u32 = mask & a | !mask & b;

    v_lshlrev_b16(by: u16, a: u16) -> u16 = a.wrapping_shl(by.into());
    v_lshrrev_b16(by: u16, a: u16) -> u16 = a.wrapping_shr(by.into());
    v_ashrrev_i16(by: u16, a: i16) -> i16 = a.wrapping_shr(by.into());
    v_lshlrev_b32(by: u32, a: u32) -> u32 = a.wrapping_shl(by);
    v_lshrrev_b32(by: u32, a: u32) -> u32 = a.wrapping_shr(by);
    v_ashrrev_i32(by: u32, a: i32) -> i32 = a.wrapping_shr(by);
    v_lshlrev_b64(by: u32, a: u64) -> u64 = a.wrapping_shl(by);
    v_lshrrev_b64(by: u32, a: u64) -> u64 = a.wrapping_shr(by);
    v_ashrrev_i64(by: u32, a: i64) -> i64 = a.wrapping_shr(by);
    v_alignbit_b32(high: u32, low: u32, by: u32) -> u32 = (join(high, low) >> (by & 31)) as u32;
    v_alignbyte_b32(high: u32, low: u32, by: u32) -> u32 =
        (join(high, low) >> (8 * (by & 3))) as u32;
    v_perm_b32(high: u32, low: u32, choices: u32) -> u32 =
        u32::from_le_bytes(choices.to_le_bytes().map(|choice| byte(join(high, low), choice)));
    v_bfm_b32(width: u32, offset: u32) -> u32 = (ones(width & 31) << (offset & 31)) as u32;
    v_bfe_u32(a: u32, offset: u32, width: u32) -> u32 =
        field(a.into(), offset & 31, width & 31) as u32;
    v_bfe_i32(a: I32, offset: u32, width: u32) -> i32 =
        signed_field(a, offset & 31, width & 31) as i32;

    v_bfrev_b32(a: u32) -> u32 = a.reverse_bits();
    v_ffbl_b32(a: u32) -> u32 = lowest_one(a);
    v_ffbh_u32(a: u32) -> u32 = highest_one(a);
    v_ffbh_i32(a: i32) -> u32 = highest_unlike_sign(a);
    v_bcnt_u32_b32(a: u32, b: u32) -> u32 = a.count_ones().wrapping_add(b);
    v_mbcnt_lo_u32_b32(mask: u32, b: u32, lane: Lane) -> u32 =
        (join(0, mask) & ones(lane)).count_ones().wrapping_add(b);
    v_mbcnt_hi_u32_b32(mask: u32, b: u32, lane: Lane) -> u32 =
        (join(mask, 0) & ones(lane)).count_ones().wrapping_add(b);
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// What `v_perm_b32` picks: a byte, the sign of a half, or a constant.
fn byte(value: u64, choice: u8) -> u8 {
    let bytes = value.to_le_bytes();
    match usize::from(choice) {
        index @ 0..8 => bytes[index],
        sign @ 8..12 => (bytes[2 * (sign - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => u8::MAX,
    }
}

vector! {
    by_table_b16(a: u16, b: u16, c: u16, table: Immediate) -> u16 =
        by_table([a, b, c].map(u32::from), table) as u16;
    by_table_b32(a: u32, b: u32, c: u32, table: Immediate) -> u32 = by_table([a, b, c], table);
}

derived! { Vector;
    v_bitop3_b16 = by_table_b16.with(Form::TruthTable);
    v_bitop3_b32 = by_table_b32.with(Form::TruthTable);
}

/// The bits of the three sources at each place, the first highest, number a bit of `table`.
fn by_table([a, b, c]: [u32; 3], table: u32) -> u32 {
    let literal = |word: u32, is_set: u32| if is_set != 0 { word } else { !word };
    let rows = (0..8).filter(|row| table >> row & 1 != 0);
    rows.fold(0, |all, row| all | literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1))
}
