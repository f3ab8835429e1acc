//! Field reports with attachments, which the offline page queues and sends in order.

mod content;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use sqlx::AnyConnection;

use self::content::ReportContent;
use crate::AppState;
use crate::database::{Transaction, get_timestamp};
use crate::deadline::Deadline;
use crate::idempotency::{BodyLimit, Effect, KeyedRequest, ScopedKey, StoredResponse};
use crate::problem::Problem;
use crate::user::User;

const MAX_BODY_BYTES: usize = 10 * 1024 * 1024;

/// The `reports` table, and the counter that numbers each user's reports in commit order.
pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS reports (
        user_id TEXT   NOT NULL,
        id      BIGINT NOT NULL,
        json    TEXT   NOT NULL,
        PRIMARY KEY (user_id, id)
    );
    CREATE TABLE IF NOT EXISTS report_counters (
        user_id TEXT   PRIMARY KEY,
        last_id BIGINT NOT NULL
    );
";

/// The routes need a [`Deadline`] in the request's extensions.
pub fn create_router() -> Router<AppState> {
    Router::new()
        .route("/reports", post(create_report).get(list_reports))
        .layer(Extension(BodyLimit(MAX_BODY_BYTES)))
}

async fn create_report(
    State(state): State<AppState>,
    Extension(deadline): Extension<Deadline>,
    request: KeyedRequest,
) -> Result<StoredResponse, Problem> {
    let content = ReportContent::from_keyed_request(&request).await?;
    state.idempotency.run_effect(request, content, deadline).await
}

async fn list_reports(
    State(state): State<AppState>,
    Extension(deadline): Extension<Deadline>,
    user: User,
) -> Result<Json<Vec<Value>>, Problem> {
    let run_query = |mut transaction: Transaction| async move {
        let select = sqlx::query_scalar("SELECT json FROM reports WHERE user_id = $1 ORDER BY id");
        select.bind(user.as_str()).fetch_all(&mut *transaction).await
    };
    let rows: Vec<String> = state.database.run_transaction(deadline, run_query).await?;
    let reports = rows.iter().map(|json| serde_json::from_str(json));
    reports.collect::<Result<_, _>>().map(Json).map_err(Problem::from_internal_error)
}

impl Effect for ReportContent {
    async fn commit_effect(
        self,
        connection: &mut AnyConnection,
        key: &ScopedKey,
    ) -> sqlx::Result<StoredResponse> {
        // The counter row stays locked until the commit, so ids follow the commit order.
        let id: i64 = sqlx::query_scalar(
            "INSERT INTO report_counters AS counter (user_id, last_id) VALUES ($1, 1)
             ON CONFLICT (user_id) DO UPDATE SET last_id = counter.last_id + 1
             RETURNING last_id",
        )
        .bind(key.get_user_id())
        .fetch_one(&mut *connection)
        .await?;

        let mut report = json!(self);
        report["id"] = id.into();
        report["key"] = key.as_str().into();
        report["createdAt"] = get_timestamp().into();
        sqlx::query("INSERT INTO reports (user_id, id, json) VALUES ($1, $2, $3)")
            .bind(key.get_user_id())
            .bind(id)
            .bind(report.to_string())
            .execute(connection)
            .await?;
        Ok(StoredResponse::from_json(StatusCode::CREATED, report))
    }
}
