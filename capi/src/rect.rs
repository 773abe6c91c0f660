//! The boxes of pitched copies and fills.

use hsa::{Rect, Submit};

use crate::boundary::{self, Extensible, Failure, Outcome};
use crate::buffer::hsadrv_buffer_t;

/// Where a box lies in the source or destination array. All 0 means that the array is exactly the
/// box. Its layout is final.
#[repr(C)]
pub struct hsadrv_window_t {
    /// Where the box starts: at which byte of a row, at which row, and at which plane.
    pub origin: [usize; 3],
    /// The bytes from one row to the next, or 0 if a row ends with the box.
    pub pitch: usize,
    /// The rows from one plane to the next, or 0 if a plane ends with the box.
    pub rows: usize,
}

/// A box: a 2D or 3D region of bytes to copy or to fill, as in hipMemcpy3D.
#[repr(C)]
pub struct hsadrv_rect_t {
    /// The size of this struct.
    pub struct_size: u32,
    /// 2 or 3. With 2, the third elements of `extent` and of each `origin` are ignored.
    pub dimensions: u32,
    /// The box's width in bytes, its height in rows, and its depth in planes.
    pub extent: [usize; 3],
    /// The destination.
    pub to: hsadrv_window_t,
    /// The source, which is all 0 for a fill.
    pub from: hsadrv_window_t,
}

// SAFETY: it starts with its size, and is integers with no padding.
unsafe impl Extensible for hsadrv_rect_t {
    const FIRST_SIZE: usize = 112;
}

impl hsadrv_window_t {
    /// The dimensions of the array. A sum that overflows is refused with the box.
    fn array(&self, extent: [usize; 3]) -> [usize; 3] {
        let end = |axis: usize| self.origin[axis].saturating_add(extent[axis]);
        let or_end = |given, axis| if given == 0 { end(axis) } else { given };
        [or_end(self.pitch, 0), or_end(self.rows, 1), end(2)]
    }
}

/// # Safety
///
/// `rect` is null, or a struct of its stated size.
pub(crate) unsafe fn read(rect: *const hsadrv_rect_t) -> Outcome<Rect<3>> {
    // SAFETY: the caller's promise.
    let hsadrv_rect_t { dimensions, mut extent, mut to, mut from, .. } =
        unsafe { boundary::extensible(rect, "rect") }?;
    match dimensions {
        2 => (extent[2], to.origin[2], from.origin[2]) = (1, 0, 0),
        3 => {}
        other => return Err(Failure::invalid(format_args!("`dimensions` is {other}, not 2 or 3"))),
    }
    let rect = Rect::new(extent).source(from.origin, from.array(extent));
    Ok(rect.destination(to.origin, to.array(extent)))
}

pub(crate) fn copy(
    target: &mut impl Submit,
    to: &hsadrv_buffer_t,
    from: &hsadrv_buffer_t,
    rect: Rect<3>,
) -> Outcome {
    if to.bytes.overlaps(&from.bytes) {
        let message = "a box cannot be copied within one buffer: copy between two parts of it";
        return Err(Failure::unsupported(message));
    }
    Ok(target.copy_rect(&mut *to.whole_mut()?, &from.bytes, rect)?)
}
