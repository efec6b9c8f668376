//! A server that wants a client's certificate, as Redis does by default.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use redis::{Client, ClientTlsConfig, TlsCertificates};

use super::{redis_server::PASSWORD, *};

#[test]
fn a_configured_client_brings_its_certificates() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let (key, names) = (
        KeyPair::generate().unwrap(),
        CertificateParams::new(["127.0.0.1".into()]).unwrap(),
    );
    let certificate = names.signed_by(&key, &authority).unwrap().pem();

    let (folder, mut config) = (
        tempfile::tempdir().unwrap(),
        String::from("tls-port {free}"),
    );
    for (name, text) in [
        ("ca-cert", authority.pem()),
        ("cert", certificate.clone()),
        ("key", key.serialize_pem()),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
        config += &format!("\ntls-{name}-file {}", folder.path().join(name).display());
    }
    let server = RedisServer::start_with(&config, &[]);
    let [_, port]: [String; 2] = server.run(&["CONFIG", "GET", "tls-port"]);
    let start = |client_tls| {
        let certificates = TlsCertificates {
            client_tls,
            root_cert: Some(authority.pem().into()),
        };
        let client = Client::build_with_tls(
            format!("rediss://:{PASSWORD}@127.0.0.1:{port}"),
            certificates,
        );
        let fleet = Fleet::new(client.unwrap())
            .unwrap()
            .timeout(Duration::from_secs(60));
        engine_of(fleet, per_tenant(daily(5, 0)))
    };

    assert!(matches!(start(None).fleet_status(), FleetStatus::Local(_)));
    let engine = start(Some(ClientTlsConfig {
        client_cert: certificate.into(),
        client_key: key.serialize_pem().into(),
    }));
    assert_eq!(
        (engine.fleet_status(), drain_as(&engine, "ann")),
        (FleetStatus::Shared, 5)
    );
}
