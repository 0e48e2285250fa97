//! Posts alerts over HTTP. Any part of the address after the port may be a secret.

use std::env;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, StatusCode, Url, redirect};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::queue::{Failure, QueuedAlert};
use super::{TIMEOUT, root_cause};

/// How long a request has before the next starts beside it. So a quick server
/// gets alerts in order, and a slow one still gets them all.
const HEAD_START: Duration = Duration::from_millis(30);
const MAX_REQUESTS: usize = 64;
/// Less than [`TIMEOUT`], whose end does not tell whether the request was sent.
const CONNECT_TIMEOUT: Duration = TIMEOUT.saturating_sub(Duration::from_secs(1));

const TOKEN_PROPERTY: &str = "webhook-token-environment-variable";

#[derive(Clone)]
pub(crate) struct Webhook {
    url: Url,
    headers: HeaderMap,
}

impl Webhook {
    pub(crate) fn new(url: &str, token_variable: Option<&str>) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or("webhook-url is not an address that starts with http:// or https://")?;
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(variable) = token_variable {
            headers.insert(AUTHORIZATION, bearer(variable)?);
        }
        Ok(Self { url, headers })
    }

    pub(super) fn name(&self) -> String {
        format!("the webhook at {}", self.url.origin().ascii_serialization())
    }

    pub(super) async fn serve(self, mut alerts: UnboundedReceiver<QueuedAlert>) {
        // A redirect would take the token, or the address as a referrer, to another place.
        let client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none());
        let client = client.connect_timeout(CONNECT_TIMEOUT);
        let client = client.user_agent(concat!("pyml/", env!("CARGO_PKG_VERSION"))).build();
        let client = client.map_err(|cause| root_cause(&cause));
        let mut requests = JoinSet::new();
        while let Some(alert) = alerts.recv().await {
            let (webhook, client) = (self.clone(), client.clone());
            requests.spawn_local(alert.deliver(async move |json| {
                webhook.post(&client.clone().map_err(Failure::Permanent)?, json).await
            }));
            let _ =
                timeout(HEAD_START, async { while requests.join_next().await.is_some() {} }).await;
            if requests.len() >= MAX_REQUESTS {
                requests.join_next().await;
            }
        }
        requests.join_all().await;
    }

    /// Only a request that the server is unlikely to have acted on is worth another attempt.
    async fn post(&self, client: &Client, json: &str) -> Result<(), Failure> {
        let request = client.post(self.url.clone()).headers(self.headers.clone());
        let answer = request.body(json.to_owned()).send().await;
        let status = match answer.map_err(reqwest::Error::without_url) {
            Ok(answer) => answer.status(),
            Err(cause) if cause.is_connect() => return Err(Failure::Transient(root_cause(&cause))),
            Err(cause) if cause.is_timeout() => {
                return Err(Failure::Permanent(format!("no answer within {TIMEOUT:?}")));
            }
            Err(cause) => return Err(Failure::Permanent(root_cause(&cause))),
        };
        let said = format!("it answered {status}");
        match status {
            _ if status.is_success() => Ok(()),
            StatusCode::TOO_MANY_REQUESTS
            | StatusCode::BAD_GATEWAY
            | StatusCode::SERVICE_UNAVAILABLE => Err(Failure::Transient(said)),
            _ if status.is_redirection() => {
                Err(Failure::Permanent(format!("{said}, and redirects are not followed")))
            }
            _ => Err(Failure::Permanent(said)),
        }
    }
}

fn bearer(variable: &str) -> Result<HeaderValue, String> {
    let Some(token) = env::var(variable).ok().filter(|token| !token.trim().is_empty()) else {
        // What does not look like a name may be the token itself.
        let is_name = variable.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        let name = if is_name { variable } else { "the variable" };
        return Err(format!("{name}, which {TOKEN_PROPERTY} names, is not set or is empty"));
    };
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
        format!("the token in {variable} has a character that a header cannot hold")
    })?;
    header.set_sensitive(true);
    Ok(header)
}
