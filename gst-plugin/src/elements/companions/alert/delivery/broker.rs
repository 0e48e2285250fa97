//! Publishes alerts over MQTT, one at a time, each until the broker acknowledges it.

use std::time::Duration;

use gst::glib;
use reqwest::Url;
use rumqttc::{AsyncClient, ConnectionError, Event, EventLoop, MqttOptions, Outgoing, Packet, QoS};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::queue::{Failure, QueuedAlert};
use super::{TIMEOUT, root_cause};

const DEFAULT_PORT: u16 = 1883;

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
}

impl Broker {
    pub(crate) fn new(address: &str, topic: &str) -> Result<Self, String> {
        if !rumqttc::valid_topic(topic) || topic.len() > usize::from(u16::MAX) {
            return Err("mqtt-topic cannot have the wildcards + and #, or exceed 64 KiB".into());
        }
        let read = || {
            let url =
                Url::parse(&format!("mqtt://{}", address.trim_start_matches("mqtt://"))).ok()?;
            let text = |escaped| glib::uri_unescape_string(escaped, None::<&str>).map(String::from);
            let login = (text(url.username())?, text(url.password().unwrap_or_default())?);
            let is_bare = url.path().len() <= 1 && url.query().or(url.fragment()).is_none();
            Some(Self {
                host: url.host_str().filter(|_| is_bare)?.into(),
                port: url.port().unwrap_or(DEFAULT_PORT),
                login: (!login.0.is_empty()).then_some(login),
                topic: topic.into(),
            })
        };
        read().ok_or("mqtt-broker takes [USER:PASSWORD@]HOST[:PORT], and does not do TLS".into())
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
                    Err(Failure::Permanent(format!("it refused the connection ({code:?})")))
                }
                Ok(Err(cause)) => Err(Failure::Transient(root_cause(&cause))),
                Err(_) => Err(Failure::Transient(format!("no answer within {TIMEOUT:?}"))),
            };
        }
    }
}

/// It connects when it is first polled.
struct Session {
    client: AsyncClient,
    events: EventLoop,
}

impl Session {
    fn new(broker: &Broker) -> Self {
        // A broker ends a connection when another has its name, and need take only 23 characters.
        let name = format!("pyml{:08x}{:08x}", glib::random_int(), glib::random_int());
        let mut options = MqttOptions::new(name, &broker.host, broker.port);
        options.set_keep_alive(2 * IDLE_TIMEOUT).set_max_packet_size(PACKET_BYTES, PACKET_BYTES);
        if let Some((user, password)) = &broker.login {
            options.set_credentials(user, password);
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
