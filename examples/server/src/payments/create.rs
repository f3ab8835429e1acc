//! Payment creation as an [`Operation`]: charge the card, then insert the payment.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::AnyConnection;

use super::store::insert_payment;
use crate::deadline::Deadline;
use crate::idempotency::{Effect, Effects, Operation, ScopedKey, StoredResponse};
use crate::problem::Problem;
use crate::provider::{ChargeMetadata, ChargeRequest, ChargeResult, Provider};
use crate::validation::{parse_json, validate_text};

const MAX_AMOUNT: i64 = 99_999_999;
const ERROR_CODE: &str = "payment_invalid";

/// The body of `POST /api/payments`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaymentRequest {
    /// In cents.
    amount: i64,
    /// The provider's token for a card, never the card number.
    #[serde(default = "get_default_card")]
    card: String,
    /// The caller's own label, such as an order number.
    reference: Option<String>,
}

fn get_default_card() -> String {
    "tok_visa".to_owned()
}

impl PaymentRequest {
    /// Parses and validates a request body.
    pub fn from_json(body: &[u8]) -> Result<Self, Problem> {
        let request: Self = parse_json(body, ERROR_CODE, r#"{"amount": 499}, in whole cents"#)?;
        let amount = request.amount;
        if !(1..=MAX_AMOUNT).contains(&amount) {
            let detail = format!("`amount` must be from 1 to {MAX_AMOUNT} cents; got {amount}.");
            return Err(Problem::bad_request(ERROR_CODE, detail));
        }
        validate_text("card", &request.card, ERROR_CODE)?;
        if let Some(reference) = &request.reference {
            validate_text("reference", reference, ERROR_CODE)?;
        }
        Ok(request)
    }
}

/// Charges a card through the provider and records the payment.
pub struct CreatePayment(pub Provider);

impl Operation for CreatePayment {
    const NAME: &'static str = "pay";
    const EFFECTS: Effects = Effects::Idempotent;
    type Input = PaymentRequest;
    type Effect = ChargeResult;

    async fn prepare_effect(
        &self,
        key: &ScopedKey,
        PaymentRequest { amount, card, reference }: PaymentRequest,
        deadline: Deadline,
    ) -> Result<ChargeResult, Problem> {
        let metadata = ChargeMetadata { key: key.as_str().to_owned(), reference };
        let charge =
            ChargeRequest { amount, card, customer: key.get_user_id().to_owned(), metadata };
        self.0.create_charge(key, &charge, deadline).await
    }
}

impl Effect for ChargeResult {
    async fn commit_effect(
        self,
        connection: &mut AnyConnection,
        key: &ScopedKey,
    ) -> sqlx::Result<StoredResponse> {
        match self {
            ChargeResult::Declined(decline) => {
                let status = StatusCode::PAYMENT_REQUIRED;
                Ok(Problem::new(status, "card_declined", decline.reason).into())
            }
            ChargeResult::Charged(charge) => {
                let payment = insert_payment(connection, key.get_user_id(), charge.into()).await?;
                Ok(StoredResponse::from_json(StatusCode::CREATED, json!(payment)))
            }
        }
    }
}
