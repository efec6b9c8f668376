//! The default logs of proxies and load balancers.

use std::sync::LazyLock;

use super::{Field, Layout, LogFormat, NamedField, Template, w3c::W3c};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Server {
    Caddy,
    Traefik,
    Envoy,
    Alb,
    Haproxy,
    W3c,
}

/// `client_ip` follows Caddy's trusted proxies, and `remote_addr` is how old versions name the peer.
const CADDY: &str = "end=ts duration_s=duration status=status client=request.client_ip \
    client=request.remote_ip client=request.remote_addr method=request.method uri=request.uri \
    host=request.host header:x-forwarded-for=request.headers.X-Forwarded-For";

/// `ClientHost` is the `X-Forwarded-For` of a proxy that Traefik trusts, and otherwise the peer.
const TRAEFIK: &str = "start=StartUTC start=StartLocal duration_ns=Duration \
    status=DownstreamStatus client=ClientAddr method=RequestMethod uri=RequestPath \
    host=RequestHost header:x-forwarded-for=ClientHost";

/// Each `_` is a value that no call needs. The processing times are -1 after a timeout, so the
/// duration is that from `request_creation_time` to the time of the response.
const ALB: &str = r#"<_> <end> <_> <client:port> <_> <_> <_> <_> <status> <_> <_> <_> "<request>" "<header:user-agent>" <_> <_> <_> "<_>" "<_>" "<_>" <_> <start>"#;

impl Server {
    pub(crate) const ALL: [Self; 6] = [
        Self::Caddy,
        Self::Traefik,
        Self::Envoy,
        Self::Alb,
        Self::Haproxy,
        Self::W3c,
    ];

    /// As `--format` takes it.
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn format(self) -> &'static LogFormat {
        static FORMATS: LazyLock<[LogFormat; 6]> = LazyLock::new(|| {
            Server::ALL.map(|server| match server {
                Server::Caddy | Server::Traefik => {
                    LogFormat::json(&[], Some(server)).expect("it has a time and a request")
                }
                Server::Envoy => LogFormat::new(Layout::Envoy),
                Server::Alb => LogFormat::text(alb_template()),
                Server::Haproxy => LogFormat::new(Layout::Haproxy),
                Server::W3c => LogFormat::new(Layout::W3c(W3c::default())),
            })
        });
        &FORMATS[self as usize]
    }

    /// What comes before the name of a request's header, in the path of its field.
    pub(super) fn header_prefix(self) -> Option<&'static str> {
        match self {
            Self::Caddy => Some("request.headers."),
            Self::Traefik => Some("request_"),
            _ => None,
        }
    }

    pub(super) fn json_fields(self) -> Vec<NamedField> {
        let (roles, others) = match self {
            Self::Caddy => (
                CADDY,
                vec![
                    // Caddy's error log repeats a request, with its status and duration.
                    (Field::Logger("http.log.access"), "logger"),
                    (Field::SignOfUpgrade, "request.headers.Upgrade"),
                ],
            ),
            // Traefik logs 499 for a client that left, and 0 for a WebSocket.
            Self::Traefik => (TRAEFIK, vec![(Field::SignOfUpgrade, "DownstreamStatus")]),
            _ => return Vec::new(),
        };
        let usual = (roles.split(' ')).map(|it| it.parse().expect("the roles are known"));
        let others = others.into_iter().map(|(field, path)| NamedField {
            field,
            path: path.into(),
        });
        usual.chain(others).collect()
    }
}

fn alb_template() -> Template {
    let mut template = Template::default();
    let mut pieces = ALB.split(['<', '>']);
    while let Some(text) = pieces.next() {
        template.push_text(text);
        if let Some(role) = pieces.next() {
            let field = match role {
                "client:port" => Some(Field::PeerWithPort),
                "status" => Some(Field::AlbStatus),
                _ => Field::of_role(role),
            };
            template
                .push_value(role, field)
                .expect("a text follows each value");
        }
    }
    template
}
