//! The opcodes of RDNA 4, besides those that it keeps from [`gfx11`](super::gfx11).

use super::prelude::*;

pub(super) static GFX12: Tables = Tables {
    sop1: table! {
        78 s_barrier_signal,
    },
    sop2: table! {
        0 s_add_co_u32 = s_add_u32, 1 s_sub_co_u32 = s_sub_u32, 2 s_add_co_i32 = s_add_i32,
        3 s_sub_co_i32 = s_sub_i32, 4 s_add_co_ci_u32 = s_addc_u32, 5 s_sub_co_ci_u32 = s_subb_u32,
        66 s_min_num_f32 = s_min_f32, 67 s_max_num_f32 = s_max_f32, 75 s_min_num_f16 = s_min_f16,
        76 s_max_num_f16 = s_max_f16, 79 s_minimum_f32, 80 s_maximum_f32, 81 s_minimum_f16,
        82 s_maximum_f16, 83 s_add_nc_u64, 84 s_sub_nc_u64, 85 s_mul_u64,
    },
    sopk: table! {
        15 s_addk_co_i32 = s_add_i32,
    },
    sopp: table! {
        8 s_wait_alu = s_waitcnt_depctr, 20 s_barrier_wait, 64 s_wait_loadcnt = s_waitcnt,
        65 s_wait_storecnt = s_waitcnt, 66 s_wait_samplecnt = s_waitcnt,
        67 s_wait_bvhcnt = s_waitcnt, 68 s_wait_expcnt = s_waitcnt, 70 s_wait_dscnt = s_waitcnt,
        71 s_wait_kmcnt = s_waitcnt, 72 s_wait_loadcnt_dscnt = s_waitcnt,
        73 s_wait_storecnt_dscnt = s_waitcnt,
    },
    smem: table! {
        5 s_load_b96 = Load { words: 3 }, 8 s_load_i8 = NarrowLoad { bytes: 1, signed: true },
        9 s_load_u8 = NarrowLoad { bytes: 1, signed: false },
        10 s_load_i16 = NarrowLoad { bytes: 2, signed: true },
        11 s_load_u16 = NarrowLoad { bytes: 2, signed: false },
        16 s_buffer_load_b32 = BufferLoad { words: 1 },
        17 s_buffer_load_b64 = BufferLoad { words: 2 },
        18 s_buffer_load_b128 = BufferLoad { words: 4 },
        19 s_buffer_load_b256 = BufferLoad { words: 8 },
        20 s_buffer_load_b512 = BufferLoad { words: 16 },
        21 s_buffer_load_b96 = BufferLoad { words: 3 },
        36 s_prefetch_inst = Prefetch { base_words: 2 },
        37 s_prefetch_inst_pc_rel = Prefetch { base_words: 0 },
        38 s_prefetch_data = Prefetch { base_words: 2 },
        39 s_buffer_prefetch_data = Prefetch { base_words: 4 },
        40 s_prefetch_data_pc_rel = Prefetch { base_words: 0 },
    },
    vop2: table! {
        2 v_add_f64, 6 v_mul_f64, 13 v_min_num_f64 = v_min_f64, 14 v_max_num_f64 = v_max_f64,
        21 v_min_num_f32 = v_min_f32, 22 v_max_num_f32 = v_max_f32, 31 v_lshlrev_b64,
        48 v_min_num_f16 = v_min_f16, 49 v_max_num_f16 = v_max_f16,
    },
    vop3: table! {
        553 v_min3_num_f32 = v_min3_f32, 554 v_max3_num_f32 = v_max3_f32,
        555 v_min3_num_f16 = v_min3_f16, 556 v_max3_num_f16 = v_max3_f16, 557 v_minimum3_f32,
        558 v_maximum3_f32, 559 v_minimum3_f16, 560 v_maximum3_f16, 561 v_med3_num_f32 = v_med3_f32,
        562 v_med3_num_f16 = v_med3_f16, 616 v_minmax_num_f32 = v_minmax_f32,
        617 v_maxmin_num_f32 = v_maxmin_f32, 618 v_minmax_num_f16 = v_minmax_f16,
        619 v_maxmin_num_f16 = v_maxmin_f16, 620 v_minimummaximum_f32, 621 v_maximumminimum_f32,
        622 v_minimummaximum_f16, 623 v_maximumminimum_f16, 640 v_s_exp_f32, 641 v_s_exp_f16,
        642 v_s_log_f32, 643 v_s_log_f16, 644 v_s_rcp_f32, 645 v_s_rcp_f16, 646 v_s_rsq_f32,
        647 v_s_rsq_f16, 648 v_s_sqrt_f32, 649 v_s_sqrt_f16, 766 v_mad_co_u64_u32 = v_mad_u64_u32,
        767 v_mad_co_i64_i32 = v_mad_i64_i32, 783 v_permlane16_var_b32, 784 v_permlanex16_var_b32,
        833 v_minimum_f64, 834 v_maximum_f64, 869 v_minimum_f32, 870 v_maximum_f32,
        871 v_minimum_f16, 872 v_maximum_f16, 873 v_cvt_pk_fp8_f32, 874 v_cvt_pk_bf8_f32,
        875 v_cvt_sr_fp8_f32, 876 v_cvt_sr_bf8_f32,
    },
    vop3p: table! {
        27 v_pk_min_num_f16 = v_pk_min_f16, 28 v_pk_max_num_f16 = v_pk_max_f16, 29 v_pk_minimum_f16,
        30 v_pk_maximum_f16,
    },
    vopd: table! {
        10 v_dual_max_num_f32 = v_max_f32, 11 v_dual_min_num_f32 = v_min_f32,
        12 v_dual_dot2acc_f32_f16 = v_dot2c_f32_f16,
    },
    ds: table! {
        18 ds_min_num_f32 = Single(min_num_f32), 19 ds_max_num_f32 = Single(max_num_f32),
        50 ds_min_num_rtn_f32 = Returning(min_num_f32),
        51 ds_max_num_rtn_f32 = Returning(max_num_f32), 82 ds_min_num_f64 = Single(min_num_f64),
        83 ds_max_num_f64 = Single(max_num_f64), 114 ds_min_num_rtn_f64 = Returning(min_num_f64),
        115 ds_max_num_rtn_f64 = Returning(max_num_f64), 152 ds_cond_sub_u32 = Single(cond_sub_u32),
        153 ds_sub_clamp_u32 = Single(csub_u32), 154 ds_pk_add_f16 = Single(pk_add_f16),
        155 ds_pk_add_bf16 = Single(pk_add_bf16), 168 ds_cond_sub_rtn_u32 = Returning(cond_sub_u32),
        169 ds_sub_clamp_rtn_u32 = Returning(csub_u32),
        170 ds_pk_add_rtn_f16 = Returning(pk_add_f16),
        171 ds_pk_add_rtn_bf16 = Returning(pk_add_bf16),
    },
    memory: table! {
        55 atomic_sub_clamp_u32 = csub_u32, 80 atomic_cond_sub_u32 = cond_sub_u32,
        81 atomic_min_num_f32 = min_num_f32, 82 atomic_max_num_f32 = max_num_f32,
        87 load_tr_b128 = load_squares(2), 88 load_tr_b64 = load_squares(1),
        89 atomic_pk_add_f16 = pk_add_f16,
        90 atomic_pk_add_bf16 = pk_add_bf16,
    },
    // The scope field widens these scopes.
    fences: table! {
        43 global_inv = Acquire(Workgroup), 44 global_wb = Release(Workgroup),
    },
    compares: compares! {
        1 129 v_cmp_f16 1..=14, 17 145 v_cmp_f32 1..=14, 33 161 v_cmp_f64 1..=14,
        49 177 v_cmp_i16 1..=6, 57 185 v_cmp_u16 1..=6, 65 193 v_cmp_i32 1..=6,
        73 201 v_cmp_u32 1..=6, 81 209 v_cmp_i64 1..=6, 89 217 v_cmp_u64 1..=6,
        125 253 v_cmp_class_f16 0..=0, 126 254 v_cmp_class_f32 0..=0, 127 255 v_cmp_class_f64 0..=0,
    },
    matrix: super::matrix::GFX12,
    vop1: table! {
        108 v_cvt_f32_fp8 = v_cvt_f32_fp8.with(OfByte),
        109 v_cvt_f32_bf8 = v_cvt_f32_bf8.with(OfByte), 110 v_cvt_pk_f32_fp8, 111 v_cvt_pk_f32_bf8,
    },
    ..Tables::EMPTY
};
