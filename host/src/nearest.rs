//! The nearest right name to a misspelt one.

/// ` (did you mean "NAME"?)`, or nothing if no name is near.
pub fn suggestion(name: &str, known: &[impl AsRef<str>]) -> String {
    let allowed = (name.len() / 4).clamp(1, 3);
    let distances = known.iter().map(|known| {
        (strsim::osa_distance(&name.to_ascii_lowercase(), known.as_ref()), known.as_ref())
    });
    match distances.min() {
        Some((distance, nearest)) if distance <= allowed => format!(" (did you mean {nearest:?}?)"),
        _ => String::new(),
    }
}
