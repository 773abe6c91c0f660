//! Times contenders in turns, so that a machine whose speed drifts treats them alike.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::report::{Report, Unit};
use crate::rig::{chosen_rounds, is_chosen, sized};

type Turn<'a> = Box<dyn FnMut() -> Result<f64> + 'a>;

pub struct Contest<'a> {
    title: String,
    unit: Unit,
    rounds: usize,
    contenders: Vec<(String, String, Turn<'a>)>,
    /// The name of each, and those of ours and of the peer.
    ratios: Vec<[String; 3]>,
}

impl<'a> Contest<'a> {
    pub fn new(title: impl Into<String>, unit: Unit, rounds: usize) -> Self {
        let (contenders, ratios) = Default::default();
        let rounds = chosen_rounds().unwrap_or(sized(rounds, 1));
        Self { title: title.into(), unit, rounds, contenders, ratios }
    }

    /// Adds a contender whose turn is `count` of the work.
    pub fn enter(
        &mut self,
        name: &str,
        label: &str,
        count: u32,
        mut work: impl FnMut(u32) -> Result<()> + 'a,
    ) {
        self.enter_timed(name, label, count, move |count| Ok(timed(|| work(count))?.0));
    }

    /// The same for one that says how much of its turn counts.
    pub fn enter_timed(
        &mut self,
        name: &str,
        label: &str,
        count: u32,
        mut work: impl FnMut(u32) -> Result<Duration> + 'a,
    ) {
        if !is_chosen(name) {
            return;
        }
        let unit = self.unit;
        let turn = move || Ok(unit.figure(work(count)?, count));
        self.contenders.push((name.into(), label.into(), Box::new(turn)));
    }

    /// Asks for `ours / peer`, if both have entered.
    pub fn ratio(&mut self, name: &str, ours: &str, peer: &str) {
        self.ratios.push([name, ours, peer].map(String::from));
    }

    /// Asks for the ratios of the contenders `name` and `name_c` to `name_hip`.
    pub fn shares_of_hip(&mut self, name: &str) {
        for ours in [name.into(), format!("{name}_c")] {
            self.ratio(&format!("{ours}_vs_hip"), &ours, &format!("{name}_hip"));
        }
    }

    /// Whether `--only` leaves in any side of the figure `name`.
    pub fn has_any_of(name: &str) -> bool {
        ["", "_c", "_hip", "_unordered", "_ordered"]
            .iter()
            .any(|side| is_chosen(&format!("{name}{side}")))
    }

    pub fn run(mut self, report: &mut Report) -> Result<()> {
        if self.contenders.is_empty() {
            return Ok(());
        }
        let mut samples = vec![Vec::new(); self.contenders.len()];
        // Round 0 warms up.
        for round in 0..=self.rounds {
            for place in 0..samples.len() {
                // Every other round runs backwards, so that nobody always follows the same one.
                let index = if round % 2 == 0 { place } else { samples.len() - 1 - place };
                let (name, _, turn) = &mut self.contenders[index];
                let figure = turn().with_context(|| format!("{name} has failed"))?;
                samples[index].extend((round > 0).then_some(figure));
            }
        }

        report.heading(&format!("{}, {} rounds", self.title, self.rounds));
        for ((name, label, _), samples) in self.contenders.iter().zip(&samples) {
            report.figure(name, label, self.unit.symbol(), samples.clone());
        }
        let of = |name| Some(&samples[self.contenders.iter().position(|it| it.0 == name)?]);
        for [name, ours, peer] in self.ratios {
            if let Some((ours, peer)) = of(ours).zip(of(peer)) {
                report
                    .ratio(&name, ours.iter().zip(peer).map(|(ours, peer)| ours / peer).collect());
            }
        }
        Ok(())
    }
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
    let start = Instant::now();
    let result = work()?;
    Ok((start.elapsed(), result))
}
