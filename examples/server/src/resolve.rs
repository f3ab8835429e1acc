//! The route that the client's `idempotency.resolve` option names.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Extension, Router};
use serde_json::json;

use crate::AppState;
use crate::database::Transaction;
use crate::deadline::Deadline;
use crate::idempotency::{KeyState, ResolveRequest, StoredResponse};
use crate::payments::{CreatePayment, find_payment};
use crate::problem::Problem;
use crate::provider::Provider;

/// The route needs a [`Deadline`] and a [`Provider`] in the request's extensions.
pub fn create_router() -> Router<AppState> {
    Router::new().route("/idempotency/resolve", post(resolve_key))
}

async fn resolve_key(
    State(AppState { database, idempotency }): State<AppState>,
    Extension(deadline): Extension<Deadline>,
    Extension(provider): Extension<Provider>,
    request: ResolveRequest,
) -> Result<impl IntoResponse, Problem> {
    let (mut state, mut body) =
        idempotency.resolve_key(CreatePayment(provider), &request, deadline).await?;

    // A payment row outlives the record of its key, so it still gives the outcome after expiry.
    if matches!(state, KeyState::Expired | KeyState::Closed) {
        let run_query = |mut transaction: Transaction| async move {
            find_payment(&mut transaction, &request.key).await
        };
        if let Some(payment) = database.run_transaction(deadline, run_query).await? {
            let response = StoredResponse::from_json(StatusCode::CREATED, json!(payment));
            (state, body) = (KeyState::Completed(response.head.to_replay()), response.body);
        }
    }
    Ok(([(header::CONTENT_TYPE, "application/json")], state.to_json(body.as_bytes())))
}
