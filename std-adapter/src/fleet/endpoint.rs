//! The ways to name a server.

use redis::{Client, ConnectionInfo, IntoConnectionInfo, RedisResult, io::tcp::TcpSettings};

use super::FleetError;

/// A server's URL, or a [`redis::Client`] for it.
///
/// A client brings what a URL cannot say, such as the certificates of `Client::build_with_tls`. Those
/// are then used for every node of a cluster.
pub trait Endpoint: sealed::Endpoint {}

mod sealed {
    pub trait Endpoint {
        fn server(&self) -> super::RedisResult<super::ConnectionInfo>;
    }
}

impl<T: sealed::Endpoint> Endpoint for T {}

impl sealed::Endpoint for str {
    fn server(&self) -> RedisResult<ConnectionInfo> {
        let server = self.into_connection_info()?;
        Ok(server.set_tcp_settings(TcpSettings::default().set_nodelay(true)))
    }
}

impl sealed::Endpoint for String {
    fn server(&self) -> RedisResult<ConnectionInfo> {
        self.as_str().server()
    }
}

impl sealed::Endpoint for Client {
    fn server(&self) -> RedisResult<ConnectionInfo> {
        let server = self.get_connection_info().clone();
        let settings = server.tcp_settings().clone().set_nodelay(true);
        Ok(server.set_tcp_settings(settings))
    }
}

impl<T: sealed::Endpoint + ?Sized> sealed::Endpoint for &T {
    fn server(&self) -> RedisResult<ConnectionInfo> {
        (**self).server()
    }
}

pub(super) fn read(endpoint: impl Endpoint) -> Result<ConnectionInfo, FleetError> {
    endpoint.server().map_err(FleetError::of_url)
}

pub(super) fn read_all(
    endpoints: impl IntoIterator<Item: Endpoint>,
) -> Result<Vec<ConnectionInfo>, FleetError> {
    let servers: Vec<_> = endpoints.into_iter().map(read).collect::<Result<_, _>>()?;
    match servers.is_empty() {
        true => Err(FleetError::Url("There must be at least one".into())),
        false => Ok(servers),
    }
}
