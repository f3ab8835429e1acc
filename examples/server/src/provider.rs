//! The HTTP client for the card provider.
//!
//! It forwards the idempotency key and never retries. Only the browser retries: three attempts at
//! each of three layers would be 27 calls to a provider that is already overloaded.

use axum::http::StatusCode;
use reqwest::{Client, Url, redirect, retry};
use serde::{Deserialize, Serialize};

use crate::deadline::{Deadline, Layer};
use crate::idempotency::{KEY_HEADER, ScopedKey};
use crate::problem::Problem;

/// The body of the provider's `POST /charges`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChargeRequest {
    /// In cents.
    pub amount: i64,
    /// The provider's token for the card.
    pub card: String,
    /// The id of the user who pays.
    pub customer: String,
    /// Stored with the charge, to reconcile it with our records.
    pub metadata: ChargeMetadata,
}

/// Our identifiers for a charge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChargeMetadata {
    /// The client's idempotency key.
    pub key: String,
    /// The client's label, such as an order number.
    pub reference: Option<String>,
}

/// A charge that the provider made.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    /// The provider's id.
    pub id: String,
    /// In milliseconds since the Unix epoch.
    pub created_at: i64,
    /// The request that created it.
    #[serde(flatten)]
    pub request: ChargeRequest,
}

/// The body of the provider's 402 response.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decline {
    /// A message for the cardholder.
    pub reason: String,
}

/// The provider's final result for an idempotency key.
#[derive(Clone, Debug)]
pub enum ChargeResult {
    /// The card was charged.
    Charged(Charge),
    /// The card was not charged, and will not be with this key.
    Declined(Decline),
}

/// A client for the provider. Clones share its connections.
#[derive(Clone)]
pub struct Provider {
    http: Client,
    base_url: String,
}

impl Provider {
    /// A client for the provider at `url`.
    pub fn new(url: &Url) -> reqwest::Result<Self> {
        let http = Client::builder()
            .connect_timeout(Layer::Connect.get_max_timeout())
            .retry(retry::never())
            .redirect(redirect::Policy::none())
            .no_proxy()
            .build()?;
        let base_url = url.as_str().trim_end_matches('/').to_owned();
        Ok(Self { http, base_url })
    }

    /// Returns a client that appends `prefix` to the base URL.
    pub fn with_path_prefix(&self, prefix: &str) -> Self {
        Self { http: self.http.clone(), base_url: format!("{}/{prefix}", self.base_url) }
    }

    /// Charges a card. After an error the outcome is unknown: repeat the call with the same `key`.
    pub async fn create_charge(
        &self,
        key: &ScopedKey,
        charge: &ChargeRequest,
        deadline: Deadline,
    ) -> Result<ChargeResult, Problem> {
        let request = self.http.post(format!("{}/charges", self.base_url));
        let request = request.header(KEY_HEADER, key.to_downstream_key()).json(charge);
        run_call(deadline, async {
            let response = request.send().await?;
            if response.status() != StatusCode::PAYMENT_REQUIRED {
                return response.error_for_status()?.json().await.map(ChargeResult::Charged);
            }
            // The status alone means a decline, whatever the format of the body.
            let default_decline = Decline { reason: "The card was declined.".to_owned() };
            Ok(ChargeResult::Declined(response.json().await.unwrap_or(default_decline)))
        })
        .await
    }

    /// Lists the charges of `customer`.
    pub async fn list_charges(
        &self,
        customer: &str,
        deadline: Deadline,
    ) -> Result<Vec<Charge>, Problem> {
        let request = self.http.get(format!("{}/charges", self.base_url));
        let request = request.query(&[("customer", customer)]);
        run_call(deadline, async { request.send().await?.error_for_status()?.json().await }).await
    }
}

/// Runs `call` under the provider timeout, and maps a failure to a 502 or a 504.
async fn run_call<T>(
    parent: Deadline,
    call: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, Problem> {
    let result = parent.create_child(Layer::Provider).run_future(call).await?;
    result.map_err(|error| {
        if error.is_connect() && error.is_timeout() {
            return Layer::Connect.report_timeout(Layer::Connect.get_max_timeout());
        }
        tracing::warn!(error = ?error.without_url(), "the card provider failed");
        let detail = "The card provider failed. Retry the request with the same idempotency key.";
        Problem::new(StatusCode::BAD_GATEWAY, "provider_failed", detail)
    })
}

// Linux drops a connection when the accept queue is full. Other systems refuse it.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::TcpStream;
    use std::time::Duration;

    use tokio::net::TcpSocket;

    use super::*;

    #[tokio::test]
    async fn connect_times_out_before_the_provider_call() {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = socket.listen(1).unwrap();
        let address = listener.local_addr().unwrap();
        let open_connection =
            |_| TcpStream::connect_timeout(&address, Duration::from_millis(200)).ok();
        let queued: Vec<_> = (0..16).map_while(open_connection).collect();
        assert!(queued.len() < 16, "the accept queue never filled");

        let provider = Provider::new(&format!("http://{address}").parse().unwrap()).unwrap();
        let api = Deadline::new(Layer::Api, None);
        let problem = provider.list_charges("ada", api).await.unwrap_err();

        let (head, body) = problem.into_parts();
        let body: serde_json::Value = serde_json::from_str(&body).unwrap();
        assert_eq!(head.status, 504);
        assert_eq!(body["layer"], "connect");
        assert_eq!(body["limitMs"], 2000);
    }
}
