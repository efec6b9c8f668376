use leapstat::{Duration, LeapArray, Percentiles, Ratio, Table, leap::Event, stats::*};
use proof::{any, keep};

use crate::{call_each, now, span};

leapstat::events! { enum Frame { Sent, Lost } }

static FRAMES: LeapArray<Frame, 4> = LeapArray::new(Duration::SECOND);
static NODE: Node = Node::new();
static PER_CPU: [Node<4, 0>; 2] = [const { Node::with_window(Duration::SECOND) }; 2];
static ORIGINS: Table<Node<2, 0>, 2> = Table::named(["gate"], [const { Node::new() }; 2]);
static LATENCY: Percentiles<1> = Percentiles::new(Duration::SECOND);
static EXPORTED: SecondCursor = SecondCursor::new();

pub fn call_all() {
    call_each!(Frame::Sent; index());
    keep(LeapArray::<Frame, 3>::try_new(span()));
    call_each!(
        &FRAMES;
        length(), add(Frame::Sent, 0, now()), sum(Frame::Lost, now()), sums(now()),
        previous(now()), bucket_at(now(), now()),
    );
    call_each!(any(&FRAMES).current(now()); start(), get(Frame::Sent));
    any(&FRAMES).history(now()).for_each(keep);
    any(&FRAMES).history(now()).rev().for_each(keep);

    keep(Node::<3, 0>::try_with_window(span()));
    call_each!(&NODE; view());
    read(&NODE);
    read(PER_CPU.as_slice());
    read(&ORIGINS);
    any(&EXPORTED).claim(now()).for_each(keep);

    let snapshot = any(&NODE).snapshot(now());
    call_each!(snapshot; get(Metric::Pass), per_second(Metric::Pass), in_flight(), waiting());
    call_each!(
        snapshot.counts();
        get(Metric::Pass), is_empty(), average_response_time(), min_response_time(),
        merge(Counts::default()),
    );
    call_each!(any(&NODE).second_at(now()); start(), counts());

    keep(Percentiles::<1>::try_new(span()));
    call_each!(&LATENCY; record(span(), now()));
    let distribution = any(&LATENCY).distribution(now());
    call_each!(&distribution; count(), percentile(Ratio::ALL));

    keep(Table::<u8, 2>::new(any([0; 2])));
    call_each!(&ORIGINS; get(""), get_or_claim(""));
    any(&ORIGINS).iter().for_each(|(name, _)| keep(&*name));
}

fn read(statistics: &(impl Statistics + ?Sized)) {
    call_each!(
        statistics;
        snapshot(now()), minute(now()), second_at(now()), previous_second(now()),
        peak_success_rate(now()),
    );
    any(statistics).nodes().for_each(keep);
    any(statistics).history(now()).for_each(keep);
}
