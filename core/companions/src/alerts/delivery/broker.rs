//! Publishes alerts over MQTT, one at a time, each until the broker acknowledges it.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use rumqttc::tokio_rustls::rustls::{ClientConfig, RootCertStore};
use rumqttc::{
    AsyncClient, ConnectReturnCode, ConnectionError, Event, EventLoop, MqttOptions, Outgoing,
    Packet, QoS, Transport,
};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::queue::{Failure, QueuedAlert};
use super::{TIMEOUT, root_cause};

const PLAIN_PORT: u16 = 1883;
const TLS_PORT: u16 = 8883;

/// An idle connection is closed after this, which is before it would need a ping.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Above any alert with its topic.
const PACKET_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) struct Broker {
    host: String,
    port: u16,
    login: Option<(String, String)>,
    topic: String,
    tls: Option<Arc<ClientConfig>>,
}

impl Broker {
    pub(crate) fn new(address: &str, topic: &str) -> Result<Self, String> {
        if !rumqttc::valid_topic(topic) || topic.len() > usize::from(u16::MAX) {
            return Err("mqtt-topic cannot have the wildcards + and #, or exceed 64 KiB".into());
        }
        let read = || {
            let scheme = if address.contains("://") { "" } else { "mqtt://" };
            let url = Url::parse(&[scheme, address].concat()).ok()?;
            let (port, tls) = match url.scheme() {
                "mqtt" => (PLAIN_PORT, None),
                "mqtts" => (TLS_PORT, Some(tls_config())),
                _ => return None,
            };
            let text = |escaped| Some(percent_decode_str(escaped).decode_utf8().ok()?.into_owned());
            let login = (text(url.username())?, text(url.password().unwrap_or_default())?);
            let is_bare = url.path().len() <= 1 && url.query().or(url.fragment()).is_none();
            Some(Self {
                host: url.host_str().filter(|_| is_bare)?.into(),
                port: url.port().unwrap_or(port),
                login: (!login.0.is_empty()).then_some(login),
                topic: topic.into(),
                tls,
            })
        };
        read().ok_or("mqtt-broker takes [USER:PASSWORD@]HOST[:PORT], after mqtts:// for TLS".into())
    }

    pub(super) fn name(&self) -> String {
        format!("the MQTT broker at {}:{}", self.host, self.port)
    }

    pub(super) async fn serve(self, mut alerts: UnboundedReceiver<QueuedAlert>) {
        while let Some(first) = alerts.recv().await {
            let (mut next, mut session) = (Some(first), None);
            while let Some(alert) = next {
                alert.deliver(async |json| self.publish(&mut session, json).await).await;
                next = timeout(IDLE_TIMEOUT, alerts.recv()).await.ok().flatten();
            }
            if let Some(session) = session {
                let _ = timeout(TIMEOUT, session.close()).await;
            }
        }
    }

    /// Leaves a session in `kept` only if it has just worked.
    async fn publish(&self, kept: &mut Option<Session>, json: &str) -> Result<(), Failure> {
        loop {
            let is_new = kept.is_none();
            let mut session = kept.take().unwrap_or_else(|| Session::new(self));
            return match timeout(TIMEOUT, session.publish(&self.topic, json)).await {
                Ok(Ok(())) => {
                    *kept = Some(session);
                    Ok(())
                }
                // The broker may have started again since the last alert.
                _ if !is_new => continue,
                Ok(Err(ConnectionError::ConnectionRefused(code))) => {
                    let said = format!("it refused the connection ({code:?})");
                    match code {
                        ConnectReturnCode::ServiceUnavailable => Err(Failure::Transient(said)),
                        _ => Err(Failure::Permanent(said)),
                    }
                }
                Ok(Err(cause)) => Err(Failure::Transient(root_cause(&cause))),
                Err(_) => Err(Failure::Transient(format!("no answer within {TIMEOUT:?}"))),
            };
        }
    }
}

/// Trusts the same certificates as a webhook does.
fn tls_config() -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    // With no provider named, rustls panics in an application that links a second one.
    #[allow(deprecated, reason = "reqwest uses ring too, and the other provider needs cmake")]
    let provider = rumqttc::tokio_rustls::rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into());
    let builder = builder.with_safe_default_protocol_versions().expect("ring has them");
    builder.with_root_certificates(roots).with_no_client_auth().into()
}

/// It connects when it is first polled.
struct Session {
    client: AsyncClient,
    events: EventLoop,
}

impl Session {
    fn new(broker: &Broker) -> Self {
        // A broker ends a connection when another has its name, and need take only 23 characters.
        let name = format!("pyml{:016x}", fastrand::u64(..));
        let mut options = MqttOptions::new(name, &broker.host, broker.port);
        options.set_keep_alive(2 * IDLE_TIMEOUT).set_max_packet_size(PACKET_BYTES, PACKET_BYTES);
        if let Some((user, password)) = &broker.login {
            options.set_credentials(user, password);
        }
        if let Some(tls) = &broker.tls {
            options.set_transport(Transport::Tls(rumqttc::TlsConfiguration::Rustls(tls.clone())));
        }
        let (client, events) = AsyncClient::new(options, 1);
        Self { client, events }
    }

    async fn publish(&mut self, topic: &str, json: &str) -> Result<(), ConnectionError> {
        let queued = self.client.try_publish(topic, QoS::AtLeastOnce, false, json);
        queued.map_err(|_| ConnectionError::RequestsDone)?;
        while !matches!(self.events.poll().await?, Event::Incoming(Packet::PubAck(_))) {}
        Ok(())
    }

    async fn close(mut self) {
        if self.client.try_disconnect().is_ok() {
            let disconnect = Event::Outgoing(Outgoing::Disconnect);
            while self.events.poll().await.is_ok_and(|event| event != disconnect) {}
        }
    }
}
