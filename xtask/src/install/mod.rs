//! Not written yet.

#[derive(clap::Args)]
pub struct Options {}

impl Options {
    pub fn run(&self) -> anyhow::Result<()> {
        anyhow::bail!("this task is not written yet")
    }
}
