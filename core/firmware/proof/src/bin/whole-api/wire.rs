use leapstat::{
    leap::Bucket,
    limit::BreakerState,
    percentile::Distribution,
    sample::Summary,
    stats::{Counts, Second, Snapshot},
};
use proof::{any, apart, unknown};
use serde::{Serialize, de::DeserializeOwned};

leapstat::events! { enum Frame { Sent, Lost } }

pub fn call_all() {
    send_and_receive::<Bucket<Frame>>();
    send_and_receive::<Counts>();
    send_and_receive::<Second>();
    send_and_receive::<Snapshot>();
    send_and_receive::<Summary>();
    send_and_receive::<BreakerState>();
    // Receiving one is for a host, as it takes several times its 3,720 bytes of stack.
    send::<Distribution>();
}

fn send<T: Serialize>() {
    apart(|| postcard::to_slice(unknown::<&T>(), unknown()));
}

fn send_and_receive<T: Serialize + DeserializeOwned>() {
    send::<T>();
    apart(|| postcard::from_bytes::<T>(any(&[])));
}
