//! Moves between registers and between lanes.

use super::value::{Input, Output, Raw};
use super::{Form, Relative, Vector};

vector! {
    v_mov_b16(a: u16) -> u16 = a;
    v_mov_b32(a: u32) -> u32 = a;
    v_mov_b64(a: u64) -> u64 = a;
    v_cndmask_b16(a: Raw<u16>, b: Raw<u16>, second: bool) -> u16 = if second { b } else { a };
    v_cndmask_b32(a: Raw<u32>, b: Raw<u32>, second: bool) -> u32 = if second { b } else { a };
}

const fn mov(form: Form) -> Vector {
    v_mov_b32.with(form)
}

derived! { Vector;
    v_nop = mov(Form::Nothing);
    v_swap_b32 = mov(Form::Swap);
    v_pk_mov_b32 = mov(Form::PackedMove);
    v_movrels_b32 = mov(Form::Relative(Relative::SOURCE));
    v_movreld_b32 = mov(Form::Relative(Relative::DESTINATION));
    v_movrelsd_b32 = mov(Form::Relative(Relative::BOTH));
    v_accvgpr_read_b32 = mov(Form::Accumulators { source: true, destination: false });
    v_accvgpr_write_b32 = mov(Form::Accumulators { source: false, destination: true });
    v_accvgpr_mov_b32 = mov(Form::Accumulators { source: true, destination: true });
    v_readfirstlane_b32 = mov(Form::ReadFirstLane);
    v_readlane_b32 = mov(Form::ReadLane);
    v_writelane_b32 = mov(Form::WriteLane);
    v_permlane16_b32 = mov(Form::PermuteRows { crossed: false });
    v_permlanex16_b32 = mov(Form::PermuteRows { crossed: true });
    v_permlane16_var_b32 = mov(Form::GatherInRows { crossed: false });
    v_permlanex16_var_b32 = mov(Form::GatherInRows { crossed: true });
    v_permlane16_swap_b32 = mov(Form::SwapRows { lanes: 16 });
    v_permlane32_swap_b32 = mov(Form::SwapRows { lanes: 32 });
    v_permlane64_b32 = mov(Form::SwapHalves);
}
