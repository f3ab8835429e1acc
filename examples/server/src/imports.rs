//! A rate-limited bulk import of contacts, one row for each request.

use std::time::Instant;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::AnyConnection;

use crate::AppState;
use crate::database::Transaction;
use crate::deadline::Deadline;
use crate::idempotency::{Effect, KeyedRequest, ScopedKey, StoredResponse};
use crate::problem::Problem;
use crate::rate_limit::RateLimiter;
use crate::user::User;
use crate::validation::{parse_json, validate_text};

/// The limit for each import, so that two imports can be compared side by side.
const REQUESTS_PER_SECOND: u32 = 10;
const ERROR_CODE: &str = "contact_invalid";

/// The `contacts` table. `email` is not unique, so that a duplicated write would be visible.
pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS contacts (
        user_id   TEXT NOT NULL,
        import_id TEXT NOT NULL,
        email     TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS contacts_by_import ON contacts (user_id, import_id);
";

/// The routes need a [`Deadline`] in the request's extensions.
pub fn create_router() -> Router<AppState> {
    Router::new()
        .route("/imports/{import_id}/contacts", post(create_contact).get(list_contacts))
        .layer(Extension(RateLimiter::new(REQUESTS_PER_SECOND)))
}

#[derive(Serialize, Deserialize)]
struct Contact {
    email: String,
}

async fn create_contact(
    State(state): State<AppState>,
    Extension(deadline): Extension<Deadline>,
    Extension(limiter): Extension<RateLimiter>,
    Path(import_id): Path<String>,
    request: KeyedRequest,
) -> Result<StoredResponse, Problem> {
    validate_text("import_id", &import_id, ERROR_CODE)?;
    if !limiter.try_acquire(format!("{}:{import_id}", request.key.get_user_id()), Instant::now()) {
        return Err(Problem::rate_limited(1));
    }
    let contact: Contact = parse_json(&request.body, ERROR_CODE, r#"{"email": "a@example.com"}"#)?;
    validate_text("email", &contact.email, ERROR_CODE)?;
    state.idempotency.run_effect(request, ImportedContact { import_id, contact }, deadline).await
}

async fn list_contacts(
    State(state): State<AppState>,
    Extension(deadline): Extension<Deadline>,
    Path(import_id): Path<String>,
    user: User,
) -> Result<Json<Vec<Contact>>, Problem> {
    validate_text("import_id", &import_id, ERROR_CODE)?;
    let run_query = |mut transaction: Transaction| async move {
        sqlx::query_scalar(
            "SELECT email FROM contacts WHERE user_id = $1 AND import_id = $2 ORDER BY email",
        )
        .bind(user.as_str())
        .bind(import_id)
        .fetch_all(&mut *transaction)
        .await
    };
    let emails = state.database.run_transaction(deadline, run_query).await?;
    Ok(Json(emails.into_iter().map(|email| Contact { email }).collect()))
}

#[derive(Serialize, Deserialize)]
struct ImportedContact {
    import_id: String,
    contact: Contact,
}

impl Effect for ImportedContact {
    async fn commit_effect(
        self,
        connection: &mut AnyConnection,
        key: &ScopedKey,
    ) -> sqlx::Result<StoredResponse> {
        sqlx::query("INSERT INTO contacts (user_id, import_id, email) VALUES ($1, $2, $3)")
            .bind(key.get_user_id())
            .bind(&self.import_id)
            .bind(&self.contact.email)
            .execute(connection)
            .await?;
        Ok(StoredResponse::from_json(StatusCode::CREATED, json!(self.contact)))
    }
}
