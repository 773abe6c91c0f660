//! Pitched copies, as callers describe them.

use std::array;

use super::plan::{Layout, Plan};
use crate::pools::BufferError;

/// A 2D or 3D region (a box of elements) to copy from one array to another.
///
/// All figures count elements, in the order x, y, z. Neighbours along x are next to each other in
/// memory, so an array's width is its pitch. By default the source and the destination are arrays
/// of just the box's size.
///
/// ```
/// # use hsa::Rect;
/// // A tile of 16 by 8, from column 32 and row 4 of an image whose pitch is 640.
/// let tile = Rect::new([16, 8]).source([32, 4], [640, 480]);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Rect<const N: usize> {
    extent: [usize; N],
    source: Window<N>,
    destination: Window<N>,
}

/// Where the box starts at one end of the copy, and the dimensions of the array there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Window<const N: usize> {
    origin: [usize; N],
    array: [usize; N],
}

impl<const N: usize> Rect<N> {
    /// A box of this width, height and perhaps depth.
    pub const fn new(extent: [usize; N]) -> Self {
        const { assert!(N == 2 || N == 3, "a box has 2 or 3 dimensions") };
        let whole = Window { origin: [0; N], array: extent };
        Self { extent, source: whole, destination: whole }
    }

    /// Takes the box from `origin` in a source with the dimensions `array`.
    pub const fn source(self, origin: [usize; N], array: [usize; N]) -> Self {
        Self { source: Window { origin, array }, ..self }
    }

    /// Puts the box at `origin` in a destination with the dimensions `array`.
    pub const fn destination(self, origin: [usize; N], array: [usize; N]) -> Self {
        Self { destination: Window { origin, array }, ..self }
    }

    pub(crate) fn width(self) -> usize {
        self.extent[0]
    }

    /// The copy between ends that have these numbers of `T`.
    pub(crate) fn plan<T>(self, to_len: usize, from_len: usize) -> Result<Plan, BufferError> {
        let extent = in_3d(self.extent, 1);
        let check = |window: Window<N>, len: usize, end: &'static str| {
            window.check(self.extent, len).map_err(|reason| BufferError::Rect {
                extent,
                end,
                reason,
            })
        };
        check(self.source, from_len, "source")?;
        check(self.destination, to_len, "destination")?;
        let ([width, rows, planes], size) = (extent, size_of::<T>());
        if extent.contains(&0) || size == 0 {
            return Ok(Plan::linear(0));
        }
        let [to, from] = [self.destination, self.source].map(|window| window.layout(extent, size));
        Ok(Plan { width: width * size, rows, planes, to, from }.flattened())
    }
}

impl<const N: usize> Window<N> {
    /// Only the box must be within `len`, so the last row of an array may lack its padding.
    fn check(self, extent: [usize; N], len: usize) -> Result<(), String> {
        let Self { origin, array } = self;
        if (0..N)
            .any(|axis| origin[axis].checked_add(extent[axis]).is_none_or(|end| end > array[axis]))
        {
            return Err(format!("it starts at {origin:?} and leaves an array of {array:?}"));
        }
        if extent.contains(&0) {
            return Ok(());
        }
        let last = (0..N).rev().try_fold(0usize, |index, axis| {
            index.checked_mul(array[axis])?.checked_add(origin[axis] + extent[axis] - 1)
        });
        match last {
            Some(last) if last < len => Ok(()),
            _ => Err(format!(
                "it starts at {origin:?} in an array of {array:?}, and ends beyond the {len} \
                 elements that there are"
            )),
        }
    }

    /// The layout of a box that has passed [`check`](Self::check).
    fn layout(self, [width, rows, planes]: [usize; 3], size: usize) -> Layout {
        let ([x, y, z], [columns, lines, _]) = (in_3d(self.origin, 0), in_3d(self.array, 1));
        let offset = ((z * lines + y) * columns + x) * size;
        // The pitch of an axis of extent 1 has not been checked, and may be of any size.
        let row = if rows > 1 { columns * size } else { width * size };
        let plane = if planes > 1 { lines * columns * size } else { row * rows };
        Layout { offset, row, plane }
    }
}

fn in_3d<const N: usize>(figures: [usize; N], missing: usize) -> [usize; 3] {
    array::from_fn(|axis| figures.get(axis).copied().unwrap_or(missing))
}
