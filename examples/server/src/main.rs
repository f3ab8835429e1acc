//! The payments server. `config.rs` lists its settings.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use payments_server::config::Config;
use payments_server::database::Database;
use payments_server::idempotency::Idempotency;
use payments_server::provider::Provider;
use payments_server::{AppState, create_app, sandbox, serve};
use reqwest::Url;

const CLEANUP_INTERVAL: Duration = Duration::from_secs(600);

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    if let Err(error) = run_server().await {
        eprintln!("payments-server: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run_server() -> Result<(), Box<dyn Error>> {
    let config = Config::from_env()?;
    let listener = serve::bind_port(config.port).await?;
    let database = Database::open_pool(&config.database_url)
        .await
        .map_err(|error| format!("cannot open the database at DATABASE_URL: {error}"))?;
    let idempotency = Idempotency::new(database.clone()).await?;
    let provider = match &config.provider_url {
        Some(url) => Provider::new(url)?,
        None => Provider::new(&start_sandbox().await?)?,
    };
    let state = AppState { database, idempotency: idempotency.clone() };
    let app = create_app(&config, state, provider).await?;

    tokio::spawn(delete_expired_keys_periodically(idempotency.clone()));
    serve::serve_until_signal(listener, app).await?;
    idempotency.drain_tasks().await;
    Ok(())
}

async fn start_sandbox() -> Result<Url, Box<dyn Error>> {
    let listener = serve::bind_port(0).await?;
    let url = Url::parse(&format!("http://{}", listener.local_addr()?))?;
    tracing::info!(%url, "PROVIDER_URL is not set: using a sandbox provider in this process");
    tokio::spawn(axum::serve(listener, sandbox::create_router()).into_future());
    Ok(url)
}

async fn delete_expired_keys_periodically(idempotency: Idempotency) {
    loop {
        // An error is already logged, and the next iteration deletes the remaining rows.
        if let Ok(row_count @ 1..) = idempotency.delete_expired_keys().await {
            tracing::info!(row_count, "deleted expired keys");
        }
        tokio::time::sleep(CLEANUP_INTERVAL).await;
    }
}
