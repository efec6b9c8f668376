use core::{
    pin::pin,
    task::{Context, Waker},
};

use leapstat::{ManualClock, Node, limit::*, slot::*};
use proof::{any, apart, unknown};

use crate::{
    call, call_each,
    limits::{BREAKER, CONCURRENCY, PACER, RATE},
    now,
};

type Checks<'a> = (&'a RateLimit, &'a ConcurrencyLimit, &'a Pacer, &'a Breaker);
type Observers<'a> = (&'a Node, Option<&'a Node<2, 0>>, Inbound<&'a Node<2, 0>>);
type Guarded = Slot<Checks<'static>, Observers<'static>, &'static ManualClock>;

static CLOCK: ManualClock = ManualClock::new();
static RESOURCE: Node = Node::new();
static ORIGIN: Node<2, 0> = Node::new();

pub fn call_all() {
    let slot: &Guarded = &Slot::new(
        (&RATE, &CONCURRENCY, &PACER, &BREAKER),
        (&RESOURCE, Some(&ORIGIN), Inbound::new(&ORIGIN)),
        &CLOCK,
    );
    call_each!(
        slot;
        checks(), observer(), call(), enter(), enter_with(call()), reserve(call()), is_unwinding(),
    );

    let observer = any(slot.observer());
    apart(|| observer.on_block(&call(), unknown()));
    apart(|| observer.on_wait(&call(), unknown()));
    apart(|| observer.on_pass(&call(), unknown(), now()));
    apart(|| observer.on_exit(&call(), unknown(), unknown()));

    apart(|| Entry::try_new(any(slot), call()));
    apart(|| Admission::try_new(any(slot), call()));

    call_each!(unknown::<&mut Entry<&Guarded>>(); settle(0));
    let entry = unknown::<Entry<&Guarded>>;
    apart(|| entry().finish());
    apart(|| entry().fail());
    apart(|| entry().abandon());
    apart(|| entry().dismiss());

    call_each!(unknown::<&Waiting<&Guarded>>(); due(), remaining());
    apart(|| unknown::<Waiting<&Guarded>>().start());
    let admission = unknown::<Admission<&Guarded>>;
    apart(|| admission().wait(proof::keep));
    apart(|| {
        pin!(admission().wait_async(core::future::ready))
            .poll(&mut Context::from_waker(Waker::noop()))
    });
}
