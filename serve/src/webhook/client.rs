//! One request to a webhook, signed as Standard Webhooks has it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::config::Webhook;
use crate::error::Result;
use crate::secret::Secret;

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// An answer is read only so that its connection can be used again.
const ANSWER_LIMIT: u64 = 64 << 10;

/// No reason holds the URL, or anything that the receiver wrote.
pub enum Outcome {
    Taken,
    /// It will never take this line.
    Refused(String),
    /// Perhaps with how long it asks to be left alone.
    Failed(String, Option<Duration>),
}

pub struct Client {
    agent: Agent,
    url: Secret,
    key: Option<hmac::Key>,
}

impl Client {
    pub fn new(config: &Webhook) -> Result<Client> {
        let is_plain = config.url.expose().starts_with("http:");
        // The system's own roots, since those include a company's.
        let roots = if is_plain { Vec::new() } else { rustls_native_certs::load_native_certs().certs };
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned())))
            .unversioned_rustls_crypto_provider(Arc::new(provider));
        let agent = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(PATIENCE))
            .max_redirects(0)
            .proxy(None)
            .http_status_as_error(false)
            .user_agent(concat!("whilst/", env!("CARGO_PKG_VERSION")));
        let key = config.signing_key()?.map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key));
        Ok(Client { agent: agent.build().new_agent(), url: config.url.clone(), key })
    }

    pub fn post(&self, id: &str, body: &str) -> Outcome {
        let mut request =
            self.agent.post(self.url.expose()).content_type("application/json").header("idempotency-key", id);
        if let Some(key) = &self.key {
            let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            request = (request.header("webhook-id", id).header("webhook-timestamp", time))
                .header("webhook-signature", signature(key, id, time, body));
        }
        let mut answer = match request.send(body) {
            Ok(answer) => answer,
            Err(error) => return Outcome::Failed(describe(&error), None),
        };
        answer.body_mut().with_config().limit(ANSWER_LIMIT).read_to_vec().ok();
        let reason = format!("the receiver answered {}", answer.status());
        match answer.status().as_u16() {
            200..300 => Outcome::Taken,
            400 | 413 | 422 => Outcome::Refused(reason),
            300..400 => Outcome::Failed(format!("{reason}, and no redirect is followed"), None),
            _ => Outcome::Failed(
                reason,
                answer.headers().get("retry-after").and_then(|it| retry_after(it.to_str().ok()?)),
            ),
        }
    }
}

fn signature(key: &hmac::Key, id: &str, time: u64, body: &str) -> String {
    format!("v1,{}", STANDARD.encode(hmac::sign(key, format!("{id}.{time}.{body}").as_bytes())))
}

fn retry_after(text: &str) -> Option<Duration> {
    let until = || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.trim().parse().ok().map(Duration::from_secs).or_else(until).map(|length| length.min(LONGEST_RETRY_AFTER))
}

/// The library's own texts can quote the URL or its host.
fn describe(error: &ureq::Error) -> String {
    let tls = |error: &rustls::Error| match error {
        rustls::Error::InvalidCertificate(_) => {
            "the receiver's certificate is not valid for it, or not from a root that the system trusts".to_owned()
        }
        _ => "TLS with the receiver failed".to_owned(),
    };
    match error {
        ureq::Error::Timeout(_) => format!("the receiver did not answer within {}s", PATIENCE.as_secs()),
        ureq::Error::HostNotFound => "the receiver's host was not found".to_owned(),
        ureq::Error::Rustls(error) => tls(error),
        ureq::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => tls(error),
            None => format!("cannot reach the receiver: {error}"),
        },
        _ => "the receiver's answer is not HTTP".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected text is from `printf 'k-0-1.1767225600.{}' | openssl dgst -sha256 -hmac hush -binary | base64`.
    #[test]
    fn the_signature_covers_id_time_and_body() {
        let key = hmac::Key::new(hmac::HMAC_SHA256, b"hush");
        assert_eq!(signature(&key, "k-0-1", 1_767_225_600, "{}"), "v1,2Yf54gNizl44BJJj9ouDj0jycWH21TPRfUmubHqLdpo=");
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_has_a_limit() {
        let seconds = |text| retry_after(text).map(|length| length.as_secs());
        assert_eq!(
            ["7", "Sun, 06 Nov 1994 08:49:37 GMT", "99999999", "soon"].map(seconds),
            [Some(7), Some(0), Some(3600), None]
        );
    }
}
