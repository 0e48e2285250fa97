//! Keeps the tokens and passwords that addresses hold out of logs.

/// The properties whose values are such addresses.
pub const ADDRESS_PROPERTIES: [&str; 2] = ["webhook-url", "mqtt-broker"];

const HIDDEN: &str = "***";

/// An address with only its scheme, host and port left to see.
pub fn without_secrets(address: &str) -> String {
    let is_scheme = |(scheme, _): &(&str, &str)| scheme.chars().all(|c| c.is_ascii_alphabetic());
    let (scheme, rest) = address.split_once("://").filter(is_scheme).unwrap_or(("", address));
    let scheme = if scheme.is_empty() { String::new() } else { format!("{scheme}://") };
    let (authority, path) = rest.split_at(rest.find(['/', '\\', '?', '#']).unwrap_or(rest.len()));
    // It may follow a password that has one of those marks.
    if path.contains('@') {
        return format!("{scheme}{HIDDEN}");
    }
    let host =
        authority.rsplit_once('@').map_or(authority.into(), |(_, host)| format!("{HIDDEN}@{host}"));
    let path = if path.len() > 1 { &format!("/{HIDDEN}") } else { path };
    format!("{scheme}{host}{path}")
}
