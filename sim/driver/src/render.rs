//! What a process holds through a GPU's render node: GEM handles, their addresses on that GPU, and
//! sync objects. Numbers and layouts are from `drm.h` and `amdgpu_drm.h`.

use std::collections::{BTreeSet, HashMap};
use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hsa_sim_machine::FIRST_KFD_WITH_VMM;

use crate::driver::{Driver, State};
use crate::kfd::{user_array, with};
use crate::memory::{Object, PAGE, pages};
use crate::{Errno, give_up};

const SYNC_OBJECT_CREATE: u32 = 0xbf;
const SYNC_OBJECT_DESTROY: u32 = 0xc0;
const SYNC_OBJECT_TIMELINE_WAIT: u32 = 0xca;
/// amdgpu's own commands count from here.
pub const FIRST_COMMAND: u32 = 0x40;
const GEM_MMAP: u32 = FIRST_COMMAND + 1;
const GEM_VA: u32 = FIRST_COMMAND + 8;

const MAP: u32 = 1;
const UNMAP: u32 = 2;
pub const WRITABLE: u32 = 4;

/// A GEM handle is the high half of the object's offset, whose low half is 0.
const GEM_HANDLE_SHIFT: u32 = 32;

/// Both maps are keyed by a GPU's index and a handle.
#[derive(Default)]
pub struct RenderNodes {
    gem_handles: HashMap<(usize, u32), GemHandle>,
    /// The last point of each timeline that has been submitted. Page tables change at once, so
    /// that point has been reached too.
    sync_objects: HashMap<(usize, u32), u64>,
    last_sync_object: u32,
}

struct GemHandle {
    object: Arc<Object>,
    /// libdrm gives every import of one object the same handle, and closes it after the last.
    imports: usize,
    addresses: BTreeSet<u64>,
}

/// `struct drm_amdgpu_gem_va`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct AddressChange {
    pub handle: u32,
    pub pad: u32,
    pub operation: u32,
    pub flags: u32,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub timeline_point: u64,
    pub timeline: u32,
    pub fence_count: u32,
    pub fences: u64,
}

/// `struct drm_syncobj_timeline_wait`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TimelineWait {
    handles: u64,
    points: u64,
    deadline: i64,
    count: u32,
    flags: u32,
    first_signalled: u32,
    pad: u32,
}

pub fn gem_handle(object: &Object) -> u32 {
    (object.offset() >> GEM_HANDLE_SHIFT) as u32
}

impl State {
    pub fn open_gem_handle(&mut self, gpu: usize, object: &Arc<Object>) {
        let new = || GemHandle { object: object.clone(), imports: 0, addresses: BTreeSet::new() };
        self.render.gem_handles.entry((gpu, gem_handle(object))).or_insert_with(new).imports += 1;
    }

    /// The object's addresses on `gpu` end with its last import.
    pub fn close_gem_handle(&mut self, gpu: usize, object: &Object) -> Result<(), Errno> {
        let key = (gpu, gem_handle(object));
        let handle = self.render.gem_handles.get_mut(&key).ok_or(libc::EINVAL)?;
        handle.imports -= 1;
        if handle.imports > 0 {
            return Ok(());
        }
        let mut addresses =
            self.render.gem_handles.remove(&key).into_iter().flat_map(|it| it.addresses);
        addresses.try_for_each(|address| self.memory.unmap_object(gpu, object, address))
    }
}

/// Answers an ioctl on the render node of `gpu`.
///
/// # Safety
///
/// `argument` is `size` bytes of what the ioctl `number` calls for, with valid pointers inside it.
pub unsafe fn ioctl(
    driver: &Driver,
    gpu: usize,
    number: u32,
    (argument, size): (*mut c_void, usize),
) -> Result<(), Errno> {
    // SAFETY: the caller's promise.
    let argument = unsafe { user_array(argument as u64, size)? };
    match number {
        GEM_MMAP => with(argument, |word: &mut u64| {
            *word <<= GEM_HANDLE_SHIFT;
            Ok(())
        }),
        GEM_VA => with(argument, |change| change_address(driver, gpu, change)),
        SYNC_OBJECT_CREATE => with(argument, |[handle, _flags]: &mut [u32; 2]| {
            let render = &mut driver.state_mut().render;
            render.last_sync_object += 1;
            *handle = render.last_sync_object;
            render.sync_objects.insert((gpu, *handle), 0);
            Ok(())
        }),
        SYNC_OBJECT_DESTROY => with(argument, |handle: &mut u32| {
            let removed = driver.state_mut().render.sync_objects.remove(&(gpu, *handle));
            removed.map(drop).ok_or(libc::EINVAL)
        }),
        SYNC_OBJECT_TIMELINE_WAIT => with(argument, |wait: &mut TimelineWait| {
            let count = wait.count as usize;
            // SAFETY: the caller's promise.
            let (handles, points) =
                unsafe { (user_array(wait.handles, count)?, user_array(wait.points, count)?) };
            wait_for_points(driver, gpu, handles, points)
        }),
        _ => give_up(format_args!("DRM ioctl {number:#x} is not modelled")),
    }
}

/// Maps an object on `gpu`, or unmaps it, and then signals the timeline if one is named.
pub fn change_address(driver: &Driver, gpu: usize, change: &AddressChange) -> Result<(), Errno> {
    let State { memory, render, .. } = &mut *driver.state_mut();
    if driver.setup.machine.kfd_minor < FIRST_KFD_WITH_VMM {
        return Err(libc::EINVAL);
    }
    let GemHandle { object, addresses, .. } =
        render.gem_handles.get_mut(&(gpu, change.handle)).ok_or(libc::ENOENT)?;
    let timeline = match change.timeline {
        0 => None,
        handle => Some(render.sync_objects.get_mut(&(gpu, handle)).ok_or(libc::ENOENT)?),
    };
    match change.operation {
        MAP => {
            let size = change.size.checked_next_multiple_of(PAGE).ok_or(libc::EINVAL)?;
            let (pages, is_writable) = (pages(change.address, size)?, change.flags & WRITABLE != 0);
            memory.map_object(gpu, (object, change.offset), pages, is_writable)?;
            addresses.insert(change.address);
        }
        UNMAP => {
            memory.unmap_object(gpu, object, change.address)?;
            addresses.remove(&change.address);
        }
        _ => return Err(libc::EINVAL),
    }
    if let Some(last) = timeline {
        *last = change.timeline_point.max(*last);
    }
    Ok(())
}

fn wait_for_points(
    driver: &Driver,
    gpu: usize,
    handles: &[u32],
    points: &[u64],
) -> Result<(), Errno> {
    let render = &driver.state().render;
    for (&handle, point) in handles.iter().zip(points) {
        if render.sync_objects.get(&(gpu, handle)).ok_or(libc::ENOENT)? < point {
            give_up("a wait for a sync object's point that nothing has submitted is not modelled");
        }
    }
    Ok(())
}
