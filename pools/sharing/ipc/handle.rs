//! An export as plain bytes.

use hsa_sys::hsa_amd_ipc_memory_t;

use super::Mode;
use crate::Result;
use crate::pools::{Grain, SharingError};

const MAGIC: u64 = u64::from_le_bytes(*b"hsa-ipc\0");
const VERSION: u64 = 1;
/// The bytes are this many little-endian words. The last is a checksum of the others.
const WORDS: usize = 16;

/// Names an exported buffer to other processes on this machine. Send its bytes by any means.
#[doc(alias = "hsa_amd_ipc_memory_t", alias = "hipIpcMemHandle_t")]
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct IpcHandle {
    pub(super) raw: [u32; 8],
    pub(super) mode: Mode,
    pub(super) grain: Grain,
    /// The exporter's id, for messages.
    pub(super) process: u32,
    pub(super) exporter: u64,
    pub(super) liveness: u64,
    /// The size of the allocation, in which the buffer is `size` bytes at `offset`.
    pub(super) whole: usize,
    pub(super) offset: usize,
    pub(super) size: usize,
}

impl IpcHandle {
    /// The length of what [`to_bytes`](Self::to_bytes) returns.
    pub const BYTES: usize = 8 * WORDS;

    /// The size of the buffer in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// ROCr's handle. It covers a whole allocation, of [`raw_size`](Self::raw_size) bytes.
    pub fn raw(&self) -> hsa_amd_ipc_memory_t {
        hsa_amd_ipc_memory_t { handle: self.raw }
    }

    /// The size in bytes of the allocation that holds the buffer.
    pub fn raw_size(&self) -> usize {
        self.whole
    }

    /// Where the buffer starts in that allocation, in bytes.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The bytes to send.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let mode = match self.mode {
            Mode::Driver => 0,
            Mode::Socket => 1,
        };
        let grain = match self.grain {
            Grain::Coarse => 0,
            Grain::Fine => 1,
            Grain::ExtendedFine => 2,
        };
        let mut words = [0; WORDS];
        words[..4].copy_from_slice(&[MAGIC, VERSION, mode, grain]);
        words[4..7].copy_from_slice(&[self.process.into(), self.exporter, self.liveness]);
        words[7..10].copy_from_slice(&[self.whole, self.offset, self.size].map(|n| n as u64));
        words[10..14].copy_from_slice(&bytemuck::cast::<_, [u64; 4]>(self.raw));
        words[WORDS - 1] = checksum(&words);
        bytemuck::cast(words.map(u64::to_le))
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote. It detects damage, but not forgery.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self::parse(bytes).map_err(|reason| SharingError::BadHandle { reason })?)
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let words = bytemuck::try_pod_read_unaligned::<[u64; WORDS]>(bytes)
            .map_err(|_| format!("it has {} bytes, not {}", bytes.len(), Self::BYTES))?
            .map(u64::from_le);
        let [magic, version, mode, grain, process, exporter, liveness, rest @ ..] = words;
        let [whole, offset, size, raw @ .., _spare, sum] = rest;
        if magic != MAGIC {
            return Err("it does not start as one".into());
        }
        if version != VERSION {
            return Err(format!("its format is version {version}, and this reads {VERSION}"));
        }
        if sum != checksum(&words) {
            return Err("its checksum is wrong".into());
        }
        let is_inside = offset.checked_add(size).is_some_and(|end| end <= whole);
        if !is_inside || whole == 0 || isize::try_from(whole).is_err() {
            return Err(format!("no allocation of {whole} bytes has {size} at offset {offset}"));
        }
        let (mode, grain) = (mode as usize, grain as usize);
        let mode = *[Mode::Driver, Mode::Socket].get(mode).ok_or("its mode is unknown")?;
        let grains = [Grain::Coarse, Grain::Fine, Grain::ExtendedFine];
        let grain = *grains.get(grain).ok_or("its grain is unknown")?;
        let [whole, offset, size] = [whole, offset, size].map(|n| n as usize);
        let (raw, process) = (bytemuck::cast(raw), process as u32);
        Ok(Self { raw, mode, grain, process, exporter, liveness, whole, offset, size })
    }
}

/// Each step is one-to-one, so a change to any one word changes the sum.
fn checksum(words: &[u64; WORDS]) -> u64 {
    let mix =
        |sum: u64, word: &u64| (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    words[..WORDS - 1].iter().fold(0, mix)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HANDLE: IpcHandle = IpcHandle {
        raw: [1, 2, 3, 4, 5, 6, 7, 8],
        mode: Mode::Socket,
        grain: Grain::ExtendedFine,
        process: 9,
        exporter: 10,
        liveness: 11,
        whole: 4096,
        offset: 256,
        size: 3840,
    };

    #[test]
    fn only_its_exact_bytes_give_a_handle_back() {
        let bytes = HANDLE.to_bytes();
        assert_eq!(IpcHandle::from_bytes(&bytes).unwrap(), HANDLE);
        for bit in 0..8 * bytes.len() {
            let mut damaged = bytes;
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(IpcHandle::from_bytes(&damaged).is_err(), "bit {bit}");
        }
        assert!((0..bytes.len()).all(|len| IpcHandle::from_bytes(&bytes[..len]).is_err()));
    }

    #[test]
    fn a_buffer_outside_its_allocation_is_refused() {
        for (whole, offset, size) in
            [(4096, 256, 3841), (4096, usize::MAX, 2), (0, 0, 0), (usize::MAX, 0, 1)]
        {
            let bytes = IpcHandle { whole, offset, size, ..HANDLE }.to_bytes();
            let error = IpcHandle::from_bytes(&bytes).unwrap_err();
            assert!(error.to_string().contains("no allocation of"), "{error}");
        }
    }
}
