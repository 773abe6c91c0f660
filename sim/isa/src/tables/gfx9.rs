//! The opcodes of CDNA 2 to 4, besides the [`shared`](super::shared) ones: those of all, then
//! those of each alone.

use super::prelude::*;

pub(super) static GFX9: Tables = Tables {
    sop1: table! {
        0 s_mov_b32, 1 s_mov_b64, 2 s_cmov_b32 = s_cselect_b32, 3 s_cmov_b64 = s_cselect_b64,
        4 s_not_b32, 5 s_not_b64, 6 s_wqm_b32, 7 s_wqm_b64, 8 s_brev_b32, 9 s_brev_b64,
        10 s_bcnt0_i32_b32, 11 s_bcnt0_i32_b64, 12 s_bcnt1_i32_b32, 13 s_bcnt1_i32_b64,
        14 s_ff0_i32_b32, 15 s_ff0_i32_b64, 16 s_ff1_i32_b32, 17 s_ff1_i32_b64, 18 s_flbit_i32_b32,
        19 s_flbit_i32_b64, 20 s_flbit_i32, 21 s_flbit_i32_i64, 22 s_sext_i32_i8, 23 s_sext_i32_i16,
        24 s_bitset0_b32, 25 s_bitset0_b64, 26 s_bitset1_b32, 27 s_bitset1_b64, 28 s_getpc_b64,
        29 s_setpc_b64, 30 s_swappc_b64, 32 s_and_saveexec_b64, 33 s_or_saveexec_b64,
        34 s_xor_saveexec_b64, 35 s_andn2_saveexec_b64, 36 s_orn2_saveexec_b64,
        37 s_nand_saveexec_b64, 38 s_nor_saveexec_b64, 39 s_xnor_saveexec_b64, 40 s_quadmask_b32,
        41 s_quadmask_b64, 42 s_movrels_b32, 43 s_movrels_b64, 44 s_movreld_b32, 45 s_movreld_b64,
        48 s_abs_i32, 51 s_andn1_saveexec_b64, 52 s_orn1_saveexec_b64, 53 s_andn1_wrexec_b64,
        54 s_andn2_wrexec_b64, 55 s_bitreplicate_b64_b32,
    },
    sop2: table! {
        0 s_add_u32, 1 s_sub_u32, 2 s_add_i32, 3 s_sub_i32, 4 s_addc_u32, 5 s_subb_u32, 6 s_min_i32,
        7 s_min_u32, 8 s_max_i32, 9 s_max_u32, 10 s_cselect_b32, 11 s_cselect_b64, 12 s_and_b32,
        13 s_and_b64, 14 s_or_b32, 15 s_or_b64, 16 s_xor_b32, 17 s_xor_b64, 18 s_andn2_b32,
        19 s_andn2_b64, 20 s_orn2_b32, 21 s_orn2_b64, 22 s_nand_b32, 23 s_nand_b64, 24 s_nor_b32,
        25 s_nor_b64, 26 s_xnor_b32, 27 s_xnor_b64, 28 s_lshl_b32, 29 s_lshl_b64, 30 s_lshr_b32,
        31 s_lshr_b64, 32 s_ashr_i32, 33 s_ashr_i64, 34 s_bfm_b32, 35 s_bfm_b64, 36 s_mul_i32,
        37 s_bfe_u32, 38 s_bfe_i32, 39 s_bfe_u64, 40 s_bfe_i64, 42 s_absdiff_i32, 44 s_mul_hi_u32,
        45 s_mul_hi_i32, 46 s_lshl1_add_u32, 47 s_lshl2_add_u32, 48 s_lshl3_add_u32,
        49 s_lshl4_add_u32, 50 s_pack_ll_b32_b16, 51 s_pack_lh_b32_b16, 52 s_pack_hh_b32_b16,
    },
    sopk: table! {
        0 s_movk_i32 = s_mov_b32, 1 s_cmovk_i32 = s_cselect_b32, 2 s_cmpk_eq_i32 = s_cmp_eq_i32,
        3 s_cmpk_lg_i32 = s_cmp_lg_i32, 4 s_cmpk_gt_i32 = s_cmp_gt_i32,
        5 s_cmpk_ge_i32 = s_cmp_ge_i32, 6 s_cmpk_lt_i32 = s_cmp_lt_i32,
        7 s_cmpk_le_i32 = s_cmp_le_i32, 8 s_cmpk_eq_u32 = s_cmp_eq_u32,
        9 s_cmpk_lg_u32 = s_cmp_lg_u32, 10 s_cmpk_gt_u32 = s_cmp_gt_u32,
        11 s_cmpk_ge_u32 = s_cmp_ge_u32, 12 s_cmpk_lt_u32 = s_cmp_lt_u32,
        13 s_cmpk_le_u32 = s_cmp_le_u32, 14 s_addk_i32 = s_add_i32, 15 s_mulk_i32 = s_mul_i32,
        17 s_getreg_b32, 18 s_setreg_b32, 20 s_setreg_imm32_b32, 21 s_call_b64,
    },
    sopc: table! {
        17 s_set_gpr_idx_on, 18 s_cmp_eq_u64, 19 s_cmp_lg_u64,
    },
    sopp: table! {
        28 s_set_gpr_idx_off,
    },
    smem: table! {
        34 s_dcache_inv_vol = ScalarMemory::Fence(Acquire(Agent)),
    },
    vop1: table! {
        12 v_cvt_rpi_i32_f32, 13 v_cvt_flr_i32_f32, 27 v_fract_f32, 28 v_trunc_f32, 29 v_ceil_f32,
        30 v_rndne_f32, 31 v_floor_f32, 32 v_exp_f32, 33 v_log_f32, 34 v_rcp_f32,
        35 v_rcp_iflag_f32 = v_rcp_f32, 36 v_rsq_f32, 37 v_rcp_f64, 38 v_rsq_f64, 39 v_sqrt_f32,
        40 v_sqrt_f64, 41 v_sin_f32, 42 v_cos_f32, 43 v_not_b32, 44 v_bfrev_b32, 45 v_ffbh_u32,
        46 v_ffbl_b32, 47 v_ffbh_i32, 48 v_frexp_exp_i32_f64, 49 v_frexp_mant_f64, 50 v_fract_f64,
        51 v_frexp_exp_i32_f32, 52 v_frexp_mant_f32, 53 v_clrexcp = v_nop, 57 v_cvt_f16_u16,
        58 v_cvt_f16_i16, 59 v_cvt_u16_f16, 60 v_cvt_i16_f16, 61 v_rcp_f16, 62 v_sqrt_f16,
        63 v_rsq_f16, 64 v_log_f16, 65 v_exp_f16, 66 v_frexp_mant_f16, 67 v_frexp_exp_i16_f16,
        68 v_floor_f16, 69 v_ceil_f16, 70 v_trunc_f16, 71 v_rndne_f16, 72 v_fract_f16, 73 v_sin_f16,
        74 v_cos_f16, 77 v_cvt_norm_i16_f16, 78 v_cvt_norm_u16_f16, 79 v_sat_pk_u8_i16,
        81 v_swap_b32, 82 v_accvgpr_mov_b32,
    },
    vop2: table! {
        0 v_cndmask_b32, 1 v_add_f32, 2 v_sub_f32, 3 v_subrev_f32, 4 v_fmac_f64, 5 v_mul_f32,
        6 v_mul_i32_i24, 7 v_mul_hi_i32_i24, 8 v_mul_u32_u24, 9 v_mul_hi_u32_u24, 10 v_min_f32,
        11 v_max_f32, 12 v_min_i32, 13 v_max_i32, 14 v_min_u32, 15 v_max_u32, 16 v_lshrrev_b32,
        17 v_ashrrev_i32, 18 v_lshlrev_b32, 19 v_and_b32, 20 v_or_b32, 21 v_xor_b32,
        25 v_add_co_u32, 26 v_sub_co_u32, 27 v_subrev_co_u32, 28 v_addc_co_u32, 29 v_subb_co_u32,
        30 v_subbrev_co_u32, 31 v_add_f16, 32 v_sub_f16, 33 v_subrev_f16, 34 v_mul_f16,
        35 v_mac_f16, 36 v_madmk_f16, 37 v_madak_f16, 38 v_add_u16, 39 v_sub_u16, 40 v_subrev_u16,
        41 v_mul_lo_u16, 42 v_lshlrev_b16, 43 v_lshrrev_b16, 44 v_ashrrev_i16, 45 v_max_f16,
        46 v_min_f16, 47 v_max_u16, 48 v_max_i16, 49 v_min_u16, 50 v_min_i16, 51 v_ldexp_f16,
        52 v_add_u32, 53 v_sub_u32, 54 v_subrev_u32, 55 v_dot2c_f32_f16, 56 v_dot2c_i32_i16,
        57 v_dot4c_i32_i8, 58 v_dot8c_i32_i4, 59 v_fmac_f32, 60 v_pk_fmac_f16, 61 v_xnor_b32,
    },
    vop3: table! {
        450 v_mad_i32_i24, 451 v_mad_u32_u24, 456 v_bfe_u32, 457 v_bfe_i32, 458 v_bfi_b32,
        459 v_fma_f32, 460 v_fma_f64, 461 v_lerp_u8, 462 v_alignbit_b32, 463 v_alignbyte_b32,
        464 v_min3_f32, 465 v_min3_i32, 466 v_min3_u32, 467 v_max3_f32, 468 v_max3_i32,
        469 v_max3_u32, 470 v_med3_f32, 471 v_med3_i32, 472 v_med3_u32, 473 v_sad_u8,
        474 v_sad_hi_u8, 475 v_sad_u16, 476 v_sad_u32, 477 v_cvt_pk_u8_f32, 478 v_div_fixup_f32,
        479 v_div_fixup_f64, 480 v_div_scale_f32, 481 v_div_scale_f64, 482 v_div_fmas_f32,
        483 v_div_fmas_f64, 484 v_msad_u8, 485 v_qsad_pk_u16_u8, 486 v_mqsad_pk_u16_u8,
        488 v_mad_u64_u32, 489 v_mad_i64_i32, 490 v_mad_legacy_f16 = v_mad_f16.with(ClearHigh),
        491 v_mad_legacy_u16 = v_mad_u16.with(ClearHigh),
        492 v_mad_legacy_i16 = v_mad_i16.with(ClearHigh), 493 v_perm_b32,
        494 v_fma_legacy_f16 = v_fma_f16.with(ClearHigh),
        495 v_div_fixup_legacy_f16 = v_div_fixup_f16.with(ClearHigh), 497 v_mad_u32_u16,
        498 v_mad_i32_i16, 499 v_xad_u32, 500 v_min3_f16, 501 v_min3_i16, 502 v_min3_u16,
        503 v_max3_f16, 504 v_max3_i16, 505 v_max3_u16, 506 v_med3_f16, 507 v_med3_i16,
        508 v_med3_u16, 509 v_lshl_add_u32, 510 v_add_lshl_u32, 511 v_add3_u32, 512 v_lshl_or_b32,
        513 v_and_or_b32, 514 v_or3_b32, 515 v_mad_f16, 516 v_mad_u16, 517 v_mad_i16, 518 v_fma_f16,
        519 v_div_fixup_f16, 640 v_add_f64, 641 v_mul_f64, 642 v_min_f64, 643 v_max_f64,
        644 v_ldexp_f64, 645 v_mul_lo_u32, 646 v_mul_hi_u32, 647 v_mul_hi_i32, 648 v_ldexp_f32,
        649 v_readlane_b32, 650 v_writelane_b32, 651 v_bcnt_u32_b32, 652 v_mbcnt_lo_u32_b32,
        653 v_mbcnt_hi_u32_b32, 655 v_lshlrev_b64, 656 v_lshrrev_b64, 657 v_ashrrev_i64,
        658 v_trig_preop_f64, 659 v_bfm_b32, 660 v_cvt_pknorm_i16_f32, 661 v_cvt_pknorm_u16_f32,
        662 v_cvt_pkrtz_f16_f32, 663 v_cvt_pk_u16_u32, 664 v_cvt_pk_i16_i32,
        665 v_cvt_pknorm_i16_f16, 666 v_cvt_pknorm_u16_f16, 668 v_add_i32, 669 v_sub_i32,
        670 v_add_i16, 671 v_sub_i16, 672 v_pack_b32_f16, 673 v_mul_legacy_f32,
    },
    vop3p: table! {
        35 v_dot2_f32_f16, 38 v_dot2_i32_i16, 39 v_dot2_u32_u16, 40 v_dot4_i32_i8, 41 v_dot4_u32_u8,
        42 v_dot8_i32_i4, 43 v_dot8_u32_u4, 48 v_pk_fma_f32, 49 v_pk_mul_f32, 50 v_pk_add_f32,
        51 v_pk_mov_b32, 88 v_accvgpr_read_b32, 89 v_accvgpr_write_b32,
    },
    ds: table! {
        53 ds_add_rtn_f32 = Returning(add_f32), 61 ds_swizzle_b32 = Swizzle,
        62 ds_permute_b32 = Permute, 63 ds_bpermute_b32 = BackwardPermute,
        84 ds_write_b8_d16_hi = Single(store_high(1)),
        85 ds_write_b16_d16_hi = Single(store_high(2)),
        86 ds_read_u8_d16 = Single(load_into(Low, 1)),
        87 ds_read_u8_d16_hi = Single(load_into(High, 1)),
        88 ds_read_i8_d16 = Single(load_signed_into(Low, 1)),
        89 ds_read_i8_d16_hi = Single(load_signed_into(High, 1)),
        90 ds_read_u16_d16 = Single(load_into(Low, 2)),
        91 ds_read_u16_d16_hi = Single(load_into(High, 2)), 92 ds_add_f64 = Single(add_f64),
        124 ds_add_rtn_f64 = Returning(add_f64),
    },
    memory: table! {
        16 load_ubyte = load(1), 17 load_sbyte = load_signed(1), 18 load_ushort = load(2),
        19 load_sshort = load_signed(2), 20 load_dword = load(4), 21 load_dwordx2 = load(8),
        22 load_dwordx3 = load(12), 23 load_dwordx4 = load(16), 24 store_byte = store(1),
        25 store_byte_d16_hi = store_high(1), 26 store_short = store(2),
        27 store_short_d16_hi = store_high(2), 28 store_dword = store(4),
        29 store_dwordx2 = store(8), 30 store_dwordx3 = store(12), 31 store_dwordx4 = store(16),
        32 load_ubyte_d16 = load_into(Low, 1), 33 load_ubyte_d16_hi = load_into(High, 1),
        34 load_sbyte_d16 = load_signed_into(Low, 1),
        35 load_sbyte_d16_hi = load_signed_into(High, 1), 36 load_short_d16 = load_into(Low, 2),
        37 load_short_d16_hi = load_into(High, 2), 64 atomic_swap = swap_b32,
        65 atomic_cmpswap = cmpswap_b32, 66 atomic_add = add_u32, 67 atomic_sub = sub_u32,
        68 atomic_smin = min_i32, 69 atomic_umin = min_u32, 70 atomic_smax = max_i32,
        71 atomic_umax = max_u32, 72 atomic_and = and_b32, 73 atomic_or = or_b32,
        74 atomic_xor = xor_b32, 75 atomic_inc = inc_u32, 76 atomic_dec = dec_u32,
        78 atomic_pk_add_f16 = pk_add_f16, 79 atomic_add_f64 = add_f64, 80 atomic_min_f64 = min_f64,
        81 atomic_max_f64 = max_f64, 96 atomic_swap_x2 = swap_b64,
        97 atomic_cmpswap_x2 = cmpswap_b64, 98 atomic_add_x2 = add_u64, 99 atomic_sub_x2 = sub_u64,
        100 atomic_smin_x2 = min_i64, 101 atomic_umin_x2 = min_u64, 102 atomic_smax_x2 = max_i64,
        103 atomic_umax_x2 = max_u64, 104 atomic_and_x2 = and_b64, 105 atomic_or_x2 = or_b64,
        106 atomic_xor_x2 = xor_b64, 107 atomic_inc_x2 = inc_u64, 108 atomic_dec_x2 = dec_u64,
    },
    compares: compares! {
        16 17 v_cmp_class_f32 0..=0, 18 19 v_cmp_class_f64 0..=0, 20 21 v_cmp_class_f16 0..=0,
        32 48 v_cmp_f16 0..=15, 64 80 v_cmp_f32 0..=15, 96 112 v_cmp_f64 0..=15,
        160 176 v_cmp_i16 0..=7, 168 184 v_cmp_u16 0..=7, 192 208 v_cmp_i32 0..=7,
        200 216 v_cmp_u32 0..=7, 224 240 v_cmp_i64 0..=7, 232 248 v_cmp_u64 0..=7,
    },
    ..Tables::EMPTY
};

pub(super) static GFX90A: Tables = Tables {
    vop2: table! {
        22 v_mac_f32, 23 v_madmk_f32, 24 v_madak_f32,
    },
    vop3: table! {
        449 v_mad_f32,
    },
    ds: table! {
        153 ds_gws_init = SetGlobalBarrier, 157 ds_gws_barrier = GlobalBarrier,
    },
    memory: table! {
        77 atomic_add_f32 = add_flushed_f32,
    },
    fences: table! {
        40 buffer_wbl2 = Release(System), 41 buffer_invl2 = Acquire(System),
        62 buffer_wbinvl1 = Acquire(Agent), 63 buffer_wbinvl1_vol = Acquire(Agent),
    },
    matrix: super::matrix::GFX90A,
    ..Tables::EMPTY
};

pub(super) static SINCE_GFX942: Tables = Tables {
    vop1: table! {
        56 v_mov_b64,
    },
    vop2: table! {
        23 v_fmamk_f32, 24 v_fmaak_f32,
    },
    vop3: table! {
        520 v_lshl_add_u64,
    },
    ds: table! {
        23 ds_pk_add_f16 = Single(pk_add_f16), 24 ds_pk_add_bf16 = Single(pk_add_bf16),
        183 ds_pk_add_rtn_f16 = Returning(pk_add_f16),
        184 ds_pk_add_rtn_bf16 = Returning(pk_add_bf16),
    },
    memory: table! {
        38 load_lds_ubyte = load_to_group(1, false), 39 load_lds_sbyte = load_to_group(1, true),
        40 load_lds_ushort = load_to_group(2, false), 41 load_lds_sshort = load_to_group(2, true),
        42 load_lds_dword = load_to_group(4, false), 77 atomic_add_f32 = add_f32,
        82 atomic_pk_add_bf16 = pk_add_bf16,
    },
    // The cache bits widen these scopes.
    fences: table! {
        40 buffer_wbl2 = Release(Workgroup), 41 buffer_inv = Acquire(Workgroup),
    },
    matrix: super::matrix::SINCE_GFX942,
    ..Tables::EMPTY
};

pub(super) static GFX942: Tables = Tables {
    vop1: table! {
        84 v_cvt_f32_fp8 = cvt_f32_fp8_fnuz, 85 v_cvt_f32_bf8 = cvt_f32_bf8_fnuz,
        86 v_cvt_pk_f32_fp8 = cvt_pk_f32_fp8_fnuz, 87 v_cvt_pk_f32_bf8 = cvt_pk_f32_bf8_fnuz,
    },
    vop3: table! {
        674 v_cvt_pk_fp8_f32 = cvt_pk_fp8_fnuz_f32, 675 v_cvt_pk_bf8_f32 = cvt_pk_bf8_fnuz_f32,
        676 v_cvt_sr_fp8_f32 = cvt_sr_fp8_fnuz_f32, 677 v_cvt_sr_bf8_f32 = cvt_sr_bf8_fnuz_f32,
    },
    matrix: super::matrix::GFX942,
    ..Tables::EMPTY
};

pub(super) static GFX950: Tables = Tables {
    vop3: table! {
        563 v_bitop3_b16, 564 v_bitop3_b32, 565 v_cvt_scalef32_pk_fp8_f32,
        566 v_cvt_scalef32_pk_bf8_f32, 569 v_cvt_scalef32_pk_f32_fp8, 570 v_cvt_scalef32_pk_f32_bf8,
        571 v_cvt_scalef32_f32_fp8, 572 v_cvt_scalef32_f32_bf8, 573 v_cvt_scalef32_pk_fp4_f32,
        575 v_cvt_scalef32_pk_f32_fp4, 576 v_cvt_scalef32_pk_fp8_f16, 577 v_cvt_scalef32_pk_bf8_f16,
        580 v_cvt_scalef32_pk_fp8_bf16, 581 v_cvt_scalef32_pk_bf8_bf16,
        584 v_cvt_scalef32_pk_f16_fp8, 585 v_cvt_scalef32_pk_f16_bf8, 588 v_cvt_scalef32_pk_fp4_f16,
        589 v_cvt_scalef32_pk_fp4_bf16, 592 v_cvt_scalef32_pk_f16_fp4,
        593 v_cvt_scalef32_pk_bf16_fp4, 613 v_ashr_pk_i8_i32, 614 v_ashr_pk_u8_i32,
        615 v_cvt_pk_f16_f32, 616 v_cvt_pk_bf16_f32, 617 v_cvt_scalef32_pk_bf16_fp8,
        618 v_cvt_scalef32_pk_bf16_bf8, 674 v_cvt_pk_fp8_f32, 675 v_cvt_pk_bf8_f32,
        676 v_cvt_sr_fp8_f32, 677 v_cvt_sr_bf8_f32, 680 v_minimum3_f32, 681 v_maximum3_f32,
    },
    vop3p: table! {
        26 v_dot2_f32_bf16, 27 v_pk_minimum3_f16, 28 v_pk_maximum3_f16,
    },
    vop1: table! {
        84 v_cvt_f32_fp8, 85 v_cvt_f32_bf8, 86 v_cvt_pk_f32_fp8, 87 v_cvt_pk_f32_bf8,
        89 v_permlane16_swap_b32, 90 v_permlane32_swap_b32, 91 v_cvt_f32_bf16,
    },
    vop2: table! {
        22 v_dot2c_f32_bf16,
    },
    ds: table! {
        224 ds_read_b64_tr_b4 = Single(load_transposed(4)),
        226 ds_read_b64_tr_b8 = Single(load_transposed(8)),
        227 ds_read_b64_tr_b16 = Single(load_transposed(16)),
    },
    memory: table! {
        125 load_lds_dwordx4 = load_to_group(16, false),
        126 load_lds_dwordx3 = load_to_group(12, false),
    },
    matrix: super::matrix::GFX950,
    ..Tables::EMPTY
};
