//! Counts the simulator's trace, between the lines with which `benches/costs/traced.rs` opens and
//! closes each step.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

/// What the GPU is given in one step, with the wait that ends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    /// The packets of compute queues, ROCr's own queues included.
    pub packets: u32,
    /// Those that wait for all before them.
    pub barriers: u32,
    /// Those that run a buffer of PM4 commands.
    pub pm4_buffers: u32,
    /// A packet can have two: its acquire and its release.
    pub system_fences: u32,
    /// The packets of compute queues that have a completion signal.
    pub signals: u32,
    pub copy_engine_packets: u32,
    pub arguments: Arguments,
}

/// How many dispatches have their arguments in each kind of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Arguments {
    pub device: u32,
    pub cached: u32,
    pub uncached: u32,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct Heading {
    pub workload: String,
    pub side: String,
    /// How many a step has.
    pub launches: u32,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub heading: Heading,
    /// The least of each count among the steps. A stalled process can gain packets.
    #[serde(flatten)]
    pub least: Counts,
    pub steps: Vec<Counts>,
}

#[derive(Default)]
pub struct Reader {
    rows: Vec<Row>,
    open_step: Option<(Heading, Counts)>,
}

impl Reader {
    /// Returns whether the line belongs to the trace.
    pub fn read(&mut self, line: &str) -> Result<bool> {
        if let Some(heading) = line.strip_prefix("hsa-step: begin ") {
            self.open_step = Some((serde_json::from_str(heading)?, Counts::default()));
        } else if line == "hsa-step: end" {
            self.close_step()?;
        } else if let Some(event) = line.strip_prefix("hsa-sim: GPU ") {
            let Some((_, event)) = event.split_once(" queue ") else { return Ok(false) };
            let packet = event.split_once(" packet ").and_then(|(_, rest)| rest.split_once(": "));
            if let Some(((_, packet), (_, counts))) = packet.zip(self.open_step.as_mut()) {
                counts.add(packet)?;
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn close_step(&mut self) -> Result<()> {
        let (heading, counts) = self.open_step.take().context("no step has begun")?;
        // Otherwise a trace that has lost its packets would pass every comparison.
        let Arguments { device, cached, uncached } = counts.arguments;
        let (dispatches, launches) = (device + cached + uncached, heading.launches);
        ensure!(
            dispatches >= launches || counts.pm4_buffers > 0,
            "{launches} launches gave {dispatches} dispatches"
        );
        match self.rows.last_mut().filter(|row| row.heading == heading) {
            Some(row) => {
                row.least = row.least.least(counts);
                row.steps.push(counts);
            }
            None => self.rows.push(Row { heading, least: counts, steps: vec![counts] }),
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Row>> {
        ensure!(self.open_step.is_none() && !self.rows.is_empty(), "the trace is incomplete");
        Ok(self.rows)
    }
}

impl Counts {
    /// Counts a packet, as the trace describes it.
    fn add(&mut self, packet: &str) -> Result<()> {
        let field = |name: &str| {
            let value = packet.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
            value.with_context(|| format!("the packet has no {name}"))
        };
        match packet.split(' ').next().unwrap_or_default() {
            "dispatch" => match field("kernarg_memory")? {
                "device" => self.arguments.device += 1,
                "cached" => self.arguments.cached += 1,
                "uncached" => self.arguments.uncached += 1,
                other => bail!("arguments lie in {other:?}"),
            },
            "barrier-and" | "barrier-or" | "barrier-value" => {}
            "pm4" => self.pm4_buffers += 1,
            "copy" | "fill" | "store" | "interrupt" | "poll" | "add" | "timestamp" | "flush" => {
                self.copy_engine_packets += 1;
                return Ok(());
            }
            other => bail!("{other:?} is no kind of packet"),
        }
        self.packets += 1;
        self.barriers += u32::from(field("barrier")? == "1");
        for fence in ["acquire", "release"] {
            self.system_fences += u32::from(field(fence)? == "system");
        }
        self.signals += u32::from(field("signal")? != "0x0");
        Ok(())
    }

    fn least(self, other: Self) -> Self {
        Self {
            packets: self.packets.min(other.packets),
            barriers: self.barriers.min(other.barriers),
            pm4_buffers: self.pm4_buffers.min(other.pm4_buffers),
            system_fences: self.system_fences.min(other.system_fences),
            signals: self.signals.min(other.signals),
            copy_engine_packets: self.copy_engine_packets.min(other.copy_engine_packets),
            // These add up to a step's dispatches, so they all come from one step.
            arguments: if other.packets < self.packets { other.arguments } else { self.arguments },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEGIN: &str = r#"hsa-step: begin {"workload": "fill", "side": "Rust", "launches": 1}"#;
    const END: &str = "hsa-step: end";
    const DISPATCH: &str = "hsa-sim: GPU 0 queue 1 packet 0: dispatch kernarg_memory=cached \
                            barrier=1 acquire=system release=agent signal=0x0 kernel=saxpy";
    const BARRIER: &str = "hsa-sim: GPU 0 queue 1 packet 1: barrier-and on=[] barrier=1 \
                           acquire=system release=system signal=0x7f00";
    const COPY: &str = "hsa-sim: GPU 0 queue 3 packet 0: copy bytes=4 from=0x10 to=0x20";

    fn rows(lines: &[&str]) -> Result<Vec<Row>> {
        let mut reader = Reader::default();
        lines.iter().try_for_each(|line| reader.read(line).map(drop))?;
        reader.finish()
    }

    #[test]
    fn the_least_step_counts_and_set_up_does_not() {
        let stalled = [BEGIN, DISPATCH, BARRIER, COPY, BARRIER, END];
        let steady = [BEGIN, DISPATCH, COPY, BARRIER, END];
        let rows = rows(&[&[DISPATCH][..], &stalled, &[COPY], &steady, &stalled].concat()).unwrap();
        let arguments = Arguments { cached: 1, ..Default::default() };
        let counts = Counts {
            packets: 2,
            barriers: 2,
            pm4_buffers: 0,
            system_fences: 3,
            signals: 1,
            copy_engine_packets: 1,
            arguments,
        };
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.least)), [counts]);
    }

    #[test]
    fn a_trace_that_cannot_be_counted_is_an_error() {
        let error = "hsa-sim: GPU 0 queue 1 packet 1: error: trap";
        let wrong: [&[_]; 4] =
            [&[], &[BEGIN, DISPATCH], &[BEGIN, BARRIER, END], &[BEGIN, DISPATCH, error, END]];
        for lines in wrong {
            assert!(rows(lines).is_err(), "{lines:?}");
        }
    }
}
