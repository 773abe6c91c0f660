//! The services of one hardware queue, each started by the first launch that needs it.

use std::sync::{Arc, OnceLock};

use super::caller::ServiceContext;
use super::reader::{Epilogue, Reader};
use super::records::Records;
use super::server::Server;
use super::{Caller, HostCalls, Needs};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::Kernel;
use crate::dispatch::code_object::Protocol;
use crate::dispatch::kernel::QueueValues;
use crate::hsa::{Wait, get_or_make};

/// The queue keeps this until it runs no more kernels.
#[derive(Default)]
pub(crate) struct Services {
    /// The most wavefronts that the queue runs at once, if that is fewer than the GPU holds.
    wavefronts: Option<usize>,
    stacked: OnceLock<Server>,
    phased: OnceLock<Server>,
    reader: OnceLock<Arc<Reader>>,
}

/// What a queue's services give to some launches. It is empty for those that need none.
#[derive(Default)]
pub(crate) struct Provided {
    stacked_buffer: u64,
    phased_buffer: u64,
    printing: Option<(Arc<Reader>, Arc<Records>)>,
}

impl Services {
    pub(crate) fn new(wavefronts: Option<usize>) -> Self {
        Self { wavefronts, ..Self::default() }
    }

    /// Starts what is missing. That allocates, so the caller must not hold its queue's lock.
    pub(crate) fn provide(
        &self,
        gpu: &Agent,
        needs: Needs,
        caller: impl Fn() -> Caller,
    ) -> Result<Provided> {
        let context = || HostCalls::of(gpu).map(|calls| ServiceContext { caller: caller(), calls });
        let mut provided = Provided::default();
        let buffer = |server, protocol| {
            let start = || Server::start(context()?, protocol, self.wavefronts(gpu)?);
            get_or_make(server, start).map(Server::address)
        };
        if needs.stacked_buffer {
            provided.stacked_buffer = buffer(&self.stacked, Protocol::Stacked)?;
        }
        if needs.phased_buffer {
            provided.phased_buffer = buffer(&self.phased, Protocol::Phased)?;
        }
        if needs.printf_buffer {
            let reader = get_or_make(&self.reader, || Reader::start(context()?).map(Arc::new))?;
            provided.printing = Some((reader.clone(), reader.records()?));
        }
        Ok(provided)
    }

    /// If the queue has failed, lets the sink have what its kernel printed before that.
    pub(crate) fn flush(&self, wait: Wait) {
        self.reader.get().inspect(|reader| reader.progress.flush(wait));
    }

    fn wavefronts(&self, gpu: &Agent) -> Result<usize> {
        match self.wavefronts {
            Some(few) => Ok(few),
            None => Ok(gpu.compute_units()? as usize * gpu.max_waves_per_compute_unit()? as usize),
        }
    }
}

impl Provided {
    /// `queue` with the addresses of the provided buffers filled in.
    #[inline]
    pub(crate) fn values(&self, queue: QueueValues) -> QueueValues {
        let printf_buffer = self.printing.as_ref().map_or(0, |(_, records)| records.address());
        let Self { stacked_buffer, phased_buffer, .. } = *self;
        QueueValues { stacked_buffer, phased_buffer, printf_buffer, ..queue }
    }

    /// What must follow a launch of `kernel`, if it prints into a buffer.
    #[inline]
    pub(crate) fn epilogue(&self, kernel: &Kernel) -> Option<Epilogue> {
        let (reader, records) =
            self.printing.as_ref().filter(|_| kernel.host_needs().printf_buffer)?;
        let (reader, records) = (reader.clone(), records.clone());
        Some(Epilogue { reader, records, formats: kernel.formats().clone() })
    }
}
