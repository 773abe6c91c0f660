//! The description of a launch, which streams and recordings both take.

mod argument;
mod arrays;

use std::ffi::c_void;
use std::mem::MaybeUninit;

use hsa::aql::Scope;
use hsa::{Extent, Grid, Kernel, LaunchOptions, Queue};

pub(crate) use self::argument::{Receiver, hsadrv_argument_t};
use self::arrays::Arrays;
use crate::boundary::{Extensible, Failure, Outcome, check_flags, extensible, in_place, required};
use crate::kernel::hsadrv_kernel_t;

/// Flag: `grid` counts whole workgroups, as HIP's does, and not work-items. Set `workgroup` too.
pub const HSADRV_LAUNCH_GROUPS: u32 = 1;
/// Flag: if the queue is full, return HSADRV_ERROR_QUEUE_FULL instead of waiting. The call still
/// waits for other threads' calls on the stream. A recording ignores this flag.
pub const HSADRV_LAUNCH_NON_BLOCKING: u32 = 2;
/// Flag: the launch may run concurrently with adjacent launches that have this flag, unless one
/// writes a range of a buffer that the other uses. They must not race on anything else.
pub const HSADRV_LAUNCH_INDEPENDENT: u32 = 4;
/// Flag: the kernel sees what the host or another GPU wrote to memory that is not tracked.
pub const HSADRV_LAUNCH_ACQUIRE_SYSTEM: u32 = 8;
/// Flag: its writes are visible to every agent when it ends, even if nothing waits for it.
pub const HSADRV_LAUNCH_RELEASE_SYSTEM: u32 = 16;

const FLAGS: u32 = HSADRV_LAUNCH_GROUPS
    | HSADRV_LAUNCH_NON_BLOCKING
    | HSADRV_LAUNCH_INDEPENDENT
    | HSADRV_LAUNCH_ACQUIRE_SYSTEM
    | HSADRV_LAUNCH_RELEASE_SYSTEM;

/// Describes a kernel launch. The struct and its arrays are not needed after the call. The same
/// buffer may appear in it any number of times.
///
/// The library cannot check what a kernel does. The kernel must touch only its module, the ranges
/// that it is given and memory that the caller keeps alive, and must not write to a range passed as
/// HSADRV_ARGUMENT_READS.
#[repr(C)]
pub struct hsadrv_launch_t {
    /// The size of this struct.
    pub struct_size: u32,
    /// Any of HSADRV_LAUNCH_*.
    pub flags: u32,
    /// The kernel.
    pub kernel: *const hsadrv_kernel_t,
    /// From 1 to 3. Further elements of `grid` and `workgroup` are ignored.
    pub dimensions: u32,
    /// Bytes to add to each workgroup's group memory: HIP's `extern __shared__` array.
    pub group_memory: u32,
    /// The work-items along each axis, so the last workgroup may be partial. With
    /// HSADRV_LAUNCH_GROUPS, the workgroups along each axis, as in HIP.
    pub grid: [usize; 3],
    /// The work-items of a workgroup along each axis: HIP's block size. All 0 picks the size that
    /// the kernel requires, or else up to 256 along x.
    pub workgroup: [usize; 3],
    /// The arguments, whose count, kinds and sizes are checked.
    pub arguments: *const hsadrv_argument_t,
    /// The length of `arguments`.
    pub argument_count: usize,
    /// Buffers and variables that the kernel reaches in another way, such as by an address inside
    /// a value. They are tracked as arguments are.
    pub declared: *const hsadrv_argument_t,
    /// The length of `declared`.
    pub declared_count: usize,
    /// In place of `arguments`: bytes that are already laid out. Only their size is checked.
    pub packed: *const c_void,
    /// The size of `packed`, in bytes.
    pub packed_size: usize,
    /// In place of `arguments`: the address of each argument's value, as HIP's `kernelParams`. The
    /// kernel's metadata gives their count and sizes. Pointers among them are not tracked. The
    /// value of OpenCL's `local` pointer is its size, as a uint32_t.
    pub parameters: *const *mut c_void,
}

// SAFETY: it starts with its size, and is integers and pointers with no padding.
unsafe impl Extensible for hsadrv_launch_t {
    const FIRST_SIZE: usize = 120;
}

impl hsadrv_launch_t {
    #[inline(always)]
    fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// `None` if `dimensions` is wrong, or if it counts workgroups and gives them no size.
    #[inline(always)]
    fn shape(&self) -> Option<Grid> {
        let dimensions = self.dimensions;
        let grid = Extent::new(self.grid, dimensions as usize)?;
        let workgroup = Extent::new(self.workgroup, dimensions as usize)?;
        let is_unset = |axis: u32| axis >= dimensions || self.workgroup[axis as usize] == 0;
        let shape = match (self.has(HSADRV_LAUNCH_GROUPS), (0..3).all(is_unset)) {
            (true, true) => return None,
            (true, false) => Grid::groups(grid, workgroup),
            (false, true) => Grid::items(grid),
            (false, false) => Grid::items(grid).workgroup(workgroup),
        };
        Some(shape.group_memory(self.group_memory))
    }

    #[inline(always)]
    fn options(&self) -> Outcome<LaunchOptions> {
        check_flags(self.flags, FLAGS)?;
        let scope = |flag| if self.has(flag) { Scope::System } else { Scope::Agent };
        let mut options = LaunchOptions::new()
            .acquire(scope(HSADRV_LAUNCH_ACQUIRE_SYSTEM))
            .release(scope(HSADRV_LAUNCH_RELEASE_SYSTEM));
        if self.has(HSADRV_LAUNCH_NON_BLOCKING) {
            options = options.non_blocking();
        }
        Ok(if self.has(HSADRV_LAUNCH_INDEPENDENT) { options.independent() } else { options })
    }
}

/// Checks what C gave, and has `start` launch it.
///
/// # Safety
///
/// `launch` is null, or keeps to all that the header says of it.
#[inline(always)]
pub(crate) unsafe fn with_parts(
    launch: *const hsadrv_launch_t,
    start: impl FnOnce(&Kernel, Grid, Arrays<'_>, LaunchOptions) -> hsa::Result<()>,
) -> Outcome {
    // SAFETY: the caller vouches for the struct, for all that it points to, and for the kernel.
    unsafe {
        let mut room = MaybeUninit::uninit();
        let launch = in_place(launch, &mut room, "launch")?;
        let kernel = launch.kernel.as_ref();
        required!(kernel);
        let grid = launch.shape().ok_or_else(|| match launch.dimensions {
            1..=3 => Failure::invalid("HSADRV_LAUNCH_GROUPS needs the size of a `workgroup`"),
            count => Failure::invalid(format_args!("`dimensions` is {count}, not 1, 2 or 3")),
        })?;
        let options = launch.options()?;
        let kernel = kernel.current();
        let arrays = Arrays::new(launch, kernel)?;
        start(kernel, grid, arrays, options).map_err(|error| arrays.explain(error))
    }
}

/// # Safety
///
/// As for [`with_parts`], and as the header says of a cooperative launch.
pub(crate) unsafe fn cooperate(queue: &mut Queue, launch: *const hsadrv_launch_t) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        if extensible(launch, "launch")?.flags & !HSADRV_LAUNCH_GROUPS != 0 {
            return Err(Failure::unsupported(
                "a cooperative launch takes no flag but HSADRV_LAUNCH_GROUPS",
            ));
        }
        with_parts(launch, |kernel, grid, arrays, _| queue.launch_cooperative(kernel, grid, arrays))
    }
}
