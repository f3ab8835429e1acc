//! The payments routes.

mod create;
mod store;

use std::collections::HashSet;

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Serialize;

pub use self::create::CreatePayment;
use self::create::PaymentRequest;
pub use self::store::{Payment, SCHEMA, find_payment};
use crate::AppState;
use crate::database::Transaction;
use crate::deadline::Deadline;
use crate::idempotency::{KeyedRequest, StoredResponse};
use crate::problem::Problem;
use crate::provider::Provider;
use crate::user::User;

/// The routes need a [`Deadline`] and a [`Provider`] in the request's extensions.
pub fn create_router() -> Router<AppState> {
    Router::new()
        .route("/payments", post(create_payment).get(list_payments))
        .route("/charges", get(list_charges))
}

async fn create_payment(
    State(state): State<AppState>,
    Extension(deadline): Extension<Deadline>,
    Extension(provider): Extension<Provider>,
    request: KeyedRequest,
) -> Result<StoredResponse, Problem> {
    let input = PaymentRequest::from_json(&request.body)?;
    state.idempotency.run_operation(CreatePayment(provider), request, input, deadline).await
}

async fn list_payments(
    State(state): State<AppState>,
    Extension(deadline): Extension<Deadline>,
    user: User,
) -> Result<Json<Vec<Payment>>, Problem> {
    let run_query = |mut transaction: Transaction| async move {
        store::list_payments(&mut transaction, &user).await
    };
    state.database.run_transaction(deadline, run_query).await.map(Json)
}

/// A charge, and whether the `payments` table has it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReconciledCharge {
    #[serde(flatten)]
    payment: Payment,
    is_recorded: bool,
}

/// Lists every charge to the user's cards, oldest first.
///
/// The `payments` table lacks a charge whose provider call timed out and was never retried with
/// the same key. The sandbox provider lacks the charges from before its restart. So this merges both.
async fn list_charges(
    state: State<AppState>,
    Extension(deadline): Extension<Deadline>,
    Extension(provider): Extension<Provider>,
    user: User,
) -> Result<Json<Vec<ReconciledCharge>>, Problem> {
    let provider_charges = provider.list_charges(user.as_str(), deadline).await?;
    let Json(recorded) = list_payments(state, Extension(deadline), user).await?;
    let recorded_ids: HashSet<_> = recorded.iter().map(|payment| payment.id.clone()).collect();
    let unrecorded =
        provider_charges.into_iter().filter(|charge| !recorded_ids.contains(&charge.id));

    let mut charges: Vec<_> = (recorded.into_iter().chain(unrecorded.map(Payment::from)))
        .map(|payment| ReconciledCharge {
            is_recorded: recorded_ids.contains(&payment.id),
            payment,
        })
        .collect();
    charges.sort_by_key(|charge| (charge.payment.created_at, charge.payment.id.clone()));
    Ok(Json(charges))
}
