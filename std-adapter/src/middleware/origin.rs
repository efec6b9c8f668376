//! Names a client by its address.

use std::{
    borrow::Cow,
    net::{IpAddr, Ipv6Addr, SocketAddr},
};

use http::HeaderMap;

use super::UNKNOWN_PEER;

/// The address that the outermost of so many trusted proxies saw.
pub(super) fn forwarded(headers: &HeaderMap, proxies: usize) -> Option<IpAddr> {
    let from_end = proxies.checked_sub(1)?;
    // Split as bytes, or a client could spoil a whole line with one that is not text.
    let lines = headers.get_all("x-forwarded-for").into_iter();
    let mut entries = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    let entry = str::from_utf8(entries.nth_back(from_end)?).ok()?.trim();
    let with_port = |_| entry.parse().map(|socket: SocketAddr| socket.ip());
    entry.parse().or_else(with_port).ok()
}

/// One IPv6 client usually has a whole /64 to choose addresses from, so that is its name.
pub(super) fn name(client: Option<IpAddr>) -> Cow<'static, str> {
    match client.map(|address| address.to_canonical()) {
        Some(IpAddr::V4(address)) => address.to_string().into(),
        Some(IpAddr::V6(address)) => {
            let network = Ipv6Addr::from_bits(address.to_bits() >> 64 << 64);
            format!("{network}/64").into()
        }
        None => UNKNOWN_PEER.into(),
    }
}
