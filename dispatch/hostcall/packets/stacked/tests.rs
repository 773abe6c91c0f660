use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use super::super::Request;
use super::*;

/// The device's side, which knows only what the buffer's head tells it.
struct Device(Vec<AtomicU64>);

impl Device {
    fn new(packets: usize) -> Self {
        let device = Self(Vec::from_iter((0..Stacked::words_for(packets)).map(|_| (!0).into())));
        device.host().initialise();
        device
    }

    fn host(&self) -> Stacked<'_> {
        Stacked::new(&self.0, 77)
    }

    fn word(&self, at: usize) -> u64 {
        self.0[at].load(Relaxed)
    }

    /// Where the entry of `link` is, in the array that word `pointer` of the head leads to.
    fn find(&self, pointer: usize, words_each: u64, link: u64) -> usize {
        let start = (self.word(pointer) - self.0.as_ptr().addr() as u64) / 8;
        (start + words_each * (link & self.word(5))) as usize
    }

    fn header(&self, link: u64) -> usize {
        self.find(0, 3, link)
    }

    fn lane(&self, link: u64, lane: usize) -> usize {
        self.find(1, 512, link) + 8 * lane
    }

    /// Each lane sends its packet's link and its own number.
    fn call(&self, service: u32, active: u64) -> u64 {
        let link = self.word(3);
        let header = self.header(link);
        self.0[3].store(self.word(header), Relaxed);
        self.0[header].store(self.0[4].swap(link, Relaxed), Relaxed);
        self.0[header + 1].store(active, Relaxed);
        self.0[header + 2].store(u64::from(service) | 1 << 32, Relaxed);
        for lane in 0..64 {
            self.0[self.lane(link, lane)].store(link, Relaxed);
            self.0[self.lane(link, lane) + 7].store(lane as u64, Relaxed);
        }
        link
    }

    fn is_waiting(&self, link: u64) -> bool {
        self.word(self.header(link) + 2) >> 32 & 1 == 1
    }

    /// The services and the requests, in the order that they were served.
    fn serve(&self) -> Result<Vec<(u32, Request)>, HostCallError> {
        let (ready, mut served) = (self.host().take_ready()?, Vec::new());
        assert_eq!(BTreeSet::from_iter(&ready).len(), ready.len());
        for index in ready {
            self.host().answer(index, &mut |service, request| {
                served.push((service, request));
                Ok([!request[0], request[7]])
            })?;
            self.host().resume(index);
        }
        Ok(served)
    }
}

#[test]
fn every_packet_is_free_once() {
    for count in [1, 2, 5, 8] {
        let device = Device::new(count);
        let links = Vec::from_iter((0..count).map(|_| device.call(2, 1)));
        assert!(!links.contains(&0));
        assert_eq!(BTreeSet::from_iter(links.iter().map(|&it| device.header(it))).len(), count);
        assert_eq!([2, 3].map(|at| device.word(at)), [77, 0]);
        assert!(device.host().is_intact());
    }
}

#[test]
fn a_damaged_list_is_refused_whole() {
    let refusal = |next: fn(u64) -> u64| {
        let device = Device::new(5);
        let [first, second] = [device.call(1, 1), device.call(1, 1)];
        device.0[device.header(first)].store(next(second), Relaxed);
        let error = device.serve().unwrap_err();
        assert!(device.is_waiting(first) && device.is_waiting(second));
        error
    };
    assert_eq!(refusal(|second| second), HostCallError::EndlessList);
    assert_eq!(refusal(|_| !0), HostCallError::NoSuchPacket { index: 7, packets: 6 });
    assert_eq!(refusal(|_| 1), HostCallError::IdlePacket { index: 1 });
}

#[test]
fn a_packet_with_no_answer_keeps_its_wavefront() {
    let device = Device::new(2);
    let link = device.call(9, 1);
    let mut refuse = |service, _| Err(HostCallError::UnknownService { service });
    assert_eq!(
        device.host().answer(2, &mut refuse),
        Err(HostCallError::UnknownService { service: 9 })
    );
    assert!(device.is_waiting(link));
}

fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn active_lanes_are_answered_in_order(calls in vec(any::<(u32, u64)>(), 0..=6)) {
        let device = Device::new(6);
        let links = Vec::from_iter(calls.iter().map(|&(id, active)| device.call(id, active)));
        // The host has its own copies of these.
        let head = [0, 1, 5].map(|at| (at, device.0[at].swap(0x5a5a, Relaxed)));
        let mut served = device.serve().unwrap().into_iter();
        head.into_iter().for_each(|(at, value)| device.0[at].store(value, Relaxed));

        for (link, (service, active)) in links.into_iter().zip(calls) {
            assert!(!device.is_waiting(link));
            for lane in 0..64 {
                let words = [0, 1].map(|word| device.word(device.lane(link, lane) + word));
                if active >> lane & 1 == 0 {
                    assert_eq!(words, [link, !0]);
                    continue;
                }
                let (asked, request) = served.next().unwrap();
                assert_eq!((asked, request[0], request[7]), (service, link, lane as u64));
                assert_eq!(words, [!link, lane as u64]);
            }
        }
        assert_eq!(served.next(), None);
    }

    #[test]
    fn garbage_is_an_error_or_calls_that_wait(
        calls in 0..=5usize,
        damage in vec((any::<Index>(), prop_oneof![0..16u64, any::<u64>()]), 1..8),
    ) {
        let device = Device::new(5);
        (0..calls).for_each(|_| _ = device.call(2, 0b101));
        let headers = device.header(0)..device.0.len();
        let targets = Vec::from_iter((0..6).chain(headers.clone()));
        for (target, value) in damage {
            device.0[*target.get(&targets)].store(value, Relaxed);
        }
        let waiting_lanes = || -> u32 {
            let is_waiting = |header: &usize| device.word(header + 2) >> 32 & 1 == 1;
            let waiting = headers.clone().step_by(3).filter(is_waiting);
            waiting.map(|at| device.word(at + 1).count_ones()).sum()
        };
        let before = waiting_lanes();
        let served = device.serve().map_or(0, |served| served.len());
        assert_eq!(served as u32, before - waiting_lanes());
        assert_eq!(device.serve(), Ok(Vec::new()));
    }
}
