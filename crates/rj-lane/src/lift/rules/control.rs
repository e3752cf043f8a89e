//! Branches, messages, and instructions that only affect timing.

use rj_isa::{Field, Generation, Role};

use crate::ir::{Exit, Helper, Pause, Scalar, Stop};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::typed::Num::*;
use crate::typed::Val;

/// Memory accesses complete at once and there are no caches or pipelines, so these have nothing to do.
const TIMING_ONLY: &str = "
    s_nop v_nop ds_nop s_clause s_delay_alu s_setprio{,_inc_wg} s_wakeup s_version s_{inc,dec}perflevel
    s_waitcnt{,_vscnt,_vmcnt,_expcnt,_lgkmcnt,_depctr} s_wait_{alu,idle,event,loadcnt_dscnt,storecnt_dscnt}
    s_wait_{load,store,sample,bvh,exp,ds,km,x,async,tensor}cnt s_ttracedata{,_imm} v_pipeflush v_clrexcp
    s_inst_prefetch s_set_inst_prefetch_distance s_prefetch_{inst,data}{,_pc_rel} s_buffer_prefetch_data
    {global,flat}_prefetch_b8 s_atc_probe{,_buffer} s_icache_inv s_dcache_{inv,wb}{,_vol} s_dcache_discard{,_x2}
    s_gl1_inv buffer_gl0_inv s_set_valu_coexec_mode";

const DEBUG_TRAP: u8 = 3;
const SCOPE_DEVICE: u32 = 2;

pub(super) fn rules(t: &mut Table) {
    t.custom(TIMING_ONLY, |_| {});
    t.custom("buffer_{wbinvl1,wbinvl1_vol,wbl2,invl2,inv,gl1_inv}", |l| _ = l.helper(Helper::Fence, &[], 0));
    t.custom("global_{inv,wb,wbinv}", |l| {
        // A workgroup stays on one thread, which sees its own accesses in order.
        if l.field(Field::Scope) >= SCOPE_DEVICE {
            l.helper(Helper::Fence, &[], 0);
        }
    });

    t.custom("s_endpgm{,_saved,_ordered_ps_done}", |l| l.leave(Exit::End));
    t.custom("s_code_end v_illegal", |l| l.leave(Exit::Stop(Stop::Illegal(l.instruction.words()[0]))));
    t.custom("s_trap", |l| match l.field(Field::Simm16) as u8 {
        // The runtime's handler returns from this one when no debugger is attached.
        DEBUG_TRAP => {}
        id => l.leave(Exit::Stop(Stop::Trap(id))),
    });
    t.custom("s_sleep{,_var} s_monitor_sleep", |l| {
        l.leave(Exit::Pause { pause: Pause::Sleep, next: l.next })
    });

    branches(t);
    messages(t);
}

pub(super) fn target(l: &Lifter) -> u64 {
    l.next.wrapping_add_signed(4 * i64::from(l.field(Field::Simm16) as i16))
}

pub(super) fn jump_to(l: &Lifter, address: Val) {
    l.leave(address.as_constant().map_or(Exit::Indirect(address.id), Exit::Jump));
}

fn save_next_address(l: &Lifter) {
    l.set_result(l.ir.bits(U64, l.next));
}

fn call(l: &Lifter, target: Val) {
    save_next_address(l);
    l.leave(Exit::Call { target: target.id, next: l.next });
}

fn branches(t: &mut Table) {
    type Test = for<'a> fn(&Lifter<'a>) -> Val<'a>;
    let tests: [(&str, &str, Test); 3] = [
        ("scc0", "scc1", |l| l.scalar(Scalar::SCC)),
        ("vccz", "vccnz", |l| l.mask(Scalar::VCC_LO)),
        ("execz", "execnz", |l| l.exec()),
    ];
    for (if_zero, if_nonzero, test) in tests {
        t.custom(&format!("s_cbranch_{if_zero}"), move |l| {
            l.leave(Exit::Branch { test: test(l).id, nonzero: l.next, zero: target(l) });
        });
        t.custom(&format!("s_cbranch_{if_nonzero}"), move |l| {
            l.leave(Exit::Branch { test: test(l).id, nonzero: target(l), zero: l.next });
        });
    }
    // Taken only under a debugger.
    t.custom("s_cbranch_cdbg{sys,user,sys_or_user,sys_and_user}", |_| {});
    t.custom("s_branch", |l| l.leave(Exit::Jump(target(l))));
    t.custom("s_getpc_b64 s_get_pc_i64", save_next_address);
    t.custom("s_setpc_b64 s_set_pc_i64", |l| jump_to(l, l.source(0, U64)));
    t.custom("s_add_pc_i64", |l| jump_to(l, l.source(0, I64) + l.ir.bits(I64, l.next)));
    t.custom("s_swappc_b64 s_swap_pc_i64", |l| call(l, l.source(0, U64)));
    t.custom("s_call_{b64,i64}", |l| call(l, l.ir.bits(U64, target(l))));
}

fn messages(t: &mut Table) {
    const INTERRUPT: u32 = 1;
    const DEALLOCATE_VGPRS: u32 = 3;
    const GET_REALTIME: u64 = 131;
    t.custom("s_sendmsg", |l| match l.field(Field::Simm16) {
        INTERRUPT => _ = l.helper(Helper::Interrupt, &[l.scalar(Scalar::M0)], 0),
        DEALLOCATE_VGPRS if l.generation() >= Generation::Gfx11 => {}
        message => _ = l.refuse(&format!("message {message}")),
    });
    t.custom("s_sendmsg_rtn_{b32,b64}", |l| match u64::from(l.field(Field::Simm16)) {
        GET_REALTIME => read_clock(l),
        message => _ = l.refuse(&format!("message {message}")),
    });
    t.custom("s_mem{,real}time s_get_shader_cycles_u64", read_clock);
}

fn read_clock(l: &Lifter) {
    l.write(Role::Dst, &l.helper(Helper::Clock, &[], 2)[..l.dwords(Role::Dst).len().min(2)]);
}
