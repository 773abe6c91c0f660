//! Keeps a recording's launches encoded, so that a replay only copies packets to the ring.
//!
//! A change of values or of a grid patches an [`Image`] that no replay still reads, or else makes
//! another. Any other change starts again from the [`Outline`].

use super::form::{Form, Pm4Target};
use super::image::{Image, Source};
use super::outline::Outline;
use super::stretch::{Piece, Stretch};
use super::{AqlReason, ReplayForm, Step};
use crate::Result;
use crate::dispatch::hostcall::Needs;
use crate::dispatch::kernel::QueueValues;
use crate::dispatch::queue::KernargUploader;
use crate::pools::Allocator;
use crate::sync::Timeline;

/// Enough for a host that runs a few replays ahead of the GPU.
const MOST_IMAGES: usize = 4;

pub(super) struct Encoding {
    uploader: KernargUploader,
    is_dataflow: bool,
    form: Form,
    /// With whether it uses PM4.
    outline: Option<(Outline, bool)>,
    /// Of that outline. The last is the one that was replayed last.
    images: Vec<Image>,
}

impl Encoding {
    pub(super) fn new(allocator: &Allocator) -> Result<Self> {
        Ok(Self {
            uploader: KernargUploader::new(allocator)?,
            is_dataflow: false,
            form: Form::new(ReplayForm::from_environment()?),
            outline: None,
            images: Vec::new(),
        })
    }

    pub(super) fn allocator(&self) -> &Allocator {
        self.uploader.allocator()
    }

    pub(super) fn set_dataflow(&mut self, is_dataflow: bool) {
        self.forget_all();
        self.is_dataflow = is_dataflow;
    }

    pub(super) fn set_form(&mut self, form: Form) {
        self.forget_all();
        self.form = form;
    }

    /// Why no launch can be PM4 just now, if so.
    pub(super) fn why_aql(&mut self) -> Option<AqlReason> {
        self.form.target(self.uploader.allocator()).err()
    }

    /// Notes that the launch at `step` has other values or another grid.
    pub(super) fn note_change(&mut self, step: usize) {
        let Some((outline, _)) = &self.outline else { return };
        self.images.retain_mut(|image| {
            if image.stale.last() != Some(&outline.places[step]) {
                image.stale.push(outline.places[step]);
            }
            image.stale.len() <= outline.launches.len()
        });
    }

    #[inline]
    pub(super) fn forget_all(&mut self) {
        self.outline = None;
        self.images.clear();
    }

    /// Outlines a replay on the queue of `timeline`, and returns what it needs of that queue's
    /// services. If the queue `runs_singly`, each launch needs a packet.
    pub(super) fn prepare(
        &mut self,
        steps: &[Step],
        timeline: &Timeline,
        runs_singly: bool,
    ) -> Needs {
        if self.form.forget_if_spoiled(timeline) {
            self.forget_all();
        }
        let allocator = self.uploader.allocator();
        let target = if runs_singly { None } else { self.form.target(allocator).ok() };
        if self.outline.take_if(|(_, is_pm4)| *is_pm4 != target.is_some()).is_some() {
            self.images.clear();
        }
        let outline = || Outline::of(steps, allocator.agent(), self.is_dataflow, target);
        self.outline.get_or_insert_with(|| (outline(), target.is_some())).0.needs
    }

    /// Encodes what has changed, for a queue with these values, and visits the pieces in order. Call
    /// [`prepare`](Self::prepare) first.
    pub(super) fn try_each_piece(
        &mut self,
        steps: &mut [Step],
        queue: QueueValues,
        mut visit: impl FnMut(Piece<'_>) -> Result<()>,
    ) -> Result<()> {
        let (outline, is_pm4) = self.outline.as_ref().expect("the replay has been prepared");
        let target = self.form.known_target().filter(|_| *is_pm4);
        let queue = if outline.needs_queue_values { queue } else { QueueValues::default() };
        let source = Source { steps, outline, chip: target.map(|it| it.chip) };
        let uploader = target.map_or(&self.uploader, Pm4Target::uploader);
        let image = current_image(&mut self.images, &source, uploader, queue)?;
        let (mut runs, mut next) = (outline.runs.iter(), 0);
        while let Some(step) = steps.get_mut(next) {
            next += 1;
            let vendor_packet;
            visit(match step {
                Step::Copy { to, from, plan } => Piece::Copy { to, from, plan: *plan },
                Step::Fill { to, pattern } => Piece::Fill { to, pattern },
                &mut Step::Pageable { to, from, plan } => Piece::Pageable { to, from, plan },
                Step::Call(callback) => Piece::Call(callback),
                Step::Launch(..) | Step::Blit { .. } => {
                    let run = runs.next().expect("each launch is in a run");
                    next = run.steps.end;
                    vendor_packet = run.commands.as_ref().map(|it| [it.packet(image.address())]);
                    let packets = vendor_packet
                        .as_ref()
                        .map_or(&image.packets[run.launches.clone()], |it| it);
                    let launches = &outline.launches[run.launches.clone()];
                    Piece::Launches(Stretch::new(run, packets, launches, steps, image.usage()))
                }
            })?;
        }
        Ok(())
    }
}

/// Brings one of `images` up to date, or adds one.
fn current_image<'a>(
    images: &'a mut Vec<Image>,
    source: &Source<'_>,
    uploader: &KernargUploader,
    queue: QueueValues,
) -> Result<&'a Image> {
    let suits = |image: &Image| image.queue == queue && (image.stale.is_empty() || image.is_idle());
    match images.iter().rposition(suits) {
        Some(index) => images[index..].rotate_left(1),
        None => {
            images.drain(..images.len().saturating_sub(MOST_IMAGES - 1));
            images.push(Image::new(source, uploader, queue)?);
        }
    }
    let image = images.last_mut().expect("an image was found or made");
    if !image.stale.is_empty() {
        image.patch(source)?;
    }
    Ok(image)
}
