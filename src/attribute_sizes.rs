//! Tests the sizes in the tables of attributes against what ROCr writes. It needs a GPU, so
//! `cargo xtask test` runs it on each machine and each ROCr.

use std::io::Write;
use std::{env, io};

use crate::hsa::attribute::{Answer, Row, Subject};
use crate::{Agent, Cache, Instance, Isa, Pool, Runtime, Status};

/// Asks twice with different guard bytes, since ROCr may write a byte equal to the guard. A number
/// must also be written in full.
fn check_sizes(subject: &impl Subject, table: &[Row]) {
    let mut answered = 0;
    for &(name, id, size) in table {
        let written = |guard| {
            let mut answer = Answer([guard; 256]);
            // SAFETY: no attribute in the tables is over 128 bytes.
            Status::check(unsafe { subject.get_info(id, answer.0.as_mut_ptr().cast()) }).ok()?;
            Some(answer.0.iter().rposition(|&byte| byte != guard).map_or(0, |last| last + 1))
        };
        if let Some(written) = written(0xa5).max(written(0x5a)) {
            let is_text = size == 64;
            assert!(
                written == size || (is_text && written < size),
                "{name} of {subject} wrote {written} bytes of {size}"
            );
            answered += 1;
        }
    }
    assert!(answered > table.len() / 2, "{subject} answered only {answered} attributes");
}

#[test]
fn no_attribute_writes_past_its_type() {
    let (gpus, runtime) = match Runtime::open().and_then(|it| Ok((it.gpus()?, it))) {
        Ok(opened) => opened,
        Err(error) => {
            assert!(env::var_os("HSA_TEST_REQUIRE_GPU").is_none(), "{error}");
            // Unlike `eprintln!`, this is not captured.
            return writeln!(io::stderr(), "skipped: it needs a GPU, but {error}").unwrap();
        }
    };
    let cpu = runtime.agents().unwrap().into_iter().find(Agent::is_cpu).unwrap();
    check_sizes(&*runtime, Instance::ATTRIBUTES);
    for agent in [cpu, gpus[0].agent().clone()] {
        check_sizes(&agent, Agent::ATTRIBUTES);
        agent.caches().unwrap().iter().for_each(|cache| check_sizes(cache, Cache::ATTRIBUTES));
        agent.isas().unwrap().iter().for_each(|isa| check_sizes(isa, Isa::ATTRIBUTES));
        Pool::all(&agent).unwrap().iter().for_each(|pool| check_sizes(pool, Pool::ATTRIBUTES));
    }
}
