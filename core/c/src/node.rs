//! The statistics of one resource.

use core::{ffi::c_void, mem::MaybeUninit};

use leapstat::{
    Call, Duration, Instant, Metric, Node, Observer, Reason, Refusal, Statistics,
    limit::{Outcome, Retry, Wait},
    stats::Snapshot,
};

use crate::{
    entry::{Held, Running, leapstat_entry},
    saved::{restore, save},
    status::*,
    storage::{Opaque, leapstat_word},
};

/// The statistics of one resource, over a sliding window of two buckets.
#[repr(C)]
pub struct leapstat_node {
    opaque: [leapstat_word; 31],
}

impl Opaque for leapstat_node {
    type Value = Node<2, 0>;
}

/// The window of one node or of several. Calls count by their weight, except in `in_flight`.
#[derive(Default)]
#[repr(C)]
pub struct leapstat_readings {
    passed: u64,
    blocked: u64,
    /// Calls that exited with a result, failed ones included.
    finished: u64,
    failed: u64,
    /// Zero if no call has finished, as is the next.
    average_response_us: u64,
    min_response_us: u64,
    in_flight: u64,
    /// The response times of the finished calls, added up.
    total_response_us: u64,
}

impl leapstat_readings {
    fn add(&mut self, window: &Snapshot) {
        if let Some(least) = window.counts().min_response_time().map(Duration::as_micros)
            && (self.finished == 0 || least < self.min_response_us)
        {
            self.min_response_us = least;
        }
        let add = |sum: &mut u64, part| *sum = sum.saturating_add(part);
        add(&mut self.passed, window.get(Metric::Pass));
        add(&mut self.blocked, window.get(Metric::Block));
        add(&mut self.finished, window.get(Metric::Success));
        add(&mut self.failed, window.get(Metric::Exception));
        add(&mut self.in_flight, window.in_flight());
        add(
            &mut self.total_response_us,
            window.get(Metric::ResponseTime),
        );
        self.average_response_us = self
            .total_response_us
            .checked_div(self.finished)
            .unwrap_or(0);
    }
}

/// A node, and the weight of a call that is running on it.
impl Held for (&Node<2, 0>, u32) {
    fn end(self, arrival: Instant, outcome: Outcome) {
        let call = Call::at(arrival).weighing(self.1);
        self.0.on_exit(&call, Wait::NONE, outcome);
    }
}

/// Makes an empty node whose window is `window_ms` long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_node_init(
    node: *mut leapstat_node,
    window_ms: u32,
) -> leapstat_status {
    run(|| {
        let empty = Node::try_with_window(Duration::from_millis(window_ms.into()));
        // SAFETY: the header's contract.
        unsafe { Opaque::init(node, empty.or(Err(LEAPSTAT_BAD_SETTING))?) }
    })
}

/// Records a call that has passed, and then its outcome and response time when `entry` exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_node_enter(
    node: *mut leapstat_node,
    weight: u32,
    now_us: u64,
    entry: Option<&mut MaybeUninit<leapstat_entry>>,
) -> leapstat_status {
    run(|| {
        let running = Running::clear(entry)?;
        // SAFETY: the header's contract.
        let (node, now) = unsafe { Opaque::count_at(node, now_us) }?;
        node.on_pass(&Call::at(now).weighing(weight), Wait::NONE, now);
        running.start(now_us, now, (node, weight))
    })
}

/// Records a call that was refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_node_block(
    node: *mut leapstat_node,
    weight: u32,
    now_us: u64,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let (node, now) = unsafe { Opaque::count_at(node, now_us) }?;
        let call = Call::at(now).weighing(weight);
        node.on_block(&call, Refusal::new(Reason::Custom, Retry::Unknown));
        Ok(())
    })
}

/// Writes the window that ends at `now_us`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_node_read(
    node: *mut leapstat_node,
    now_us: u64,
    readings: Option<&mut MaybeUninit<leapstat_readings>>,
) -> leapstat_status {
    let total = readings.map(|readings| readings.write(leapstat_readings::default()));
    // SAFETY: the header's contract.
    unsafe { leapstat_node_sum(node, now_us, total) }
}

/// Adds the window that ends at `now_us` to `total`, which starts as zeros. Call it for each of
/// several nodes, such as one for each CPU, and `total` reads as if one node had all their calls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_node_sum(
    node: *mut leapstat_node,
    now_us: u64,
    total: Option<&mut leapstat_readings>,
) -> leapstat_status {
    run(|| {
        let total = non_null(total)?;
        // SAFETY: the header's contract.
        let (node, now) = unsafe { Opaque::read_at(node, now_us) }?;
        total.add(&node.snapshot(now));
        Ok(())
    })
}

/// As `leapstat_rate_save`. Calls in flight are not saved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_node_save(
    node: *mut leapstat_node,
    now_us: u64,
    bytes: *mut c_void,
    size: usize,
    length: Option<&mut MaybeUninit<usize>>,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let (value, now) = Opaque::read_at(node, now_us)?;
        save(value, now, (bytes, size), length)
    })
}

/// As `leapstat_rate_restore`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_node_restore(
    node: *mut leapstat_node,
    now_us: u64,
    bytes: *const c_void,
    size: usize,
    downtime_us: u64,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let stored = Opaque::get(node)?;
        restore(
            &stored.value,
            &stored.timeline,
            now_us,
            (bytes, size),
            downtime_us,
        )
    })
}
