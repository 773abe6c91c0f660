//! A recording's commands and arguments in the GPU's memory, and the packets that point into them.

use hsa_aql::stores::LINE;
use hsa_aql::{Packet, pm4};

use super::Step;
use super::outline::Outline;
use crate::Result;
use crate::dispatch::kernel::QueueValues;
use crate::dispatch::queue::KernargUploader;
use crate::pools::Buffer;
use crate::sync::{Access, Usage};

pub(super) struct Image {
    /// It is tracked like any other buffer, so it outlives the replays that read it.
    memory: Buffer<u8>,
    /// What the memory holds. The host must not read that over PCIe.
    bytes: Vec<u8>,
    pub(super) queue: QueueValues,
    /// One for each launch of the outline.
    pub(super) packets: Vec<Packet>,
    /// The launches that have changed since it was written.
    pub(super) stale: Vec<usize>,
}

impl Image {
    pub(super) fn new(
        source: &Source<'_>,
        uploader: &KernargUploader,
        queue: QueueValues,
    ) -> Result<Self> {
        let outline = source.outline;
        let memory = uploader.allocate(outline.kernarg_start() + outline.kernarg_size)?;
        let (mut bytes, commands) =
            (vec![0; memory.len()], bytemuck::cast_slice(&outline.commands));
        bytes[..commands.len()].copy_from_slice(commands);
        let mut this = Self { memory, bytes, queue, packets: Vec::new(), stale: Vec::new() };
        this.packets =
            (0..outline.launches.len()).map(|index| this.encode(source, index)).collect();
        KernargUploader::write(&mut this.memory, &this.bytes)?;
        Ok(this)
    }

    pub(super) fn address(&self) -> u64 {
        self.memory.as_ptr().expose_provenance() as u64
    }

    pub(super) fn usage(&self) -> &Usage {
        &self.memory.block().usage
    }

    /// Whether no replay still reads it.
    pub(super) fn is_idle(&self) -> bool {
        self.usage().conflicts(Access::Write).is_empty()
    }

    /// Rewrites the launches that have changed. It waits unless the image is idle.
    pub(super) fn patch(&mut self, source: &Source<'_>) -> Result<()> {
        let mut ranges = Vec::new();
        for position in 0..self.stale.len() {
            let index = self.stale[position];
            self.packets[index] = self.encode(source, index);
            let placed = &source.outline.launches[index];
            let start = source.outline.kernarg_start() + placed.kernargs;
            let size = source.steps[placed.step].held_launch().kernel.kernarg_layout().size;
            let has_packet = placed.dispatch.is_some_and(|(program, _)| program.reads_packet());
            ranges.push(start..start + size + if has_packet { LINE } else { 0 });
            ranges.extend(
                placed.dispatch.map(|(it, word)| 4 * word..4 * (word + it.dispatch_words())),
            );
        }
        KernargUploader::write_parts(&mut self.memory, &self.bytes, ranges)?;
        self.stale.clear();
        Ok(())
    }

    /// Writes one launch to `bytes`, and returns its packet.
    fn encode(&mut self, source: &Source<'_>, index: usize) -> Packet {
        let placed = &source.outline.launches[index];
        let launch = source.steps[placed.step].held_launch();
        let (start, size) = (source.outline.kernarg_start(), launch.kernel.kernarg_layout().size);
        let address = self.address() + (start + placed.kernargs) as u64;
        let (commands, kernargs) = self.bytes.split_at_mut(start);
        let (arguments, rest) = kernargs[placed.kernargs..].split_at_mut(size);
        let dispatch = launch.write(arguments, address, &self.queue);
        let packet = placed.turn.options.packet(dispatch).barrier(placed.turn.has_barrier);
        if let Some(((program, word), chip)) = placed.dispatch.zip(source.chip) {
            if program.reads_packet() {
                rest[..LINE].copy_from_slice(bytemuck::bytes_of(&packet.words()));
            }
            let (packet, queue) = (address + size as u64, self.queue.address);
            let launch = pm4::Launch { dispatch, arguments, packet, queue };
            let place = &mut commands[4 * word..][..4 * program.dispatch_words()];
            program.dispatch(&mut InPlace(place.as_chunks_mut().0.iter_mut()), chip, &launch);
        }
        packet
    }
}

/// What an image is made from.
pub(super) struct Source<'a> {
    pub(super) steps: &'a [Step],
    pub(super) outline: &'a Outline,
    pub(super) chip: Option<pm4::Chip>,
}

/// Takes commands over the words that were left for them.
struct InPlace<'a>(std::slice::IterMut<'a, [u8; 4]>);

impl Extend<u32> for InPlace<'_> {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, words: I) {
        for word in words {
            *self.0.next().expect("the outline left room for the dispatch") = word.to_le_bytes();
        }
    }
}
