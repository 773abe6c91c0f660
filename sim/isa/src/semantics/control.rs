//! Scalar instructions that steer the wave.

use super::scalar::Scalar;

/// When a branch is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Always,
    Scc(bool),
    VccIsZero(bool),
    ExecIsZero(bool),
}

/// A scalar instruction that is not arithmetic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    /// A hint, or a wait for something that is done at once here.
    Nothing,
    /// A wait whose count may come from a register.
    Wait,
    Illegal,
    End,
    Barrier,
    /// The first half of a split barrier. Here a wave arrives only with the second half.
    Arrive,
    AwaitOthers,
    Sleep,
    Trap,
    Halt,
    Message,
    Query {
        wide: bool,
    },
    Branch(Condition),
    Call,
    GetPc,
    SetPc,
    SwapPc,
    GetRegister,
    SetRegister,
    SetRegisterToLiteral,
    RoundMode,
    DenormalMode,
    IndexingOn,
    IndexingOff,
}

macro_rules! control {
    ($($($name:ident)|+ = $control:expr;)*) => {$($(
        pub(crate) const $name: Scalar = Scalar::Control({
            #[allow(unused_imports)]
            use {Condition::*, Control::*};
            $control
        });
    )+)*};
}

control! {
    s_nop | s_clause | s_delay_alu | s_inst_prefetch | s_setprio | s_version | s_wakeup = Nothing;
    s_incperflevel | s_decperflevel | s_icache_inv = Nothing;
    s_waitcnt | s_waitcnt_depctr | s_wait_idle = Nothing;
    s_waitcnt_vscnt | s_waitcnt_vmcnt | s_waitcnt_expcnt | s_waitcnt_lgkmcnt = Wait;
    s_code_end = Illegal;
    s_endpgm = End;
    s_barrier = Barrier;
    s_barrier_signal = Arrive;
    s_barrier_wait = AwaitOthers;
    s_sleep = Sleep;
    s_trap = Trap;
    s_sethalt = Halt;
    s_sendmsg = Message;
    s_sendmsg_rtn_b32 = Query { wide: false };
    s_sendmsg_rtn_b64 = Query { wide: true };
    s_branch = Branch(Always);
    s_cbranch_scc0 = Branch(Scc(false));
    s_cbranch_scc1 = Branch(Scc(true));
    s_cbranch_vccz = Branch(VccIsZero(true));
    s_cbranch_vccnz = Branch(VccIsZero(false));
    s_cbranch_execz = Branch(ExecIsZero(true));
    s_cbranch_execnz = Branch(ExecIsZero(false));
    s_call_b64 = Call;
    s_getpc_b64 = GetPc;
    s_setpc_b64 = SetPc;
    s_swappc_b64 = SwapPc;
    s_getreg_b32 = GetRegister;
    s_setreg_b32 = SetRegister;
    s_setreg_imm32_b32 = SetRegisterToLiteral;
    s_round_mode = RoundMode;
    s_denorm_mode = DenormalMode;
    s_set_gpr_idx_on = IndexingOn;
    s_set_gpr_idx_off = IndexingOff;
}
