//! Agent Cards as clients get them: with no way to the agent but through the proxy.

use hyper::Uri;
use serde_json::{Value, json};

pub(super) const WELL_KNOWN: &str = "/.well-known/agent-card.json";

pub(super) fn is_path(path: &str) -> bool {
    [WELL_KNOWN, "/.well-known/agent.json", "/authenticatedExtendedCard", "/extendedAgentCard"]
        .iter()
        .any(|end| path.ends_with(end))
}

pub(super) fn is_method(method: &str) -> bool {
    matches!(method, "agent/getAuthenticatedExtendedCard" | "GetExtendedAgentCard")
}

/// Points each JSON-RPC interface at `origin`, and drops the others. `None` if none is left.
pub(super) fn rewrite(card: &mut Value, origin: &str) -> Option<()> {
    let card = card.as_object_mut()?;
    // They would no longer verify.
    card.remove("signatures");
    let mut endpoint = None;
    for (name, interfaces) in card.iter_mut() {
        let name = name.replace('_', "").to_ascii_lowercase();
        if let ("supportedinterfaces" | "additionalinterfaces", Value::Array(interfaces)) =
            (&*name, interfaces)
        {
            interfaces.retain_mut(|interface| {
                let binding = ["protocolBinding", "protocol_binding", "transport"]
                    .iter()
                    .find_map(|name| interface.get(name));
                let url = interface.get("url").filter(|_| binding.is_some_and(is_json_rpc));
                let Some(url) = url.and_then(|url| moved(url.as_str()?, origin)) else {
                    return false;
                };
                interface["url"] = json!(endpoint.insert(url));
                true
            });
        }
    }
    if let Some(url) = card.get("url").and_then(Value::as_str).map(|url| moved(url, origin)) {
        let preferred = card.remove("preferredTransport").or(card.remove("preferred_transport"));
        endpoint = url.filter(|_| preferred.as_ref().is_none_or(is_json_rpc)).or(endpoint);
        card.insert("url".into(), json!(endpoint));
        card.insert("preferredTransport".into(), json!("JSONRPC"));
    }
    endpoint.map(drop)
}

/// The same path and query at another origin.
pub(super) fn moved(url: &str, origin: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    Some(format!("{origin}{}{query}", url.path()))
}

fn is_json_rpc(binding: &Value) -> bool {
    binding.as_str().is_some_and(|binding| binding.eq_ignore_ascii_case("JSONRPC"))
}
