//! What `DISPATCH_DIRECT` makes of the registers. No kernel descriptor is read.

use hsa_sim_isa::{Descriptor, Dispatch, Processor};

use super::chip::Chip;
use super::command::{Refusal, Word, require};
use super::registers::{self, Registers};

/// Bits of the initiator.
const COMPUTE_SHADER_EN: u32 = 0;
const PARTIAL_TG_EN: u32 = 1;
const FORCE_START_AT_000: u32 = 2;
const USE_THREAD_DIMENSIONS: u32 = 5;
const CS_W32_EN: u32 = 15;
/// Those, and the bits whose effect no kernel can rely on: the order in which workgroups start,
/// ordered appends, and the invalidation of volatile lines.
const KNOWN_TO_GFX9: u32 = 0x0c7f;
/// Waves of 32, tunnelling, and preemption only between dispatches.
const KNOWN_SINCE_GFX10: u32 = 1 << CS_W32_EN | 1 << 13 | 1 << 17;

/// Bits of `PGM_RSRC2`. On gfx12 the second asks for dynamic registers instead.
const SCRATCH_EN: u32 = 0;
const TRAP_PRESENT: u32 = 6;

const USER_SCALARS: u32 = 16;

pub struct Plan {
    pub descriptor: Descriptor,
    pub dispatch: Dispatch,
    pub workgroups: u64,
    /// The address of its scratch memory, if it has any.
    pub scratch: Option<u64>,
    pub has_trap_handler: bool,
}

/// `None` if the command starts no wave.
pub fn plan(
    chip: &Chip,
    processor: Processor,
    registers: &Registers,
    dimensions: [u32; 3],
    initiator: Word,
) -> Result<Option<Plan>, Refusal> {
    let known = KNOWN_TO_GFX9 | if chip.generation >= 10 { KNOWN_SINCE_GFX10 } else { 0 };
    require(initiator.0 & !known == 0, "its initiator has bits that are reserved or not modelled")?;
    if !initiator.bit(COMPUTE_SHADER_EN) {
        return Ok(None);
    }
    let resources = registers.get(registers::resources(chip))?;
    let [_, second, _] = resources;
    registers.get([registers::RESOURCE_LIMITS])?;
    let is_wave32 = initiator.bit(CS_W32_EN);
    let user_data = registers.user_data(needed_user_data(chip, second, is_wave32)?)?;
    let entry = registers.address(registers::PROGRAM)?;
    let descriptor =
        Descriptor::from_registers(entry, resources.map(|word| word.0), is_wave32, user_data);
    let is_gfx12 = chip.generation >= 12;
    require(!(is_gfx12 && second.bit(TRAP_PRESENT)), "DYNAMIC_VGPR is not modelled")?;

    let mut dispatch = shape(registers, dimensions, initiator)?;
    let items = dispatch.workgroup.into_iter().fold(1, u32::saturating_mul);
    require(descriptor.fits(processor, items), "no compute unit can hold its workgroup")?;
    dispatch.group_segment_size = second.bits(15..=23) * chip.group_memory_granule();
    require(dispatch.group_segment_size <= chip.group_memory, "LDS_SIZE is too large")?;
    let mut scratch = None;
    if second.bit(SCRATCH_EN) {
        let granule = chip.scratch_granule().ok_or("scratch memory is not modelled on this GPU")?;
        let [size] = registers.get([registers::TMPRING_SIZE])?;
        require(size.bits(0..=11) != 0, "TMPRING_SIZE has room for no wave")?;
        dispatch.private_segment_size = size.bits(12..=29) * granule / descriptor.wave_size();
        scratch = Some(registers.address(registers::SCRATCH_BASE)?);
    }
    let groups = [0, 1, 2].map(|at| dispatch.grid[at].div_ceil(dispatch.workgroup[at]).into());
    let workgroups = groups.into_iter().fold(1, u64::saturating_mul);
    let has_trap_handler = is_gfx12 || second.bit(TRAP_PRESENT);
    Ok((workgroups != 0).then_some(Plan {
        descriptor,
        dispatch,
        workgroups,
        scratch,
        has_trap_handler,
    }))
}

/// For gfx11's waves of 32, compilers pad the user scalars until 16 registers are filled. Nothing
/// says which are padding, so those that were not set hold junk.
fn needed_user_data(chip: &Chip, resources2: Word, is_wave32: bool) -> Result<usize, Refusal> {
    let (count, from_hardware) = (resources2.bits(1..=5), resources2.bits(7..=10).count_ones());
    require(count <= USER_SCALARS, "USER_SGPR is over 16")?;
    let is_padded = chip.generation == 11 && is_wave32 && count + from_hardware == USER_SCALARS;
    Ok(if is_padded { 0 } else { count as usize })
}

/// The grid and the workgroup. A dimension is where the grid ends, and not its size.
fn shape(registers: &Registers, ends: [u32; 3], initiator: Word) -> Result<Dispatch, Refusal> {
    let threads = registers.get(registers::NUM_THREAD)?;
    let starts = match initiator.bit(FORCE_START_AT_000) {
        true => [0; 3],
        false => registers.get(registers::START)?.map(|word| word.0),
    };
    let workgroup = threads.map(|word| word.bits(0..=15));
    require(!workgroup.contains(&0), "NUM_THREAD_FULL is 0")?;
    let mut grid = ends;
    if initiator.bit(USE_THREAD_DIMENSIONS) {
        require(
            starts == [0; 3],
            "a start other than 0 is modelled only for counts of workgroups",
        )?;
    } else {
        for at in 0..3 {
            let full = workgroup[at];
            let last = if initiator.bit(PARTIAL_TG_EN) { threads[at].bits(16..=31) } else { full };
            require((1..=full).contains(&last), "NUM_THREAD_PARTIAL is 0, or over the full size")?;
            let groups =
                ends[at].checked_sub(starts[at]).ok_or("its grid ends before it starts")?;
            let items = (u64::from(groups) * u64::from(full)).saturating_sub((full - last).into());
            grid[at] = items.try_into().or(Err("an axis has 2^32 work-items or more"))?;
        }
    }
    Ok(Dispatch { grid, workgroup, first_workgroup: starts, ..Dispatch::default() })
}
