# Runs what `wrangler deploy` would upload. `wrangler dev` is not used: it calls out to Cloudflare.

using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "shop", worker = (
      modules = [(name = "index.js", esModule = embed "dist/index.js")],
      compatibilityDate = "2026-01-01",
      bindings = [(name = "API_URL", fromEnvironment = "API_URL")],
    )),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
  ],
  sockets = [(name = "http", http = (), service = "shop")],
);
