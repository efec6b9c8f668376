//! Redis Cluster: which primary has which keys. Replicas are never connected to.

use redis::{ConnectionInfo, Value};

use super::{
    FleetError,
    contact::{Contact, moved},
    discovery::{Layout, SLOTS},
};

/// The hash slot of `key`, which is that of its first `{tag}` if it has one.
pub(super) fn slot_of(key: &[u8]) -> u16 {
    let rest = key
        .splitn(2, |&byte| byte == b'{')
        .nth(1)
        .unwrap_or_default();
    let end = rest
        .iter()
        .position(|&byte| byte == b'}')
        .filter(|&end| end > 0);
    crc16::State::<crc16::XMODEM>::calculate(end.map_or(key, |end| &rest[..end])) % SLOTS
}

/// As the node at `contact` sees it.
pub(super) fn layout(contact: &mut Contact) -> Result<Layout, FleetError> {
    let ranges: Vec<Value> = contact.query(&["CLUSTER", "SLOTS"])?;
    let range = |range: &Value| {
        let [Value::Int(first), Value::Int(last), primary, ..] = range.as_sequence()? else {
            return None;
        };
        let [host, Value::Int(port), ..] = primary.as_sequence()? else {
            return None;
        };
        let host: Option<String> = redis::from_redis_value_ref(host).ok()?;
        let server = moved(
            &contact.server,
            &host.unwrap_or_default(),
            (*port).try_into().ok()?,
        );
        Some(((*first).try_into().ok()?..=(*last).try_into().ok()?, server))
    };
    let layout: Layout = ranges
        .iter()
        .map(range)
        .collect::<Option<_>>()
        .ok_or(FleetError::Protocol)?;
    match layout.is_empty() {
        true => Err(FleetError::Server("CLUSTERDOWN".into())),
        false => Ok(layout),
    }
}

/// The node that `reply` from the server `from` points to, and whether that has the key only for now.
pub(super) fn redirection(reply: &Value, from: &ConnectionInfo) -> Option<(ConnectionInfo, bool)> {
    let Value::ServerError(error) = reply else {
        return None;
    };
    let (_slot, address) = error
        .details()
        .filter(|_| ["MOVED", "ASK"].contains(&error.code()))?
        .split_once(' ')?;
    let (host, port) = address.rsplit_once(':')?;
    Some((moved(from, host, port.parse().ok()?), error.code() == "ASK"))
}
