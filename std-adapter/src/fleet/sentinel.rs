//! Redis Sentinel: which server is the primary.

use std::collections::HashMap;

use redis::{ConnectionAddr, ConnectionInfo};

use super::{
    FleetError,
    contact::{Contact, moved},
};

/// The host of `primary` is the name by which the sentinels know it.
pub(super) fn name_of(primary: &ConnectionInfo) -> Option<&str> {
    match primary.addr() {
        ConnectionAddr::Tcp(name, _) | ConnectionAddr::TcpTls { host: name, .. } => Some(name),
        _ => None,
    }
}

/// Where the sentinel at `contact` has the `primary`, and how many failovers it knows of.
pub(super) fn ask(
    contact: &mut Contact,
    primary: &ConnectionInfo,
) -> Result<(u64, ConnectionInfo), FleetError> {
    let name = name_of(primary).unwrap_or_default();
    // This first, so that an old address never goes with a new count.
    let fields: HashMap<String, String> = contact.query(&["SENTINEL", "MASTER", name])?;
    let epoch = fields
        .get("config-epoch")
        .and_then(|epoch| epoch.parse().ok());
    // Unlike those fields, it names a replica as soon as that has been promoted.
    let (host, port): (String, u16) =
        contact.query(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", name])?;
    Ok((epoch.unwrap_or(0), moved(primary, &host, port)))
}
