//! The nearest right name to a misspelt one.

/// ` (did you mean "NAME"?)`, or nothing if no name is near.
pub fn suggestion(name: &str, known: &[impl AsRef<str>]) -> String {
    let allowed = (name.len() / 4).clamp(1, 3);
    let (name, length) = (name.to_ascii_lowercase(), name.chars().count());
    let known = known.iter().map(AsRef::as_ref);
    let alike = known.filter(|known| known.chars().count().abs_diff(length) <= allowed);
    let distances = alike.map(|known| (strsim::osa_distance(&name, known), known));
    match distances.min() {
        Some((distance, nearest)) if distance <= allowed => format!(" (did you mean {nearest:?}?)"),
        _ => String::new(),
    }
}
