//! The runs of opcodes that several families number, spell and mean alike.

use super::prelude::*;

pub(super) static EVERY_FAMILY: Tables = Tables {
    sopc: table! {
        0 s_cmp_eq_i32, 1 s_cmp_lg_i32, 2 s_cmp_gt_i32, 3 s_cmp_ge_i32, 4 s_cmp_lt_i32,
        5 s_cmp_le_i32, 6 s_cmp_eq_u32, 7 s_cmp_lg_u32, 8 s_cmp_gt_u32, 9 s_cmp_ge_u32,
        10 s_cmp_lt_u32, 11 s_cmp_le_u32, 12 s_bitcmp0_b32, 13 s_bitcmp1_b32, 14 s_bitcmp0_b64,
        15 s_bitcmp1_b64,
    },
    vop1: table! {
        0 v_nop, 1 v_mov_b32, 2 v_readfirstlane_b32, 3 v_cvt_i32_f64, 4 v_cvt_f64_i32,
        5 v_cvt_f32_i32, 6 v_cvt_f32_u32, 7 v_cvt_u32_f32, 8 v_cvt_i32_f32, 10 v_cvt_f16_f32,
        11 v_cvt_f32_f16, 14 v_cvt_off_f32_i4, 15 v_cvt_f32_f64, 16 v_cvt_f64_f32,
        17 v_cvt_f32_ubyte0, 18 v_cvt_f32_ubyte1, 19 v_cvt_f32_ubyte2, 20 v_cvt_f32_ubyte3,
        21 v_cvt_u32_f64, 22 v_cvt_f64_u32, 23 v_trunc_f64, 24 v_ceil_f64, 25 v_rndne_f64,
        26 v_floor_f64,
    },
    vop3p: table! {
        0 v_pk_mad_i16, 1 v_pk_mul_lo_u16, 2 v_pk_add_i16, 3 v_pk_sub_i16, 4 v_pk_lshlrev_b16,
        5 v_pk_lshrrev_b16, 6 v_pk_ashrrev_i16, 7 v_pk_max_i16, 8 v_pk_min_i16, 9 v_pk_mad_u16,
        10 v_pk_add_u16, 11 v_pk_sub_u16, 12 v_pk_max_u16, 13 v_pk_min_u16, 14 v_pk_fma_f16,
        15 v_pk_add_f16, 16 v_pk_mul_f16, 32 v_fma_mix_f32, 33 v_fma_mixlo_f16, 34 v_fma_mixhi_f16,
    },
    ds: table! {
        0 ds_add_u32 = Single(add_u32), 1 ds_sub_u32 = Single(sub_u32),
        2 ds_rsub_u32 = Single(rsub_u32), 3 ds_inc_u32 = Single(inc_u32),
        4 ds_dec_u32 = Single(dec_u32), 5 ds_min_i32 = Single(min_i32),
        6 ds_max_i32 = Single(max_i32), 7 ds_min_u32 = Single(min_u32),
        8 ds_max_u32 = Single(max_u32), 9 ds_and_b32 = Single(and_b32),
        10 ds_or_b32 = Single(or_b32), 11 ds_xor_b32 = Single(xor_b32),
        12 ds_mskor_b32 = Single(mskor_b32), 21 ds_add_f32 = Single(add_f32),
        32 ds_add_rtn_u32 = Returning(add_u32), 33 ds_sub_rtn_u32 = Returning(sub_u32),
        34 ds_rsub_rtn_u32 = Returning(rsub_u32), 35 ds_inc_rtn_u32 = Returning(inc_u32),
        36 ds_dec_rtn_u32 = Returning(dec_u32), 37 ds_min_rtn_i32 = Returning(min_i32),
        38 ds_max_rtn_i32 = Returning(max_i32), 39 ds_min_rtn_u32 = Returning(min_u32),
        40 ds_max_rtn_u32 = Returning(max_u32), 41 ds_and_rtn_b32 = Returning(and_b32),
        42 ds_or_rtn_b32 = Returning(or_b32), 43 ds_xor_rtn_b32 = Returning(xor_b32),
        44 ds_mskor_rtn_b32 = Returning(mskor_b32), 64 ds_add_u64 = Single(add_u64),
        65 ds_sub_u64 = Single(sub_u64), 66 ds_rsub_u64 = Single(rsub_u64),
        67 ds_inc_u64 = Single(inc_u64), 68 ds_dec_u64 = Single(dec_u64),
        69 ds_min_i64 = Single(min_i64), 70 ds_max_i64 = Single(max_i64),
        71 ds_min_u64 = Single(min_u64), 72 ds_max_u64 = Single(max_u64),
        73 ds_and_b64 = Single(and_b64), 74 ds_or_b64 = Single(or_b64),
        75 ds_xor_b64 = Single(xor_b64), 76 ds_mskor_b64 = Single(mskor_b64),
        96 ds_add_rtn_u64 = Returning(add_u64), 97 ds_sub_rtn_u64 = Returning(sub_u64),
        98 ds_rsub_rtn_u64 = Returning(rsub_u64), 99 ds_inc_rtn_u64 = Returning(inc_u64),
        100 ds_dec_rtn_u64 = Returning(dec_u64), 101 ds_min_rtn_i64 = Returning(min_i64),
        102 ds_max_rtn_i64 = Returning(max_i64), 103 ds_min_rtn_u64 = Returning(min_u64),
        104 ds_max_rtn_u64 = Returning(max_u64), 105 ds_and_rtn_b64 = Returning(and_b64),
        106 ds_or_rtn_b64 = Returning(or_b64), 107 ds_xor_rtn_b64 = Returning(xor_b64),
        108 ds_mskor_rtn_b64 = Returning(mskor_b64),
    },
    ..Tables::EMPTY
};

pub(super) static BEFORE_GFX12: Tables = Tables {
    vop3p: table! {
        17 v_pk_min_f16, 18 v_pk_max_f16,
    },
    ds: table! {
        18 ds_min_f32 = Single(min_f32), 19 ds_max_f32 = Single(max_f32),
        50 ds_min_rtn_f32 = Returning(min_f32), 51 ds_max_rtn_f32 = Returning(max_f32),
        82 ds_min_f64 = Single(min_f64), 83 ds_max_f64 = Single(max_f64),
        114 ds_min_rtn_f64 = Returning(min_f64), 115 ds_max_rtn_f64 = Returning(max_f64),
    },
    ..Tables::EMPTY
};

pub(super) static GFX9_AND_10: Tables = Tables {
    sopp: table! {
        0 s_nop, 1 s_endpgm, 2 s_branch, 3 s_wakeup, 4 s_cbranch_scc0, 5 s_cbranch_scc1,
        6 s_cbranch_vccz, 7 s_cbranch_vccnz, 8 s_cbranch_execz, 9 s_cbranch_execnz, 10 s_barrier,
        12 s_waitcnt, 13 s_sethalt, 14 s_sleep, 15 s_setprio, 16 s_sendmsg, 18 s_trap,
        19 s_icache_inv, 20 s_incperflevel, 21 s_decperflevel,
    },
    smem: table! {
        0 s_load_dword = Load { words: 1 }, 1 s_load_dwordx2 = Load { words: 2 },
        2 s_load_dwordx4 = Load { words: 4 }, 3 s_load_dwordx8 = Load { words: 8 },
        4 s_load_dwordx16 = Load { words: 16 }, 8 s_buffer_load_dword = BufferLoad { words: 1 },
        9 s_buffer_load_dwordx2 = BufferLoad { words: 2 },
        10 s_buffer_load_dwordx4 = BufferLoad { words: 4 },
        11 s_buffer_load_dwordx8 = BufferLoad { words: 8 },
        12 s_buffer_load_dwordx16 = BufferLoad { words: 16 },
        32 s_dcache_inv = ScalarMemory::Fence(Acquire(Agent)), 36 s_memtime = Clock,
        37 s_memrealtime = Clock,
    },
    ds: table! {
        13 ds_write_b32 = Single(store(4)), 14 ds_write2_b32 = Pair(store(4), 1),
        15 ds_write2st64_b32 = Pair(store(4), 64), 16 ds_cmpst_b32 = Single(cmpst_b32),
        17 ds_cmpst_f32 = Single(cmpst_f32), 30 ds_write_b8 = Single(store(1)),
        31 ds_write_b16 = Single(store(2)), 45 ds_wrxchg_rtn_b32 = Returning(swap_b32),
        48 ds_cmpst_rtn_b32 = Returning(cmpst_b32), 49 ds_cmpst_rtn_f32 = Returning(cmpst_f32),
        54 ds_read_b32 = Single(load(4)), 55 ds_read2_b32 = Pair(load(4), 1),
        56 ds_read2st64_b32 = Pair(load(4), 64), 57 ds_read_i8 = Single(load_signed(1)),
        58 ds_read_u8 = Single(load(1)), 59 ds_read_i16 = Single(load_signed(2)),
        60 ds_read_u16 = Single(load(2)), 77 ds_write_b64 = Single(store(8)),
        78 ds_write2_b64 = Pair(store(8), 1), 79 ds_write2st64_b64 = Pair(store(8), 64),
        80 ds_cmpst_b64 = Single(cmpst_b64), 81 ds_cmpst_f64 = Single(cmpst_f64),
        109 ds_wrxchg_rtn_b64 = Returning(swap_b64), 112 ds_cmpst_rtn_b64 = Returning(cmpst_b64),
        113 ds_cmpst_rtn_f64 = Returning(cmpst_f64), 118 ds_read_b64 = Single(load(8)),
        119 ds_read2_b64 = Pair(load(8), 1), 120 ds_read2st64_b64 = Pair(load(8), 64),
        222 ds_write_b96 = Single(store(12)), 223 ds_write_b128 = Single(store(16)),
        254 ds_read_b96 = Single(load(12)), 255 ds_read_b128 = Single(load(16)),
    },
    ..Tables::EMPTY
};

pub(super) static SINCE_GFX10: Tables = Tables {
    sopk: table! {
        0 s_movk_i32 = s_mov_b32, 1 s_version, 2 s_cmovk_i32 = s_cselect_b32,
        16 s_mulk_i32 = s_mul_i32,
    },
    vop1: table! {
        27 v_pipeflush = v_nop, 32 v_fract_f32, 33 v_trunc_f32, 34 v_ceil_f32, 35 v_rndne_f32,
        36 v_floor_f32, 37 v_exp_f32, 39 v_log_f32, 42 v_rcp_f32, 43 v_rcp_iflag_f32 = v_rcp_f32,
        46 v_rsq_f32, 47 v_rcp_f64, 49 v_rsq_f64, 51 v_sqrt_f32, 52 v_sqrt_f64, 53 v_sin_f32,
        54 v_cos_f32, 55 v_not_b32, 56 v_bfrev_b32, 60 v_frexp_exp_i32_f64, 61 v_frexp_mant_f64,
        62 v_fract_f64, 63 v_frexp_exp_i32_f32, 64 v_frexp_mant_f32, 66 v_movreld_b32,
        67 v_movrels_b32, 68 v_movrelsd_b32, 80 v_cvt_f16_u16, 81 v_cvt_f16_i16, 82 v_cvt_u16_f16,
        83 v_cvt_i16_f16, 84 v_rcp_f16, 85 v_sqrt_f16, 86 v_rsq_f16, 87 v_log_f16, 88 v_exp_f16,
        89 v_frexp_mant_f16, 90 v_frexp_exp_i16_f16, 91 v_floor_f16, 92 v_ceil_f16, 93 v_trunc_f16,
        94 v_rndne_f16, 95 v_fract_f16, 96 v_sin_f16, 97 v_cos_f16, 98 v_sat_pk_u8_i16,
        99 v_cvt_norm_i16_f16, 100 v_cvt_norm_u16_f16, 101 v_swap_b32,
    },
    vop2: table! {
        1 v_cndmask_b32, 3 v_add_f32, 4 v_sub_f32, 5 v_subrev_f32, 8 v_mul_f32, 9 v_mul_i32_i24,
        10 v_mul_hi_i32_i24, 11 v_mul_u32_u24, 12 v_mul_hi_u32_u24, 17 v_min_i32, 18 v_max_i32,
        19 v_min_u32, 20 v_max_u32, 27 v_and_b32, 28 v_or_b32, 29 v_xor_b32, 30 v_xnor_b32,
        37 v_add_nc_u32 = v_add_u32, 38 v_sub_nc_u32 = v_sub_u32, 39 v_subrev_nc_u32 = v_subrev_u32,
        43 v_fmac_f32, 44 v_fmamk_f32, 45 v_fmaak_f32, 50 v_add_f16, 51 v_sub_f16, 52 v_subrev_f16,
        53 v_mul_f16, 54 v_fmac_f16, 55 v_fmamk_f16, 56 v_fmaak_f16, 59 v_ldexp_f16,
        60 v_pk_fmac_f16,
    },
    ..Tables::EMPTY
};

pub(super) static GFX10_AND_11: Tables = Tables {
    sopk: table! {
        3 s_cmpk_eq_i32 = s_cmp_eq_i32, 4 s_cmpk_lg_i32 = s_cmp_lg_i32,
        5 s_cmpk_gt_i32 = s_cmp_gt_i32, 6 s_cmpk_ge_i32 = s_cmp_ge_i32,
        7 s_cmpk_lt_i32 = s_cmp_lt_i32, 8 s_cmpk_le_i32 = s_cmp_le_i32,
        9 s_cmpk_eq_u32 = s_cmp_eq_u32, 10 s_cmpk_lg_u32 = s_cmp_lg_u32,
        11 s_cmpk_gt_u32 = s_cmp_gt_u32, 12 s_cmpk_ge_u32 = s_cmp_ge_u32,
        13 s_cmpk_lt_u32 = s_cmp_lt_u32, 14 s_cmpk_le_u32 = s_cmp_le_u32, 15 s_addk_i32 = s_add_i32,
    },
    vop2: table! {
        15 v_min_f32, 16 v_max_f32, 57 v_max_f16, 58 v_min_f16,
    },
    ..Tables::EMPTY
};
